package gangs

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

func TestAGangThatFitsInPartBindsNothingAndHoldsNothing(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "3")
	w.gang("train", 10, cpu("1"))
	w.wantWaiting("train", 10, unschedulable, "9 of the gang's 10 pods fit")
	w.submit("small", 9, cpu("1"))
	w.wantRunning("small", 9)
}

func TestEveryMemberOfAGangThatLacksNodesIsUnschedulableUntilTheyCome(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "1")
	w.gang("train", 3, cpu("4"))
	for range 3 {
		w.wantWaiting("train", 3, unschedulable, "Insufficient cpu")
		w.nodes(1, "4")
	}
	w.wantRunning("train", 3)
}

func TestOfTwoInterleavedGangsOneRunsWholeAndTheOtherFollows(t *testing.T) {
	w := newWorld(t)
	w.nodes(5, "2")
	w.group("first", groupSpec{MinMember: 6})
	w.group("second", groupSpec{MinMember: 6})
	for range 6 {
		w.members("first", 1, cpu("1"))
		w.members("second", 1, cpu("1"))
		w.settle()
	}
	w.wantRunning("first", 6)
	w.wantRunning("second", 0)
	w.finish(v1.PodSucceeded, w.of("first", running)...)
	w.wantRunning("second", 6)
}

func TestAPodWaitsForItsGroupToExist(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.members("train", 1, cpu("1"))
	w.wantWaiting("train", 1, v1alpha1.ReasonPodGroupNotFound, "team/train does not exist")
	w.group("train", groupSpec{MinMember: 1})
	w.wantRunning("train", 1)
}

func TestAGangWaitsForItsLastMemberAndGatedOnesDoNotCount(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.group("train", groupSpec{MinMember: 3})
	w.members("train", 2, cpu("1"))
	gated := w.submit("gated", 1, memberOf("train"), cpu("1"), fixture.Gated("example.com/quota"))[0]
	w.wantWaiting("train", 2, v1alpha1.ReasonGangIncomplete, "has 2 of the 3 pods that it needs, and 1 more are gated")
	w.update(gated.Name, func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
	w.wantRunning("train", 2)
	w.wantRunning("gated", 1)
}

func TestMembersOfSeveralTemplatesStartTogether(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.group("train", groupSpec{MinMember: 3})
	w.submit("launcher", 1, memberOf("train"), cpu("1"))
	w.submit("worker", 2, memberOf("train"), cpu("1"), gpus("8"))
	w.nodes(1, "1", fixture.Has(fixture.GPU, "8"))
	w.wantWaiting("launcher", 1, unschedulable, "Insufficient example.com/gpu")
	w.nodes(1, "1", fixture.Has(fixture.GPU, "8"))
	w.wantRunning("launcher", 1)
	w.wantRunning("worker", 2)
}

func TestASmallMemberDoesNotTakeTheOnlyRoomOfALargeOne(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.nodes(1, "1")
	w.group("train", groupSpec{MinMember: 2})
	w.members("train", 1, cpu("1"))
	w.members("train", 1, cpu("4"))
	w.wantRunning("train", 2)
}

func TestAnyMembersThatFitMakeTheMinimum(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.group("train", groupSpec{MinMember: 3})
	w.submit("large", 1, memberOf("train"), cpu("4"))
	w.submit("small", 3, memberOf("train"), cpu("1"))
	w.wantRunning("small", 3)
	w.wantWaiting("large", 1, unschedulable, "Insufficient cpu")
}

func TestMembersKeepTheirAntiAffinityToEachOther(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "8")
	w.gang("train", 3, cpu("1"), fixture.Avoids(appLabel, "train"))
	w.wantWaiting("train", 3, unschedulable, "anti-affinity")
	w.nodes(1, "8")
	w.wantRunning("train", 3)
}

