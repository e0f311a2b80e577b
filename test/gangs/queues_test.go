package gangs

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

func TestQueuesShareByWeight(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "4")
	w.queue("light", queueSpec{Weight: 1})
	w.queue("heavy", queueSpec{Weight: 3})
	w.submit("light", 12, cpu("1"), inQueue("light"), priority(100))
	w.submit("heavy", 12, cpu("1"), inQueue("heavy"))
	w.wantRunning("light", 3)
	w.wantRunning("heavy", 9)
	w.wantEvicted(nil)
}

func TestEachQueueIsMeasuredByItsDominantResource(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "9", fixture.Has(v1.ResourceMemory, "18Gi"))
	w.queue("memory", queueSpec{})
	w.queue("compute", queueSpec{})
	w.submit("memory", 9, inQueue("memory"), cpu("1"), fixture.Requests(v1.ResourceMemory, "4Gi"))
	w.submit("compute", 9, inQueue("compute"), cpu("3"), fixture.Requests(v1.ResourceMemory, "1Gi"))
	w.wantRunning("memory", 3)
	w.wantRunning("compute", 2)
}

func TestWithinAQueuePriorityComesBeforeAge(t *testing.T) {
	w := newWorld(t)
	w.gang("old", 2, cpu("1"))
	w.wait(time.Second)
	w.submit("young", 1, cpu("2"))
	w.wait(time.Second)
	w.gang("urgent", 2, cpu("1"), priority(10))
	for _, app := range []string{"urgent", "old"} {
		w.nodes(1, "2")
		w.wantRunning(app, 2)
	}
	w.wantRunning("young", 0)
	w.wantEvicted(nil)
}

func TestPodsHeldOnlyByTheCapAreNotUnschedulable(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "8")
	w.queue("a", queueSpec{Capability: cpus("2")})
	pods := w.submit("lone", 6, cpu("1"), inQueue("a"))
	w.gang("train", 2, cpu("1"), inQueue("a"))
	w.wantWaiting("lone", 4, v1alpha1.ReasonQueueFull, "queue a is full")
	w.wantWaiting("train", 2, v1alpha1.ReasonQueueFull, "queue a is full")
	w.remove(pods...)
	w.wantRunning("train", 2)
}

func TestWorkThatCannotBePlacedHoldsNoQuota(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "8")
	w.queue("a", queueSpec{Capability: cpus("20")})
	w.submit("huge", 2, cpu("9"), inQueue("a"))
	w.wantWaiting("huge", 2, unschedulable, "Insufficient cpu")
	w.submit("small", 1, cpu("4"), inQueue("a"))
	w.wantRunning("small", 1)
}

func TestAPodThatTheCapHoldsBackBlocksNoSmallerOne(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8")
	w.queue("a", queueSpec{Capability: cpus("4")})
	w.submit("large", 2, cpu("3"), inQueue("a"))
	w.submit("small", 1, cpu("1"), inQueue("a"))
	w.wantRunning("large", 1)
	w.wantRunning("small", 1)
}

func TestTheCapCountsBindsInFlight(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8")
	w.queue("a", queueSpec{Capability: cpus("3")})
	w.fate = func(*v1.Pod) fate { return hangs }
	pods := w.submit("first", 3, cpu("1"), inQueue("a"))
	w.submit("second", 2, cpu("1"), inQueue("a"))
	w.wantWaiting("second", 2, v1alpha1.ReasonQueueFull, "3 in use")
	w.fate = nil
	w.conclude(pods[0], fails)
	w.wantRunning("second", 1)
}

func TestAPodsQueueIsItsGroupsElseItsLabelsElseItsNamespaces(t *testing.T) {
	for name, tc := range map[string]struct {
		ofGroup, ofPod, want string
	}{
		"the group's comes first":               {ofGroup: "g", ofPod: "p", want: "g"},
		"the label comes next":                  {ofPod: "p", want: "p"},
		"the namespace's comes last":            {want: "n"},
		"a label cannot fall back to default":   {ofPod: v1alpha1.DefaultQueue, want: "n"},
		"a group cannot fall back to it either": {ofGroup: v1alpha1.DefaultQueue, want: "n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "4")
			w.labelNamespace(map[string]string{v1alpha1.QueueLabel: "n"})
			w.group("train", groupSpec{MinMember: 1, Queue: tc.ofGroup})
			w.members("train", 1, inQueue(tc.ofPod))
			w.wantWaiting("train", 1, v1alpha1.ReasonQueueNotFound, `queue "`+tc.want+`" does not exist`)
			w.queue(tc.want, queueSpec{})
			w.wantRunning("train", 1)
		})
	}
}

func TestLabellingANamespaceMovesItsPodsToThatQueue(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8")
	w.queue("a", queueSpec{Capability: cpus("3")})
	w.gang("train", 2, cpu("1"))
	w.wantRunning("train", 2)
	w.labelNamespace(map[string]string{v1alpha1.QueueLabel: "a"})
	w.submit("lone", 3, cpu("1"))
	w.wantWaiting("lone", 2, v1alpha1.ReasonQueueFull, "queue a")
	w.labelNamespace(nil)
	w.wantRunning("lone", 3)
}

