package gangs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const tick = 10 * time.Second

// busy has four nodes of 8 GPUs, all in use by short pods.
func busy(t *testing.T, options ...func(*world)) *world {
	w := newWorld(t, options...)
	w.nodes(4, "8", fixture.Has(fixture.GPU, "8"))
	w.submit("short", 40, gpus("1"))
	w.wantRunning("short", 32)
	return w
}

// stream ends the four oldest short pods at each tick, and submits four more.
func (w *world) stream(d time.Duration) {
	w.t.Helper()
	for range d / tick {
		short := w.of("short", running)
		w.remove(short[:min(4, len(short))]...)
		w.submit("short", min(4, len(short)), gpus("1"))
		w.wait(tick)
	}
}

// drain is how long the stream takes to end every pod that runs.
const drain = 9 * tick

func TestAStreamOfSmallPodsStarvesNoGang(t *testing.T) {
	w := busy(t)
	w.gang("train", 4, gpus("8"))
	w.stream(starvationWait - tick)
	w.wantRunning("short", 32)
	w.stream(tick + drain)
	w.wantRunning("train", 4)
	w.wantEvicted(nil)
}

func TestTheWaitIsConfigurable(t *testing.T) {
	w := busy(t, func(w *world) { w.config.StarvationWait = &metav1.Duration{Duration: tick} })
	w.gang("train", 4, gpus("8"))
	w.stream(tick + drain)
	w.wantRunning("train", 4)
}

func TestAGangThatCouldNeverFitHoldsNothingBack(t *testing.T) {
	w := busy(t)
	w.gang("hopeless", 5, gpus("8"))
	w.stream(starvationWait + drain)
	w.wantRunning("short", 32)
}

func TestTheOldestGangThatCouldFitGoesFirst(t *testing.T) {
	w := busy(t)
	for _, gang := range []struct {
		name string
		size int
	}{{"hopeless", 5}, {"older", 4}, {"newer", 4}} {
		w.gang(gang.name, gang.size, gpus("8"))
		w.stream(tick)
	}
	w.stream(starvationWait + drain)
	w.wantRunning("older", 4)
	w.finish(v1.PodSucceeded, w.of("older", running)...)
	w.wantRunning("newer", 4)
}

func TestOtherPodsUseWhatAStarvingGangDoesNotNeed(t *testing.T) {
	w := busy(t)
	w.gang("train", 2, gpus("8"), cpu("1"))
	w.wait(starvationWait)
	w.submit("no-gpu", 4, cpu("7"))
	w.wantRunning("no-gpu", 4)

	// One pod ends on each node, and the two that are not reserved take another.
	for _, node := range []string{"node-0", "node-1", "node-2", "node-3"} {
		w.remove(w.of("short", func(pod *v1.Pod) bool { return pod.Spec.NodeName == node })[0])
	}
	w.wantRunning("short", 30)
}

func TestAReservationDoesNotShowAsANomination(t *testing.T) {
	w := busy(t)
	w.gang("train", 4, gpus("8"))
	w.stream(starvationWait + 2*tick)
	w.wantWaiting("train", 4, unschedulable, "")
	if pods := w.where(func(pod *v1.Pod) bool { return pod.Status.NominatedNodeName != "" }); len(pods) > 0 {
		w.fatalf("%v are nominated, so autoscalers would add no node", names(pods))
	}
}

func TestAReservationEndsWithTheGangsWait(t *testing.T) {
	for name, end := range map[string]func(*world){
		"its group is deleted": func(w *world) { w.delete(w.groupNamed("train")) },
		"it loses a member":    func(w *world) { w.remove(w.of("train", w.waits)[0]) },
		"its queue is closed":  func(w *world) { w.queue("a", queueSpec{Closed: true}) },
		"it can no longer fit": func(w *world) {
			w.apply(fixture.Node("node-3"))
			w.wait(time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := busy(t)
			w.queue("a", queueSpec{})
			w.gang("train", 4, gpus("8"), inQueue("a"))
			w.wait(starvationWait)
			w.remove(w.of("short", func(pod *v1.Pod) bool { return pod.Spec.NodeName == "node-0" })...)
			w.wantRunning("short", 24)
			end(w)
			w.wantRunning("short", 32)
		})
	}
}

func TestAStreamOfSmallPodsStarvesNoLonePod(t *testing.T) {
	w := busy(t)
	w.submit("large", 1, gpus("8"))
	w.stream(starvationWait + drain)
	w.wantRunning("large", 1)
	w.wantEvicted(nil)
}

func TestSeveralUnitsReserveAtOnce(t *testing.T) {
	w := busy(t)
	w.gang("train", 2, gpus("8"))
	w.wait(time.Second)
	w.submit("large", 1, gpus("8"))
	w.wait(starvationWait - time.Second)
	w.remove(w.of("short", w.waits)...)
	w.wait(time.Second)
	if got := sets.New(w.reservedNodes("train")...).Insert(w.reservedNodes("large")...); got.Len() != 3 {
		w.fatalf("the nodes %v are reserved, want 3", sets.List(got))
	}
}

func (w *world) reservedNodes(app string) (nodes []string) {
	for _, r := range w.sim.Reservations() {
		if strings.HasPrefix(r.Spec.Owner.Name, app) {
			for _, room := range r.Spec.Rooms {
				nodes = append(nodes, room.Node)
			}
		}
	}
	return nodes
}

