package gangs

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

func TestNobodyIsEvictedForAPodThatItsAntiAffinityKeepsOut(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.submit("rival", 1, cpu("1"), priority(1000))
	w.gang("low", 3, cpu("1"))
	w.settle()
	w.submit("lone", 1, cpu("2"), priority(10), fixture.Avoids(appLabel, "rival"))
	w.gang("train", 2, cpu("1"), priority(10), fixture.Avoids(appLabel, "rival"))
	w.wantEvicted(nil)
}

func TestAGangEvictsOnlyIfAllOfItThenFits(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "2")
	high := w.submit("high", 1, cpu("2"), priority(100))
	w.submit("low", 2, cpu("2"))
	w.settle()
	w.gang("train", 3, cpu("2"), priority(10))
	w.wantEvicted(nil)
	w.remove(high...)
	w.wantRunning("train", 3)
	w.wantEvicted(victims{"low": 2})
}

func TestAGangEvictsTheFewestThatMakeRoom(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "4")
	w.submit("small", 4, cpu("1"), fixture.On("node-0"))
	w.submit("large", 1, cpu("4"), fixture.On("node-1"))
	w.gang("train", 4, cpu("2"), priority(10))
	w.wantRunning("train", 4)
	w.wantEvicted(victims{"large": 1})
}

func TestSurplusMembersGoFirst(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "6")
	w.group("elastic", groupSpec{MinMember: 2})
	w.members("elastic", 4, cpu("1"))
	w.wait(time.Minute)
	w.submit("lone", 2, cpu("1"))
	w.settle()
	w.submit("high", 1, cpu("2"), priority(10))
	w.wantEvicted(victims{"elastic": 2})
	w.submit("high", 1, cpu("2"), priority(10))
	w.wantEvicted(victims{"elastic": 2, "lone": 2})
}

func TestAGangGoesWholeOrNotAtAll(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "2")
	w.gang("low", 3, cpu("2"))
	w.settle()
	w.submit("high", 1, cpu("1"), priority(10))
	w.wantRunning("high", 1)
	w.wantEvicted(victims{"low": 3})
}

func TestTakingSurplusOnSeveralNodesNeverLeavesAGangShort(t *testing.T) {
	w := newWorld(t)
	w.nodes(4, "2")
	w.group("elastic", groupSpec{MinMember: 3})
	w.members("elastic", 4, cpu("2"))
	w.settle()
	w.gang("train", 2, cpu("2"), priority(10))
	w.wantRunning("train", 2)
	w.wantEvicted(victims{"elastic": 4})
}

func TestALonePodIsEvictedBeforeAWholeGang(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "2")
	w.submit("lone", 1, cpu("2"))
	w.wait(time.Minute)
	w.gang("low", 2, cpu("2"))
	w.settle()
	w.submit("high", 1, cpu("2"), priority(10))
	w.wantEvicted(victims{"lone": 1})
}

func TestAGangThatHasToGoAnywaySparesOtherVictims(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "2")
	w.submit("lone", 1, cpu("2"))
	w.gang("low", 2, cpu("2"))
	w.settle()
	w.gang("train", 2, cpu("2"), priority(10))
	w.wantRunning("train", 2)
	w.wantEvicted(victims{"low": 2})
}

func TestFreedRoomIsKeptForTheGangThatPreempted(t *testing.T) {
	for name, restarts := range map[string]bool{"by the same scheduler": false, "across a restart": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.lingering, w.recreating = true, true
			w.nodes(3, "2")
			w.submit("low", 3, cpu("2"))
			w.settle()
			w.gang("train", 2, cpu("2"), priority(10))
			w.settle()
			for _, victim := range w.where(terminating) {
				if restarts {
					w.restart()
				}
				w.wait(time.Minute)
				w.remove(victim)
				w.wantRunning("low", 1)
			}
			w.wantRunning("train", 2)
			w.wantEvicted(victims{"low": 2})
		})
	}
}

func TestRoomKeptForAGangIsFreedWhenItLosesAMember(t *testing.T) {
	w := newWorld(t)
	w.lingering, w.recreating = true, true
	w.nodes(2, "2")
	w.submit("low", 2, cpu("2"))
	w.settle()
	pods := w.gang("train", 2, cpu("2"), priority(10))
	w.wantEvicted(victims{"low": 2})
	w.remove(pods[0])
	w.reap()
	w.wantRunning("low", 2)
}

func TestAGangSparesPodsThatABudgetProtects(t *testing.T) {
	w := newWorld(t)
	w.nodes(4, "2")
	w.submit("protected", 2, cpu("2"))
	w.submit("other", 2, cpu("2"), priority(5))
	w.budget("protected", 0)
	w.settle()
	w.gang("train", 2, cpu("2"), priority(10))
	w.wantEvicted(victims{"other": 2})
}

func TestOneBudgetCoversAllOfAGangsVictims(t *testing.T) {
	w := newWorld(t)
	w.nodes(4, "2")
	w.submit("protected", 2, cpu("2"))
	w.submit("other", 2, cpu("2"), priority(5))
	w.budget("protected", 1)
	w.settle()
	w.gang("train", 2, cpu("2"), priority(10))
	w.wantEvicted(victims{"protected": 1, "other": 1})
}

func TestABudgetCountsEveryMemberOfAGangThatWouldGo(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "2")
	w.gang("protected", 2, cpu("2"))
	w.submit("other", 1, cpu("2"), priority(5))
	w.budget("protected", 1)
	w.settle()
	w.submit("high", 1, cpu("2"), priority(10))
	w.wantEvicted(victims{"other": 1})
}