func TestAMemberMayRequireAnotherOnItsNode(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "8")
	w.group("train", groupSpec{MinMember: 3})
	w.submit("worker", 2, memberOf("train"), cpu("2"), func(pod *v1.Pod) {
		fixture.Affinity(pod).PodAffinity = &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
			{TopologyKey: v1.LabelHostname, LabelSelector: fixture.Selector(appLabel, "server")},
		}}
	})
	w.submit("server", 1, memberOf("train"), cpu("1"))
	w.wantRunning("worker", 2)
}

func TestMembersAboveTheMinimumFollowSingly(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "3")
	w.group("train", groupSpec{MinMember: 2})
	w.members("train", 5, cpu("1"))
	w.wantWaiting("train", 2, unschedulable, "Insufficient cpu")
	w.nodes(1, "1")
	w.wantRunning("train", 4)
}

func TestSucceededMembersCountTowardTheMinimumAndFailedOnesDoNot(t *testing.T) {
	for phase, want := range map[v1.PodPhase]int{v1.PodSucceeded: 2, v1.PodFailed: 1} {
		t.Run(string(phase), func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "4")
			pods := w.gang("train", 3, cpu("1"))
			w.wantRunning("train", 3)
			w.finish(phase, pods[:2]...)
			w.members("train", 1, cpu("1"))
			w.wantRunning("train", want)
		})
	}
}

func TestARaisedMinimumHoldsBackNewMembers(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "7")
	w.gang("train", 2, cpu("2"))
	w.wantRunning("train", 2)
	w.group("train", groupSpec{MinMember: 4})
	w.members("train", 2, cpu("2"))
	w.wantWaiting("train", 2, unschedulable, "")
	w.wait(2 * gangTimeout)
	w.wantRunning("train", 2)
}

func TestALoweredMinimumLetsAGangStart(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "3")
	w.gang("train", 4, cpu("1"))
	w.wantRunning("train", 0)
	w.group("train", groupSpec{MinMember: 2})
	w.wantRunning("train", 3)
}

func TestDeletingAGroupEvictsNothing(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.gang("train", 2, cpu("1"), controlled)
	w.wantRunning("train", 2)
	w.delete(w.groupNamed("train"))
	w.members("train", 1, cpu("1"), controlled)
	w.wait(2 * gangTimeout)
	w.wantWaiting("train", 1, v1alpha1.ReasonPodGroupNotFound, "")
	w.wantEvicted(nil)
}

func TestMinResourcesMustBeFreeBeforeTheFirstMemberBinds(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "4")
	others := w.submit("other", 3, cpu("1"))
	w.wantRunning("other", 3)
	w.group("spark", groupSpec{MinMember: 1, MinResources: cpus("6")})
	w.members("spark", 1, cpu("1"))
	w.wantWaiting("spark", 1, unschedulable, "minResources ask for 6 cpu, and 5 is free")
	w.remove(others[0])
	w.wantRunning("spark", 1)
	w.members("spark", 5, cpu("1"))
	w.wantRunning("spark", 6)
}

func TestMinResourcesMustFitUnderTheCap(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "4")
	w.queue("a", queueSpec{Capability: cpus("5")})
	w.group("spark", groupSpec{MinMember: 1, MinResources: cpus("6"), Queue: "a"})
	w.members("spark", 1, cpu("1"))
	w.wantWaiting("spark", 1, v1alpha1.ReasonQueueFull, "6 more cpu")
	w.queue("a", queueSpec{Capability: cpus("6")})
	w.wantRunning("spark", 1)
}

func TestTheFinishedPodsOfAnEarlierRunDoNotFillTheMinimum(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	run := func() fixture.PodOption {
		job := &batchv1.Job{ObjectMeta: named(fmt.Sprint("run", w.serial))}
		w.apply(job)
		return ownedBy("batch/v1", "Job", job)
	}
	earlier := w.gang("train", 2, cpu("1"), run())
	w.wantRunning("train", 2)
	w.finish(v1.PodSucceeded, earlier...)
	next := w.members("train", 1, cpu("1"), run())[0]
	w.wantWaiting("train", 1, v1alpha1.ReasonGangIncomplete, "has 1 of the 2 pods")
	w.replace(next)
	w.wantRunning("train", 2)
}
