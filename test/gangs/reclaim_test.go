package gangs

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

var byShare = queueSpec{ReclaimPolicy: v1alpha1.ReclaimFairShare}

// lent has 8 CPUs, all in use by the queue "borrower", whose evicted pods come back.
// Unless it is guaranteed some, the queue "owner" reclaims by share. No pod has a priority.
func lent(t *testing.T, borrower, owner queueSpec) *world {
	if owner.Guarantee == nil {
		owner.ReclaimPolicy = cmp.Or(owner.ReclaimPolicy, v1alpha1.ReclaimFairShare)
	}
	w := newWorld(t)
	w.recreating = true
	w.nodes(2, "4")
	w.queue("borrower", borrower)
	w.queue("owner", owner)
	w.submit("borrower", 8, cpu("1"), inQueue("borrower"))
	w.wantRunning("borrower", 8)
	return w
}

func TestIdleShareIsLentAndReclaimed(t *testing.T) {
	for name, tc := range map[string]struct {
		borrower, owner queueSpec
		want            int
	}{
		"equal weights get half each":                {want: 4},
		"a heavier queue gets more":                  {owner: queueSpec{Weight: 3}, want: 6},
		"a guarantee counts whatever the weights":    {borrower: queueSpec{Weight: 100}, owner: queueSpec{Guarantee: cpus("5")}, want: 5},
		"the borrower keeps its own guarantee":       {borrower: queueSpec{Guarantee: cpus("7")}, want: 1},
		"nothing is reclaimed beyond the cap":        {owner: queueSpec{Capability: cpus("2")}, want: 2},
		"a queue that is not reclaimable loses none": {borrower: queueSpec{Reclaimable: new(false)}},
	} {
		t.Run(name, func(t *testing.T) {
			w := lent(t, tc.borrower, tc.owner)
			w.submit("owner", 8, cpu("1"), inQueue("owner"))
			w.wait(time.Minute)
			w.wantRunning("owner", tc.want)
			w.wantRunning("borrower", 8-tc.want)
			if len(w.evicted) != tc.want {
				w.fatalf("%d pods were evicted, want %d", len(w.evicted), tc.want)
			}
		})
	}
}

// If "b" could reclaim the pod of high priority, its replacement would preempt the two of low
// priority, which would leave their queue with so little that they could reclaim from "b" in turn.
func TestPriorityAndReclaimTogetherEvictNobodyForEver(t *testing.T) {
	w := newWorld(t)
	w.recreating = true
	w.nodes(1, "10", fixture.Has(fixture.GPU, "10"))
	w.queue("a", queueSpec{Guarantee: cpus("4")})
	w.queue("b", byShare)
	w.submit("high", 1, cpu("1"), gpus("6"), inQueue("a"), priority(100))
	w.submit("low", 2, cpu("3"), gpus("2"), inQueue("a"))
	w.settle()
	w.submit("b", 1, cpu("4"), gpus("4"), inQueue("b"), priority(100))
	w.wait(time.Minute)
	w.wantEvicted(nil)
}

func TestAQueuesShareGoesToItsHighestPrioritiesAndTheRestIsBorrowed(t *testing.T) {
	for name, tc := range map[string]struct {
		high int
		want victims
	}{
		"within its share": {high: 4},
		"beyond its share": {high: 6, want: victims{"high": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply(fixture.Node("wanted", fixture.Has(v1.ResourceCPU, fmt.Sprint(tc.high))))
			w.apply(fixture.Node("other", fixture.Has(v1.ResourceCPU, fmt.Sprint(10-tc.high))))
			w.queue("borrower", queueSpec{Guarantee: cpus("5")})
			w.queue("owner", byShare)
			w.submit("high", tc.high, cpu("1"), inQueue("borrower"), priority(100), fixture.On("wanted"))
			w.submit("low", 10-tc.high, cpu("1"), inQueue("borrower"), fixture.On("other"))
			w.submit("owner", 2, cpu("1"), inQueue("owner"), priority(100), fixture.Selects(v1.LabelHostname, "wanted"))
			w.wait(time.Minute)
			w.wantEvicted(tc.want)
		})
	}
}

