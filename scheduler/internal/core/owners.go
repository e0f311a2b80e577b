package core

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
)

// owners are the controllers that may make their pods a gang or have them spread.
//
// Watches are not ordered, so a pod may overtake its owner. Placed at once, it
// would go unspread, or alone though it is a member of a gang. So it waits
// until the owner is seen, or a live read shows that there is none.
type owners struct {
	known   map[types.UID]owner
	missing map[types.UID]*missingOwner
	// toLookUp are the missing owners that a pod waits for and no read is under way for.
	toLookUp []*missingOwner
}

type owner struct {
	workload gang.Workload
	// group is the workload's, which exists if the owner or its pods are annotated.
	group     gang.Key
	annotated bool
}

type missingOwner struct {
	namespace     string
	ref           metav1.OwnerReference
	pods          sets.Set[*record]
	asked, absent bool
}

func newOwners() owners {
	return owners{known: map[types.UID]owner{}, missing: map[types.UID]*missingOwner{}}
}

func (c *Core) updateOwner(before, after metav1.Object) {
	if before != nil && (after == nil || before.GetUID() != after.GetUID()) {
		delete(c.owners.known, before.GetUID())
	}
	if after == nil {
		return
	}
	var o owner
	o.workload, o.annotated = gang.WorkloadOf(after)
	old, known := c.owners.known[after.GetUID()]
	if known && old.workload == o.workload && old.annotated == o.annotated {
		return
	}
	o.group = o.workload.Key(after.GetNamespace())
	c.owners.known[after.GetUID()] = o
	c.refileAll = c.refileAll || known
	if m := c.owners.missing[after.GetUID()]; m != nil {
		c.refile(m.pods.UnsortedList())
	}
}

// ownerOf returns the pod's owner if it has been seen, and notes one that should have been.
func (c *Core) ownerOf(r *record) (owner, bool) {
	ref := metav1.GetControllerOfNoCopy(r.object)
	if ref == nil || !class.SpreadsByDefault(ref) && (ref.Kind != "Job" || ref.APIVersion != "batch/v1") {
		c.owners.dropStray(r)
		return owner{}, false
	}
	o, known := c.owners.known[ref.UID]
	if r.stray != nil && (known || r.stray.ref.UID != ref.UID) {
		c.owners.dropStray(r)
	}
	if !known && r.stray == nil {
		if r.stray = c.owners.missing[ref.UID]; r.stray == nil {
			r.stray = &missingOwner{namespace: r.object.Namespace, ref: *ref, pods: sets.New[*record](), absent: c.Errands == nil}
			c.owners.missing[ref.UID] = r.stray
		}
		r.stray.pods.Insert(r)
	}
	return o, known
}

func (o *owners) dropStray(r *record) {
	if m := r.stray; m != nil {
		r.stray = nil
		if m.pods.Delete(r); len(m.pods) == 0 {
			delete(o.missing, m.ref.UID)
		}
	}
}

// awaits reports whether a pod has to wait for its owner.
func (o *owners) awaits(r *record) bool {
	m := r.stray
	if m == nil || m.absent {
		return false
	}
	if !m.asked {
		m.asked = true
		o.toLookUp = append(o.toLookUp, m)
	}
	return true
}

// lookUpOwners runs only when deciding: until then the owners' first list may still be on its way.
func (c *Core) lookUpOwners(ctx context.Context) {
	for _, m := range c.owners.toLookUp {
		if len(m.pods) > 0 {
			c.Errands.LookUpOwner(ctx, m.namespace, m.ref)
		}
	}
	c.owners.toLookUp = nil
}

// OwnerLookedUp takes the answer to LookUpOwner. Unless the owner is absent, it is asked for again.
func (c *Core) OwnerLookedUp(uid types.UID, absent bool) {
	if m := c.owners.missing[uid]; m != nil {
		m.asked, m.absent = false, absent
		c.refile(m.pods.UnsortedList())
	}
}
