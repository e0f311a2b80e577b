package backlog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Autoscalers buy nodes for every pod that is Unschedulable. So under a cap, only as many pods
// are told that as the cap would let run, in the order of their turns. The rest wait for the cap.

// awaitsRation notes what a pod waits for, and reports whether ration has to decide what it is told.
func (b *Backlog) awaitsRation(e *entry, w decision.Wait) bool {
	if w.Reason != v1.PodReasonUnschedulable || w.Nominated != "" || e.Pod.State != workload.Waiting {
		b.setLacksNodes(e, nil)
		return false
	}
	b.setLacksNodes(e, &w)
	rationed := b.rationed(e.Pod)
	if rationed {
		b.rations.moved, b.anyRationed = true, true
	}
	return rationed
}

func (b *Backlog) setLacksNodes(e *entry, w *decision.Wait) {
	switch {
	case e.lacksNodes == nil && w != nil:
		b.lacking++
	case e.lacksNodes != nil && w == nil:
		b.lacking--
		b.rations.moved = b.lacking > 0
	}
	e.lacksNodes = w
}

func (b *Backlog) rationed(p *workload.Pod) bool {
	queue := b.state.Quota.Queue(p.Queue())
	return queue != nil && queue.Capped() || p.Class.Request.GPUs != nil && b.state.Quota.Namespace(p.Object.Namespace) != nil
}

// ration tells the pods that lack nodes whether to ask for them, if that is due. It reports whether any has news.
func (b *Backlog) ration(now time.Time) (news bool) {
	if !b.rations.moved || b.Attempts.Slice > 0 && now.Before(b.rations.due()) {
		return false
	}
	b.rations.moved = false
	if !b.state.Quota.HasCaps() && !b.anyRationed {
		return false
	}
	b.anyRationed = false
	asked, minimums := allowance{}, map[*workload.Gang]*minimum{}
	entries := b.inTurn()
	for _, e := range entries {
		if p := e.Pod; !p.GoesAlone() {
			if minimums[p.Gang] == nil {
				minimums[p.Gang] = &minimum{}
			}
			minimums[p.Gang].members = append(minimums[p.Gang].members, p)
		}
	}
	for _, e := range entries {
		var why excess
		if m := minimums[e.Pod.Gang]; m == nil || e.Pod.GoesAlone() {
			why = asked.take(b.state.Quota, e.Pod, b.demandOf(e.Pod))
		} else {
			why = b.rationMember(asked, m, e)
		}
		w := b.complete(e, *e.lacksNodes)
		w.Reason, w.Message = cmp.Or(why.reason, w.Reason), cmp.Or(why.message, w.Message)
		b.anyRationed = b.anyRationed || why.reason != ""
		news = b.tell(e, w) || news
	}
	b.rations = review{last: now, spent: b.state.Clock.Since(now)}
	return news
}

// demandOf returns what a pod would count for on a node that is added for it.
func (b *Backlog) demandOf(p *workload.Pod) resources.Demand {
	if g := b.entryOf(p).Group(); g != nil && g.Wait.demands[p.Class] != nil {
		return g.Wait.demands[p.Class]
	}
	return p.Class.Request.Demand
}

// inTurn returns the pods that lack nodes and are under a cap, or have last been told something else.
func (b *Backlog) inTurn() (entries []*entry) {
	for _, e := range b.entries {
		if e != nil && e.lacksNodes != nil && (e.told.reason != v1.PodReasonUnschedulable || e.told.nominated != "" || b.rationed(e.Pod)) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(x, y *entry) int {
		return cmp.Or(cmp.Compare(y.Pod.Turn(), x.Pod.Turn()), workload.CompareAge(x.Pod, y.Pod))
	})
	return entries
}

// minimum is the members that a gang needs at once. They ask for nodes together or not at all.
type minimum struct {
	members []*workload.Pod
	// needed is set once the gang has had its turn.
	needed sets.Set[*workload.Pod]
	excess excess
}

func (b *Backlog) rationMember(asked allowance, m *minimum, e *entry) excess {
	p := e.Pod
	if m.needed == nil {
		b.choose(m, asked)
		b.Refused(p.Gang, cmp.Or(m.excess.reason, e.lacksNodes.Reason), cmp.Or(m.excess.message, e.lacksNodes.Message))
	}
	if m.needed.Has(p) || m.excess.reason != "" {
		return m.excess
	}
	return asked.take(b.state.Quota, p, b.demandOf(p))
}

// choose takes the members that are easiest to place, as the likeliest to be under the cap together.
func (b *Backlog) choose(m *minimum, asked allowance) {
	accounts, u, sum := b.state.Quota, workload.UnitOf(m.members), resources.Amounts{}
	m.needed = sets.New[*workload.Pod]()
	for _, p := range slices.Backward(u.Members) {
		if len(m.needed) == u.Need {
			break
		}
		sum.Add(b.demandOf(p), 1)
		if why := asked.excess(accounts, p, sum.Demand()); why.reason != "" {
			sum.Add(b.demandOf(p), -1)
			m.excess = why
		} else {
			m.needed.Insert(p)
		}
	}
	if len(m.needed) == u.Need || m.excess.reason == "" {
		m.excess = asked.take(accounts, u.Members[0], sum.Demand())
	}
}

// allowance is what has been asked of the autoscalers for each account.
type allowance quota.Ahead

// excess is why work may not ask for nodes. It is zero if it may.
type excess struct{ reason, message string }

func (a allowance) excess(accounts *quota.Tree, p *workload.Pod, demand resources.Demand) excess {
	queue, namespace := accounts.Queue(p.Queue()), accounts.Namespace(p.Object.Namespace)
	if why := namespace.WhyNotBeside(demand, quota.Ahead(a)); why != "" {
		return excess{v1alpha1.ReasonGPUQuotaExceeded, fmt.Sprintf("namespace %s is at its GPU quota: %s", namespace.Name, why)}
	}
	if why := queue.WhyNotBeside(demand, quota.Ahead(a)); why != "" {
		return excess{v1alpha1.ReasonQueueFull, fmt.Sprintf("queue %s is full: %s", queue.Name, why)}
	}
	return excess{}
}

// take adds a demand, unless it is in excess.
func (a allowance) take(accounts *quota.Tree, p *workload.Pod, demand resources.Demand) excess {
	if why := a.excess(accounts, p, demand); why.reason != "" {
		return why
	}
	quota.Ahead(a).Add(accounts.Queue(p.Queue()), demand)
	quota.Ahead(a).Add(accounts.Namespace(p.Object.Namespace), demand)
	return excess{}
}
