package gangs

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// These are the evictions that an administrator has asked for, and those that nobody has.

func TestWeightsAloneEvictNobody(t *testing.T) {
	w := lent(t, queueSpec{}, queueSpec{Weight: 100, ReclaimPolicy: v1alpha1.ReclaimGuarantee})
	w.submit("owner", 1, cpu("1"), inQueue("owner"), priority(1000))
	w.wantWaiting("owner", 1, unschedulable, "")
	w.wantEvicted(nil)
}

func TestAQueueWithThePolicyNeverWaitsForItsGuarantee(t *testing.T) {
	w := lent(t, queueSpec{}, queueSpec{Guarantee: cpus("4"), ReclaimPolicy: v1alpha1.ReclaimNever})
	w.submit("owner", 1, cpu("1"), inQueue("owner"))
	w.wantEvicted(nil)
	w.finish(v1.PodSucceeded, w.of("borrower", running)[0])
	w.wantRunning("owner", 1)
}

func TestWhatEachRuleSpares(t *testing.T) {
	guarantee := queueSpec{Guarantee: cpus("2")}
	for name, tc := range map[string]struct {
		borrower           queueSpec
		option             fixture.PodOption
		budget             *int32
		byShare, guarantee int
	}{
		"nothing":                           {byShare: 2, guarantee: 2},
		"a higher priority":                 {option: priority(1), guarantee: 2},
		"a disruption budget":               {budget: new(int32(0)), guarantee: 2},
		"a budget that allows one":          {budget: new(int32(1)), byShare: 1, guarantee: 2},
		"the borrower's own guarantee":      {borrower: queueSpec{Guarantee: cpus("3")}, byShare: 1, guarantee: 1},
		"a label that no guarantee covers":  {option: unpreemptible, byShare: 2, guarantee: 2},
		"a system class outside its place":  {option: priority(scheduling.SystemCriticalPriority), guarantee: 2},
		"a minRuntime that has yet to pass": {borrower: queueSpec{MinRuntime: &metav1.Duration{Duration: time.Hour}}},
	} {
		for rule, owner := range map[string]queueSpec{"a share": byShare, "a guarantee": guarantee} {
			t.Run(name+" against "+rule, func(t *testing.T) {
				w := newWorld(t)
				w.nodes(1, "4")
				w.queue("borrower", tc.borrower)
				options := []fixture.PodOption{cpu("1"), inQueue("borrower"), tc.option}
				w.submit("borrower", 4, slices.DeleteFunc(options, func(o fixture.PodOption) bool { return o == nil })...)
				if tc.budget != nil {
					w.budget("borrower", *tc.budget)
				}
				w.wantRunning("borrower", 4)
				w.queue("owner", owner)
				w.submit("owner", 4, cpu("1"), inQueue("owner"))
				w.wantRunning("owner", map[string]int{"a share": tc.byShare, "a guarantee": tc.guarantee}[rule])
			})
		}
	}
}

func TestABudgetThatSelectsAllPodsStopsAShare(t *testing.T) {
	w := lent(t, queueSpec{}, queueSpec{})
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: named("all"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}}
	w.apply(budget)
	w.submit("owner", 1, cpu("1"), inQueue("owner"))
	w.wantEvicted(nil)
	w.delete(budget)
	w.wantRunning("owner", 1)
}

func TestAGuaranteeGoesThroughABudgetLast(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "1")
	w.queue("borrower", queueSpec{})
	w.queue("owner", queueSpec{Guarantee: cpus("2")})
	w.submit("guarded", 1, cpu("1"), inQueue("borrower"))
	w.submit("important", 1, cpu("1"), inQueue("borrower"), priority(100))
	w.budget("guarded", 0)
	w.settle()
	w.submit("owner", 1, cpu("1"), inQueue("owner"))
	w.wantEvicted(victims{"important": 1})
	w.submit("owner", 1, cpu("1"), inQueue("owner"))
	w.wantRunning("owner", 2)
}

