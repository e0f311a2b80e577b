package attempt

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preemption"
)

// mayDefragment reports whether moves could be of use to the unit, now or later.
func (f *failure) mayDefragment() bool {
	return f.State.AnyDefragments() && f.Unit.MayPreempt && f.unaided.Blame == placement.Nodes && f.unaided.NodesJudged && placement.GPUsOf(f.search.LeastDemand()) > 0
}

// defragment reports true if it has pods moved to make room for the unit.
func (f *failure) defragment(ctx context.Context) (Outcome, bool) {
	if !f.mayDefragment() || f.began.Before(f.history.nextMoves) {
		return Outcome{}, false
	}
	s, waited := f.search, f.began.Sub(cmp.Or(f.history.WaitingSince, f.began))
	f.history.nextMoves = f.nextLook()
	// Two units could otherwise have the same pods moved back and forth.
	if earlier := f.State.ReclaimsOf(f.Unit); f.began.Before(earlier.Next()) {
		return Outcome{}, false
	}
	if _, scattered := s.Scattered(); !scattered {
		return Outcome{}, false
	}
	wait := preemption.ExpectedWait(s, waited, f.began)
	plan := preemption.Defragment(s, f.began, false)
	if plan == nil || !preemption.BeatsWaiting(s, plan.Moves, wait, f.began) {
		return Outcome{}, false
	}
	for _, m := range plan.Moves {
		f.State.BookDestination(f.State.PodOf(m.Pod), m.Like, m.To.Name)
	}
	f.State.NoteReclaim(f.Unit, f.began)
	f.preemption = fmt.Sprintf("found a potential placement for pod on node %s, moving %d pods", plan.Rooms[0].Node, len(plan.Moves))
	return f.evict(ctx, &plan.Plan, fmt.Sprintf("the gang's %d pods will fit once %d others have moved", f.Unit.Need, len(plan.Moves))), true
}