func TestAClosedQueueTakesNoNewWorkButCompletesAStartedGang(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8")
	w.queue("a", queueSpec{})
	started := w.gang("started", 2, cpu("1"), inQueue("a"))
	w.settle()
	w.queue("a", queueSpec{Closed: true})
	w.submit("lone", 1, cpu("1"), inQueue("a"))
	w.gang("new", 2, cpu("1"), inQueue("a"))
	w.remove(started[0])
	w.replace(started[0])
	w.wantRunning("started", 2)
	w.wantWaiting("lone", 1, v1alpha1.ReasonQueueClosed, "queue a is closed")
	w.wantWaiting("new", 2, v1alpha1.ReasonQueueClosed, "queue a is closed")

	w.queue("a", queueSpec{})
	w.wantRunning("lone", 1)
	w.wantRunning("new", 2)
}

func TestOnlySelectedNamespacesMayUseAQueue(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8")
	w.queue("a", queueSpec{NamespaceSelector: fixture.Selector("team", "a")})
	w.submit("lone", 1, inQueue("a"))
	w.gang("train", 2, inQueue("a"))
	w.wantWaiting("lone", 1, v1alpha1.ReasonQueueForbidden, "namespace team may not use queue a")
	w.wantWaiting("train", 2, v1alpha1.ReasonQueueForbidden, "namespace team may not use queue a")
	w.labelNamespace(map[string]string{"team": "a"})
	w.wantRunning("lone", 1)
	w.wantRunning("train", 2)
}

func TestDeletingAQueueEvictsNothing(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	queue := w.queue("a", queueSpec{})
	w.submit("a", 5, cpu("1"), inQueue("a"))
	w.wantRunning("a", 4)
	w.delete(queue)
	w.submit("other", 2, cpu("1"))
	w.wantWaiting("a", 1, v1alpha1.ReasonQueueNotFound, "")
	w.wantEvicted(nil)
}

func TestAGangsQueueDoesNotDependOnWhichMemberCameFirst(t *testing.T) {
	for _, queues := range [][]string{{v1alpha1.DefaultQueue, "small"}, {"small", v1alpha1.DefaultQueue}} {
		w := newWorld(t)
		w.nodes(1, "8")
		w.queue("small", queueSpec{Capability: cpus("1")})
		w.group("train", groupSpec{MinMember: 2})
		for _, queue := range queues {
			w.members("train", 1, cpu("1"), inQueue(queue))
		}
		w.wantWaiting("train", 2, v1alpha1.ReasonQueueFull, "queue small is full")
	}
}

func TestAGangWithNoBoundMemberFollowsItsPresentMembers(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "2")
	w.queue("research", queueSpec{})
	w.submit("middle", 1, cpu("2"), inQueue("research"), priority(5))
	w.settle()
	w.group("train", groupSpec{MinMember: 2})
	w.members("train", 1, cpu("1"), inQueue("research"))
	misspelt := w.members("train", 1, cpu("1"), inQueue("reesearch"), priority(10))
	w.wantWaiting("train", 2, v1alpha1.ReasonQueueNotFound, "reesearch")

	w.remove(misspelt...)
	w.members("train", 1, cpu("1"), inQueue("research"))
	w.wantWaiting("train", 2, unschedulable, "")
	w.wantEvicted(nil)
}

func TestAGangKeepsItsQueueWhileItsEvictedMembersLeave(t *testing.T) {
	w := newWorld(t)
	w.lingering = true
	w.nodes(1, "2")
	w.queue("a", queueSpec{})
	w.queue("b", queueSpec{})
	victim := w.gang("train", 1, cpu("2"), inQueue("a"))[0]
	w.settle()
	w.members("train", 1, cpu("2"), inQueue("b"))
	w.submit("high", 1, cpu("2"), inQueue("a"), priority(10))
	w.wantEvicted(victims{"train": 1})
	if got := w.sim.Resolve(victim).Queue; got != "a" {
		w.fatalf("the victim now counts in queue %s", got)
	}
}

func TestAGangThatCanDoWithoutTheMemberThatItsCapRefusesLacksOnlyNodes(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "1", fixture.Has(fixture.GPU, "8"))
	w.queue("a", queueSpec{Capability: v1.ResourceList{fixture.GPU: resource.MustParse("0")}})
	w.group("train", groupSpec{MinMember: 1, Queue: "a"})
	w.submit("capped", 1, gpus("1"), memberOf("train"))
	w.members("train", 1, cpu("2"))
	w.wantWaiting("train", 1, unschedulable, "Insufficient cpu")
	w.wantWaiting("capped", 1, v1alpha1.ReasonQueueFull, "")
}
