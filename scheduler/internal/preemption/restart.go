package preemption

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// NextRestart returns when the first half-bound gang runs out of time, or zero.
func NextRestart(s *state.State) (next time.Time) {
	for g := range s.Workloads.HalfBound() {
		next = instant.Earliest(next, g.HalfBoundSince.Add(s.Config.GangTimeout.Duration))
	}
	return next
}

// Restart is a gang that could not be completed in time, and has to start over.
type Restart struct {
	Gang *workload.Gang
	// Members are those of its placed members that a controller will make again.
	Members []*cluster.Pod
	Message string
}

// Restarts returns the gangs that have run out of time.
func Restarts(s *state.State, now time.Time) (restarts []Restart) {
	timeout := s.Config.GangTimeout.Duration
	for g := range s.Workloads.HalfBound() {
		if now.Before(g.HalfBoundSince.Add(timeout)) {
			continue
		}
		r := Restart{Gang: g, Message: fmt.Sprintf("only %d of the gang's %d pods could be bound in %s, so it starts over", g.OnNodes(), g.Group.MinMember, timeout)}
		for _, p := range slices.SortedFunc(g.Members(), workload.CompareAge) {
			if p.State.Holds() && metav1.GetControllerOfNoCopy(p.Object) != nil {
				r.Members = append(r.Members, s.Pod(p.Object.UID).Placed)
			}
		}
		restarts = append(restarts, r)
	}
	slices.SortFunc(restarts, func(a, b Restart) int { return workload.CompareNames(a.Gang, b.Gang) })
	return restarts
}
