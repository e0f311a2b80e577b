package gangs

import (
	"math"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// These are faults that other schedulers have had in their trees of queues.

// In Volcano, each of these stops every queue.
func TestAFaultInTheTreeHoldsOnlyItsSubtree(t *testing.T) {
	for name, tc := range map[string]struct{ parent, reason, message string }{
		"a missing parent": {"gone", v1alpha1.ReasonParentNotFound, `the parent "gone" of queue a does not exist`},
		"a cycle":          {"a2", v1alpha1.ReasonParentCycle, "form a cycle"},
		"its own parent":   {"a", v1alpha1.ReasonParentCycle, "form a cycle"},
	} {
		t.Run(name, func(t *testing.T) {
			w := company(t)
			w.fill("a1", 8)
			w.queue("a", queueSpec{Parent: tc.parent, Guarantee: cpus("6")})
			w.fill("a1", 1)
			w.fill("b1", 6)
			w.wantWaiting("a1", 1, v1alpha1.ReasonQueueHeld, tc.message)
			w.wantRunning("b1", 4)
			w.wantEvicted(nil)
			w.wantFault(w.standingOf("a1").Held, tc.reason, tc.message)
			w.wantFault(w.standingOf("b").Held, "", "")

			w.queue("a", queueSpec{Guarantee: cpus("6")})
			w.wantRunning("b1", 6)
			w.wantFault(w.standingOf("a1").Held, "", "")
		})
	}
	t.Run("work in an inner queue", func(t *testing.T) {
		w := company(t)
		w.fill("a", 1)
		w.fill("a1", 1)
		w.wantWaiting("a", 1, v1alpha1.ReasonQueueHeld, "only a queue without any runs work")
		w.wantRunning("a1", 1)
		w.wantFault(w.standingOf("a").Held, v1alpha1.ReasonWorkInInnerQueue, "")

		w.queue("a1", queueSpec{})
		w.queue("a2", queueSpec{})
		w.wantRunning("a", 1)
		w.wantFault(w.standingOf("a").Held, "", "")
	})
}

// volcano#4679
func TestAFullAncestorDoesNotBlockReclaim(t *testing.T) {
	w := company(t)
	w.queue("a", queueSpec{Guarantee: cpus("6"), Capability: cpus("6")})
	w.fill("a1", 6)
	w.gang("train", 3, cpu("1"), inQueue("a2"))
	w.wantRunning("train", 3)
	w.fill("a2", 1)
	w.wantWaiting("a2", 1, v1alpha1.ReasonQueueFull, "queue a above it")
	w.wantEvicted(victims{"a1": 3})
}

// volcano#5107
func TestWhatASiblingHasLentIsNotAnotherBranchesToTake(t *testing.T) {
	w := company(t)
	w.nodes(1, "1")
	w.queue("b", queueSpec{Guarantee: cpus("8")})
	w.queue("c", queueSpec{Reclaimable: new(false), Guarantee: cpus("1")})
	w.fill("a1", 6) // Twice its own guarantee, and within its department's.
	w.fill("c", 1)
	w.fill("b1", 8)
	w.wantRunning("b1", 6)
	w.wantEvicted(nil)
}

// kueue#3779
func TestAVictimIsNotLetBackInAheadOfItsTaker(t *testing.T) {
	w := company(t)
	w.lingering = true
	w.fill("b1", 12, priority(100))
	w.gang("train", 3, cpu("1"), inQueue("a1"))
	for range 3 {
		w.wait(time.Minute)
		w.remove(w.where(terminating)[0])
	}
	w.wantRunning("train", 3)
	w.wait(time.Hour)
	w.wantEvicted(victims{"b1": 3})
}

// kueue#14543. The cheapest victim is the sibling's, and its going lowers the department's share so that
// the rival's pod may go. But that one frees enough by itself, and with the first spared it may not.
func TestTheVictimsThatAreLeftAfterSparingAreJudgedAgain(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "10")
	w.queue("department", byShare)
	w.queue("taker", queueSpec{Parent: "department"})
	w.queue("sibling", queueSpec{Parent: "department"})
	w.queue("rival", queueSpec{})
	w.submit("rival", 2, cpu("3"), inQueue("rival"))
	w.submit("kept", 1, cpu("3"), inQueue("sibling"))
	w.wait(time.Minute)
	w.fill("sibling", 1)
	w.submit("taker", 1, cpu("2"), inQueue("taker"))
	w.wait(time.Hour)
	w.wantRunning("rival", 2)
}

