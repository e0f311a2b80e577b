package gangs

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

func TestALeaderAndItsWorkersStartWhereverTheyCan(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.nodes(1, "3")
	w.group("train", groupSpec{MinMember: 3})
	w.members("train", 1, cpu("3"))
	w.members("train", 2, cpu("2"))
	w.wantRunning("train", 3)
}

func TestAGangFillsItsNodesExactlyIfItMust(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "10")
	w.group("train", groupSpec{MinMember: 9})
	for _, size := range []string{"5", "5", "4", "4", "3", "3", "2", "2", "2"} {
		w.members("train", 1, cpu(size))
	}
	w.wantRunning("train", 9)
}

func TestMembersWithAffinityFindTheZoneThatHoldsThemAll(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "16", fixture.Zone("tempting"))
	w.nodes(3, "6", fixture.Zone("enough"))
	w.gang("train", 3, cpu("6"), besideOwn("train", v1.LabelTopologyZone))
	w.wantRunning("train", 3)
	w.wantZone("train", "enough")
}

func TestASearchThatRunsOutOfWorkNamesItsLimit(t *testing.T) {
	w := newWorld(t)
	// The sums allow it, but sizes that are all even cannot fill a node of 21.
	w.nodes(12, "21")
	w.group("train", groupSpec{MinMember: 49})
	for size, count := range map[string]int{"2": 12, "4": 12, "6": 13, "8": 12} {
		w.members("train", count, cpu(size))
	}
	w.wantWaiting("train", 49, unschedulable, "stopped at its limit of 50000 trial placements")
}

func TestMembersThatShareANewVolumeStartTogether(t *testing.T) {
	for mode, tc := range map[v1.PersistentVolumeAccessMode]struct {
		size  string
		nodes int
	}{v1.ReadWriteMany: {"6", 2}, v1.ReadWriteOnce: {"2", 1}} {
		t.Run(string(mode), func(t *testing.T) {
			w := newWorld(t)
			w.nodes(2, "8")
			w.gang("train", 2, cpu(tc.size), w.sharedVolume("data", mode))
			w.wantRunning("train", 2)
			if a, b := w.pods[0].Spec.NodeName, w.pods[1].Spec.NodeName; sets.New(a, b).Len() != tc.nodes {
				w.fatalf("the members are on %s and %s, want %d nodes", a, b, tc.nodes)
			}
		})
	}
}

func TestMembersThatShareADeviceStartOnItsNodeIfAllFitThere(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8")
	w.nodes(1, "3")
	w.addDevice("node-1")
	w.apply(fixture.DeviceClaim(namespace, "shared", deviceClass, 1))
	w.gang("train", 2, cpu("2"), fixture.Uses("shared"))
	w.wantWaiting("train", 2, unschedulable, "")

	w.nodes(1, "4")
	w.addDevice("node-2")
	w.wantRunning("train", 2)
}

func TestAGangPreemptsUnderItsCapOnAnyNodes(t *testing.T) {
	w := newWorld(t)
	w.lingering = true
	w.nodes(3, "1")
	w.nodes(1, "8")
	w.queue("a", queueSpec{Capability: cpus("3")})
	for i := range 3 {
		w.submit("low", 1, cpu("1"), inQueue("a"), fixture.On(fmt.Sprint("node-", i)))
	}
	w.gang("train", 1, cpu("3"), inQueue("a"), priority(10))
	w.wait(starvationWait)
	w.wantEvicted(victims{"low": 3})
	w.reap()
	w.wantRunning("train", 1)
}

func TestAGroupHeedsThePreemptionPolicyOfItsClass(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "2")
	w.submit("low", 1, cpu("2"))
	w.settle()
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 10}
	meek := class.DeepCopy()
	meek.PreemptionPolicy = new(v1.PreemptNever)
	w.apply(meek)
	w.queue(v1alpha1.DefaultQueue, queueSpec{PriorityClasses: []string{"high"}})
	w.group("train", groupSpec{MinMember: 2, PriorityClassName: "high"})
	w.members("train", 2, cpu("1"))
	w.wantEvicted(nil)

	w.apply(class)
	w.wantRunning("train", 2)
}

func TestATrialPlacementLeavesASharedVolumeWhereAnEarlierPodHasIt(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "4")
	w.fate = func(*v1.Pod) fate { return hangs }
	data := w.sharedVolume("data", v1.ReadWriteOnce)
	w.submit("first", 1, cpu("3"), data)
	w.settle()
	w.submit("late", 1, cpu("2"), data)
	// Once it starves, it is tried in the room of the first.
	w.wait(starvationWait)
	w.wantReservations("Starvation late")

	w.wait(starvationWait)
	w.wantWaiting("late", 1, unschedulable, "")
}
