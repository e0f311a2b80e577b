package gangs

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const modelLabel = "model"

type pools = []v1alpha1.QueuePool

// pool is the nodes of a model.
func pool(model string, guarantee, capability v1.ResourceList) v1alpha1.QueuePool {
	return v1alpha1.QueuePool{Name: model, NodeSelector: fixture.Selector(modelLabel, model), Guarantee: guarantee, Capability: capability}
}

func needs(model string) fixture.PodOption { return fixture.Selects(modelLabel, model) }

// twoModels has four h100 and four t4, two to a node.
func twoModels(t *testing.T) *world {
	w := newWorld(t)
	w.recreating = true
	for _, model := range []string{"h100", "t4"} {
		w.nodes(2, "8", fixture.Has(fixture.GPU, "2"), fixture.NodeLabel(modelLabel, model))
	}
	return w
}

func TestAPodThatCouldUseEitherModelTakesTheOneWithQuota(t *testing.T) {
	w := twoModels(t)
	w.queue("a", queueSpec{Pools: pools{pool("h100", nil, gpuCount("1")), pool("t4", nil, gpuCount("3"))}})
	w.observe = func(d scheduler.Decision) {
		if d.Path == "full" || d.Node == "" && len(w.of("a", running)) < 4 {
			w.fatalf("%s took the path %q to node %q", d.Pod.Name, d.Path, d.Node)
		}
	}
	w.fill("a", 5, gpus("1"))
	w.wantOn("a", modelLabel, "1 h100, 3 t4")
	w.wantWaiting("a", 1, v1alpha1.ReasonQueueFull, "gpu in pool ")
	w.wantAmount(w.standingOf("a").Pools[1].Allocated, fixture.GPU, "3")

	w.remove(w.of("a", func(pod *v1.Pod) bool { return running(pod) && w.node(pod.Spec.NodeName).Labels[modelLabel] == "h100" })...)
	w.wantOn("a", modelLabel, "1 h100, 3 t4")
}

func TestAGangsMembersCountTogetherInAPool(t *testing.T) {
	w := twoModels(t)
	w.queue("department", queueSpec{Pools: pools{pool("h100", nil, gpuCount("3"))}})
	w.queue("a", queueSpec{Parent: "department"})
	w.gang("only", 4, gpus("1"), inQueue("a"), needs("h100"))
	w.wantWaiting("only", 4, v1alpha1.ReasonQueueFull, "in pool h100")
	w.gang("either", 7, gpus("1"), inQueue("a"))
	w.wantOn("either", modelLabel, "3 h100, 4 t4")
}

func TestAGangOfOneModelStarvesForTheOtherIfOnesPoolIsFull(t *testing.T) {
	w := twoModels(t)
	w.queue("a", queueSpec{Pools: pools{pool("h100", nil, gpuCount("1"))}})
	w.submit("other", 4, gpus("1"), needs("t4"))
	w.settle()
	w.group("train", groupSpec{MinMember: 2, TopologyKey: modelLabel})
	w.members("train", 2, gpus("1"), inQueue("a"))
	w.wait(starvationWait)
	w.wantTold("train", "2 Unschedulable")
	w.wantReservations("Starvation train")
	w.remove(w.of("other", running)[:2]...)
	w.wantOn("train", modelLabel, "2 t4")
}

func TestAPodUsesItsGuaranteeBeforeItBorrows(t *testing.T) {
	for _, model := range []string{"h100", "t4"} {
		w := twoModels(t)
		w.queue("a", queueSpec{Pools: pools{pool(model, gpuCount("4"), nil)}})
		w.fill("a", 4, gpus("1"))
		w.wantOn("a", modelLabel, "4 "+model)
		w.fill("a", 1, gpus("1"))
		w.wantRunning("a", 5)
	}
}