func TestAGangReclaimsWholeOrNotAtAll(t *testing.T) {
	w := lent(t, queueSpec{}, queueSpec{})
	w.gang("beyond-its-share", 5, cpu("1"), inQueue("owner"))
	w.wantEvicted(nil)
	w.gang("within", 4, cpu("1"), inQueue("owner"))
	w.wantRunning("within", 4)
	w.wantEvicted(victims{"borrower": 4})
}

func TestReclaimedRoomIsKeptFromVictimsThatComeBackWithAHigherPriority(t *testing.T) {
	w := newWorld(t)
	w.recreating, w.lingering = true, true
	w.nodes(2, "4")
	w.queue("borrower", queueSpec{})
	w.queue("owner", queueSpec{Guarantee: cpus("3")})
	w.submit("borrower", 8, cpu("1"), inQueue("borrower"), priority(100))
	w.settle()
	w.gang("train", 3, cpu("1"), inQueue("owner"))
	w.settle()
	for _, victim := range w.where(terminating) {
		w.remove(victim)
		w.wantRunning("borrower", 5)
	}
	w.wantRunning("train", 3)
	w.wantEvicted(victims{"borrower": 3})
}

func TestAnotherQueuesReservationKeepsNoRoomFromAGuarantee(t *testing.T) {
	w := newWorld(t)
	w.queue("borrower", queueSpec{})
	w.queue("owner", queueSpec{Guarantee: cpus("1")})
	w.nodes(1, "4")
	w.submit("borrower", 1, cpu("3"), inQueue("borrower"), priority(100))
	w.settle()
	w.gang("starving", 1, cpu("2"), inQueue("borrower"))
	w.wait(starvationWait)
	w.submit("small", 1, cpu("1"), inQueue("borrower"))
	w.wantWaiting("small", 1, v1alpha1.ReasonReserved, "gang team/starving")

	w.submit("owner", 1, cpu("1"), inQueue("owner"))
	w.wantRunning("owner", 1)
	w.wantEvicted(nil)
}

func TestAGuaranteeIsWokenByRoomThatAnotherQueueReservedAfterItsRefusal(t *testing.T) {
	w := newWorld(t)
	w.queue("borrower", queueSpec{})
	w.queue("owner", queueSpec{Guarantee: cpus("1")})
	w.nodes(1, "2")
	w.lingering = true
	w.submit("low", 2, cpu("1"), inQueue("borrower"))
	w.settle()
	w.submit("owner", 1, cpu("1"), inQueue("owner"), neverPreempts)
	w.settle()
	w.submit("high", 1, cpu("2"), inQueue("borrower"), priority(10))
	w.wantEvicted(victims{"low": 2})

	w.remove(w.where(terminating)[0])
	w.wantRunning("owner", 1)
}

func TestReservedRoomLosesItsGuaranteeWhenItsQueueBeginsToBorrow(t *testing.T) {
	w := newWorld(t)
	w.queue("borrower", queueSpec{Guarantee: cpus("2")})
	w.queue("owner", queueSpec{Guarantee: cpus("2")})
	w.nodes(1, "4")
	w.group("growing", groupSpec{MinMember: 1, MinResources: cpus("2")})
	w.members("growing", 1, cpu("1"), inQueue("borrower"))
	w.settle()
	w.submit("borrower", 2, cpu("1"), inQueue("borrower"))
	w.wantRunning("borrower", 2)

	w.submit("owner", 1, cpu("1"), inQueue("owner"), neverPreempts)
	w.wantRunning("owner", 1)
}

