package scheduling

import (
	"context"
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// priority creates a PriorityClass and returns the option that uses it.
func (p *pool) priority(value int32, policy v1.PreemptionPolicy) fixture.PodOption {
	p.t.Helper()
	class := &schedulingv1.PriorityClass{
		ObjectMeta: metav1.ObjectMeta{Name: p.name(fmt.Sprint(value))}, Value: value, PreemptionPolicy: &policy,
	}
	p.create(class)
	option := func(pod *v1.Pod) { pod.Spec.PriorityClassName = class.Name }
	harness.Eventually(p.t, "admission knows the PriorityClass", func(ctx context.Context) error {
		return p.api.Create(ctx, fixture.Pod(p.namespace, "dry-run", option), client.DryRunAll)
	})
	return option
}

// run starts a pod on a node. It is scheduled there, so the scheduler surely
// knows of it, and it stays terminating until stop is called.
func (p *pool) run(name, node string, options ...fixture.PodOption) *v1.Pod {
	p.t.Helper()
	pod := p.addPod(name, append(options, fixture.Selects(v1.LabelHostname, node), func(pod *v1.Pod) {
		pod.Finalizers = []string{"example.com/slow-to-stop"}
	})...)
	p.await(pod, "runs", func() bool { return harness.Running(pod) })
	return pod
}

func (p *pool) stop(pod *v1.Pod) {
	p.t.Helper()
	p.change(pod, func() { pod.Finalizers = nil })
}

func (p *pool) awaitEviction(victim *v1.Pod) {
	p.t.Helper()
	p.await(victim, "is terminating", func() bool { return victim.DeletionTimestamp != nil })
}

func (p *pool) awaitNomination(pod *v1.Pod, node string) {
	p.t.Helper()
	p.await(pod, fmt.Sprintf("is nominated to %q", node), func() bool { return pod.Status.NominatedNodeName == node })
}

func (p *pool) wantSpared(pod *v1.Pod) {
	p.t.Helper()
	p.watch(pod, "is spared", func() bool {
		return pod.DeletionTimestamp == nil && condition(pod, v1.DisruptionTarget).Status == ""
	})
}

func TestPreemptionTellsTheVictimAndKeepsTheRoom(t *testing.T) {
	p := newPool(t)
	node := p.addNode("only")
	victim, bystander := p.run("victim", node, fixture.CPU("2")), p.run("bystander", node, fixture.CPU("1"))
	urgent := p.addPod("urgent", fixture.CPU("3"), p.priority(100, v1.PreemptLowerPriority))

	p.awaitEviction(victim)
	if c := condition(victim, v1.DisruptionTarget); c.Status != v1.ConditionTrue || c.Reason != v1.PodReasonPreemptionByScheduler {
		t.Errorf("the victim's DisruptionTarget condition is %+v", c)
	}
	event := p.awaitEvent(victim, "Preempted")
	want := fmt.Sprintf("Preempted by Pod %s/%s of queue default on node %s, by the rule Priority.", urgent.Namespace, urgent.Name, node)
	if !strings.HasPrefix(event.Note, want) || event.Type != v1.EventTypeNormal {
		t.Errorf("the victim's event is %s %q, want Normal %q", event.Type, event.Note, want)
	}
	p.awaitNomination(urgent, node)
	p.awaitWaiting(urgent, v1.PodReasonUnschedulable)

	// One CPU is free, but it is part of the room that is being made.
	small := p.addPod("small", fixture.CPU("1"))
	p.awaitWaiting(small, v1.PodReasonUnschedulable)

	p.stop(victim)
	p.awaitNode(urgent, node)
	p.awaitNomination(urgent, "")
	p.wantSpared(bystander)
	p.watch(small, "still waits", func() bool { return !harness.Bound(small) })
}

func TestANominationIsClearedWhenItsNodeIsCordoned(t *testing.T) {
	p := newPool(t)
	node := fixture.Node(p.addNode("only"))
	victim := p.run("victim", node.Name, fixture.CPU("4"))
	urgent := p.addPod("urgent", fixture.CPU("4"), p.priority(100, v1.PreemptLowerPriority))
	p.awaitEviction(victim)
	p.awaitNomination(urgent, node.Name)

	// Autoscalers pass over a pod for as long as it is nominated.
	p.change(node, func() { node.Spec.Unschedulable = true })
	p.awaitNomination(urgent, "")
	p.awaitWaiting(urgent, v1.PodReasonUnschedulable)
}

func TestAHigherPreemptorTakesOverANominatedNode(t *testing.T) {
	p := newPool(t)
	node := p.addNode("only")
	victim := p.run("victim", node, fixture.CPU("4"))
	urgent := p.addPod("urgent", fixture.CPU("4"), p.priority(100, v1.PreemptLowerPriority))
	p.awaitEviction(victim)
	p.awaitNomination(urgent, node)

	critical := p.addPod("critical", fixture.CPU("4"), p.priority(1000, v1.PreemptLowerPriority))
	p.awaitNomination(critical, node)
	p.awaitNomination(urgent, "")
	p.stop(victim)
	p.awaitNode(critical, node)
}

func TestPreemptionGoesAroundADisruptionBudget(t *testing.T) {
	p := newPool(t)
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: "db"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: fixture.Selector("app", "db"), MinAvailable: ptr.To(intstr.FromInt32(1))},
	}
	p.create(budget)
	guarded := p.run("db", p.addNode("a"), fixture.CPU("4"), fixture.Label("app", "db"))
	dearer := p.run("web", p.addNode("b"), fixture.CPU("4"), p.priority(10, v1.PreemptLowerPriority))
	p.await(budget, "counts its pod", func() bool { return budget.Status.ExpectedPods == 1 })

	urgent := p.addPod("urgent", fixture.CPU("4"), p.priority(100, v1.PreemptLowerPriority))
	p.awaitEviction(dearer)
	p.stop(dearer)
	p.awaitNode(urgent, dearer.Spec.NodeName)
	p.wantSpared(guarded)
}

func TestAPodThatNeverPreemptsWaitsItsTurn(t *testing.T) {
	p := newPool(t)
	node := p.addNode("only")
	low := p.run("low", node, fixture.CPU("4"))
	polite := p.addPod("polite", fixture.CPU("4"), p.priority(100, v1.PreemptNever))
	wantContains(t, p.awaitWaiting(polite, v1.PodReasonUnschedulable), "preemption: not eligible due to preemptionPolicy=Never.")
	p.wantSpared(low)

	p.stop(low)
	p.delete(low)
	p.awaitNode(polite, node)
}
