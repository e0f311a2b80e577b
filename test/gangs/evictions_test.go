package gangs

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// These are evictions that priorities, shares and caps decide together. Done
// wrong, they never begin or never end.

// The three cheapest victims would break the guarantee of "pair". Taking the cheapest
// that may go is a dead end too: after "small", its queue cannot spare "large".
func TestACheapVictimIsSparedIfItsQueueMustGiveUpALargerOne(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "5")
	w.queue("mixed", queueSpec{Guarantee: cpus("1")})
	w.queue("pair", queueSpec{Guarantee: cpus("1")})
	w.queue("owner", queueSpec{Guarantee: cpus("3")})
	w.submit("large", 1, cpu("2"), inQueue("mixed")) // The oldest is the dearest.
	w.wait(time.Minute)
	w.submit("small", 1, cpu("1"), inQueue("mixed"))
	w.submit("pair", 2, cpu("1"), inQueue("pair"))
	w.settle()
	w.submit("owner", 1, cpu("3"), inQueue("owner"))
	w.wantRunning("owner", 1)
	w.wantEvicted(victims{"large": 1, "pair": 1})
}

// The first member fits under the cap. The second needs the quota of both victims.
func TestOneMemberTakesItsQuotaFromVictimsOnSeveralNodes(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "4")
	w.queue("a", queueSpec{Capability: cpus("4")})
	w.submit("low", 1, cpu("1"), inQueue("a"), fixture.On("node-0"))
	w.submit("low", 1, cpu("1"), inQueue("a"), fixture.On("node-1"))
	w.gang("train", 2, cpu("2"), inQueue("a"), priority(10))
	w.wantRunning("train", 2)
	w.wantEvicted(victims{"low": 2})
}

func TestAPodInAFullQueueReclaimsOnceAnotherQueueHasGrown(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "2")
	w.nodes(3, "1")
	w.queue("owner", queueSpec{Capability: cpus("2"), ReclaimPolicy: v1alpha1.ReclaimFairShare})
	w.queue("borrower", queueSpec{})
	w.submit("low", 1, cpu("1"), inQueue("owner"), fixture.On("node-0"))
	w.submit("borrower", 1, cpu("1"), inQueue("borrower"), fixture.On("node-0"))
	w.submit("urgent", 1, cpu("2"), inQueue("owner"), priority(10))
	w.wantWaiting("urgent", 1, v1alpha1.ReasonQueueFull, "")
	w.wantEvicted(nil)

	// This frees neither room nor quota. It only moves the shares.
	w.submit("borrower", 3, cpu("1"), inQueue("borrower"))
	w.wantRunning("urgent", 1)
	w.wantEvicted(victims{"low": 1, "borrower": 1})
}

func TestAGangInAFullQueuePreemptsOnceTheNodeThatItLacksComes(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "2")
	w.queue("a", queueSpec{Capability: cpus("2")})
	w.submit("low", 2, cpu("1"), inQueue("a"))
	w.settle()
	w.gang("train", 2, cpu("1"), inQueue("a"), priority(10), fixture.Avoids(appLabel, "train"))
	w.wantWaiting("train", 2, v1alpha1.ReasonQueueFull, "")
	w.wantEvicted(nil)

	w.nodes(1, "2")
	w.wantRunning("train", 2)
	w.wantEvicted(victims{"low": 2})
}

// A gang that is preempted whole frees more than its preemptor needs. If the queue
// reclaimed meanwhile, it would soon hold too much and be reclaimed from in turn.
func TestAQueueReclaimsNothingWhileItsOwnVictimsLeave(t *testing.T) {
	for name, tc := range map[string]struct{ own, other queueSpec }{
		"for its share":     {own: byShare},
		"for its guarantee": {own: queueSpec{Guarantee: cpus("4")}, other: queueSpec{Weight: 100}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.lingering = true
			w.nodes(1, "8")
			w.queue("own", tc.own)
			w.queue("other", tc.other)
			w.gang("train", 4, cpu("1"), inQueue("own"), priority(10))
			w.submit("other", 4, cpu("1"), inQueue("other"))
			w.settle()
			w.submit("urgent", 1, cpu("1"), inQueue("own"), priority(100))
			w.wantEvicted(victims{"train": 4})

			w.submit("low", 1, cpu("1"), inQueue("own"))
			w.wait(time.Minute)
			w.reap()
			w.wantRunning("urgent", 1)
			w.wantRunning("low", 1)
			w.wantEvicted(victims{"train": 4})
		})
	}
}

