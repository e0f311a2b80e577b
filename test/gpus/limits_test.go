package gpus

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

func inQueue(name string) fixture.PodOption { return fixture.Label(v1alpha1.QueueLabel, name) }

func (w *world) queue(name, capability string) {
	w.apply(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.QueueSpec{Capability: amounts("nvidia.com/", capability)}})
}

// gang submits a group and its pods, named "<name>-0" and on.
func (w *world) gang(name string, size int, options ...fixture.PodOption) {
	w.apply(&v1alpha1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: v1alpha1.PodGroupSpec{MinMember: int32(size)}})
	for i := range size {
		w.submit(fmt.Sprint(name, "-", i), append(options, fixture.Label(v1alpha1.PodGroupLabel, name))...)
	}
}

func TestAQuotaHoldsUntilItsPodsOrItsLimitChange(t *testing.T) {
	for name, lift := range map[string]func(*world){
		"a pod goes":           func(w *world) { w.delete(w.pod("held")) },
		"the quota is raised":  func(w *world) { w.quota("gpumem=1100") },
		"the quota is deleted": func(w *world) { w.delete(w.quota("gpumem=1000")) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n", cards(4))
			w.quota("gpumem=1000")
			w.submit("held", holds("n-0", 500, 0))
			w.submit("p", asks("gpu=2 gpumem=300"))
			w.wantWaiting("p", v1alpha1.ReasonGPUQuotaExceeded, "600 more would pass limits.nvidia.com/gpumem: 1000 (500 in use)")
			lift(w)
			w.wantNode("p", "n")
		})
	}
}

func TestAWholeCardCountsAllItsCoresTowardAQuota(t *testing.T) {
	w := newWorld(t)
	w.node("n", cards(4))
	w.quota("gpucores=150")
	w.run("first", asks("gpu=1"))
	w.submit("second", asks("gpu=1"))
	w.wantWaiting("second", v1alpha1.ReasonGPUQuotaExceeded, "100 more would pass limits.nvidia.com/gpucores: 150 (100 in use)")
	w.submit("without-cores", asks("gpu=1 gpumem=10"))
	w.wantNode("without-cores", "n")
}

func TestAPercentageCountsAsWhatItComesToOnTheCard(t *testing.T) {
	for reason, limit := range map[string]func(*world){
		v1alpha1.ReasonGPUQuotaExceeded: func(w *world) { w.queue("q", ""); w.quota("gpumem=1000") },
		v1alpha1.ReasonQueueFull:        func(w *world) { w.queue("q", "gpumem=1000") },
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t)
			limit(w)
			w.node("large", fixture.Shares(fixture.Card(4000)))
			w.submit("p", asks("gpu=1 gpumem-percentage=50"), inQueue("q"))
			w.wantWaiting("p", reason, "more")
			w.node("small", fixture.Shares(fixture.Card(4000), fixture.Card(2000)))
			w.wantCards("p", "small-1,1000,0:;")
		})
	}
}

func TestNobodyIsEvictedForAPodThatItsQuotaWouldStillRefuse(t *testing.T) {
	w := newWorld(t)
	w.node("n", cards(1))
	w.apply(fixture.Pod("other", "held", holds("n-0", 1000, 0)))
	w.quota("gpumem=400")
	w.submit("urgent", asks("gpu=1 gpumem-percentage=50"), fixture.Priority(10))
	w.wantEvicted()
	w.quota("gpumem=500")
	w.wantEvicted("held")
	w.wantNode("urgent", "n")
}

func TestPreemptionFreesOneCardAndNoMore(t *testing.T) {
	w := newWorld(t)
	w.node("n", cards(2))
	w.submit("low-on-0", holds("n-0", 400, 0), fixture.Priority(1))
	w.submit("high-on-0", holds("n-0", 600, 0), fixture.Priority(100))
	w.submit("low-on-1", holds("n-1", 500, 0), fixture.Priority(2))
	w.submit("higher-on-1", holds("n-1", 300, 0), fixture.Priority(3))
	w.submit("urgent", asks("gpu=1 gpumem=700"), fixture.Priority(10))
	w.wantEvicted("low-on-1")
	w.wantCards("urgent", "n-1,700,0:;")
}

func TestTheSliceThatWasFreedIsKeptForThePreemptor(t *testing.T) {
	w := newWorld(t)
	w.node("n", cards(1))
	w.submit("victim", holds("n-0", 600, 0))
	w.submit("urgent", asks("gpu=1 gpumem=900"), fixture.Priority(10))
	if d, _ := w.sim.Next(); len(d.Victims) != 1 {
		t.Fatalf("got %+v, want a victim", d)
	}
	w.submit("small", asks("gpu=1 gpumem=400"))
	w.wantUnschedulable("small", "promised to another pod")
	w.delete(w.pod("victim"))
	w.wantNode("urgent", "n")
	w.wantNode("small", "")
}

func TestAGangOfSlicesStartsWholeOrHoldsNothing(t *testing.T) {
	w := newWorld(t)
	w.node("n", cards(2))
	w.gang("train", 5, asks("gpu=1 gpumem=400"))
	w.wantUnschedulable("train-0", "4 of the gang's 5 pods fit")
	w.submit("lone", asks("gpu=2"))
	w.wantNode("lone", "n")
	w.delete(w.pod("lone"))
	w.node("n", cards(3))
	w.wantNode("train-4", "n")
}

func TestAGangWaitsForItsQuota(t *testing.T) {
	w := newWorld(t)
	w.node("n", cards(2))
	w.quota("gpumem=1000")
	w.submit("held", holds("n-0", 200, 0))
	w.gang("train", 3, asks("gpu=1 gpumem=300"))
	w.wantWaiting("train-0", v1alpha1.ReasonGPUQuotaExceeded, "limits.nvidia.com/gpumem")
	w.delete(w.pod("held"))
	w.wantNode("train-2", "n")
}

func TestQueuesShareCardsByTheirSlicesAndThenLeaveEachOtherAlone(t *testing.T) {
	w := newWorld(t)
	w.node("n", cards(1))
	slice := asks("gpu=1 gpumem-percentage=33")
	for _, name := range []string{"a", "b"} {
		w.apply(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.QueueSpec{ReclaimPolicy: v1alpha1.ReclaimFairShare}})
	}
	for i := range 3 {
		w.run(fmt.Sprint("a", i), slice, inQueue("a"))
	}
	w.run("b0", slice, inQueue("b"))
	w.wantNode("b0", "n")
	// Two thirds against one third is as fair as thirds can be.
	w.run("b1", slice, inQueue("b"))
	w.run("a3", slice, inQueue("a"))
	w.clock.SetTime(w.clock.Now().Add(time.Hour))
	if w.settle(); len(w.evicted) != 1 {
		t.Errorf("%v were evicted, want one pod of queue a", w.evicted)
	}
}
