package gangs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// company has 12 CPUs. Each of two departments is guaranteed 6, and each of their two teams 3.
func company(t *testing.T) *world {
	w := newWorld(t)
	w.recreating = true
	w.nodes(3, "4")
	for _, department := range []string{"a", "b"} {
		w.queue(department, queueSpec{Guarantee: cpus("6")})
		w.queue(department+"1", queueSpec{Parent: department, Guarantee: cpus("3")})
		w.queue(department+"2", queueSpec{Parent: department, Guarantee: cpus("3")})
	}
	return w
}

// fill submits pods of one CPU to the queue that has their app's name, and lets the scheduler decide.
func (w *world) fill(queue string, n int, options ...fixture.PodOption) {
	w.t.Helper()
	w.submit(queue, n, append(options, cpu("1"), inQueue(queue))...)
	w.settle()
}

func (w *world) wantFault(got *queuetree.Fault, reason, message string) {
	w.t.Helper()
	if got == nil && reason != "" || got != nil && (got.Reason != reason || !strings.Contains(got.Message, message)) {
		w.fatalf("the condition is %+v, want %s %q", got, reason, message)
	}
}

func TestACapHoldsAtAnyDepth(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "16")
	w.queue("level-0", queueSpec{Capability: cpus("5")})
	for i := range 50 {
		w.queue(fmt.Sprint("level-", i+1), queueSpec{Parent: fmt.Sprint("level-", i)})
	}
	w.queue("deep", queueSpec{Parent: "level-50", Capability: cpus("100")})
	w.queue("shallow", queueSpec{Parent: "level-0"})
	w.fill("shallow", 3)
	w.fill("deep", 3)
	w.wantWaiting("deep", 1, v1alpha1.ReasonQueueFull, "would pass 5, the capability of queue level-0 above it (5 in use)")
	w.wantAmount(w.standingOf("level-7").Allocated, "cpu", "2")

	w.remove(w.of("shallow", running)[0])
	w.wantRunning("deep", 3)
}

func TestAnIdleGuaranteeGoesToSiblingsFirst(t *testing.T) {
	t.Run("in turns", func(t *testing.T) {
		w := company(t)
		w.submit("b1", 12, cpu("1"), inQueue("b1"))
		w.submit("b2", 12, cpu("1"), inQueue("b2"))
		w.fill("a1", 12)
		w.wantRunning("a1", 6)
		w.wantEvicted(nil)
	})
	t.Run("by reclaim", func(t *testing.T) {
		w := company(t)
		w.fill("b1", 12)
		w.fill("a1", 12)
		w.wantRunning("a1", 6)
		w.wantEvicted(victims{"b1": 6})

		w.fill("a2", 12)
		w.wantRunning("a2", 3)
		w.wantEvicted(victims{"b1": 6, "a1": 3})
	})
}

func TestReclaimTakesFromTheNearestBorrower(t *testing.T) {
	w := company(t)
	w.fill("a1", 5)
	w.wait(time.Minute)
	w.fill("b1", 7) // The youngest would otherwise go first.
	w.fill("a2", 1)
	w.wantEvicted(victims{"a1": 1, "b1": 1}) // Its replacement then takes what the department is owed.
	if first := appOf(w.evicted[0]); first != "a1" {
		w.fatalf("%s lost a pod first, want a1", first)
	}
}

func TestSharesAreComparedWhereThePathsPart(t *testing.T) {
	w := newWorld(t)
	w.recreating = true
	w.nodes(3, "4")
	w.queue("large", byShare)
	w.queue("small", byShare)
	w.queue("alone", queueSpec{Parent: "small"})
	for _, team := range []string{"x", "y", "z"} {
		w.queue(team, queueSpec{Parent: "large", Weight: 100})
		w.fill(team, 12)
	}
	w.fill("alone", 12)
	for queue, want := range map[string]int{"alone": 6, "x": 2, "y": 2, "z": 2} {
		w.wantRunning(queue, want)
	}
}

