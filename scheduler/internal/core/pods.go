package core

import (
	"context"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/prefetch"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

func (c *Core) updatePod(ctx context.Context, old, obj *v1.Pod, exists bool) {
	if c.queue.Sleepers(queue.Quotas) > 0 {
		defer c.wakeByQuota(obj.Namespace, c.cluster.CardsHeldBy(obj.Namespace))
	}
	// A watch that was broken shows a pod made again under its name as an update.
	if old != nil && (!exists || old.UID != obj.UID) {
		c.deletePod(ctx, old.UID)
	}
	if exists {
		c.setPod(ctx, obj)
	}
}

func (c *Core) setPod(ctx context.Context, obj *v1.Pod) {
	if obj.Spec.NodeName == "" {
		prefetch.Template(obj)
		prefetch.Pod(obj)
	}
	finished := podutil.IsPodTerminal(obj)
	if finished && !c.answersTo(obj) {
		c.deletePod(ctx, obj.UID)
		return
	}
	r := c.pods[obj.UID]
	if r == nil {
		r = &record{}
		c.pods[obj.UID] = r
		if !finished {
			c.classes.Watch(obj)
		}
	} else if finished {
		c.release(ctx, r) // The record stays: a gang counts the members that have succeeded.
	}
	r.object = obj
	c.file(r)
	switch {
	case finished:
	case obj.Spec.NodeName != "":
		c.setBound(r)
	case r.binding():
		r.pending.Object = obj
		c.cluster.Update(r.placed, obj)
	case c.mayPlace(obj):
		c.setPending(ctx, r)
	case !c.answersTo(obj) && obj.DeletionTimestamp == nil:
		// Room that another scheduler has freed for its pod is not ours to take.
		c.adoptNomination(r)
	default:
		c.stopWaiting(r)
	}
	c.account(r)
}

func (c *Core) answersTo(obj *v1.Pod) bool {
	return obj.Spec.SchedulerName == c.Name || slices.Contains(c.Config.Aliases, obj.Spec.SchedulerName)
}

func (c *Core) mayPlace(obj *v1.Pod) bool {
	return c.answersTo(obj) && obj.DeletionTimestamp == nil && len(obj.Spec.SchedulingGates) == 0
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
	c.claimHolderCame(obj)
	c.observe(r, r.placed.Request, "")
}

func (c *Core) setPending(ctx context.Context, r *record) {
	obj, p := r.object, r.pending
	if p == nil {
		// Only at first sight does the status know more than we do. Later it echoes our own writes.
		c.adoptNomination(r)
		r.pending = c.queue.NewPod(obj)
		c.enqueue(ctx, r)
		c.observe(r, r.pending.Class.Request, r.pending.Class.NodeKey)
		return
	}
	before := p.Object
	p.Object = obj
	if r.nominee != nil {
		c.nominate(r, r.nominee.Node.Name, r.nominee.Priority)
	}
	if !c.classes.Describes(p.Class, obj) {
		c.reclassify(ctx, r)
		return
	}
	c.route(r)
	if p.Line() != nil && !equality.Semantic.DeepEqual(before.Status.ResourceClaimStatuses, obj.Status.ResourceClaimStatuses) {
		c.wake(p.Line(), 0)
	}
}

func (c *Core) stopWaiting(r *record) {
	c.withdraw(r)
	if r.pending != nil {
		c.dequeue(r.pending)
		r.pending = nil
	}
}

// release ends all that a pod holds or waits for.
func (c *Core) release(ctx context.Context, r *record) {
	if podutil.IsPodTerminal(r.object) {
		return
	}
	c.classes.Unwatch(r.object)
	c.stopWaiting(r)
	if p := r.placed; p != nil {
		r.placed = nil
		c.cluster.Remove(p)
		c.claimHolderLeft(ctx, p)
		c.victimLeft(p)
	}
}

func (c *Core) deletePod(ctx context.Context, uid types.UID) {
	if r := c.pods[uid]; r != nil {
		delete(c.pods, uid)
		c.release(ctx, r)
		c.unfile(r)
	}
}

func (c *Core) recordOf(p *cluster.Pod) *record { return c.pods[p.Object.UID] }

func (c *Core) adoptNomination(r *record) {
	obj := r.object
	switch chosen := obj.Annotations[hami.NodeAnnotation]; {
	case chosen != "" && !c.answersTo(obj) && hami.RequestOf(obj) != nil:
		// HAMi's scheduler has given the pod cards there, and binds it whatever comes.
		c.nominate(r, chosen, math.MaxInt32)
	case obj.Status.NominatedNodeName != "" && !c.lapsed(obj, c.cluster.Node(obj.Status.NominatedNodeName)):
		c.nominate(r, obj.Status.NominatedNodeName, corev1helpers.PodPriority(obj))
	default:
		c.withdraw(r)
	}
}

// nominate promises a pod room on the named node, against pods up to a priority.
func (c *Core) nominate(r *record, node string, priority int32) {
	if old := r.nominee; old != nil {
		if old.Node.Name == node && old.Priority == priority && old.Describes(r.object) {
			old.Object = r.object
			return
		}
		c.cluster.Withdraw(old)
	}
	r.nominee = c.cluster.Nominate(r.object, node, priority)
	c.account(r)
}

func (c *Core) withdraw(r *record) {
	if r.nominee != nil {
		c.setAside(r, false)
		c.cluster.Withdraw(r.nominee)
		r.nominee, r.reserving = nil, false
		c.account(r)
	}
}

// setAside hides a pod's nomination while its own place is decided, or shows it again.
func (c *Core) setAside(r *record, aside bool) {
	if r.nominee != nil && r.nominee.IsAside() != aside {
		// This is no change that another line should wake for.
		changes, reliefs := c.ledger.Changes, c.ledger.Reliefs
		c.cluster.SetAside(r.nominee, aside)
		c.account(r)
		c.ledger.Changes, c.ledger.Reliefs = changes, reliefs
	}
}
