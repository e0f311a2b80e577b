package gangs

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