func TestAGuaranteeInAPoolIsTakenBackThereAndNowhereElse(t *testing.T) {
	w := twoModels(t)
	w.queue("owner", queueSpec{Pools: pools{pool("h100", gpuCount("3"), nil)}})
	w.queue("borrower", queueSpec{})
	w.fill("borrower", 8, gpus("1"))
	w.submit("t4", 1, gpus("1"), inQueue("owner"), needs("t4"))
	w.wantEvicted(nil)
	w.fill("owner", 4, gpus("1"))
	w.wait(time.Hour)
	w.wantOn("owner", modelLabel, "3 h100")
	w.wantEvicted(victims{"borrower": 3})
}

func TestAGuaranteeOfOneModelSheltersNoPodOnAnother(t *testing.T) {
	w := twoModels(t)
	w.queue("a", queueSpec{Pools: pools{pool("h100", gpuCount("4"), nil)}})
	w.queue("b", queueSpec{Pools: pools{pool("t4", gpuCount("4"), nil)}})
	w.fill("a", 4, gpus("1"), needs("t4"))
	w.fill("b", 4, gpus("1"), needs("t4"))
	w.wantRunning("b", 4)
	w.wantEvicted(victims{"a": 4})
}

func TestAPoolThatIsFullAboveIsReclaimedWithinTheDepartment(t *testing.T) {
	w := twoModels(t)
	w.queue("department", queueSpec{Pools: pools{pool("h100", nil, gpuCount("2")), pool("t4", nil, gpuCount("2"))}})
	w.queue("owner", queueSpec{Parent: "department", Pools: pools{pool("h100", gpuCount("2"), nil)}})
	w.queue("borrower", queueSpec{Parent: "department"})
	w.fill("borrower", 4, gpus("1"))
	w.fill("owner", 3, gpus("1"))
	w.wantOn("owner", modelLabel, "2 h100")
	w.wantEvicted(victims{"borrower": 2})
}

func TestAGuaranteeInAPoolWinsRoomUnderItsDepartmentsCap(t *testing.T) {
	w := twoModels(t)
	w.queue("department", queueSpec{Capability: gpuCount("3")})
	w.queue("owner", queueSpec{Parent: "department", Pools: pools{pool("h100", gpuCount("2"), nil)}})
	w.queue("borrower", queueSpec{Parent: "department"})
	w.fill("borrower", 3, gpus("1"), needs("t4"))
	w.submit("t4", 1, gpus("1"), inQueue("owner"), needs("t4"))
	w.wantEvicted(nil)
	w.fill("owner", 3, gpus("1"))
	w.wait(time.Hour)
	w.wantOn("owner", modelLabel, "2 h100")
	w.wantEvicted(victims{"borrower": 2})
}

func TestAnIdleGuaranteeInAPoolGoesToASiblingThatNamesNoPool(t *testing.T) {
	w := twoModels(t)
	w.queue("department", queueSpec{})
	w.queue("idle", queueSpec{Parent: "department", Pools: pools{pool("h100", gpuCount("2"), nil)}})
	w.queue("sibling", queueSpec{Parent: "department"})
	w.queue("borrower", queueSpec{})
	w.fill("borrower", 8, gpus("1"))
	w.fill("sibling", 3, gpus("1"))
	w.wantOn("sibling", modelLabel, "2 h100")
}

func TestAGuaranteeOnAllNodesTakesNoneInAPool(t *testing.T) {
	w := twoModels(t)
	w.queue("a", queueSpec{Pools: pools{pool("h100", gpuCount("2"), nil)}})
	w.queue("b", queueSpec{Guarantee: gpuCount("4")})
	w.fill("a", 4, gpus("1"), needs("h100"))
	w.gang("four", 4, gpus("1"), inQueue("b"), needs("h100"))
	w.wantEvicted(nil)
	w.gang("two", 2, gpus("1"), inQueue("b"), needs("h100"))
	w.wantEvicted(victims{"a": 2})
}

