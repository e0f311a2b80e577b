package workload

import (
	"fmt"
	"hash/crc32"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/internal/gang"
)

// owner is what a pod has by its workloads.
type owner struct {
	// top tells the pods of one run from those of another.
	top    types.UID
	series gang.Series
	gang.Says
}

func (r *Registry) gangOf(p *Pod) (*Gang, owner) {
	m := r.membershipOf(p.Object)
	r.await(p, m.Missing)
	o, placed := owner{m.Run, m.Series, m.Says}, p.Demand != nil || p.Object.Spec.NodeName != ""
	switch {
	case m.Key == gang.Key{} && p.missing != nil && p.Gang != nil:
		return p.Gang, owner{p.topOwner, p.series, gang.Says{Unpreemptible: p.Unpreemptible}} // An owner that is deleted first does not set its pods free.
	case m.Key == gang.Key{}:
		return nil, o
	case m.Gang.Fault != nil && !placed:
		return r.standInFor(p, &m), o
	case m.Gang.Fault != nil && p.Gang != nil:
		return p.Gang, o
	}
	g := r.openGang(m.Key)
	if g.Workload == nil && m.Owner.BuiltIn() {
		g.Workload = new(m.Owner)
	}
	if g.successes == nil && m.Owner.UID != "" {
		g.successes = r.openSuccesses(ownerID{m.Key.Namespace, m.Owner.UID})
		g.successes.gangs.Insert(g)
	}
	// A workload may be seen long after its pods and its group, whose record of a start must then count.
	g.readStatus = g.readStatus || p.Demand != nil && p.Gang != g && m.Owner.Followed()
	return g, o
}

// standInFor returns a gang in which pods wait with the fault of their workload. Those that run stay in their own.
func (r *Registry) standInFor(p *Pod, m *gang.Membership) *Gang {
	fault := m.Fault()
	key := m.Owner.Key(p.Object.Namespace, "invalid")
	key.Name = fmt.Sprintf("%s/%08x", key.Name, crc32.ChecksumIEEE([]byte(fault))) // No object has such a name.
	g := r.openGang(key)
	if g.Group == nil {
		g.Group = &gang.Group{Key: key, MinMember: 1, Invalid: fault}
	}
	return g
}

func isStandIn(group *gang.Group) bool { return group != nil && strings.Contains(group.Name, "/") }