func TestWorkIsReclaimedAsSoonAsItsMinRuntimeHasPassed(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.queue("borrower", queueSpec{MinRuntime: &metav1.Duration{Duration: 3 * time.Minute}})
	w.queue("owner", queueSpec{Guarantee: cpus("4")})
	w.gang("train", 2, cpu("1"), inQueue("borrower"))
	w.wait(2 * time.Minute)
	w.members("train", 1, cpu("1"), inQueue("borrower")) // A fresh member does not make the gang young again.
	w.wantRunning("train", 3)
	w.submit("owner", 1, cpu("4"), inQueue("owner"))
	w.wait(59 * time.Second)
	w.wantWaiting("owner", 1, unschedulable, "their queue's minRuntime")
	w.wait(time.Second)
	w.wantRunning("owner", 1)
}

func TestAGuaranteeEntitlesAndProtectsResourceByResource(t *testing.T) {
	for name, tc := range map[string]struct {
		owner, borrower v1.ResourceList
		// The node has 8 GPUs, all taken by a pod with 4 CPUs. The owner asks for the same.
		nodeCPUs string
		evicts   bool
	}{
		"CPUs win no GPUs":                           {owner: cpus("100"), nodeCPUs: "64"},
		"not even where CPUs are short too":          {owner: cpus("100"), nodeCPUs: "4"},
		"GPUs win GPUs":                              {owner: gpuCount("8"), nodeCPUs: "64", evicts: true},
		"and the CPUs that come free with them":      {owner: gpuCount("8"), nodeCPUs: "4", evicts: true},
		"a borrower's CPUs do not protect its GPUs":  {owner: gpuCount("8"), borrower: cpus("100"), nodeCPUs: "4", evicts: true},
		"its GPUs do":                                {owner: gpuCount("8"), borrower: gpuCount("8"), nodeCPUs: "64"},
		"but not if its one job is beyond them":      {owner: gpuCount("8"), borrower: gpuCount("1"), nodeCPUs: "64", evicts: true},
		"too few CPUs take nothing from enough GPUs": {owner: v1.ResourceList{fixture.GPU: gpuCount("8")[fixture.GPU], v1.ResourceCPU: cpus("1")[v1.ResourceCPU]}, nodeCPUs: "64", evicts: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, tc.nodeCPUs, fixture.Has(fixture.GPU, "8"))
			w.queue("owner", queueSpec{Guarantee: tc.owner})
			w.queue("borrower", queueSpec{Guarantee: tc.borrower, Weight: 100})
			w.submit("borrower", 1, cpu("4"), gpus("8"), inQueue("borrower"))
			w.settle()
			w.submit("owner", 1, cpu("4"), gpus("8"), inQueue("owner"))
			w.wantRunning("owner", map[bool]int{true: 1}[tc.evicts])
			w.wantRunning("borrower", map[bool]int{false: 1}[tc.evicts])
		})
	}
}

func TestAGuaranteeOfGPUsEvictsNobodyForCPUsAlone(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4", fixture.Has(fixture.GPU, "8"))
	w.queue("owner", queueSpec{Guarantee: gpuCount("8")})
	w.queue("borrower", queueSpec{})
	w.submit("borrower", 1, cpu("4"), gpus("1"), inQueue("borrower"))
	w.settle()
	w.submit("owner", 1, cpu("1"), gpus("1"), inQueue("owner"))
	w.wantEvicted(nil)
}

func TestAJobThatStraddlesItsGuaranteeGoesLast(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "4")
	w.queue("modest", queueSpec{Guarantee: cpus("1")})
	w.queue("borrower", queueSpec{})
	w.queue("owner", queueSpec{Guarantee: cpus("7")})
	w.gang("straddles", 4, cpu("1"), inQueue("modest"), runsOn("node-0"))
	w.submit("important", 1, cpu("4"), inQueue("borrower"), priority(100))
	w.settle()
	w.submit("owner", 1, cpu("4"), inQueue("owner"))
	w.wantEvicted(victims{"important": 1})
	w.submit("owner", 1, cpu("1"), inQueue("owner"))
	w.wantEvicted(victims{"important": 1, "straddles": 4})
}

func TestAGangCannotHideBehindAMemberThatItsGuaranteeCovers(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8", fixture.Has(fixture.GPU, "8"))
	w.queue("borrower", queueSpec{Guarantee: gpuCount("1")})
	w.queue("owner", queueSpec{Guarantee: gpuCount("7")})
	w.group("train", groupSpec{MinMember: 3, Queue: "borrower"})
	w.members("train", 1, cpu("1"), priority(100))
	w.members("train", 1, gpus("1"), unpreemptible)
	w.members("train", 1, gpus("7"))
	w.wantRunning("train", 3)
	w.submit("owner", 1, gpus("1"), inQueue("owner"))
	w.wantEvicted(victims{"train": 3})
}