func TestAChildCannotWidenWhatItsParentAllows(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "8")
	w.queue("department", queueSpec{NamespaceSelector: fixture.Selector("department", "a"), PriorityClasses: []string{"low"}})
	w.queue("team", queueSpec{Parent: "department", NamespaceSelector: &metav1.LabelSelector{}, PriorityClasses: []string{"low", "high"}})
	w.submit("low", 1, inQueue("team"), ofClass("low", 1))
	w.submit("high", 1, inQueue("team"), ofClass("high", 2))
	w.wantWaiting("low", 1, v1alpha1.ReasonQueueForbidden, "the namespaceSelector of queue department above it")

	w.labelNamespace(map[string]string{"department": "a"})
	w.wantRunning("low", 1)
	w.wantWaiting("high", 1, v1alpha1.ReasonQueueForbidden, "")
	w.submit("late", 1, inQueue("team"), ofClass("high", 2))
	w.wantWaiting("late", 1, v1alpha1.ReasonQueueForbidden, "the priorityClasses of queue department above it")

	w.queue("department", queueSpec{})
	w.wantRunning("high", 1)
}

func TestTermsPassDown(t *testing.T) {
	t.Run("closed", func(t *testing.T) {
		w := company(t)
		w.queue("a", queueSpec{Closed: true})
		w.fill("a1", 1)
		w.wantWaiting("a1", 1, v1alpha1.ReasonQueueClosed, "below queue a, which is closed")
		w.queue("a", queueSpec{})
		w.wantRunning("a1", 1)
	})
	t.Run("reclaimPolicy", func(t *testing.T) {
		w := company(t)
		w.queue("a", queueSpec{ReclaimPolicy: v1alpha1.ReclaimNever})
		w.queue("a1", queueSpec{Parent: "a", Guarantee: cpus("3"), ReclaimPolicy: v1alpha1.ReclaimFairShare})
		w.fill("b1", 12)
		w.fill("a1", 1)
		w.wantEvicted(nil)
	})
	t.Run("minRuntime", func(t *testing.T) {
		w := company(t)
		w.queue("b", queueSpec{MinRuntime: &metav1.Duration{Duration: time.Minute}})
		w.fill("b1", 12)
		w.fill("a1", 1)
		w.wantEvicted(nil)
		w.wait(time.Minute)
		w.wantEvicted(victims{"b1": 1})
	})
}

func TestADepartmentThatIsNotReclaimableStillSettlesItsOwnAffairs(t *testing.T) {
	w := company(t)
	w.queue("a", queueSpec{Guarantee: cpus("6"), Reclaimable: new(false)})
	w.fill("a1", 12)
	w.wantWaiting("a1", 6, v1alpha1.ReasonQueueFull, "all that queue a above it may hold")
	w.fill("a2", 3)
	w.wantRunning("a2", 3)
	w.wantEvicted(victims{"a1": 3})
}

func TestGuaranteesBeyondTheParentsAreCutInProportion(t *testing.T) {
	w := company(t)
	w.fill("a1", 3)
	w.fill("a2", 3)
	w.fill("b1", 6)
	w.queue("a1", queueSpec{Parent: "a", Guarantee: cpus("6")})
	w.wantFault(w.standingOf("a2").GuaranteeProblem, v1alpha1.ReasonParentTooSmall, "add up to 9 cpu, and it has 6, so a2 gets 2")
	w.wantEvicted(nil)

	w.fill("a1", 6)
	w.wantRunning("a1", 4)
	w.wantEvicted(victims{"a2": 1})
}

func TestAParentWithoutAGuaranteeHasItsChildrens(t *testing.T) {
	w := company(t)
	w.queue("a", queueSpec{})
	w.wantAmount(w.standingOf("a").Guarantee, "cpu", "6")
	w.wantFault(w.standingOf("a1").GuaranteeProblem, "", "")
	w.fill("b1", 12)
	w.fill("a1", 12)
	w.wantRunning("a1", 6)
}
