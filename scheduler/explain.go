package scheduler

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/inspect"
)

// The methods in this file serve Stencil's own commands. They place nothing, but
// may change how later ties are broken.

func (s *Simulation) inspector() inspect.Inspector {
	s.cycle.CatchUp(s.ctx, s.state.Clock.Now())
	return inspect.Inspector{Placer: s.cycle.Placer}
}

// Resolve returns the queue and the gang of a pod that has been applied.
func (s *Simulation) Resolve(pod *v1.Pod) verdict.Resolution { return s.inspector().Resolve(pod.UID) }

// Fit judges every node for a pod that holds no room. It need not have been applied.
func (s *Simulation) Fit(pod *v1.Pod) verdict.Fit { return s.inspector().Fit(s.ctx, pod) }

// GangFit places as much of a waiting pod's gang as fits, judges every node for
// the next member, and undoes that. It reports false unless the gang waits for room.
func (s *Simulation) GangFit(member *v1.Pod) (verdict.Fit, bool) {
	return s.inspector().GangFit(s.ctx, member.UID)
}

// Scores scores a placed pod's node and all that could take it instead, best first.
func (s *Simulation) Scores(pod *v1.Pod) ([]verdict.Score, error) {
	return s.inspector().Scores(s.ctx, pod.UID)
}

// Holdings returns what the pods hold now.
func (s *Simulation) Holdings() verdict.Holdings { return s.inspector().Holdings() }

// GPUs returns all GPUs with their holders, and the pods that hold shared ones without saying which.
func (s *Simulation) GPUs() (all []verdict.GPU, unlisted map[*v1.Pod]error) {
	return s.inspector().GPUs(s.ctx)
}

// CardsOfPod returns the least that the GPUs of a pod would count for on a node.
func (s *Simulation) CardsOfPod(pod *v1.Pod, node string) resource.Quantity {
	return s.inspector().CardsOfPod(s.ctx, pod, node)
}

// CardsOfRoom is CardsOfPod for amounts that stand for pods.
func (s *Simulation) CardsOfRoom(room v1.ResourceList, node string) resource.Quantity {
	return s.inspector().CardsOfRoom(room, node)
}

// Queues returns how each queue stands that has an object, or has pods on nodes.
func (s *Simulation) Queues() map[string]verdict.Queue { return s.inspector().Queues() }

// Reservations returns the objects that a live scheduler would have on record now.
func (s *Simulation) Reservations() []*v1alpha1.Reservation { return s.inspector().Records() }

// InTheWay returns the running pods that have to end for a waiting pod's unit to fit: those that will soonest, and even those that never do.
func (s *Simulation) InTheWay(pod *v1.Pod) []*v1.Pod { return s.inspector().InTheWay(s.ctx, pod.UID) }

// Fragmentation reports whether a waiting pod's unit lacks only GPUs that are free but scattered, and says which moves would help.
func (s *Simulation) Fragmentation(pod *v1.Pod) (verdict.Fragmentation, bool) {
	return s.inspector().Fragmentation(s.ctx, pod.UID)
}

// Stay returns by when deadlines and grace periods would end a waiting pod's unit if it
// started now, or zero, and whether all of it is preemptible. Backfill goes by these two.
func (s *Simulation) Stay(pod *v1.Pod) (until time.Time, preemptible bool) {
	stay := s.inspector().Stay(pod.UID)
	return stay.Until, stay.Preemptible
}
