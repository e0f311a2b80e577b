package scheduling

import (
	"context"
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestPodsWithManyTopologyKeysWaitLikeAnyPod(t *testing.T) {
	p := newPool(t)
	p.addNode("small")
	spread, plain := p.addPod("spread", fixture.CPU("8"), fixture.SpreadsOver(80)), p.addPod("plain", fixture.CPU("8"))
	for _, pod := range []*v1.Pod{spread, plain} {
		wantContains(t, p.awaitWaiting(pod, v1.PodReasonUnschedulable), "1 Insufficient cpu")
	}

	large := p.addNode("large", roomy)
	p.awaitNode(spread, large)
	p.awaitNode(plain, large)
}

// addDeviceNodes adds nodes that publish devices, and the pool's class of them.
func (p *pool) addDeviceNodes(n int, devices func(node string) *resourcev1.ResourceSlice) {
	p.t.Helper()
	p.create(fixture.DeviceClass(p.namespace, fixture.DeviceDriver))
	var nodes []*v1.Node
	for i := range n {
		nodes = append(nodes, fixture.Node(p.name(fmt.Sprint(i)), fixture.NodeLabel(poolLabel, p.namespace)))
	}
	p.MustAddNodes(p.t, nodes...)
	for _, node := range nodes {
		p.create(devices(node.Name))
	}
	// Other tests must not have to wait for these pods' retries.
	p.t.Cleanup(func() { _ = p.api.DeleteAllOf(context.Background(), &v1.Pod{}, client.InNamespace(p.namespace)) })
}

// runOrdinaryPods binds pods one after another, and ends each before the next.
func (p *pool) runOrdinaryPods(n int) {
	p.t.Helper()
	for i := range n {
		pod := p.addPod(fmt.Sprint("ordinary-", i), fixture.CPU("1"))
		p.await(pod, "is bound", func() bool { return harness.Bound(pod) })
		p.must(p.api.Delete(p.t.Context(), pod, client.GracePeriodSeconds(0)))
	}
}

func (p *pool) failedAttempts() float64 {
	p.t.Helper()
	metrics, err := p.Process(sandbox.StencilName).Metrics(p.t.Context())
	p.must(err)
	return metrics.Sum("stencil_failed_attempts_total")
}

func TestFreedCPUWakesNoPodThatLacksADevice(t *testing.T) {
	const waiting = 40
	p := newLonePool(t)
	p.addDeviceNodes(10, func(node string) *resourcev1.ResourceSlice { return fixture.Devices(node, 2) })
	for i := range waiting {
		p.create(fixture.DeviceClaim(p.namespace, fmt.Sprint("train-", i), p.namespace, 3))
	}
	for i := range waiting {
		p.addPod(fmt.Sprint("train-", i), fixture.CPU("1"), fixture.Uses(fmt.Sprint("train-", i)))
	}
	p.WaitForPods(t, p.namespace, "", waiting, harness.Waiting)
	before := p.failedAttempts()

	p.runOrdinaryPods(10)

	// Were they woken, each pod that ends would cost an attempt for each. A claim or a slice that is seen late costs one.
	if attempts := p.failedAttempts() - before; attempts > waiting {
		t.Errorf("%v attempts have failed while only CPU came free", attempts)
	}
	p.create(fixture.Devices(p.addNode("large"), 3))
	p.WaitForPods(t, p.namespace, "", 1, harness.Bound)
}

func TestOrdinaryPodsAreBoundWhileAClaimIsSearchedFor(t *testing.T) {
	p := newLonePool(t)
	// The search of them all outlasts the test.
	p.addDeviceNodes(20, fixture.SwitchedDevices)
	p.create(fixture.HardClaim(p.namespace, "hard", p.namespace), fixture.DeviceClaim(p.namespace, "easy", p.namespace, 1))
	// Once this one is bound, the scheduler knows of the devices and of both claims.
	easy := p.addPod("easy", fixture.Uses("easy"))
	p.await(easy, "is bound", func() bool { return harness.Bound(easy) })
	hard, spread := p.addPod("hard", fixture.Uses("hard")), p.addPod("spread", fixture.SpreadsOver(5000))

	p.runOrdinaryPods(10)

	wantContains(t, p.awaitWaiting(spread, v1.PodReasonUnschedulable), "5000 topology spread constraints", "limit is 128")
	p.must(p.read(t.Context(), hard))
	if verdict := condition(hard, v1.PodScheduled); verdict.Status != "" {
		t.Errorf("the search has ended before the other pods were bound: %s", verdict.Message)
	}
}
