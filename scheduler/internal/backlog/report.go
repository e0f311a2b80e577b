package backlog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/attempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// messageLifetime is how long an unschedulable group's message is given to newcomers.
const messageLifetime = 5 * time.Second

// told is what a pod has last been told. A placement drops it, since it drops any status that is still to be written.
type told struct {
	reason, nominated, cause string
}

// counted is how a pod is counted among those that wait. It is zero for one that is not.
type counted struct {
	reason, queue string
}

// report tells a pod a reason and its nomination, and reports whether either is news.
func (b *Backlog) report(e *entry, w decision.Wait) bool {
	w = b.complete(e, w)
	return !b.awaitsRation(e, w) && b.tell(e, w)
}

func (b *Backlog) tell(e *entry, w decision.Wait) bool {
	news := e.told.reason != w.Reason || e.told.nominated != w.Nominated
	if news {
		b.note(e, w)
		b.Outbox.Add(w)
	}
	return news
}

func (b *Backlog) complete(e *entry, w decision.Wait) decision.Wait {
	w.Pod, w.Nominated = e.Pod.Object, cmp.Or(w.Nominated, b.state.Reservations.Nominated(e.Pod))
	return w
}

func (b *Backlog) note(e *entry, w decision.Wait) {
	e.told.reason, e.told.nominated = w.Reason, w.Nominated
	b.count(e)
}

func (b *Backlog) reportBinds(u *workload.Unit, binds []decision.Bind) {
	for _, d := range binds {
		b.Outbox.Add(d)
	}
	for _, p := range u.Members {
		switch e := b.entryOf(p); {
		case p.State == workload.Binding:
			e.told = told{}
		case e.nominated() != "":
			b.report(e, decision.Wait{Reason: v1alpha1.ReasonGangIncomplete, Message: "the gang has started without this pod, which follows singly"})
		}
	}
}

// reason is that of the last refusal that the pod has heard of, though a ration may have told it another.
func (e *entry) reason() string {
	if e.lacksNodes != nil {
		return v1.PodReasonUnschedulable
	}
	return e.told.reason
}

// nominated returns the node that the pod's status has, or is about to have.
func (e *entry) nominated() string {
	if e.told.reason == "" {
		return e.Pod.Object.Status.NominatedNodeName
	}
	return e.told.nominated
}

// reportRefusal tells the unit's first pod at once, and any whose nomination has changed. The rest hear when the loop has time.
func (b *Backlog) reportRefusal(g *group, u *workload.Unit, o attempt.Outcome) {
	r := o.Refusal
	if r.Reason == "" {
		return
	}
	// The victims go with a pod that has a nomination, and so is sure to be written.
	i := max(0, slices.IndexFunc(u.Members, func(p *workload.Pod) bool { return b.state.Reservations.Nominated(p) != "" }))
	first := b.entryOf(u.Members[i])
	w := b.complete(first, decision.Wait{Path: o.Path, Reason: r.Reason, Message: r.Message, Passing: r.Passing})
	switch {
	case o.Victims != nil:
		b.setLacksNodes(first, nil)
		b.note(first, w)
		b.Outbox.Add(decision.Evict{Wait: w, Evictions: o.Evictions})
	case b.report(first, w), first.told.reason != w.Reason:
	case first.told.cause != r.Cause:
		w.Reworded = true
		b.Outbox.Add(w)
	}
	first.told.cause = r.Cause
	if u.Gang != nil && (first.lacksNodes == nil || !b.rationed(first.Pod)) {
		b.Refused(u.Gang, r.Reason, r.Message)
	}
	for _, p := range o.Displaced {
		b.reportDisplaced(p)
	}
	for _, d := range o.Provisions {
		b.Outbox.Add(d)
	}
	if g.Class == nil {
		b.reportNominations(g, r.Reason, r.Message)
	}
	if g.Wait.hasUntold || g.Wait.toldReason != r.Reason {
		for p := range g.Pods() {
			if e := b.entryOf(p); e.reason() != r.Reason {
				b.untold = append(b.untold, e)
			}
		}
	}
	g.Wait.hasUntold, g.Wait.toldReason = false, r.Reason
}

// reportError tells the members that would otherwise wait without any reason.
func (b *Backlog) reportError(u *workload.Unit, err error) {
	for _, p := range u.Members {
		if e := b.entryOf(p); e != nil && e.reason() == "" {
			b.report(e, decision.Wait{Reason: v1.PodReasonSchedulerError, Message: err.Error()})
		}
	}
}

func (b *Backlog) reportNominations(g *group, reason, message string) {
	for p := range g.Pods() {
		if e := b.entryOf(p); e.nominated() != b.state.Reservations.Nominated(p) {
			b.report(e, decision.Wait{Reason: reason, Message: message})
			g.Wait.hasUntold = true
		}
	}
}

func (b *Backlog) reportDisplaced(p *workload.Pod) {
	e := b.entryOf(p)
	message := fmt.Sprintf("the room nominated on node %s went to a pod of higher priority", e.nominated())
	b.report(e, decision.Wait{Reason: v1.PodReasonUnschedulable, Message: message})
	if g := e.Group(); g != nil {
		g.Wait.hasUntold = true
		b.retry(g)
	}
}

// ReportNext gives one more pod of an unschedulable group the group's reason, and reports whether there was any.
func (b *Backlog) ReportNext(now time.Time) bool {
	for len(b.untold) > 0 {
		e := b.untold[0]
		b.untold[0], b.untold = nil, b.untold[1:]
		switch g := e.Group(); {
		case g == nil:
		case !g.Unschedulable() || g.Wait.refusal == nil:
			g.Wait.hasUntold = true
		case g.Wait.refusal.Reason != "":
			w := decision.Wait{Reason: g.Wait.refusal.Reason, Message: g.Wait.refusal.Message}
			if w.Reason == v1.PodReasonUnschedulable {
				w.Path = decision.Reuse
			}
			if b.report(e, w) {
				return true
			}
		}
	}
	b.untold = nil
	return b.ration(now)
}

// ReportSlowClaims has a placed pod say that it still waits for its volumes or
// devices. The nomination keeps autoscalers from removing its node meanwhile.
func (b *Backlog) ReportSlowClaims(p *workload.Pod, node string) {
	if e := b.entryOf(p); e != nil {
		b.report(e, decision.Wait{
			Reason: v1alpha1.ReasonClaimsPending, Message: "waiting for the pod's volumes and devices to be ready on node " + node, Nominated: node,
		})
	}
}

// ForgetTold is for a pod whose bind has failed.
func (b *Backlog) ForgetTold(p *workload.Pod) {
	if e := b.entryOf(p); e != nil {
		e.told = told{}
	}
}

func (b *Backlog) count(e *entry) {
	if b.Observer == nil {
		return
	}
	var now counted
	if p := e.Pod; p.State == workload.Waiting || p.State == workload.Binding && e.told.reason == v1alpha1.ReasonClaimsPending {
		now.reason = cmp.Or(e.told.reason, "Queued")
		if b.state.Quota.Queue(p.Queue()).Exists() {
			now.queue = p.Queue()
		}
	}
	if now == e.counted {
		return
	}
	if e.counted.reason != "" {
		b.Observer.CountWaiting(e.counted.reason, e.counted.queue, -1)
	}
	if now.reason != "" {
		b.Observer.CountWaiting(now.reason, now.queue, 1)
	}
	e.counted = now
}

func (b *Backlog) countFailure(reason string) {
	if b.Observer != nil && reason != "" {
		b.Observer.AttemptFailed(reason)
	}
}
