package gangs

import (
	"errors"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// failOnce has the next bind of a pod fail.
func (w *world) failOnce(unlucky *v1.Pod) {
	w.fate = func(pod *v1.Pod) fate {
		if pod.Name != unlucky.Name {
			return lands
		}
		w.fate = nil
		return fails
	}
}

func TestABindThatFailsHalfWayIsRetried(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "3")
	w.failOnce(w.gang("train", 3, cpu("1"), controlled)[1])
	w.wantWaiting("train", 1, v1.PodReasonSchedulerError, "unwell")
	w.wait(backoff)
	w.wantRunning("train", 3)
	w.wait(2 * gangTimeout)
	w.wantEvicted(nil)
}

func TestEveryMemberHearsOfAnErrorThatHoldsItsGang(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "4")
	w.gang("train", 3, cpu("1"), fixture.Unscorable)
	w.wantWaiting("train", 3, v1.PodReasonSchedulerError, "")
}

func TestTheRoomOfAFailedBindIsKeptForTheGang(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "3")
	w.failOnce(w.gang("train", 3, cpu("1"), controlled)[1])
	w.submit("backlog", 1, cpu("1"))
	w.wait(backoff)
	w.wantRunning("train", 3)
}

func TestAfterARestartAHalfBoundGangIsCompletedFirst(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.queue("idle", queueSpec{})
	w.submit("older", 2, cpu("1"), priority(10), neverPreempts, inQueue("idle"))
	w.group("train", groupSpec{MinMember: 4})
	w.members("train", 2, cpu("1"), fixture.On("node-0"))
	w.members("train", 2, cpu("1"))
	w.restart()
	w.wantRunning("train", 4)
}

// halfBound has two of a gang's three pods bound, one of them bare, and no room for the third.
func halfBound(t *testing.T, member fixture.PodOption) *world {
	w := newWorld(t)
	w.nodes(1, "2")
	w.submit("controlled", 1, member, cpu("1"), fixture.On("node-0"), controlled)
	w.submit("bare", 1, member, cpu("1"), fixture.On("node-0"))
	w.submit("last", 1, member, cpu("1"), controlled)
	return w
}

func TestAHalfBoundGangStartsOverAfterTheTimeout(t *testing.T) {
	w := halfBound(t, memberOf("train"))
	w.group("train", groupSpec{MinMember: 3})
	w.restart()
	w.wait(gangTimeout - time.Second)
	w.wantEvicted(nil)
	w.wait(time.Second)
	w.wantEvicted(victims{"controlled": 1})
	w.wait(2 * gangTimeout)
	w.wantEvicted(victims{"controlled": 1})
	w.wantRunning("last", 0)
}

func TestAHalfBoundGangThatIsCompletedInTimeStays(t *testing.T) {
	w := halfBound(t, memberOf("train"))
	w.group("train", groupSpec{MinMember: 3})
	w.wait(gangTimeout - time.Second)
	w.nodes(1, "1")
	w.wait(2 * gangTimeout)
	w.wantRunning("last", 1)
	w.wantEvicted(nil)
}

func TestAGangThatStartedAndFallsShortKeepsRunning(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "3")
	pods := w.gang("train", 3, cpu("1"), controlled)
	w.wantRunning("train", 3)
	w.setPhase("train", v1alpha1.PodGroupRunning)
	w.remove(pods[0])
	w.wait(2 * gangTimeout)
	w.restart()
	w.wait(2 * gangTimeout)
	w.wantRunning("train", 2)

	w.replace(pods[0])
	w.wantRunning("train", 3)
}

func TestAStartCountsHoweverSoonTheGangFallsShort(t *testing.T) {
	for name, start := range map[string]func(w *world, last *v1.Pod){
		"its last bind lands":    func(w *world, last *v1.Pod) { w.conclude(last, lands) },
		"its minimum is lowered": func(w *world, last *v1.Pod) { w.remove(last); w.group("train", groupSpec{MinMember: 2}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "3")
			w.fate = func(*v1.Pod) fate { return hangs }
			pods := w.gang("train", 3, cpu("1"), controlled)
			w.settle()
			w.conclude(pods[0], lands)
			w.conclude(pods[1], lands)
			w.settle()

			start(w, pods[2])
			w.finish(v1.PodFailed, pods[0])

			w.wait(2 * gangTimeout)
			w.wantEvicted(nil)
		})
	}
}