func TestAnotherQueuesPriorityDoesNotTakeAPreemptorsRoom(t *testing.T) {
	w := newWorld(t)
	w.lingering = true
	w.nodes(1, "2")
	w.queue("a", queueSpec{Guarantee: cpus("2")})
	w.submit("low", 1, cpu("2"), inQueue("a"))
	w.settle()
	w.gang("train", 2, cpu("1"), inQueue("a"), priority(10))
	w.settle()
	w.submit("outsider", 1, cpu("2"), priority(100))
	w.reap()
	w.wantRunning("train", 2)
	w.wantEvicted(victims{"low": 1})
}

func TestAPodThatKeepsLosingWhatItReclaimsPausesForLongerEachTime(t *testing.T) {
	t.Run("a guarantee", func(t *testing.T) { testPauses(t, queueSpec{Guarantee: cpus("2")}) })
	t.Run("a share", func(t *testing.T) { testPauses(t, queueSpec{ReclaimPolicy: v1alpha1.ReclaimFairShare}) })
}

func testPauses(t *testing.T, owner queueSpec) {
	w := newWorld(t)
	w.lingering = true
	w.nodes(2, "2")
	w.queue("owner", owner)
	w.queue("borrower", queueSpec{})
	w.submit("bystander", 1, cpu("2"), inQueue("borrower"), fixture.On("node-1"))
	w.submit("squatter", 1, cpu("2"), inQueue("borrower"))
	w.settle()
	w.submit("low", 1, cpu("2"), inQueue("owner"), fixture.Selects(v1.LabelHostname, "node-0"))
	w.settle()
	// Each time, a pod that names its node comes before the room is free.
	lose := func() {
		w.submit("squatter", 1, cpu("2"), inQueue("borrower"), fixture.On("node-0"))
		w.reap()
		w.settle()
	}
	for range 3 {
		lose()
	}
	for evicted, pause := 3, time.Minute; evicted < 6; evicted, pause = evicted+1, 2*pause {
		w.wait(pause - time.Second)
		w.wantEvicted(victims{"squatter": evicted})
		w.wantWaiting("low", 1, v1.PodReasonUnschedulable, "so it pauses")
		w.wait(time.Second)
		w.wantEvicted(victims{"squatter": evicted + 1})
		lose()
	}
}

func TestAPodInAFullQueuePreemptsALowerOneThatWasStillReclaiming(t *testing.T) {
	w := lent(t, queueSpec{}, queueSpec{Capability: cpus("2")})
	w.lingering = true
	w.submit("low", 1, cpu("2"), inQueue("owner"))
	w.settle()
	w.submit("high", 1, cpu("2"), inQueue("owner"), priority(10))
	w.wantWaiting("high", 1, v1alpha1.ReasonQueueFull, "")
	w.lingering = false
	w.reap()
	w.wantRunning("high", 1)
}

func TestPriorityDoesNotPreemptAcrossQueues(t *testing.T) {
	w := lent(t, queueSpec{Guarantee: cpus("8")}, queueSpec{})
	w.submit("owner", 1, cpu("1"), inQueue("owner"), priority(1000))
	w.wantWaiting("owner", 1, unschedulable, "")
	w.wantEvicted(nil)
}

func TestRaisingAGuaranteeReclaims(t *testing.T) {
	w := lent(t, queueSpec{Weight: 100}, queueSpec{})
	w.gang("train", 3, cpu("1"), inQueue("owner"))
	w.wantEvicted(nil)
	w.queue("owner", queueSpec{Guarantee: cpus("3")})
	w.wantRunning("train", 3)
}

func TestAQueueThatIsNotReclaimableNeverBorrowsAGuarantee(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "4")
	owner := w.queue("owner", queueSpec{Guarantee: cpus("3")})
	w.queue("keeper", queueSpec{Reclaimable: new(false)})
	w.submit("keeper", 8, cpu("1"), inQueue("keeper"))
	w.wantWaiting("keeper", 3, v1alpha1.ReasonQueueFull, "not reclaimable")
	w.delete(owner)
	w.wantRunning("keeper", 8)
}

