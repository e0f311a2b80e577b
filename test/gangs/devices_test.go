package gangs

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const (
	gpuClass                   = "gpu.example.com"
	gpuDevices v1.ResourceName = gpuClass + ".deviceclass.resource.k8s.io/devices"
)

func deviceCount(n string) v1.ResourceList { return v1.ResourceList{gpuDevices: resource.MustParse(n)} }

// withDevices has a node for each count, whose devices are in a class that also stands for nvidia.com/gpu.
func withDevices(t *testing.T, counts ...int) *world {
	w := newWorld(t, func(w *world) { w.provisioning = true })
	class := fixture.DeviceClass(gpuClass, fixture.DeviceDriver)
	class.Spec.ExtendedResourceName = new(string(hami.ResourceCount))
	w.apply(class)
	w.nodes(len(counts), "8")
	for i, count := range counts {
		w.apply(fixture.Devices(fmt.Sprint("node-", i), count))
	}
	return w
}

// claimants submits pods that each have a claim for some devices.
func (w *world) claimants(app string, n int, devices int64, options ...fixture.PodOption) {
	for range n {
		claim := fixture.DeviceClaim(namespace, fmt.Sprint("claim-", w.serial), gpuClass, devices)
		w.apply(claim)
		w.submit(app, 1, append(options, fixture.Uses(claim.Name))...)
	}
}

func TestDevicesCountUnderEachOfTheirNames(t *testing.T) {
	for _, name := range []v1.ResourceName{gpuDevices, hami.ResourceCount, "deviceclass/" + gpuClass} {
		t.Run(string(name), func(t *testing.T) {
			w := withDevices(t, 8)
			w.queue("a", queueSpec{Capability: v1.ResourceList{name: resource.MustParse("3")}})
			w.claimants("claims", 2, 2, inQueue("a"))
			w.wantWaiting("claims", 1, v1alpha1.ReasonQueueFull, "would pass 3")
			w.remove(w.of("claims", running)...)
			w.wantRunning("claims", 1)
			w.wantAmount(w.standingOf("a").Allocated, gpuDevices, "2")
			w.wantAmount(w.standingOf("a").Allocated, hami.ResourceCount, "2")

			w.submit("extended", 1, fixture.Requests(hami.ResourceCount, "2"), inQueue("a"))
			w.wantWaiting("extended", 1, v1alpha1.ReasonQueueFull, "would pass 3")
		})
	}
}

func TestASharedClaimCountsOnceUntilItsLastPodHasGone(t *testing.T) {
	w := withDevices(t, 4)
	w.queue("a", queueSpec{Capability: deviceCount("2")})
	w.apply(fixture.DeviceClaim(namespace, "shared", gpuClass, 2))
	sharers := w.gang("sharers", 3, fixture.Uses("shared"), inQueue("a"))
	w.wantRunning("sharers", 3)
	w.claimants("other", 1, 1, inQueue("a"))
	for _, pod := range sharers {
		w.wantWaiting("other", 1, v1alpha1.ReasonQueueFull, "(2 in use)")
		w.remove(pod)
	}
	w.wantRunning("other", 1)
}

func TestAClaimForAllDevicesIsChargedWhatItGets(t *testing.T) {
	w := withDevices(t, 8, 8, 2, 8)
	w.queue("a", queueSpec{Capability: deviceCount("3")})
	for _, name := range []string{"x", "y"} {
		claim := fixture.DeviceClaim(namespace, name, gpuClass, 0)
		claim.Spec.Devices.Requests[0].Exactly.AllocationMode = resourcev1.DeviceAllocationModeAll
		w.apply(claim)
		w.submit("all", 1, fixture.Uses(name), inQueue("a"))
	}
	w.wantOn("all", v1.LabelHostname, "1 node-2")
	w.wantTold("all", "1 QueueFull")
	w.wantAmount(w.standingOf("a").Allocated, gpuDevices, "2")
}

func TestAClaimWithAlternativesIsChargedTheOneThatItGets(t *testing.T) {
	w := withDevices(t, 0)
	w.apply(fixture.Devices("node-0", 4, fixture.Model("small")))
	w.queue("a", queueSpec{Capability: deviceCount("3")})
	for _, name := range []string{"x", "y"} {
		claim := fixture.PreferredDeviceClaim(namespace, name, gpuClass, "large", "small")
		claim.Spec.Devices.Requests[0].FirstAvailable[1].Count = 2
		w.apply(claim)
		w.submit("either", 1, fixture.Uses(name), inQueue("a"))
	}
	w.wantWaiting("either", 1, v1alpha1.ReasonQueueFull, "")
	w.wantAmount(w.standingOf("a").Allocated, gpuDevices, "2")
}

