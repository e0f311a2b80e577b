package core

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// record is what the core knows of a pod that has not finished.
type record struct {
	object *v1.Pod
	// placed is set if the pod holds room, whether bound or about to be.
	placed *cluster.Pod
	// nominee is set if room is promised to the pod.
	nominee *cluster.Pod
	// pending is set for a pod of ours until it is seen bound. It stands in a
	// line unless placed is set.
	pending *queue.Pod
}

func (r *record) binding() bool { return r.placed != nil && r.pending != nil }

func (r *record) nominated() string {
	if r.nominee == nil {
		return ""
	}
	return r.nominee.Node.Name
}

func (c *Core) setPod(ctx context.Context, obj *v1.Pod) {
	if obj.Status.Phase == v1.PodSucceeded || obj.Status.Phase == v1.PodFailed {
		c.deletePod(ctx, obj.UID)
		return
	}
	r := c.pods[obj.UID]
	if r == nil {
		r = &record{}
		c.pods[obj.UID] = r
		c.classes.Watch(obj)
	}
	r.object = obj
	switch {
	case obj.Spec.NodeName != "":
		c.setBound(r)
	case r.binding():
		r.pending.Object = obj
		c.cluster.Update(r.placed, obj)
	case c.isOurs(obj):
		c.setPending(ctx, r)
	case obj.Spec.SchedulerName != c.Name && obj.DeletionTimestamp == nil:
		// Room that another scheduler has freed for its pod is not ours to take.
		c.nominate(r, obj.Status.NominatedNodeName)
	default:
		c.stopWaiting(r)
	}
}

func (c *Core) isOurs(obj *v1.Pod) bool {
	return obj.Spec.SchedulerName == c.Name && obj.DeletionTimestamp == nil && len(obj.Spec.SchedulingGates) == 0
}

func (c *Core) setBound(r *record) {
	c.stopWaiting(r)
	obj := r.object
	if r.placed != nil && r.placed.Node.Name == obj.Spec.NodeName {
		c.cluster.Update(r.placed, obj)
		return
	}
	if r.placed != nil {
		c.cluster.Remove(r.placed)
	}
	r.placed = c.cluster.Place(obj, obj.Spec.NodeName)
}

func (c *Core) setPending(ctx context.Context, r *record) {
	obj, p := r.object, r.pending
	if p == nil {
		// Only at first sight does the status know more than we do. Later it echoes our own writes.
		c.nominate(r, obj.Status.NominatedNodeName)
		r.pending = c.queue.NewPod(obj)
		c.enqueue(ctx, r)
		return
	}
	before := p.Object
	p.Object = obj
	c.nominate(r, r.nominated())
	if !c.classes.Describes(p.Class, obj) {
		c.reclassify(ctx, r)
	} else if p.Line().Asleep() && !equality.Semantic.DeepEqual(before.Status.ResourceClaimStatuses, obj.Status.ResourceClaimStatuses) {
		c.wake(p.Line(), 0)
	}
}

func (c *Core) enqueue(ctx context.Context, r *record) {
	p := r.pending
	p.Class = c.classes.Join(ctx, r.object)
	c.told[p.Told]++
	if r.nominee != nil {
		c.queue.AddAlone(p)
		return
	}
	c.queue.Add(p)
	if l := p.Line(); l.Asleep() && c.Clock.Since(l.Block.Explained) > messageLifetime {
		c.wake(l, 0)
	}
}

func (c *Core) dequeue(p *queue.Pod) {
	if p.Line() != nil {
		c.queue.Remove(p)
		c.classes.Leave(p.Class, c.Clock.Now())
		c.told[p.Told]--
	}
}

func (c *Core) reclassify(ctx context.Context, r *record) {
	c.dequeue(r.pending)
	c.enqueue(ctx, r)
}

// reclassifyByLabels moves the pods that a selector has begun to tell apart.
func (c *Core) reclassifyByLabels(ctx context.Context) {
	keys := c.classes.NewlyWatched()
	if len(keys) == 0 {
		return
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	for _, p := range c.queue.Pods() {
		hasKey := slices.ContainsFunc(keys, func(key string) bool { _, ok := p.Object.Labels[key]; return ok })
		if hasKey && !c.classes.Describes(p.Class, p.Object) {
			c.reclassify(ctx, c.pods[p.Object.UID])
		}
	}
}

func (c *Core) stopWaiting(r *record) {
	c.nominate(r, "")
	if r.pending != nil {
		c.dequeue(r.pending)
		r.pending = nil
	}
}

func (c *Core) deletePod(ctx context.Context, uid types.UID) {
	r := c.pods[uid]
	if r == nil {
		return
	}
	delete(c.pods, uid)
	c.classes.Unwatch(r.object)
	c.stopWaiting(r)
	if r.placed != nil {
		c.cluster.Remove(r.placed)
		c.claimHolderLeft(ctx, r.placed)
	}
}

// nominate promises a pod room on the named node, or on none.
func (c *Core) nominate(r *record, node string) {
	if r.nominee != nil {
		if r.nominated() == node && r.nominee.Describes(r.object) {
			r.nominee.Object = r.object
			return
		}
		c.cluster.Withdraw(r.nominee)
		r.nominee = nil
	}
	if node != "" {
		r.nominee = c.cluster.Nominate(r.object, node)
	}
}

// BindFailed gives back the room of a pod that is known not to have been bound.
// Its claims must be unreserved first.
func (c *Core) BindFailed(ctx context.Context, d Decision, err error) {
	if d.Claims != nil {
		c.wakeAll(c.queue.BlockedByClaims())
	}
	r := c.pods[d.Pod.UID]
	if r == nil || !r.binding() {
		return
	}
	c.cluster.Remove(r.placed)
	r.placed = nil
	if !c.isOurs(r.object) {
		c.stopWaiting(r)
		return
	}
	c.enqueue(ctx, r)
	c.backOff(r, "", err)
}
