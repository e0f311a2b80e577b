package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Books lists what the state holds to be true of the cluster, a line for each
// node, card, pod, gang and queue, in no order. It leaves out whatever depends
// on past decisions, so at rest the books of all replicas are the same.
func (in Inspector) Books() []string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, n := range in.State.Cluster.Slots() {
		if u := &n.Usage; n.Exists() {
			add("node %s pods=%d/%d cpu=%dm/%dm memory=%d/%d", n.Name,
				u.Pods.Requested, u.Pods.Allocatable, u.CPU.Requested, u.CPU.Allocatable, u.Memory.Requested, u.Memory.Allocatable)
			for i, used := range u.Cards.Used {
				card := &u.Cards.Layout.Cards[i]
				add("card %s/%s slots=%d/%d memory=%d/%d cores=%d/%d", n.Name, card.ID,
					used.Slots, card.Slots, used.Memory, card.Memory, used.Cores, card.Cores)
			}
		} else if len(n.Pods) > 0 {
			add("node %s missing pods=%d", n.Name, len(n.Pods))
		}
	}
	for p := range in.State.Pods() {
		add("pod %s/%s %s", p.Object.Namespace, p.Object.Name, in.describe(p))
	}
	for g := range in.State.Workloads.Gangs() {
		minimum := "missing"
		if g.Group != nil {
			minimum = fmt.Sprint("minimum=", g.Group.MinMember)
		}
		add("%s %s members=%d waiting=%d placed=%d succeeded=%d", g.Key, minimum, g.Size(), g.Count(workload.Waiting), g.Holding(), g.Count(workload.Succeeded))
	}
	for name, v := range in.Queues() {
		if !in.State.Quota.Queue(name).Defined() {
			continue
		}
		add("queue %s allocated=%s headroom=%s", name, describeList(v.Allocated), describeList(v.Headroom))
		for _, pool := range v.Pools {
			add("pool %s/%s allocated=%s", name, pool.Name, describeList(pool.Allocated))
		}
	}
	return lines
}

func describeList(list v1.ResourceList) string {
	var amounts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if amount := list[name]; !amount.IsZero() {
			amounts = append(amounts, string(name)+":"+amount.String())
		}
	}
	return cmp.Or(strings.Join(amounts, ","), "none")
}

func (in Inspector) describe(p *state.Pod) string {
	var words []string
	switch {
	case p.Assumed():
		words = append(words, "binding="+p.Placed.Node.Name)
	case p.Placed != nil:
		words = append(words, "bound="+p.Placed.Node.Name)
	case p.State == workload.Waiting:
		words = append(words, "waiting")
	default:
		words = append(words, "phase="+string(p.Object.Status.Phase))
	}
	if p.Placed != nil {
		words = append(words, "holds="+p.Demand.String())
	}
	if r, room := in.State.Reservations.OfPod(&p.Pod); r != nil && !r.Kind.Recorded() {
		words = append(words, "nominated="+room.Node)
	}
	if p.Leaving() {
		words = append(words, "leaving")
	}
	if p.Scheduler == workload.ThisInstance {
		words = append(words, "queue="+p.Queue())
	}
	if p.Gang != nil {
		words = append(words, "gang="+p.Gang.Key.Name)
	}
	return strings.Join(words, " ")
}
