package why

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/backfill"
	"github.com/stencil-scheduler/stencil/internal/instant"
)

// backfilled are the terms on which a workload's pods were placed in reserved room.
type backfilled struct {
	Pods int `json:"pods"`
	// Until is when the first of those with a deadline has to be gone.
	Until time.Time `json:"until,omitzero"`
	// For are the owners that may still have the preemptible ones evicted.
	For []host `json:"for,omitempty"`
}

type host struct {
	podowner.Ref
	// Due is absent while the owner has no planned start.
	Due time.Time `json:"due,omitzero"`
}

// backfillOf returns nil unless some of the pods may be evicted from reserved room.
func (q *inquiry) backfillOf(pods []*v1.Pod) *backfilled {
	b, names := &backfilled{}, sets.New[string]()
	for _, pod := range pods {
		if terms := backfill.Of(pod); !terms.IsZero() && pod.Spec.NodeName != "" && model.Active(pod) {
			b.Pods, b.Until = b.Pods+1, instant.Earliest(b.Until, terms.Until)
			names.Insert(terms.For...)
		}
	}
	if b.Pods == 0 {
		return nil
	}
	// The terms name a lone pod's controller in place of its Reservation, so that they hold for its replacement.
	controlled := sets.New[types.UID]()
	for _, pod := range snapshot.All[*v1.Pod](q.objects) {
		if ref := metav1.GetControllerOfNoCopy(pod); ref != nil && names.Has(string(ref.UID)) {
			controlled.Insert(pod.UID)
		}
	}
	for _, r := range snapshot.All[*v1alpha1.Reservation](q.objects) {
		if h := holderOf(r); names.Has(r.Name) || controlled.Has(r.Spec.Owner.UID) {
			b.For = append(b.For, host{h.Ref, h.Start})
		}
	}
	slices.SortFunc(b.For, func(x, y host) int { return x.Compare(y.Ref) })
	return b
}

func printBackfill(page *term.Page, b *backfilled, now time.Time) {
	page.Heading(term.Bold, "Backfill: "+term.Count(b.Pods, "pod")+" started in room that was reserved for other work")
	if !b.Until.IsZero() {
		page.Text(1, "It may run until %s, by its deadline as it stood then, and is evicted if it runs on.", b.Until.In(now.Location()).Format("Jan 2 15:04:05 MST"))
	}
	for _, h := range b.For {
		due := "once the rest of its room is free"
		if h.Due.After(now) {
			due = "in about " + term.Span(h.Due.Sub(now))
		} else if !h.Due.IsZero() {
			due = "now"
		}
		page.Text(1, "It is preemptible, and will be evicted for %s, which is due %s.", h.Ref, due)
	}
	if b.Until.IsZero() && len(b.For) == 0 {
		page.Text(1, "It is preemptible, and no reservation that could have it evicted is listed any more.")
	}
}