func TestGuaranteesInPoolsStayWithinTheParentsOnAllNodes(t *testing.T) {
	w := twoModels(t)
	w.queue("department", queueSpec{Guarantee: gpuCount("3")})
	w.queue("a", queueSpec{Parent: "department", Pools: pools{pool("h100", gpuCount("2"), nil), pool("t4", gpuCount("2"), nil)}})
	w.queue("b", queueSpec{Parent: "department", Guarantee: gpuCount("2")})
	w.queue("borrower", queueSpec{})
	w.fill("borrower", 8, gpus("1"))
	w.fill("a", 4, gpus("1"))
	w.fill("b", 4, gpus("1"))
	w.wantRunning("a", 2)
	w.wantRunning("borrower", 5)
	w.wantFault(w.standingOf("a").GuaranteeProblem, v1alpha1.ReasonParentTooSmall, "in pool ")
}

func TestGuaranteesInPoolsAndOnAllNodesAddUp(t *testing.T) {
	w := twoModels(t)
	everywhere := v1alpha1.QueuePool{Name: "overlaps", NodeSelector: &metav1.LabelSelector{}, Guarantee: gpuCount("3")}
	w.queue("a", queueSpec{Pools: pools{pool("h100", gpuCount("4"), nil), pool("t4", gpuCount("1"), nil), everywhere}})
	w.queue("b", queueSpec{Guarantee: gpuCount("4")})
	w.wantFault(w.standingOf("b").GuaranteeProblem, v1alpha1.ReasonClusterTooSmall, "add up to 9")
}

func TestAGuaranteeInAPoolTakesFromABorrowerBeforeAnotherGuarantee(t *testing.T) {
	w := twoModels(t)
	w.queue("owner", queueSpec{Pools: pools{pool("h100", gpuCount("2"), nil)}})
	w.queue("guaranteed", queueSpec{Guarantee: gpuCount("2")})
	w.queue("borrower", queueSpec{})
	w.fill("borrower", 2, gpus("1"), needs("h100"))
	w.wait(time.Minute)
	w.fill("guaranteed", 2, gpus("1"), needs("h100"))
	w.fill("owner", 2, gpus("1"), needs("h100"))
	w.wantEvicted(victims{"borrower": 2})
}

func TestAQueueThatIsNotReclaimableKeepsRoomForItsOwnPool(t *testing.T) {
	w := twoModels(t)
	w.queue("a", queueSpec{Reclaimable: new(false), Pools: pools{pool("h100", gpuCount("4"), nil)}})
	w.queue("b", queueSpec{Guarantee: gpuCount("3")})
	w.submit("t4", 4, gpus("1"), inQueue("a"), needs("t4"))
	w.wantWaiting("t4", 3, v1alpha1.ReasonQueueFull, "needs 4 of that in those pools")
	w.submit("h100", 4, gpus("1"), inQueue("a"), needs("h100"))
	w.wantRunning("h100", 4)
}

func TestAQueueThatIsNotReclaimableEvictsNobodyForRoomThatItCouldNotKeep(t *testing.T) {
	w := twoModels(t)
	w.queue("a", queueSpec{Weight: 4, Reclaimable: new(false), ReclaimPolicy: v1alpha1.ReclaimFairShare, Pools: pools{pool("h100", gpuCount("4"), nil)}})
	w.queue("b", queueSpec{Pools: pools{pool("h100", gpuCount("3"), nil)}})
	w.fill("b", 2, gpus("2"), needs("t4"))
	w.fill("a", 1, gpus("2"), needs("t4"))
	w.wantEvicted(nil)
}

func TestAHigherPriorityPreemptsInAFullPool(t *testing.T) {
	w := twoModels(t)
	w.queue("a", queueSpec{Pools: pools{pool("h100", nil, gpuCount("1")), pool("t4", nil, gpuCount("1"))}})
	w.submit("h100", 1, gpus("1"), inQueue("a"), needs("h100"))
	w.submit("t4", 1, gpus("1"), inQueue("a"), needs("t4"))
	w.settle()
	w.submit("urgent", 1, gpus("1"), inQueue("a"), needs("t4"), priority(10))
	w.wantRunning("urgent", 1)
	w.wantEvicted(victims{"t4": 1})
}

