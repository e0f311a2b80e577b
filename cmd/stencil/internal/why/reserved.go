package why

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// holder is the owner of a reservation that keeps a pod out.
type holder struct {
	podowner.Ref
	Reservation v1alpha1.ReservationKind `json:"reservation"`
	// Start is absent while none is planned. Until is when the reservation runs out.
	Start time.Time `json:"start,omitzero"`
	Until time.Time `json:"until"`
}

func holderOf(r *v1alpha1.Reservation) holder {
	owner := r.Spec.Owner
	h := holder{Ref: podowner.Ref{Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}, Reservation: r.Spec.Kind, Until: r.Spec.Until.UTC()}
	if r.Spec.Start != nil {
		h.Start = r.Spec.Start.UTC()
	}
	return h
}

// asInVerdicts names the owner as the scheduler does in its verdict on a node.
func (h holder) asInVerdicts() string {
	if h.Kind == "Pod" {
		return "pod " + h.Namespace + "/" + h.Name
	}
	return "gang " + h.Namespace + "/" + h.Name
}

func isReserved(o obstacle) bool { return o.reserved }

// byIdleRoom restates the shortages of a reserved node, in which the scheduler counts the reserved room as taken.
func (t *trial) byIdleRoom(obstacles []obstacle, node *v1.Node) (kept []obstacle) {
	for _, o := range obstacles {
		if o.shortage == nil {
			kept = append(kept, o)
			continue
		}
		s := *o.shortage
		s.Free = s.Allocatable.DeepCopy()
		// The node's sums say nothing of a shortage of slots, or on one card.
		if h := t.holdings(); s.Allocatable.Equal(h.Capacities[node.Name][s.Resource]) {
			s.Free.Sub(h.Nodes[node.Name][s.Resource])
		}
		if s.Free.Sign() < 0 {
			s.Free.Set(0)
		}
		if s.Wanted.Cmp(s.Free) > 0 {
			kept = append(kept, shortage(&s, node))
		}
	}
	return kept
}

// explainReserved says for whom the room is that a pod would fit in, and why it may not use that meanwhile.
func (t *trial) explainReserved(e *explanation, candidates []candidate, listed int) {
	owners := sets.New[string]()
	for _, c := range candidates {
		if slices.ContainsFunc(c.decisive(), isReserved) {
			owners.Insert(c.ReservedFor)
		}
	}
	for _, r := range snapshot.All[*v1alpha1.Reservation](t.objects) {
		if h := holderOf(r); owners.Has(h.asInVerdicts()) {
			e.ReservedFor = append(e.ReservedFor, h)
		}
	}
	slices.SortFunc(e.ReservedFor, func(a, b holder) int { return cmp.Or(b.Start.Compare(a.Start), a.Compare(b.Ref)) })
	until, preemptible := t.sim.Stay(e.pod)
	for _, h := range e.ReservedFor[:min(len(e.ReservedFor), listed)] {
		e.Causes = append(e.Causes, h.noBackfill(until, preemptible, t.Now))
	}
}

// noBackfill is for work that would be gone by a time, or zero.
func (h holder) noBackfill(until time.Time, preemptible bool, now time.Time) cause {
	const label = "label it " + v1alpha1.PreemptibleLabel + `: "true" if it may be evicted.`
	c := cause{Reason: reasonNoBackfill, Message: h.String(), Advice: "To use the room until then, " + label}
	switch {
	case h.Reservation != v1alpha1.ReservationStarvation:
		return cause{Reason: reasonNoBackfill, Message: c.Message + " holds the room for pods that are yet to come, and such room is not backfilled"}
	case h.Start.IsZero():
		c.Message += " has no planned start"
	case h.Start.After(now):
		c.Message += " is planned to start in about " + term.Span(h.Start.Sub(now))
		c.Advice = "To use the room until then, set an activeDeadlineSeconds that with the grace period is shorter, or " + label
	default:
		return cause{Reason: reasonNoBackfill, Message: c.Message + " is overdue, so no time is left to use its room"}
	}
	switch {
	case preemptible, !until.IsZero() && !until.After(h.Start):
		c.Message += ". The pod's terms would do, but the start is too near, or its gang has pods or volumes that are yet to come, or other reserved room is needed too"
		c.Advice = ""
	case h.Start.IsZero():
		c.Message += ", so no deadline is short enough, and the pod is not preemptible"
	case until.IsZero():
		c.Message += ". The pod has no deadline, for which no estimate stands in, and is not preemptible"
	default:
		c.Message += ". The pod's deadline plus its grace period ends after that, in " + term.Span(until.Sub(now)) + ", and it is not preemptible"
	}
	return c
}

// runsOutBy reports whether the reservation will have ended unused by a time.
func (h holder) runsOutBy(t time.Time) bool {
	return !t.IsZero() && !h.Until.After(t) && (h.Start.IsZero() || h.Start.After(t))
}
