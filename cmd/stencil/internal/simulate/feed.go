package simulate

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Waiting pods cost the scheduler more memory than placed ones. So where there are
// very many, it is shown a part of a workload's replicas, and a further one for each
// that it places. Those that it never sees wait for the reason of the last that it saw.
const (
	allAtOnce = 1_000_000
	// shownAtOnce is shared among the workloads.
	shownAtOnce = 20_000
)

// feed is the replicas of a workload that the scheduler has not been shown.
type feed struct {
	*replicas
	left []int32
	last *outcome
}

// windowFor returns how many of a workload's replicas may wait in the scheduler at one time.
func windowFor(pods, workloads int) int {
	if pods <= allAtOnce {
		return allAtOnce
	}
	return 1 + shownAtOnce/workloads
}

// startFeed appends the replicas that the scheduler is shown from the start.
func (r *run) startFeed(objects []client.Object, alike *replicas) []client.Object {
	f := &feed{replicas: alike, left: alike.ordinals}
	for shown := 0; len(f.left) > 0 && (shown < r.plan.window || alike.inGang); shown++ {
		objects = append(objects, r.nextOf(f))
	}
	if len(f.left) > 0 {
		r.feeds, r.feedByOwner[metav1.GetControllerOfNoCopy(alike).UID] = append(r.feeds, f), f
	}
	return objects
}

func (r *run) nextOf(f *feed) *v1.Pod {
	f.last, f.left = r.track(f.pod(f.left[0]), true), f.left[1:]
	return r.await(f.last)
}

// feedAfter shows the scheduler a replica in place of one that it has placed.
func (r *run) feedAfter(placed *v1.Pod) error {
	if owner := metav1.GetControllerOfNoCopy(placed); owner != nil {
		if f := r.feedByOwner[owner.UID]; f != nil && len(f.left) > 0 {
			return r.sim.Apply(r.nextOf(f))
		}
	}
	return nil
}
