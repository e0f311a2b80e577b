package cycle

import (
	"context"
	"errors"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stencil-scheduler/stencil/scheduler/internal/arbiter"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// BindFailed gives back the room of a pod that is known not to have been bound. Its claims must be unreserved first.
func (c *Cycle) BindFailed(ctx context.Context, d decision.Bind, err error) {
	p, node := c.unassume(ctx, d)
	if p == nil {
		return
	}
	now := c.State.Clock.Now()
	switch {
	case !p.GoesAlone() && p.Gang.Need() > 0 && p.Gang.Holding() > 0:
		// On a busy cluster the room would be gone after the backoff, and the rest of the gang bound in vain.
		c.State.Nominate(reservation.Binding, p, node)
		c.backlog.Fail(p, "", err, now)
	case p.GoesAlone() && saysPodIsDeleted(err):
		// Any scale-down can cause this. It is no fault, and the watch is about to show it.
		c.backlog.BackOff(p, now)
	default:
		c.backlog.Fail(p, "", err, now)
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
func (c *Cycle) LockTimedOut(ctx context.Context, d decision.Bind) {
	c.State.SuspectLock(d.Node)
	c.unassume(ctx, d)
}

// unassume returns the pod and the node that it had, if it now waits again.
func (c *Cycle) unassume(ctx context.Context, d decision.Bind) (*workload.Pod, string) {
	if d.Claims != nil {
		c.State.ClaimsUnreserved()
	}
	p := c.State.Pod(d.Pod.UID)
	if p == nil {
		return nil, ""
	}
	node := c.State.Unassume(ctx, p)
	if node == "" || p.State != workload.Waiting {
		return nil, ""
	}
	c.backlog.ForgetTold(&p.Pod)
	c.CatchUp(ctx, c.State.Clock.Now())
	return &p.Pod, node
}

// ClaimsSlow takes a placement whose volumes or devices take long to be ready.
func (c *Cycle) ClaimsSlow(d decision.Bind) {
	if p := c.State.Pod(d.Pod.UID); p != nil && p.Assumed() && p.Placed.Node.Name == d.Node {
		c.backlog.ReportSlowClaims(&p.Pod, d.Node)
	}
}

// Provisioned takes the outcome of a Provision. After an error, its claims must be unreserved first.
func (c *Cycle) Provisioned(ctx context.Context, d decision.Provision, err error) {
	if err != nil {
		c.State.ClaimsUnreserved()
	}
	if p := c.State.Pod(d.Pod.UID); p != nil {
		c.State.SetProvisioning(&p.Pod, false)
		c.failIfWaiting(ctx, p, err)
	}
}

// EvictionFailed takes the victims that were not evicted, and those of them that
// the API server refused to delete. The unit that they were for, if any, starts over after a while.
func (c *Cycle) EvictionFailed(ctx context.Context, preemptor *v1.Pod, remaining, refused []*v1.Pod, err error) {
	c.State.UnmarkVictims(ctx, remaining, refused)
	if preemptor == nil {
		return
	}
	if p := c.State.Pod(preemptor.UID); p != nil {
		c.failIfWaiting(ctx, p, err)
	}
}

func (c *Cycle) failIfWaiting(ctx context.Context, p *state.Pod, err error) {
	if err == nil || p.State != workload.Waiting {
		return
	}
	now := c.State.Clock.Now()
	c.CatchUp(ctx, now)
	c.State.ReleaseNominations(&p.Pod)
	c.backlog.Fail(&p.Pod, "", err, now)
}

// Review answers for another scheduler's Binding. The Cycle must be one that Arbitrates.
func (c *Cycle) Review(ctx context.Context, req arbiter.Request) arbiter.Verdict {
	now := c.State.Clock.Now()
	c.CatchUp(ctx, now)
	return c.arbiter.Review(ctx, req, now)
}