func TestABorrowerCannotCloseANodeByAntiAffinity(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.queue("borrower", queueSpec{})
	w.queue("owner", queueSpec{Guarantee: cpus("2")})
	w.submit("closer", 1, cpu("1"), inQueue("borrower"), fixture.Avoids(appLabel, "owner"))
	w.submit("bystander", 1, cpu("1"), inQueue("borrower"))
	w.settle()
	w.submit("picky", 1, cpu("1"), inQueue("owner"), fixture.Avoids(appLabel, "bystander"))
	w.wantEvicted(nil)
	w.submit("owner", 1, cpu("1"), inQueue("owner"))
	w.wantEvicted(victims{"closer": 1})
}

func TestWorkThatIsNotPreemptibleStaysAsFarAsItsGuaranteeCoversIt(t *testing.T) {
	deployment := &appsv1.Deployment{ObjectMeta: named("web")}
	deployment.Labels = map[string]string{v1alpha1.PreemptibleLabel: "false"}
	for name, mark := range map[string]func(*world) fixture.PodOption{
		"by its label":            func(*world) fixture.PodOption { return unpreemptible },
		"by Volcano's annotation": func(*world) fixture.PodOption { return annotated("volcano.sh/preemptable", "false") },
		"by its Deployment's label": func(w *world) fixture.PodOption {
			owner, set := deployment.DeepCopy(), &appsv1.ReplicaSet{ObjectMeta: named("web-1")}
			w.apply(owner)
			set.OwnerReferences = controllerRef("apps/v1", "Deployment", owner)
			w.apply(set)
			return ownedBy("apps/v1", "ReplicaSet", set)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "6")
			w.queue("borrower", queueSpec{Guarantee: cpus("2")})
			w.submit("kept", 3, cpu("1"), inQueue("borrower"), mark(w))
			w.submit("important", 3, cpu("1"), inQueue("borrower"), priority(100))
			w.settle()
			w.queue("owner", queueSpec{Guarantee: cpus("6")})
			w.submit("owner", 3, cpu("1"), inQueue("owner"))
			w.wantEvicted(victims{"important": 3})
			w.submit("owner", 3, cpu("1"), inQueue("owner"))
			w.wantEvicted(victims{"important": 3, "kept": 1})
		})
	}
}

func TestWorkThatIsNotPreemptibleBorrowsNoGuarantee(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.queue("a", queueSpec{})
	w.queue("owner", queueSpec{Guarantee: cpus("3")})
	w.submit("kept", 2, cpu("1"), inQueue("a"), unpreemptible)
	w.submit("other", 1, cpu("1"), inQueue("a"))
	w.wantWaiting("kept", 1, v1alpha1.ReasonQueueFull, "remove stencil.sh/preemptible")
	w.wantRunning("other", 1)
	w.finish(v1.PodSucceeded, w.of("kept", running)...)
	w.wantRunning("kept", 1)
}

func TestTheDefaultQueueWithoutAnObjectNeitherBorrowsNorIsReclaimedFrom(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.submit("early", 3, cpu("1"))
	w.settle()
	w.queue("owner", queueSpec{Guarantee: cpus("2"), ReclaimPolicy: v1alpha1.ReclaimFairShare})
	w.submit("late", 1, cpu("1"))
	w.wantWaiting("late", 1, v1alpha1.ReasonQueueFull, "create a Queue named default")
	w.submit("owner", 1, cpu("2"), inQueue("owner"))
	w.wantWaiting("owner", 1, unschedulable, "create one named default")
	w.wantEvicted(nil)

	w.queue(v1alpha1.DefaultQueue, queueSpec{})
	w.wantRunning("owner", 1)
}

func TestTheDefaultQueueAsksForNodesOnceEveryGuaranteeIsInUse(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.queue("owner", queueSpec{Guarantee: cpus("2")})
	w.submit("web", 3, cpu("1"))
	w.wantWaiting("web", 1, v1alpha1.ReasonQueueFull, "")
	w.submit("owner", 2, cpu("1"), inQueue("owner"))
	w.wantWaiting("web", 1, unschedulable, "")
}

