package gangs

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const day = 24 * time.Hour

// afterABusyDay has 4 CPUs, which the queue "busy" has had to itself for a day. They are free again.
func afterABusyDay(t *testing.T, options ...func(*world)) *world {
	w := newWorld(t, options...)
	w.nodes(1, "4")
	w.queue("busy", queueSpec{})
	w.queue("idle", queueSpec{})
	w.fill("busy", 4)
	w.wait(day)
	w.remove(w.of("busy", running)...)
	return w
}

// contend has both queues ask for all CPUs, and checks how many go to "idle".
func (w *world) contend(want int) {
	w.t.Helper()
	w.submit("busy", 4, cpu("1"), inQueue("busy"))
	w.fill("idle", 4)
	w.wantRunning("idle", want)
}

// writeUsage does the status controller's work.
func (w *world) writeUsage() {
	for name, standing := range w.sim.Queues() {
		if old, ok := w.objects[keyOf(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}})].(*v1alpha1.Queue); ok {
			queue := old.DeepCopy()
			queue.Status.Allocated, queue.Status.Usage = standing.Allocated, standing.Usage
			w.apply(queue)
		}
	}
}

func TestTheQueueThatHasUsedLessGoesFirst(t *testing.T) {
	t.Run("at once", func(t *testing.T) { afterABusyDay(t).contend(4) })
	t.Run("after a restart", func(t *testing.T) {
		w := afterABusyDay(t)
		w.writeUsage()
		w.restart()
		w.contend(4)
	})
	t.Run("less so as that fades", func(t *testing.T) {
		w := afterABusyDay(t)
		w.wait(3 * day)
		w.contend(3)
	})
	t.Run("not with a half-life of 0", func(t *testing.T) {
		afterABusyDay(t, func(w *world) { w.config.UsageHalfLife = &metav1.Duration{} }).contend(2)
	})
	t.Run("but not ahead of a guarantee", func(t *testing.T) {
		w := afterABusyDay(t)
		w.queue("busy", queueSpec{Guarantee: cpus("3")})
		w.contend(1)
		w.wantEvicted(nil)
	})
}

func TestAQueuesDaysAreThoseOfItsOwnPods(t *testing.T) {
	w := company(t)
	w.fill("a1", 2)
	w.wait(time.Hour)
	w.queue("a2", queueSpec{Parent: "a1"})
	w.fill("a2", 1)
	w.wait(time.Hour)
	w.remove(w.where(running)...)
	for queue, want := range map[string]int64{"a": 0, "a1": 4 * 3600, "a2": 3600} {
		var got int64
		for _, d := range w.standingOf(queue).Usage.Days {
			got += d.CPUSeconds
		}
		if got != want {
			t.Errorf("queue %s has %d CPU-seconds, want %d", queue, got, want)
		}
	}
}

func TestPastUseEvictsNobody(t *testing.T) {
	w := afterABusyDay(t)
	w.recreating = true
	w.queue("busy", byShare)
	w.queue("idle", byShare)
	w.contend(2)
	for range 10 {
		w.wait(day)
	}
	w.wantEvicted(nil)
}

func TestStarvingWorkGoesByItsQueuesTurnAndNotByItsAge(t *testing.T) {
	w := afterABusyDay(t)
	running := w.submit("running", 1, cpu("4"), inQueue("busy"))
	w.gang("old", 1, cpu("4"), inQueue("busy"))
	w.wait(starvationWait)
	w.wantReservations("Starvation old")
	w.gang("new", 1, cpu("4"), inQueue("idle"))
	w.wait(starvationWait)
	w.remove(running...)
	w.wantRunning("new", 1)
}

func TestQueuesOfEqualUseDoNotTrailEachOther(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "3", fixture.Has(v1.ResourceMemory, "16Gi"))
	for i, queue := range []string{"a", "b"} {
		w.queue(queue, queueSpec{})
		w.submit(queue, 1, cpu("3"), inQueue(queue), fixture.Selects(v1.LabelHostname, fmt.Sprint("node-", i)))
	}
	w.wait(7 * time.Minute)
	// This leaves their use the same, but from here on it is rounded differently.
	w.submit("tiny", 1, fixture.Requests(v1.ResourceMemory, "1Mi"), inQueue("a"))
	w.submit("next", 1, cpu("1"), inQueue("a"), fixture.Selects(v1.LabelHostname, "node-1"))
	w.submit("next", 1, cpu("1"), inQueue("b"), fixture.Selects(v1.LabelHostname, "node-0"))
	w.wait(starvationWait)
	w.wait(reservationTimeout + time.Minute)
	for range 50 {
		w.wait(starvationWait)
		w.wantReservations()
	}
}

