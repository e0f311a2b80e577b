package gangs

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// replicaOf creates a ReplicaSet, and returns what makes a pod one of its own.
func (w *world) replicaOf(name string) fixture.PodOption {
	set := &appsv1.ReplicaSet{ObjectMeta: named(name), Spec: appsv1.ReplicaSetSpec{Selector: fixture.Selector(appLabel, name)}}
	w.apply(set)
	return func(pod *v1.Pod) {
		ownedBy("apps/v1", "ReplicaSet", set)(pod)
		runsForEver(pod)
	}
}

func (w *world) wantReserved(app string, want ...string) {
	w.t.Helper()
	w.settle()
	if got := w.reservedNodes(app); !slices.Equal(got, want) {
		w.fatalf("%v are reserved for %s, want %v", got, app, want)
	}
}

func TestAReservationLiesOnTheNodesThatWillBeFreeSoonest(t *testing.T) {
	w := newWorld(t, timed)
	w.nodes(4, "8", eightGPUs)
	w.occupy("unknown", "node-0", gpus("8"))
	w.occupy("late", "node-1", gpus("8"), deadline(2*time.Hour))
	w.occupy("firm", "node-2", gpus("8"), firmHour)
	for range 4 {
		w.occupy("guessed", "node-3", gpus("2"), estimate(20*time.Minute))
	}
	w.gang("train", 2, gpus("8"))
	w.until(starvationWait)
	w.wantReserved("train", "node-2", "node-3")
	w.wantStart(time.Hour)
}

func TestAReservationLiesInTheRackThatWillBeFreeSoonest(t *testing.T) {
	for soonest := range 3 {
		t.Run(fmt.Sprint("rack ", soonest), func(t *testing.T) {
			w := newWorld(t, timed)
			for r := range 3 {
				w.nodes(2, "8", eightGPUs, inRack(0, r))
				first, second := fmt.Sprint("node-", 2*r), fmt.Sprint("node-", 2*r+1)
				if r == soonest {
					w.occupy("soon", first, gpus("8"), firmHour)
					w.occupy("soon", second, gpus("8"), firmHour)
				} else {
					w.occupy("late", first, gpus("8"), deadline(2*time.Hour))
				}
			}
			w.group("train", groupSpec{MinMember: 2, TopologyKey: rack})
			w.members("train", 2, gpus("8"))
			w.until(starvationWait)
			w.wantStart(time.Hour)
		})
	}
}

func TestAReservationWaitsForTheQuotaThatWillBeFreeSoonest(t *testing.T) {
	w := newWorld(t, timed)
	w.nodes(4, "8", eightGPUs)
	w.queue("a", queueSpec{Capability: gpuCount("24")})
	for i, end := range []fixture.PodOption{deadline(2 * time.Hour), firmHour, deadline(90 * time.Minute)} {
		w.occupy("blocker", fmt.Sprint("node-", i), gpus("8"), inQueue("a"), end)
	}
	w.submit("large", 1, gpus("8"), inQueue("a"))
	w.until(starvationWait)
	w.wantStart(time.Hour)
}

func TestAPodThatOutlivesAGuessIsLeftAloneAndTheReservationMoves(t *testing.T) {
	w := newWorld(t, timed)
	w.nodes(2, "8", eightGPUs)
	w.occupy("liar", "node-0", gpus("4"), estimate(10*time.Minute))
	w.occupy("firm", "node-1", gpus("4"), firmHour)
	w.submit("large", 1, gpus("8"))
	w.until(starvationWait)
	w.wantReserved("large", "node-0")
	w.wantStart(10 * time.Minute)
	w.until(12 * time.Minute)
	w.wantReserved("large", "node-1")
	w.wantStart(time.Hour)
	w.until(time.Hour)
	w.wantRunning("large", 1)
	w.wantEvicted(nil)
}

func TestEarlierRunsGiveAnEnd(t *testing.T) {
	for name, c := range map[string]struct {
		run  func(w *world, i int) fixture.PodOption
		want time.Duration
	}{
		"of a CronJob": {want: 20 * time.Minute, run: func(w *world, i int) fixture.PodOption {
			cron := &batchv1.CronJob{ObjectMeta: named("nightly")}
			cron.UID = "nightly"
			return w.job(fmt.Sprint("nightly-", i), func(job *batchv1.Job) { job.OwnerReferences = controllerRef("batch/v1", "CronJob", cron) })
		}},
		"of one Job": {want: 20 * time.Minute, run: func(w *world, _ int) fixture.PodOption { return w.job("sweep", func(*batchv1.Job) {}) }},
		"of Jobs with one prefix": {want: 20 * time.Minute, run: func(w *world, i int) fixture.PodOption {
			return w.job(fmt.Sprint("sweep-", i), func(job *batchv1.Job) { job.GenerateName = "sweep-" })
		}},
		"of pods with one prefix": {want: 20 * time.Minute, run: func(*world, int) fixture.PodOption {
			return func(pod *v1.Pod) { pod.GenerateName = "run-" }
		}},
		"unless the workload gives its own": {want: 25 * time.Minute, run: func(w *world, _ int) fixture.PodOption {
			return w.job("sweep", func(job *batchv1.Job) { job.Annotations = map[string]string{v1alpha1.ExpectedRuntimeAnnotation: "25m"} })
		}},
		"but not those of other Jobs": {run: func(w *world, i int) fixture.PodOption { return w.job(fmt.Sprint("job-", i), func(*batchv1.Job) {}) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, timed)
			w.nodes(1, "8", eightGPUs)
			for i, took := range []time.Duration{50 * time.Minute, 20 * time.Minute, time.Minute} {
				w.submit("run", 1, gpus("1"), takes(took), c.run(w, i))
			}
			w.until(time.Hour)
			w.submit("run", 1, gpus("1"), c.run(w, 3))
			w.wantRunning("run", 1)
			w.submit("large", 1, gpus("8"))
			w.elapse(starvationWait)
			if c.want > 0 {
				c.want += time.Hour
			}
			w.wantStart(c.want)
		})
	}
}

func TestADeploymentsPodNeverEndsWhateverItSays(t *testing.T) {
	w := newWorld(t, timed)
	w.nodes(1, "8", eightGPUs)
	w.occupy("web", "node-0", gpus("1"), w.replicaOf("web"), estimate(10*time.Minute))
	w.submit("large", 1, gpus("8"))
	w.until(starvationWait + time.Minute)
	w.wantReservations()
}
