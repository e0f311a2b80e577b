package reservation

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// RecallGrace is the longest grace period of a preemptible pod that is evicted from reserved room.
const RecallGrace = 30 * time.Second

// Start is when the owner of a Starvation reservation is planned to start. It is zero while nothing is in the way.
type Start struct {
	// At is the last of the blockers' expected ends. If Open, some have none, and the start is no sooner than that.
	At   time.Time
	Open bool
	// Latest is set if all of them will have been stopped by then.
	Latest time.Time
}

// RecallAt returns when preemptible pods have to be evicted to be gone in time, or zero if only the last blocker's end will tell.
func (s Start) RecallAt() time.Time {
	if s.Latest.IsZero() {
		return time.Time{}
	}
	return s.Latest.Add(-RecallGrace)
}

// Guest is a unit that asks to use reserved room before its owner does. The zero Guest may use none.
type Guest struct {
	workload.Stay
	Now time.Time
}

// LeavesInTime reports whether deadlines will have stopped the unit by a reservation's start.
func (g Guest) LeavesInTime(r *Reservation) bool {
	return !g.Until.IsZero() && !g.Until.After(r.Start.At)
}

// MayUse reports whether the unit would not delay the owner.
func (g Guest) MayUse(r *Reservation) bool {
	return r.Kind == Starvation && (g.LeavesInTime(r) || g.Preemptible && (r.Start.Open || r.Start.At.Sub(g.Now) > RecallGrace))
}

// Admits reports whether a unit may use the room of any reservation.
func (b *Book) Admits(g Guest) bool { return slices.ContainsFunc(b.starving, g.MayUse) }

// HostName is how the terms of a preemptible pod name an owner. A lone pod goes by its controller, which may replace it while it waits.
func (o Owner) HostName(scheduler string) string {
	if o.Pod != nil {
		// The API server checks little of an owner reference.
		if ref := metav1.GetControllerOfNoCopy(o.Pod.Object); ref != nil && len(validation.IsValidLabelValue(string(ref.UID))) == 0 {
			return string(ref.UID)
		}
	}
	return o.RecordName(scheduler)
}