func TestAShareOfADeviceCountsAsItsPartOfACard(t *testing.T) {
	w := withDevices(t, 0)
	w.apply(fixture.Devices("node-0", 1, func(d *resourcev1.Device) {
		d.AllowMultipleAllocations = new(true)
		d.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("16Gi")}}
	}))
	w.queue("a", queueSpec{Capability: cards("500m")})
	for _, name := range []string{"x", "y", "z"} {
		claim := fixture.DeviceClaim(namespace, name, gpuClass, 1)
		claim.Spec.Devices.Requests[0].Exactly.Capacity = &resourcev1.CapacityRequirements{
			Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": resource.MustParse("4Gi")},
		}
		w.apply(claim)
		w.submit("share", 1, fixture.Uses(name), inQueue("a"))
	}
	w.wantWaiting("share", 1, v1alpha1.ReasonQueueFull, "0.25 more")
	w.wantAmount(w.standingOf("a").Allocated, gpuClass+".deviceclass.resource.k8s.io/memory", "8Gi")
}

func TestAFullPoolIsToBlameThoughThereAreNodesWithoutDevices(t *testing.T) {
	w := withDevices(t, 4, 0)
	w.queue("a", queueSpec{Pools: pools{{Name: "gpus", NodeSelector: fixture.Selector(v1.LabelHostname, "node-0"), Capability: deviceCount("1")}}})
	w.claimants("a", 2, 1, inQueue("a"))
	w.wait(time.Hour)
	w.wantWaiting("a", 1, v1alpha1.ReasonQueueFull, "in pool gpus")
}

func TestAGuaranteeTakesDevicesBack(t *testing.T) {
	w := withDevices(t, 2, 2)
	w.queue("owner", queueSpec{Guarantee: deviceCount("2")})
	w.queue("borrower", queueSpec{})
	w.claimants("borrower", 4, 1, inQueue("borrower"))
	w.submit("bystander", 2, cpu("1"), inQueue("borrower"))
	w.wait(time.Minute)
	w.claimants("owner", 2, 2, inQueue("owner"))
	w.wait(time.Minute)
	w.wantRunning("owner", 1)
	w.wantEvicted(victims{"borrower": 2})
}

func TestANewLeaderTakesDevicesBackForAGang(t *testing.T) {
	w := newWorld(t)
	w.nodes(2, "8")
	w.addDevice("node-0")
	w.addDevice("node-1")
	w.queue("owner", queueSpec{Guarantee: v1.ResourceList{deviceClass + ".deviceclass.resource.k8s.io/devices": resource.MustParse("2")}})
	w.queue("borrower", queueSpec{})
	w.fill("borrower", 2, ownDevice)
	w.restart()
	w.members("train", 1, ownDevice)
	w.group("train", groupSpec{MinMember: 1, Queue: "owner", TopologyKey: v1.LabelHostname})
	w.wantRunning("train", 1)
	w.wantEvicted(victims{"borrower": 1})
}

func TestMinResourcesMayNameDevices(t *testing.T) {
	w := withDevices(t, 2)
	w.group("train", groupSpec{MinMember: 1, MinResources: deviceCount("3")})
	w.members("train", 1, cpu("1"))
	w.wantRunning("train", 0)

	w.apply(fixture.Devices("node-0", 4))
	w.wantRunning("train", 1)
	w.claimants("other", 2, 1)
	w.wantRunning("other", 1)
	w.claimants("train", 3, 1, memberOf("train"))
	w.wantRunning("train", 4)
}

func TestOnlyTheLatestGenerationOfAPoolIsCapacity(t *testing.T) {
	w := withDevices(t, 4)
	next := fixture.Devices("node-0", 2)
	next.Name, next.Spec.Pool.Generation = "next", 1
	w.apply(next)
	w.queue("a", queueSpec{Guarantee: deviceCount("3")})
	w.wantFault(w.standingOf("a").GuaranteeProblem, v1alpha1.ReasonClusterTooSmall, "the nodes have 2")
}

func TestASliceIsPlacedThoughAClassStandsForGPUs(t *testing.T) {
	w := withDevices(t, 4)
	w.nodes(1, "8", fixture.Shares(fixture.Card(16384)))
	w.submit("slice", 2, slice("1024"))
	w.wantOn("slice", v1.LabelHostname, "2 node-1")
}