// blocked has ten nodes of 8 GPUs with a 1-GPU pod on each, and a gang that has waited long for all 80.
func blocked(t *testing.T, blocker ...fixture.PodOption) *world {
	w := newWorld(t)
	w.nodes(10, "8", fixture.Has(fixture.GPU, "8"))
	for i := range 10 {
		w.submit("blocker", 1, append(blocker, gpus("1"), fixture.On(fmt.Sprint("node-", i)))...)
	}
	w.gang("train", 10, gpus("8"))
	w.wait(starvationWait)
	w.submit("small", 1, gpus("1"))
	return w
}

func TestNoRoomIsReservedBehindPodsThatRunForEver(t *testing.T) {
	w := blocked(t, runsForEver)
	w.wantRunning("small", 1)
	w.wantReservations()
}

func TestRoomIsReservedSoonAfterThePodThatRanForEverHasGone(t *testing.T) {
	for name, c := range map[string]struct {
		rest    time.Duration
		retried bool
	}{"at once": {}, "after a long rest": {rest: 2 * time.Minute}, "with a retry in between": {retried: true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "4")
			w.submit("job", 1, cpu("1"))
			service := w.submit("service", 1, cpu("1"), runsForEver)
			w.settle()
			w.gang("train", 1, cpu("4"))
			w.wait(starvationWait)
			w.wantReservations()

			w.wait(c.rest)
			w.remove(service...)
			if c.retried {
				w.queue(v1alpha1.DefaultQueue, queueSpec{})
			}
			w.wait(30 * time.Second)
			w.wantReservations("Starvation train")
		})
	}
}

func TestAPodThatAReservationKeepsOutIsToldSoAlsoAfterARestart(t *testing.T) {
	w := blocked(t)
	for range 2 {
		w.wantWaiting("small", 1, v1alpha1.ReasonReserved, "reserved for gang team/train")
		clear(w.told)
		w.restart()
	}
}

func TestAHigherPriorityDoesNotHeedAStarvingUnit(t *testing.T) {
	w := blocked(t)
	w.submit("urgent", 1, gpus("1"), priority(1))
	w.wantRunning("urgent", 1)
}

func TestAReservationWithNoProgressEndsAndIsNotMadeAgain(t *testing.T) {
	w := blocked(t)
	w.wait(reservationTimeout - time.Second)
	w.wantRunning("small", 0)
	w.wait(time.Second)
	w.wantRunning("small", 1)
	for range 3 {
		w.wait(reservationTimeout)
		w.wantReservations()
	}
}

func TestARestartDoesNotProlongAReservation(t *testing.T) {
	w := blocked(t)
	w.wait(reservationTimeout / 2)
	w.restart()
	w.wait(reservationTimeout / 2)
	w.wantRunning("small", 1)
}

func TestEachBlockerThatEndsProlongsAReservation(t *testing.T) {
	w := blocked(t)
	for _, blocker := range w.of("blocker", running) {
		w.wait(reservationTimeout - time.Minute)
		w.wantRunning("small", 0)
		w.finish(v1.PodSucceeded, blocker)
	}
	w.wantRunning("train", 10)
}

func TestAReservationOutlastsBlockersWithDeadlines(t *testing.T) {
	const deadline = 3 * time.Hour
	w := blocked(t, runsForEver, func(pod *v1.Pod) {
		pod.Spec.ActiveDeadlineSeconds, pod.Status.StartTime = new(int64(deadline.Seconds())), new(metav1.NewTime(epoch))
	})
	w.wait(deadline - starvationWait)
	w.wantRunning("small", 0)
	w.finish(v1.PodFailed, w.of("blocker", running)...)
	w.wantRunning("train", 10)
}

func TestADeadlineThatIsDaysAwayDoesNotKeepRoomIdle(t *testing.T) {
	w := blocked(t, func(pod *v1.Pod) {
		pod.Spec.ActiveDeadlineSeconds, pod.Status.StartTime = new(int64(1e9)), new(metav1.NewTime(epoch))
	})
	w.wait(reservationTimeout)
	w.wantRunning("small", 1)
}

func TestAPodThatAReservationWaitedForInVainIsStillAwaitedAsAVictim(t *testing.T) {
	w := blocked(t)
	w.remove(w.of("small", w.waits)...)
	w.wait(reservationTimeout)
	w.lingering = true
	w.submit("urgent", 1, gpus("8"), priority(1))
	w.wait(2 * starvationWait)
	w.wantEvicted(victims{"blocker": 1})
}

func TestAReservationLetsTheGangThatItWaitsForReplaceAMember(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "4")
	lost := w.gang("train", 2, cpu("4"))[0]
	w.settle()
	w.gang("next", 2, cpu("4"))
	w.wait(starvationWait + time.Second)
	w.wantReservations("Starvation next")

	w.remove(lost)
	w.settle()
	w.replace(lost)
	w.wantRunning("train", 2)
	w.wantReservations("Starvation next")
}

func TestAStarvingPodKeepsTheRoomThatItHasEvictedFor(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.queue("busy", queueSpec{MinRuntime: &metav1.Duration{Duration: 3 * starvationWait}})
	w.queue("idle", queueSpec{ReclaimPolicy: v1alpha1.ReclaimFairShare})
	w.fill("busy", 4)
	w.submit("next", 1, cpu("1"), inQueue("busy"))
	w.submit("taker", 1, cpu("2"), inQueue("idle"))
	for range 4 {
		w.wait(starvationWait)
	}
	w.wantEvicted(victims{"busy": 2})
	w.wantRunning("taker", 1)
}
