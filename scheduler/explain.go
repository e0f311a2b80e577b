package scheduler

import (
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// The methods in this file serve Stencil's own commands. They place nothing, but
// may change how later ties are broken.

// Filing returns the queue and the gang of a pod that has been applied.
func (s *Simulation) Filing(pod *v1.Pod) verdict.Filing { return s.core.Filing(s.ctx, pod.UID) }

// Fit judges every node for a pod that holds no room. It need not have been applied.
func (s *Simulation) Fit(pod *v1.Pod) verdict.Fit { return s.core.Fit(s.ctx, pod) }

// GangFit places as much of a waiting pod's gang as fits, judges every node for
// the next member, and undoes that. It reports false unless the gang waits for room.
func (s *Simulation) GangFit(member *v1.Pod) (verdict.Fit, bool) {
	return s.core.GangFit(s.ctx, member.UID)
}

// Scores scores a placed pod's node and all that could take it instead, best first.
func (s *Simulation) Scores(pod *v1.Pod) ([]verdict.Score, error) {
	return s.core.Scores(s.ctx, pod.UID)
}

// Holdings returns what the pods hold now.
func (s *Simulation) Holdings() verdict.Holdings { return s.core.Holdings(s.ctx) }
