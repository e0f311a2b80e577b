package gangs

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// These follow the examples of Volcano's user guides, with their figures.

func (w *world) volcanoQueue(name string, spec volcano.QueueSpec) {
	w.note("Volcano's queue %s", name)
	w.apply(&volcano.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
}

func cpusAndMemory(cpus, memory string) v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpus), v1.ResourceMemory: resource.MustParse(memory)}
}

func TestVolcanosDeservedIsLentAndTakenBack(t *testing.T) {
	w := newWorld(t)
	w.recreating = true
	w.nodes(2, "4", fixture.Has(v1.ResourceMemory, "16Gi"))
	w.volcanoQueue("queue1", volcano.QueueSpec{Deserved: cpusAndMemory("2", "8Gi")})
	w.volcanoQueue("queue2", volcano.QueueSpec{Deserved: cpusAndMemory("6", "24Gi")})
	w.fill("queue1", 8, memory("4Gi"))
	w.wantRunning("queue1", 8)
	w.fill("queue2", 8, memory("4Gi"))
	w.wait(time.Hour)
	w.wantRunning("queue1", 2)
	w.wantRunning("queue2", 6)
}

func TestVolcanosSubqueuesReclaimFromASiblingFirst(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.volcanoQueue("root", volcano.QueueSpec{})
	w.volcanoQueue("a", volcano.QueueSpec{Parent: "root", Deserved: cpus("2")})
	w.volcanoQueue("a1", volcano.QueueSpec{Parent: "a", Deserved: cpus("1")})
	w.volcanoQueue("a2", volcano.QueueSpec{Parent: "a", Deserved: cpus("1")})
	w.volcanoQueue("b", volcano.QueueSpec{Deserved: cpus("1")})
	w.fill("a1", 2)
	w.wait(time.Minute)
	w.fill("b", 2)
	w.fill("a2", 1)
	w.wantEvicted(victims{"a1": 1})
}

func TestVolcanosHigherPriorityIsServedFirstAndReclaimedLast(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.volcanoQueue("branch", volcano.QueueSpec{})
	w.volcanoQueue("low", volcano.QueueSpec{Priority: 1})
	w.volcanoQueue("high", volcano.QueueSpec{Parent: "branch", Priority: 10})
	w.submit("low", 4, cpu("1"), inQueue("low"))
	w.fill("high", 3)
	w.wantRunning("low", 1)

	w.remove(w.of("high", running)[0])
	w.remove(w.of("low", w.waits)...)
	w.wait(time.Minute)
	w.fill("high", 1)
	w.volcanoQueue("owner", volcano.QueueSpec{Deserved: cpus("1")})
	w.fill("owner", 1)
	w.wantEvicted(victims{"low": 1})
}

func TestVolcanosDeservedIsServedBeforeAHigherPriority(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.volcanoQueue("high", volcano.QueueSpec{Priority: 10})
	w.volcanoQueue("owner", volcano.QueueSpec{Deserved: cpus("1")})
	w.submit("high", 4, cpu("1"), inQueue("high"))
	w.fill("owner", 4)
	w.wantRunning("high", 3)
	w.wantEvicted(nil)
}

func TestStarvingWorkGoesByVolcanosDeservedAndThenByItsPriority(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.volcanoQueue("branch", volcano.QueueSpec{})
	w.volcanoQueue("low", volcano.QueueSpec{Priority: 1})
	w.volcanoQueue("high", volcano.QueueSpec{Parent: "branch", Priority: 10})
	w.volcanoQueue("owed-low", volcano.QueueSpec{Deserved: cpus("1")})
	w.volcanoQueue("owed-high", volcano.QueueSpec{Deserved: cpus("1"), Priority: 5})
	w.fill("low", 4)
	queues := []string{"low", "high", "owed-low", "owed-high"}
	for _, queue := range queues {
		w.gang("for-"+queue, 1, cpu("4"), inQueue(queue))
		w.wait(starvationWait)
	}
	last := "low"
	for _, queue := range slices.Backward(queues) {
		w.remove(w.of(last, running)...)
		last = "for-" + queue
		w.wantRunning(last, 1)
		w.wait(time.Minute)
	}
}

func TestVolcanosZeroCapsOfCPUAndMemoryAreNone(t *testing.T) {
	w := twoModels(t)
	capability := cpusAndMemory("0", "0")
	capability[fixture.GPU] = resource.MustParse("2")
	w.volcanoQueue("a", volcano.QueueSpec{Capability: capability})
	w.fill("a", 3, gpus("1"), memory("1Gi"))
	w.wantWaiting("a", 1, v1alpha1.ReasonQueueFull, string(fixture.GPU))
}

func TestVolcanosAffinityChoosesAmongNodeGroups(t *testing.T) {
	w := newWorld(t)
	for _, group := range []string{"g1", "g2", "g3", "g4"} {
		w.nodes(1, "2", fixture.NodeLabel(queuetree.NodeGroupLabel, group))
	}
	w.nodes(1, "2")
	w.volcanoQueue("department", volcano.QueueSpec{Affinity: &volcano.Affinity{
		NodeGroupAffinity: &volcano.NodeGroupAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []string{"g1", "g2", "g3", "g4"}, PreferredDuringSchedulingIgnoredDuringExecution: []string{"g3"},
		},
		NodeGroupAntiAffinity: &volcano.NodeGroupAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []string{"g4"}, PreferredDuringSchedulingIgnoredDuringExecution: []string{"g1"},
		},
	}})
	w.volcanoQueue("team", volcano.QueueSpec{Parent: "department"})
	w.volcanoQueue("plain", volcano.QueueSpec{})
	for _, want := range []string{"2 g3", "2 g2, 2 g3", "2 g1, 2 g2, 2 g3", "2 g1, 2 g2, 2 g3"} {
		w.fill("team", 2)
		w.wantOn("team", queuetree.NodeGroupLabel, want)
	}
	w.wantWaiting("team", 2, unschedulable, "affinity of the pod's queue")
	w.fill("plain", 3)
	w.wantOn("plain", v1.LabelHostname, "2 node-4")
}

func TestVolcanosLimitsByNodeGroupArePools(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4", fixture.NodeLabel(queuetree.NodeGroupLabel, "g1"))
	limited := func(limits string) {
		w.apply(&volcano.Queue{ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: map[string]string{"volcano.sh/nodegroup-resource-limits": limits}}})
	}
	limited(`{"g1": {"cpu": "2"`)
	w.fill("a", 3)
	w.wantWaiting("a", 3, v1alpha1.ReasonQueueHeld, "volcano.sh/nodegroup-resource-limits")
	limited(`{"g1": {"cpu": "2"}}`)
	w.wantWaiting("a", 1, v1alpha1.ReasonQueueFull, "in pool g1")
}