// A group that replaces another in a new queue gets that one's status in a second write.
func TestAStartCountsHoweverLateItIsRecorded(t *testing.T) {
	w := halfBound(t, memberOf("train"))
	w.group("train", groupSpec{MinMember: 3})
	w.settle()
	w.setPhase("train", v1alpha1.PodGroupRunning)
	w.wait(2 * gangTimeout)
	w.wantEvicted(nil)
}

func TestAnEvictedMemberThatExitsCleanlyDoesNotCountTowardTheMinimum(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "2")
	evicted := w.gang("train", 2, cpu("1"), controlled)
	w.wantRunning("train", 2)
	for _, pod := range evicted {
		w.update(pod.Name, func(pod *v1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(w.clock.now)) })
	}
	w.finish(v1.PodSucceeded, evicted...)

	w.replace(evicted[0])
	w.wantWaiting("train", 1, v1alpha1.ReasonGangIncomplete, "")
}

func TestAGangWhoseStartIsNotRecordedIsNeverTimedOutAfterARestart(t *testing.T) {
	w := halfBound(t, inVolcanoGroup("train"))
	w.apply(&volcano.PodGroup{ObjectMeta: named("train"), Spec: volcano.PodGroupSpec{MinMember: 3}})
	w.restart()
	w.wait(2 * gangTimeout)
	w.wantEvicted(nil)
}

func TestAGangWhoseBindKeepsFailingStartsOver(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "3")
	unlucky := w.gang("train", 3, cpu("1"), controlled)[0]
	w.fate = func(pod *v1.Pod) fate {
		if pod.Name == unlucky.Name {
			return fails
		}
		return lands
	}
	for range gangTimeout/backoff + 2 {
		w.wait(backoff)
	}
	w.wantEvicted(victims{"train": 2})
}

func TestAGangThatHasFallenShortGetsTheRoomThatReturns(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "1")
	lost := w.gang("train", 2, cpu("1"))[1]
	w.settle()
	w.submit("older", 1, cpu("1"))
	w.wait(time.Minute)

	node := w.node(w.pods[w.indexOf(lost.Name)].Spec.NodeName)
	w.delete(node)
	w.remove(lost)
	w.replace(lost)
	w.settle()
	w.apply(node.DeepCopy())
	w.wantRunning("train", 2)
}

func TestAGangWhoseEvictionIsRefusedHasStillStarted(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "3")
	pods := w.gang("train", 3, cpu("1"), controlled)
	w.wantRunning("train", 3)
	w.remove(pods[0])
	w.submit("high", 1, cpu("3"), priority(10))
	d, _ := w.sim.Next()
	w.settle()
	w.sim.FailEviction(d, errors.New("a webhook has refused"))
	w.remove(w.of("high", w.waits)...)
	w.wait(2 * gangTimeout)
	w.wantRunning("train", 2)
}

func TestAVictimThatMayNotBeDeletedIsPassedOver(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "2")
	w.gang("guarded", 2, cpu("2"))
	w.submit("other", 1, cpu("2"), priority(5))
	w.settle()
	w.refuses = func() bool { return true }
	w.submit("high", 1, cpu("2"), priority(10))
	w.wantWaiting("high", 1, v1.PodReasonSchedulerError, "refused")

	w.refuses = nil
	w.wait(backoff)
	w.wantRunning("high", 1)
	w.wantEvicted(victims{"other": 1})
}

func TestAPodSaysThatItsOnlyVictimMayNotBeDeleted(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "2")
	w.submit("guarded", 1, cpu("2"))
	w.settle()
	w.refuses = func() bool { return true }
	w.submit("high", 1, cpu("2"), priority(10))
	w.wait(backoff)
	w.wantWaiting("high", 1, v1.PodReasonUnschedulable, "has refused to delete")
}

func TestAVictimThatCouldNotBeDeletedIsTriedAgainLater(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "2")
	w.gang("guarded", 2, cpu("2"))
	w.settle()
	w.refuses = func() bool { return true }
	w.submit("high", 1, cpu("2"), priority(10))
	w.wantWaiting("high", 1, v1.PodReasonSchedulerError, "refused")

	w.refuses = nil
	w.wait(5 * time.Minute)
	w.wantRunning("high", 1)
}

func TestAGangOfWhichAKubeletRefusesAMemberHasNotStarted(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "3")
	w.fate = func(*v1.Pod) fate { return unseen }
	members := w.gang("train", 3, cpu("1"), controlled)
	w.settle()
	w.admit(members[:2]...)
	w.finish(v1.PodFailed, members[2])
	w.wait(gangTimeout - time.Second)
	w.wantEvicted(nil)
	w.wait(time.Second)
	w.wantEvicted(victims{"train": 2})
}
