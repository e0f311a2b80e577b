package core

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// BindFailed gives back the room of a pod that is known not to have been bound.
// Its claims must be unreserved first.
func (c *Core) BindFailed(ctx context.Context, d Decision, err error) {
	r, node := c.unplace(ctx, d)
	if r == nil {
		return
	}
	switch g, line := r.gang, r.pending.Line(); {
	case g != nil && !r.confirmed && g.need() > 0 && g.holding() > 0:
		c.retryMember(r, node.Name, err)
	case line != nil && line.Gang == nil && saysPodIsDeleted(err):
		// Any scale-down can cause this. It is no fault, and the watch is about to show it.
		c.queue.Delay(c.queue.AddAlone(r.pending, line.Key), c.countError(r.pending))
	default:
		c.backOff(r, "", err)
	}
}

// saysPodIsDeleted recognises the two answers to the Binding of such a pod.
// Only its text tells the second from other conflicts.
func saysPodIsDeleted(err error) bool {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || answer.ErrStatus.Details == nil {
		return false
	}
	return apierrors.IsNotFound(answer) && answer.ErrStatus.Details.Kind == "pods" ||
		apierrors.IsConflict(answer) && strings.Contains(answer.Error(), "is being deleted")
}

// LockTimedOut is BindFailed for a pod that did not get its node's GPU lock in
// time. It is tried again at once, and GPU pods avoid the node until its lock changes.
func (c *Core) LockTimedOut(ctx context.Context, d Decision) {
	c.SuspectLock(d.Node)
	c.unplace(ctx, d)
}

// unplace returns the pod and the node that it had, if it now waits again.
func (c *Core) unplace(ctx context.Context, d Decision) (*record, *cluster.Node) {
	if d.Claims != nil {
		c.wakeAll(queue.Claims)
	}
	r := c.pods[d.Pod.UID]
	if r == nil || !r.binding() {
		return nil, nil
	}
	node, held := r.placed.Node, c.cluster.CardsHeldBy(d.Pod.Namespace)
	c.cluster.Remove(r.placed)
	c.victimLeft(r.placed)
	c.wakeByQuota(d.Pod.Namespace, held)
	// The placement dropped whatever status was still to be written, so any wait is news again.
	r.placed, r.pending.Told = nil, ""
	if !c.mayPlace(r.object) {
		r.pending = nil
	}
	if c.account(r); r.pending == nil {
		return nil, nil
	}
	c.enqueue(ctx, r)
	return r, node
}