func TestAGangPreemptsInItsFullQueue(t *testing.T) {
	w := newWorld(t)
	w.lingering, w.recreating = true, true
	w.nodes(2, "8")
	w.queue("a", queueSpec{Capability: cpus("4")})
	w.submit("low", 4, cpu("1"), inQueue("a"))
	w.settle()
	w.gang("train", 3, cpu("1"), inQueue("a"), priority(10))
	w.wantRunning("train", 0)
	w.reap()
	w.wantRunning("train", 3)
	w.wantEvicted(victims{"low": 3})
}

func TestAPodsOwnNominationDoesNotFillItsQueue(t *testing.T) {
	w := newWorld(t)
	w.lingering, w.recreating = true, true
	w.nodes(2, "8")
	w.queue("a", queueSpec{Capability: cpus("4")})
	w.submit("low", 2, cpu("2"), inQueue("a"))
	w.settle()
	w.submit("high", 1, cpu("2"), inQueue("a"), priority(10))
	w.settle()
	w.reap()
	w.wantRunning("high", 1)
	w.wantEvicted(victims{"low": 1})
}

func TestVictimsThatNeverGoCauseNoFurtherWork(t *testing.T) {
	w := lent(t, queueSpec{}, queueSpec{})
	w.lingering = true
	w.gang("train", 4, cpu("1"), inQueue("owner"))
	for range 4 {
		w.wait(starvationWait)
	}
	w.wantEvicted(victims{"borrower": 4})
	w.reap()
	w.wantRunning("train", 4)
}

func TestPriorityPreemptsOtherSchedulersPods(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "2")
	w.queue("a", queueSpec{})
	w.submit("foreign", 1, cpu("2"), scheduledBy(v1.DefaultSchedulerName), fixture.On("node-0"))
	w.gang("equal", 2, cpu("1"), inQueue("a"))
	w.wantEvicted(nil)
	w.gang("train", 2, cpu("1"), inQueue("a"), priority(10))
	w.wantRunning("train", 2)
}

func TestAGangThatMayNotPreemptWaits(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "2")
	w.submit("low", 1, cpu("2"))
	w.settle()
	w.gang("train", 2, cpu("1"), priority(10), neverPreempts)
	w.wantEvicted(nil)
}

func TestAGroupsPriorityClassStandsForItsMembersIfItsQueueListsIt(t *testing.T) {
	w := newWorld(t)
	w.recreating = true
	w.nodes(1, "2")
	w.submit("middle", 1, cpu("2"), priority(5))
	w.settle()
	w.group("train", groupSpec{MinMember: 2, PriorityClassName: "high"})
	w.members("train", 2, cpu("1"))
	w.wantEvicted(nil)
	w.apply(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 10})
	w.wantEvicted(nil)
	w.queue(v1alpha1.DefaultQueue, queueSpec{PriorityClasses: []string{"high"}})
	w.wantRunning("train", 2)
	w.wantEvicted(victims{"middle": 1})
}

func TestAMemberOfALowerPriorityDoesNotSpoilThePreemptionOfTheRest(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "2")
	// The largest member belongs on this node, and would rather take the other.
	w.nodes(1, "2", fixture.Has(v1.ResourceMemory, "1Gi"), func(node *v1.Node) {
		node.Spec.Taints = []v1.Taint{{Key: "slow", Effect: v1.TaintEffectPreferNoSchedule}}
	})
	w.submit("low", 1, cpu("2"), runsOn("node-0"))
	w.submit("middle", 1, cpu("2"), runsOn("node-1"), priority(5))
	w.settle()
	w.group("train", groupSpec{MinMember: 2})
	w.members("train", 1, cpu("2"), priority(10))
	w.members("train", 1, cpu("1"), fixture.Requests(v1.ResourceMemory, "3Gi"), priority(10))
	w.members("train", 1, cpu("1"))
	w.wantEvicted(victims{"low": 1, "middle": 1})
}

func TestAGangLooksAgainWhenOneOfItsNominatedNodesIsDeleted(t *testing.T) {
	w := newWorld(t)
	w.lingering = true
	w.queue(v1alpha1.DefaultQueue, queueSpec{Guarantee: cpus("4")})
	w.queue("other", queueSpec{})
	w.nodes(1, "2")
	w.submit("low", 1, cpu("2"))
	w.settle()
	w.nodes(1, "1")
	w.nodes(1, "8", func(node *v1.Node) { node.Spec.Taints = []v1.Taint{{Key: "closed", Effect: v1.TaintEffectNoSchedule}} })
	w.gang("train", 2, cpu("1"), priority(10))
	w.settle()
	nominatedTo := func(node string) int {
		return len(w.where(func(pod *v1.Pod) bool { return pod.Status.NominatedNodeName == node }))
	}
	if nominatedTo("node-0") != 1 || nominatedTo("node-1") != 1 {
		w.fatalf("want a member nominated to each node")
	}

	// The gang loses its guarantee, and a change to any queue then has its reservations made anew.
	w.submit("high", 1, cpu("8"), priority(100), fixture.On("node-2"))
	w.settle()
	w.queue("other", queueSpec{Capability: cpus("1")})
	w.delete(fixture.Node("node-1"))
	w.settle()
	if nominatedTo("node-0") != 2 {
		w.fatalf("want both members nominated to the node that is left")
	}
}
