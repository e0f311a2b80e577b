package gangs

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// An autoscaler buys a node for each pod that is Unschedulable.

func TestOnlyAsManyPodsAskForNodesAsTheCapWouldLetRun(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.queue("a", queueSpec{Capability: gpuCount("8")})
	w.observe = func(d scheduler.Decision) {
		if earlier, told := w.told[d.Pod.Name]; told && earlier.Reason == unschedulable && d.Node == "" {
			w.fatalf("%s has asked for a node in vain", d.Pod.Name)
		}
	}
	jobs := w.submit("job", 500, gpus("1"), inQueue("a"))
	w.wantTold("job", "492 QueueFull, 8 Unschedulable")
	if w.told[jobs[7].Name].Reason != unschedulable {
		w.fatalf("the oldest pods are not the ones that ask")
	}

	w.remove(jobs[0])
	w.wantTold("job", "491 QueueFull, 8 Unschedulable")
	w.nodes(1, "4", fixture.Has(fixture.GPU, "3"))
	w.wantTold("job", "491 QueueFull, 5 Unschedulable")
	w.queue("a", queueSpec{})
	w.wantTold("job", "496 Unschedulable")
	w.observe = nil
	w.queue("a", queueSpec{Capability: gpuCount("4")})
	w.wantTold("job", "495 QueueFull, 1 Unschedulable")
}

func TestAGangAsksForNodesWholeOrNotAtAll(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	w.queue("a", queueSpec{Capability: gpuCount("8")})
	w.gang("first", 5, gpus("1"), inQueue("a"))
	w.gang("second", 5, gpus("1"), inQueue("a"))
	w.group("elastic", groupSpec{MinMember: 2})
	w.members("elastic", 10, gpus("1"), inQueue("a"))
	w.wantTold("first", "5 Unschedulable")
	w.wantTold("second", "5 QueueFull")
	w.wantTold("elastic", "7 QueueFull, 3 Unschedulable")

	w.submit("urgent", 1, gpus("8"), inQueue("a"), priority(10))
	w.wantTold("urgent", "1 Unschedulable")
	w.wantTold("first", "5 QueueFull")
}

func TestTheGPUQuotaOfANamespaceRationsNodesToo(t *testing.T) {
	w := newWorld(t)
	w.nodes(1, "4")
	hard := v1.ResourceList{"limits." + hami.ResourceMemory: resource.MustParse("3000")}
	w.apply(&v1.ResourceQuota{ObjectMeta: named("gpus"), Spec: v1.ResourceQuotaSpec{Hard: hard}})
	w.submit("infer", 10, fixture.Requests(hami.ResourceCount, "1"), fixture.Requests(hami.ResourceMemory, "1000"))
	w.wantTold("infer", "7 GPUQuotaExceeded, 3 Unschedulable")
}

func TestPodsThatAwaitTheirRationAreToldWhenTheCapGoes(t *testing.T) {
	w := newWorld(t, func(w *world) { w.clock.tick = 100 * time.Microsecond })
	w.nodes(1, "4")
	w.queue("a", queueSpec{Capability: gpuCount("8")})
	w.submit("job", 1, gpus("1"), inQueue("a"))
	w.wantTold("job", "1 Unschedulable")

	late := w.submit("job", 3, gpus("1"), inQueue("a"))
	for w.step() { // Unlike settle, this does not wait for the next rationing.
	}
	if d, told := w.told[late[0].Name]; told {
		w.fatalf("%s was told %s before the cap went", late[0].Name, d.Reason)
	}
	w.queue("a", queueSpec{})
	w.wantTold("job", "4 Unschedulable")
}