func TestEvictionsStopWhenEveryQueueWantsMoreThanThereIs(t *testing.T) {
	w := newWorld(t)
	w.recreating = true
	w.nodes(3, "4")
	w.queue("none", queueSpec{})
	w.queue("five", queueSpec{Guarantee: cpus("5")})
	w.queue("six", queueSpec{Guarantee: cpus("6")})
	for _, queue := range []string{"none", "five", "six"} {
		w.submit(queue, 15, cpu("1"), inQueue(queue))
		w.settle()
	}
	evicted := len(w.evicted)
	for range 10 {
		w.wait(time.Minute)
	}
	if len(w.evicted) > evicted {
		w.fatalf("%d more pods were evicted at rest", len(w.evicted)-evicted)
	}
	w.wantRunning("none", 1)
	w.wantRunning("five", 5)
	w.wantRunning("six", 6)
}

func TestAGangThatWasLargerThanTheClusterReclaimsOnceItIsNot(t *testing.T) {
	w := lent(t, queueSpec{}, queueSpec{Guarantee: cpus("12")})
	w.gang("train", 3, cpu("4"), inQueue("owner"))
	w.wantWaiting("train", 3, unschedulable, "")
	w.nodes(1, "4")
	w.submit("borrower", 4, cpu("1"), inQueue("borrower"), priority(100), fixture.On("node-2"))
	w.wantRunning("train", 3)
}

func TestAFullNodeIsReclaimedOnceThePodMayUseIt(t *testing.T) {
	w := lent(t, queueSpec{}, queueSpec{})
	w.submit("owner", 1, cpu("1"), inQueue("owner"), fixture.Selects("pool", "owner"))
	w.wantWaiting("owner", 1, unschedulable, "")
	node := w.node("node-0").DeepCopy()
	node.Labels["pool"] = "owner"
	w.apply(node)
	w.wantRunning("owner", 1)
}

func TestMembersAreReclaimedOnceALowerMinimumSparesThem(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "4")
	w.queue("borrower", queueSpec{})
	w.queue("owner", byShare)
	w.gang("train", 8, cpu("1"), inQueue("borrower"))
	w.wantRunning("train", 8)
	w.submit("owner", 1, cpu("1"), inQueue("owner"))
	w.wantWaiting("owner", 1, unschedulable, "")
	w.group("train", groupSpec{MinMember: 7})
	w.wantRunning("owner", 1)
	w.wantRunning("train", 7)
}

func TestDearerVictimsAreReclaimedIfTheCheapestWouldBreakAGuarantee(t *testing.T) {
	for name, tc := range map[string]struct {
		fill func(*world)
		want victims
	}{
		"lone pods": {
			fill: func(w *world) { w.submit("cheap", 3, cpu("1"), inQueue("modest")) },
			want: victims{"cheap": 1, "dear": 1},
		},
		"a gang that may go whole, but not with another pod": {
			fill: func(w *world) {
				w.submit("cheap", 1, cpu("1"), inQueue("modest"))
				w.gang("train", 2, cpu("500m"), inQueue("modest"), priority(10))
				w.submit("kept", 1, cpu("1"), inQueue("modest"), priority(1000))
			},
			want: victims{"cheap": 1, "dear": 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "6")
			w.queue("modest", queueSpec{Guarantee: cpus("2")})
			w.queue("borrower", queueSpec{})
			w.queue("owner", queueSpec{Guarantee: cpus("2")})
			tc.fill(w)
			w.submit("dear", 3, cpu("1"), inQueue("borrower"), priority(100))
			w.wantRunning("dear", 3)
			w.submit("owner", 1, cpu("2"), inQueue("owner"))
			w.wantRunning("owner", 1)
			w.wantEvicted(tc.want)
		})
	}
}