// KAI#1750
func TestAProtectedQueueIsPassedOverAndReclaimGoesOn(t *testing.T) {
	for name, protected := range map[string]queueSpec{
		"by its guarantee":  {Guarantee: cpus("2")},
		"by its minRuntime": {MinRuntime: &metav1.Duration{Duration: time.Hour}},
		"as it says so":     {Reclaimable: new(false)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "4")
			w.queue("department", queueSpec{})
			w.queue("owner", queueSpec{Parent: "department", Guarantee: cpus("2")})
			protected.Parent = "department"
			w.queue("protected", protected)
			w.queue("borrower", queueSpec{})
			w.fill("protected", 2)
			w.fill("borrower", 2)
			w.submit("owner", 1, cpu("2"), inQueue("owner"))
			w.wantEvicted(victims{"borrower": 2})
		})
	}
}

// KAI's pull request 1565
func TestAPodThatWouldFitElsewhereIsNoFreerToTake(t *testing.T) {
	w := company(t)
	for _, node := range []string{"node-0", "node-1", "node-2"} {
		w.submit("b1", 1, cpu("2"), inQueue("b1"), runsOn(node))
	}
	w.submit("a1", 1, cpu("3"), inQueue("a1"))
	w.wait(time.Hour)
	w.wantEvicted(nil)
}

// KAI#1873
func TestAHugeClaimCancelsNobodysDemand(t *testing.T) {
	w := withDevices(t, 4)
	w.queue("department", queueSpec{Capability: cards("2")})
	w.queue("hostile", queueSpec{Parent: "department"})
	w.queue("team", queueSpec{Parent: "department"})
	w.group("huge", groupSpec{MinMember: 3})
	for _, claim := range []string{"x", "y", "z"} {
		w.apply(fixture.DeviceClaim(namespace, claim, gpuClass, math.MaxInt64))
		w.members("huge", 1, inQueue("hostile"), fixture.Uses(claim))
	}
	w.claimants("team", 3, 1, inQueue("team"))
	w.wantWaiting("huge", 3, v1alpha1.ReasonQueueFull, "")
	w.wantWaiting("team", 1, v1alpha1.ReasonQueueFull, "(2 in use)")
}

// KAI#1783
func TestNeitherAMoveNorALowerCapEvictsAnybody(t *testing.T) {
	for name, change := range map[string]func(*world){
		"the cap is lowered": func(w *world) { w.queue("b", queueSpec{Capability: cpus("2")}) },
		"a team moves in":    func(w *world) { w.queue("a1", queueSpec{Parent: "b"}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := company(t)
			w.queue("b", queueSpec{Capability: cpus("6")})
			w.fill("a1", 4)
			w.fill("b1", 4)
			change(w)
			w.fill("b1", 1, priority(-1))
			w.wait(time.Hour)
			w.wantEvicted(nil)
			w.wantWaiting("b1", 1, v1alpha1.ReasonQueueFull, "queue b above it")
			if w.standingOf("b").Excess == "" || w.standingOf("b1").Excess != "" {
				w.fatalf("the excess is not reported on queue b alone")
			}

			w.remove(w.of("b1", running)[:3]...)
			w.wantRunning("b1", 2)
			if excess := w.standingOf("b").Excess; excess != "" {
				w.fatalf("queue b still reports %q", excess)
			}
		})
	}
}
