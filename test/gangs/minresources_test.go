package gangs

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// driver submits a group whose other pods come once its first one runs.
func (w *world) driver(name, minimum string, options ...fixture.PodOption) {
	w.group(name, groupSpec{MinMember: 1, MinResources: cpus(minimum)})
	w.members(name, 1, append(options, cpu("1"))...)
}

func TestAGroupPreemptsForItsMinResources(t *testing.T) {
	w := newWorld(t)
	w.lingering, w.recreating = true, true
	w.nodes(1, "4")
	w.submit("low", 4, cpu("1"))
	w.settle()
	w.driver("spark", "3", priority(10))
	w.wantEvicted(victims{"low": 3})
	w.reap()
	w.wantRunning("spark", 1)
	w.wantWaiting("low", 3, v1alpha1.ReasonReserved, "gang team/spark")
}

func TestAGroupReclaimsForItsMinResources(t *testing.T) {
	w := lent(t, queueSpec{}, queueSpec{Guarantee: cpus("3")})
	w.driver("spark", "3", inQueue("owner"))
	w.wantRunning("spark", 1)
	w.wantEvicted(victims{"borrower": 3})
}

func TestMinResourcesAreHeldUntilTheirPodsCome(t *testing.T) {
	for name, between := range map[string]func(*world){"by one scheduler": func(*world) {}, "across a restart": (*world).restart} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "4")
			w.driver("first", "3")
			w.settle()
			between(w)
			w.driver("second", "3")
			w.wantWaiting("second", 1, v1alpha1.ReasonReserved, "gang team/first")
			w.wantReservations("MinResources first")

			w.members("first", 2, cpu("1"))
			w.wantRunning("first", 3)
			w.wantReservations()
			w.wantRunning("second", 0)
		})
	}
}

func TestMinResourcesWhosePodsNeverComeAreGivenUp(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.driver("spark", "4")
	w.submit("other", 1, cpu("1"))
	w.wait(reservationTimeout - time.Second)
	w.wantRunning("other", 0)
	w.wait(time.Second)
	w.wantRunning("other", 1)
}

func TestMinResourcesCountOnlyRoomThatTheGangCouldUse(t *testing.T) {
	for name, useless := range map[string]func(*world){
		"a tainted node": func(w *world) {
			w.nodes(1, "8", func(n *v1.Node) { n.Spec.Taints = []v1.Taint{{Key: "other-team", Effect: v1.TaintEffectNoSchedule}} })
		},
		"a cordoned node":           func(w *world) { w.nodes(1, "8", func(n *v1.Node) { n.Spec.Unschedulable = true }) },
		"crumbs smaller than a pod": func(w *world) { w.nodes(8, "500m") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "2")
			useless(w)
			w.driver("spark", "3")
			w.wantWaiting("spark", 1, unschedulable, "minResources ask for 3 cpu, and 2 is free where its pods could run")
			w.nodes(1, "1")
			w.wantRunning("spark", 1)
		})
	}
}

func TestAReclaimLeavesAGroupItsMinResources(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.queue("a", queueSpec{})
	w.queue("b", byShare)
	w.driver("spark", "3", inQueue("a"))
	w.members("spark", 3, cpu("1"), inQueue("a"))
	w.wantRunning("spark", 4)

	w.submit("other", 2, cpu("1"), inQueue("b"))
	w.wantRunning("other", 1)
	w.wantRunning("spark", 3)
}

// Its reservation would end with its one pod, and leave the queue with nothing.
func TestAReclaimCountsTheReservedMinResourcesOfItsVictimAsLost(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8", fixture.Has(fixture.GPU, "1"))
	w.queue("a", queueSpec{Guarantee: cpus("3")})
	w.queue("b", queueSpec{Guarantee: cpus("3")})
	w.driver("spark", "4", gpus("1"), inQueue("a"))
	w.wantRunning("spark", 1)
	w.submit("rival", 1, cpu("1"), gpus("1"), inQueue("b"))
	w.wait(time.Minute)
	w.wantEvicted(nil)
}

func TestReservedMinResourcesCountWhenALaterMemberWouldReclaim(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "16", fixture.Has(fixture.GPU, "8"))
	w.queue("a", queueSpec{Guarantee: cpus("2")})
	w.queue("b", queueSpec{Weight: 100})
	w.submit("holder", 8, cpu("1"), gpus("1"), inQueue("b"))
	w.driver("spark", "6", inQueue("a"))
	w.wantRunning("spark", 1)

	// With the room that it has reserved, the queue is far beyond its guarantee.
	w.members("spark", 1, cpu("1"), gpus("1"), inQueue("a"))
	w.wantEvicted(nil)
}

func TestMinResourcesThatCouldNeverFitReserveNothing(t *testing.T) {
	w := busy(t)
	w.driver("vast", "1000000")
	w.stream(tick)
	w.gang("train", 4, gpus("8"))
	w.stream(starvationWait)
	w.wantReservations("Starvation train")
	w.stream(drain)
	w.wantRunning("train", 4)
}

func TestMinResourcesAreHeldWherePodsLargerThanTheDriverFit(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "4")
	w.driver("spark", "9")
	w.settle()
	w.submit("filler", 12, cpu("1"))
	w.settle()
	w.members("spark", 2, cpu("4"))
	w.wantRunning("spark", 3)
}

func TestMinResourcesAreHeldWithThePriorityThatPreemptedForThem(t *testing.T) {
	w := newWorld(t)
	w.recreating, w.lingering = true, true
	w.nodes(2, "2")
	w.submit("middle", 4, cpu("1"), priority(10))
	w.settle()
	w.driver("spark", "4", priority(100))
	w.members("spark", 1, cpu("1"))
	for range 3 {
		w.settle()
		w.reap()
	}
	w.wantRunning("spark", 2)
	w.wantEvicted(victims{"middle": 4})
}