func TestOverlappingPoolsAreAllCharged(t *testing.T) {
	w := twoModels(t)
	both := v1alpha1.QueuePool{Name: "all", Capability: gpuCount("3"), NodeSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: modelLabel, Operator: metav1.LabelSelectorOpExists}},
	}}
	twin := pool("h100", nil, gpuCount("4"))
	twin.Name = "twin"
	w.queue("a", queueSpec{Pools: pools{both, pool("h100", nil, gpuCount("2")), twin}})
	w.submit("h100", 3, gpus("1"), inQueue("a"), needs("h100"))
	w.wantWaiting("h100", 1, v1alpha1.ReasonQueueFull, "in pool h100")
	w.submit("t4", 2, gpus("1"), inQueue("a"), needs("t4"))
	w.wantWaiting("t4", 1, v1alpha1.ReasonQueueFull, "in pool all")
	for i, want := range []string{"3", "2", "2"} {
		w.wantAmount(w.standingOf("a").Pools[i].Allocated, fixture.GPU, want)
	}
}

func TestPodsChangePoolsWithTheirNodeOrTheirQueuesSelector(t *testing.T) {
	w := twoModels(t)
	w.submit("old", 2, gpus("1"), inQueue("a"), fixture.On("node-0"))
	w.queue("a", queueSpec{})
	w.settle()
	w.queue("a", queueSpec{Pools: pools{pool("h100", nil, gpuCount("1"))}})
	w.submit("new", 1, gpus("1"), inQueue("a"), needs("h100"))
	w.wantWaiting("new", 1, v1alpha1.ReasonQueueFull, "(2 in use)")

	node := w.node("node-0").DeepCopy()
	node.Labels[modelLabel] = "t4"
	w.apply(node)
	w.wantRunning("new", 1)
	w.wantEvicted(nil)
}

func TestWorkThatIsNotReclaimedBorrowsNoGuaranteeInAPool(t *testing.T) {
	w := twoModels(t)
	w.queue("owner", queueSpec{Pools: pools{pool("h100", gpuCount("3"), nil)}})
	w.submit("default", 8, gpus("1"))
	w.wantOn("default", modelLabel, "1 h100, 4 t4")
}

func cards(n string) v1.ResourceList {
	return v1.ResourceList{hami.ResourceCount: resource.MustParse(n)}
}

// slice asks for that many MiB of one card.
func slice(mib string) fixture.PodOption {
	return func(pod *v1.Pod) {
		fixture.Requests(hami.ResourceCount, "1")(pod)
		fixture.Requests(hami.ResourceMemory, mib)(pod)
	}
}

func TestASliceCountsAsItsPartOfACard(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8", fixture.Shares(fixture.Card(16384), fixture.Card(16384)))
	w.queue("a", queueSpec{Capability: cards("1")})
	w.submit("small", 8, slice("1024"), inQueue("a"))
	w.wantRunning("small", 8)
	w.wantAmount(w.standingOf("a").Allocated, hami.ResourceCount, "500m")
	w.submit("large", 1, slice("12288"), inQueue("a"))
	w.wantWaiting("large", 1, v1alpha1.ReasonQueueFull, "0.75 more nvidia.com/gpu would pass 1, its capability (0.5 in use)")

	w.remove(w.of("small", running)[:4]...)
	w.wantRunning("large", 1)
}

func TestASliceTakesTheCardOfWhichItsQueueCanAffordThatPart(t *testing.T) {
	w := newWorld(t)
	w.nodes(3, "8", fixture.Shares(fixture.Card(16000)), fixture.NodeLabel(modelLabel, "t4"))
	w.nodes(1, "8", fixture.Shares(fixture.Card(80000)), fixture.NodeLabel(modelLabel, "h100"))
	w.queue("a", queueSpec{Capability: cards("250m")})
	w.submit("a", 3, slice("8000"), inQueue("a"))
	w.wantOn("a", modelLabel, "2 h100")
	w.wantTold("a", "1 QueueFull")
}