func TestTheMembersOfLowerPriorityGoFirst(t *testing.T) {
	for name, class := range map[string]string{"by their own": "", "also if their group gives all one priority": "batch"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(2, "2")
			w.priorityClass("batch", 50)
			w.queue(v1alpha1.DefaultQueue, queueSpec{PriorityClasses: []string{"batch"}})
			w.group("app", groupSpec{MinMember: 1, PriorityClassName: class})
			w.submit("driver", 1, cpu("2"), memberOf("app"), priority(100), runsOn("node-0"))
			w.submit("executor", 2, cpu("1"), memberOf("app"), runsOn("node-1"))
			w.submit("urgent", 1, cpu("2"), priority(1000))
			w.wantEvicted(victims{"executor": 2})
		})
	}
}

func TestAnIdleNodeWithSharedGPUsCostsNoQueueItsShare(t *testing.T) {
	w := newWorld(t)
	w.nodes(4, "8", fixture.Has(hami.ResourceCount, "8"), fixture.Zone("whole"))
	w.apply(fixture.Node("shared", fixture.Shares(slices.Repeat([]hami.Card{fixture.Card(15360)}, 4)...)))
	w.queue("vision", byShare)
	w.queue("nlp", byShare)
	options := []fixture.PodOption{fixture.Requests(hami.ResourceCount, "8"), fixture.Selects(v1.LabelTopologyZone, "whole")}
	w.submit("vision", 4, append(options, inQueue("vision"))...)
	w.settle()
	w.submit("nlp", 4, append(options, inQueue("nlp"))...)
	w.wantRunning("nlp", 2)
}

func TestRoomThatAGuaranteeCouldNotUseLetsTheDefaultQueueBorrowNoMore(t *testing.T) {
	spare := func(option fixture.NodeOption) func(*world) {
		return func(w *world) { w.apply(fixture.Node("spare", fixture.Has(v1.ResourceCPU, "8"), option)) }
	}
	for name, add := range map[string]func(*world){
		"a cordoned node": spare(func(n *v1.Node) { n.Spec.Unschedulable = true }),
		"a node of the control plane": spare(func(n *v1.Node) {
			n.Spec.Taints = []v1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: v1.TaintEffectNoSchedule}}
		}),
		"one that another scheduler has filled": func(w *world) {
			w.submit("foreign", 1, cpu("8"), scheduledBy("another"), runsOn("spare"))
			spare(fixture.Zone("x"))(w)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.nodes(1, "8")
			w.queue("owner", queueSpec{Guarantee: cpus("6")})
			add(w)
			w.submit("web", 8, cpu("1"))
			w.wantWaiting("web", 6, v1alpha1.ReasonQueueFull, "")

			w.remove(w.of("foreign", running)...)
			spare(fixture.Zone("x"))(w)
			w.wantRunning("web", 8)
		})
	}
}

func TestTheSlotsOfASharedCardAreNoSpareWholeGPUs(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8", fixture.Has(hami.ResourceCount, "8"))
	w.apply(fixture.Node("shared", fixture.Shares(fixture.Card(16384), fixture.Card(16384))))
	w.queue("owner", queueSpec{Guarantee: v1.ResourceList{hami.ResourceCount: resource.MustParse("8")}})
	w.submit("train", 8, fixture.Requests(hami.ResourceCount, "1"))
	w.wantRunning("train", 2)
}

// The guarantee of CPUs evicts nobody for work that borrows the victim's GPUs. Its queue would take those back, and its
// higher priority would then take the room from the pod that did.
func TestTwoGuaranteesOfDifferentResourcesDoNotEvictInTurn(t *testing.T) {
	w := newWorld(t)
	w.recreating = true
	w.nodes(1, "3", fixture.Has(fixture.GPU, "2"))
	w.queue("cpus", queueSpec{Guarantee: cpus("3")})
	w.queue("gpus", queueSpec{Guarantee: gpuCount("2")})
	w.submit("high", 1, cpu("3"), inQueue("gpus"), priority(100))
	w.submit("low", 1, cpu("1"), gpus("1"), inQueue("gpus"))
	w.settle()
	w.submit("borrows", 1, cpu("1"), gpus("2"), inQueue("cpus"))
	w.wait(time.Minute)
	w.wantEvicted(nil)
}