func TestAQueueThatTrailsOutwaitsTheLongJobsOfOneThatIsAhead(t *testing.T) {
	for name, tc := range map[string]struct {
		queue    string
		others   int
		patience time.Duration
	}{
		"for a day":                              {"idle", 0, day + reservationTimeout},
		"but not its own":                        {"busy", 0, reservationTimeout},
		"nor for more than twice what that uses": {"idle", 3, reservationTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "4")
			w.queue("busy", queueSpec{})
			w.queue("idle", queueSpec{})
			w.fill("busy", 4-tc.others)
			w.submit("other", tc.others, cpu("1"), scheduledBy("another"), runsOn("node-0"))
			w.gang("train", 1, cpu("4"), inQueue(tc.queue))
			w.wait(starvationWait)
			w.wait(tc.patience - time.Minute)
			w.wantReservations("Starvation train")
			w.wait(2 * time.Minute)
			w.wait(time.Hour)
			w.wantReservations()
		})
	}
}

// A team always has jobs waiting. Each is a gang of pods, and runs for between half and one and a half times a length.
type team struct {
	pods, gpus int
	length     time.Duration
}

func TestTeamsOfEqualWeightGetEqualGPUHoursOverAMonth(t *testing.T) {
	for name, tc := range map[string]struct {
		teams   [2]team
		percent float64
	}{
		"small and long, large and short": {[2]team{{1, 1, 12 * time.Hour}, {2, 8, 2 * time.Hour}}, 5},
		"small and short, large and long": {[2]team{{1, 1, 2 * time.Hour}, {2, 8, day}}, 5},
		"one GPU, and a node":             {[2]team{{1, 1, 4 * time.Hour}, {1, 8, time.Hour / 2}}, 5},
		"an hour, and a day":              {[2]team{{1, 4, time.Hour}, {1, 4, day}}, 5},
		"sizes that do not pack":          {[2]team{{1, 3, 8 * time.Hour}, {3, 2, 3 * time.Hour}}, 5},
		// What these take at one turn fades before it is made up for.
		"most of the cluster at once": {[2]team{{1, 2, 6 * time.Hour}, {3, 8, 10 * time.Hour}}, 10},
		"twice the half-life":         {[2]team{{1, 2, 2 * day}, {2, 4, time.Hour}}, 20},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hours := playMonth(t, tc.teams)
			t.Logf("GPU-hours: %.0f, of %d", hours, 32*30*24)
			if math.Abs(hours[0]-hours[1]) > tc.percent/100*min(hours[0], hours[1]) {
				t.Errorf("the teams have had %.0f GPU-hours, which is not within %.0f%%", hours, tc.percent)
			}
		})
	}
}

// playMonth returns the GPU-hours of each team, on four nodes with 8 GPUs.
func playMonth(t *testing.T, teams [2]team) (hours [2]float64) {
	const backlog = 3
	w, random := newWorld(t), rand.New(rand.NewPCG(1, 1))
	w.nodes(4, "64", fixture.Has(fixture.GPU, "8"))
	type job struct {
		team int
		end  time.Time
	}
	var waiting [2]int
	jobs, end := map[string]*job{}, epoch.Add(30*day)
	w.queue("team-0", queueSpec{})
	w.queue("team-1", queueSpec{})
	for w.clock.now.Before(end) {
		for i, team := range teams {
			for ; waiting[i] < backlog; waiting[i]++ {
				name := fmt.Sprint("job", w.serial)
				w.gang(name, team.pods, gpus(fmt.Sprint(team.gpus)), inQueue(fmt.Sprint("team-", i)))
				jobs[name] = &job{team: i}
			}
		}
		w.history = nil
		w.settle()
		next := w.clock.now.Add(starvationWait)
		for _, pod := range w.where(running) {
			j := jobs[appOf(pod)]
			if team := teams[j.team]; j.end.IsZero() {
				j.end = w.clock.now.Add(time.Duration((0.5 + random.Float64()) * float64(team.length)))
				hours[j.team] += float64(team.pods*team.gpus) * min(j.end.Sub(w.clock.now), end.Sub(w.clock.now)).Hours()
				waiting[j.team], next = waiting[j.team]-1, w.clock.now
			}
			if j.end.Before(next) {
				next = j.end
			}
		}
		w.clock.now = next
		for _, pod := range w.where(func(pod *v1.Pod) bool { return running(pod) && !jobs[appOf(pod)].end.After(next) }) {
			if w.remove(pod); len(w.of(appOf(pod), running)) == 0 {
				w.delete(w.groupNamed(appOf(pod)))
			}
		}
	}
	w.wantEvicted(nil)
	return hours
}