// Without its nominations the gang would hold no quota, and lower pods could take what its victims free.
func TestAGangInAFullQueueStaysNominatedWhileVictimsLeaveOtherNodes(t *testing.T) {
	w := newWorld(t)
	w.lingering = true
	w.nodes(1, "4")
	w.nodes(2, "1")
	w.queue("a", queueSpec{Capability: cpus("4")})
	w.group("low", groupSpec{MinMember: 3})
	w.members("low", 1, cpu("2"), inQueue("a"), fixture.On("node-0"))
	w.members("low", 1, cpu("1"), inQueue("a"), fixture.On("node-1"))
	w.members("low", 1, cpu("1"), inQueue("a"), fixture.On("node-2"))
	w.gang("train", 2, cpu("2"), inQueue("a"), priority(10))
	w.wantEvicted(victims{"low": 3})

	w.submit("small", 1, cpu("1"), inQueue("a"))
	for _, node := range []string{"node-1", "node-2", "node-0"} {
		w.wait(time.Minute)
		w.remove(w.of("low", func(pod *v1.Pod) bool { return pod.Spec.NodeName == node })...)
		w.wantRunning("small", 0)
	}
	w.wantRunning("train", 2)
	w.wantEvicted(victims{"low": 3})
}

// Once the victim is leaving, the gang could not make the same plan again. If it
// fell back on reserving, the victim's replacement would outrank that and be evicted anew.
func TestAStarvingGangKeepsReclaimedRoomWhileItsVictimLeaves(t *testing.T) {
	w := newWorld(t)
	w.recreating, w.lingering = true, true
	w.nodes(1, "4")
	w.queue("borrower", queueSpec{Reclaimable: new(false)})
	w.queue("owner", queueSpec{Guarantee: cpus("2")})
	w.submit("borrower", 3, cpu("1"), inQueue("borrower"), priority(100), fixture.On("node-0"))
	w.settle()
	w.gang("train", 1, cpu("2"), inQueue("owner"))
	w.wait(starvationWait)
	w.queue("borrower", queueSpec{})
	w.wantEvicted(victims{"borrower": 1})

	w.wait(time.Minute)
	w.wantRunning("borrower", 2)
	w.reap()
	w.wantRunning("train", 1)
	w.wantEvicted(victims{"borrower": 1})
}

func TestAMemberIsPreemptedOnceThoseOutOfReachMakeTheMinimum(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "2")
	w.nodes(1, "1")
	w.group("app", groupSpec{MinMember: 2})
	w.submit("low", 1, cpu("2"), memberOf("app"), runsOn("node-0"))
	w.members("app", 1, priority(100), runsOn("node-1"))
	w.submit("middle", 1, cpu("2"), priority(50))
	w.wantEvicted(nil)
	w.members("app", 1, priority(100), runsOn("node-1"))
	w.wantEvicted(victims{"low": 1})
}

// By share, "a" would take CPUs from "b" and borrow its GPUs. For those "b" would evict it, and lose the room to its own higher priority.
func TestNoShareIsTakenFromAQueueWhoseGuaranteeTheTakerWouldBorrow(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4", fixture.Has(fixture.GPU, "2"))
	w.queue("a", byShare)
	w.queue("b", queueSpec{Guarantee: gpuCount("2")})
	w.submit("b", 4, cpu("1"), inQueue("b"))
	w.settle()
	w.submit("borrows", 1, cpu("1"), gpus("1"), inQueue("a"))
	w.wantEvicted(nil)
	w.submit("plain", 1, cpu("1"), inQueue("a"))
	w.wantRunning("plain", 1)
}

// Each eviction here is one that the rules ask for: the small pods reclaim their CPU
// from "guest", "large" preempts them, and "guest" takes that room for its GPU.
func TestWorkThatKeepsLosingWhatItHasReclaimedPausesEverLonger(t *testing.T) {
	w := newWorld(t)
	w.recreating = true
	w.nodes(1, "3", fixture.Has(fixture.GPU, "1"))
	w.queue("cpus", queueSpec{Guarantee: cpus("3")})
	w.queue("gpus", queueSpec{Guarantee: gpuCount("1")})
	w.submit("large", 1, cpu("3"), gpus("1"), inQueue("cpus"), priority(10))
	w.submit("small", 3, cpu("1"), inQueue("cpus"))
	w.settle()
	w.submit("guest", 1, cpu("1"), gpus("1"), inQueue("gpus"))
	var evictions []int
	for range 4 {
		before := len(w.evicted)
		for range 7 * 24 {
			w.wait(time.Hour)
		}
		evictions = append(evictions, len(w.evicted)-before)
	}
	if evictions[0] > 100 || evictions[3] > 6 {
		t.Errorf("the evictions of each week are %v", evictions)
	}
}
