package get

import (
	"fmt"
	"strings"
	"testing"
)

func TestACardIsShownAsTheSchedulerSeesIt(t *testing.T) {
	node := func(slots int, annotations string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Node, status: {allocatable: {pods: 9, nvidia.com/gpu: %d}},
			metadata: {name: a, annotations: {hami.io/node-nvidia-register: "GPU-0,10,16000,100,T4,0,true:", %s}}}`, slots, annotations)
	}
	pod := func(cards, spec string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: c, image: app, resources: {requests: {nvidia.com/gpu: 1, nvidia.com/gpumem: 1000}}}], %s},
			metadata: {namespace: ns, name: p, annotations: {hami.io/vgpu-node: a, hami.io/vgpu-devices-allocated: %q}}}`, spec, cards)
	}
	const slice = "GPU-0,NVIDIA,1000,0:;"
	for name, tc := range map[string]struct {
		cluster []string
		state   string
		memory  int64
	}{
		"the lock is malformed":            {[]string{node(10, "hami.io/mutex.lock: junk")}, "Malformed", 0},
		"the lock is old":                  {[]string{node(10, `hami.io/mutex.lock: "2020-01-01T00:00:00Z,ns,p"`)}, "Stalled", 0},
		"the plugin offers no slots":       {[]string{node(0, "")}, "Offline", 0},
		"a pod's cards cannot be read":     {[]string{node(10, ""), pod("GPU-0,1:;", "nodeName: a")}, "Ready", 0},
		"a forged amount is not believed":  {[]string{node(10, ""), pod("GPU-0,NVIDIA,16000,0:;", "nodeName: a")}, "Ready", 1000},
		"HAMi has promised a pod the card": {[]string{node(10, ""), pod(slice, "schedulerName: hami-scheduler")}, "Ready", 1000},
		"a copied annotation is no claim":  {[]string{node(10, ""), pod(slice, "schedulerName: stencil")}, "Ready", 0},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := listGPUs(t.Context(), viewOf(t, tc.cluster...).view)
			if err != nil || len(got) != 1 || got[0].State != tc.state || got[0].Memory.Used != tc.memory {
				t.Errorf("got %+v, %v; want one card, %s, with %d MiB used", got, err, tc.state, tc.memory)
			}
		})
	}
}

// gpuCluster has two models. The T4s are shared on one node, whole on another, and DRA devices on a third.
var gpuCluster = []string{
	sharedT4s, wholeGPUs("b", "Tesla-T4", 4), wholeGPUs("c", "H100", 0),
	`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu.example.com}, spec: {selectors: [{cel: {expression: "device.driver == 'gpu.example.com'"}}]}}`,
	`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: nic}}`,
	deviceSlice("c", "gpu.example.com", 2, `{name: d0, attributes: {productName: {string: Tesla T4}}}, {name: d1}, {name: d2},
		{name: d3, allowMultipleAllocations: true, capacity: {memory: {value: 80Gi}}}, {name: d4, taints: [{key: broken, effect: NoSchedule}]}`),
	deviceSlice("c", "gpu.example.com", 1, "{name: replaced}"), deviceSlice("c", "nic.example.com", 1, "{name: eth0}"),
	claim("shared", "device: d0"), claim("idle", "device: d1"), claim("monitor", "device: d2, adminAccess: true"), claim("part", "device: d3, consumedCapacity: {memory: 20Gi}"),
	claimant("one", "serving", "shared"), claimant("two", "serving", "shared"), claimant("three", "serving", "part"),
	slicePod("by-memory", "research", "nvidia.com/gpumem: 12000"), slicePod("by-cores", "serving", "nvidia.com/gpumem: 1000, nvidia.com/gpucores: 50"),
	podIn("whole", "research", "b", "nvidia.com/gpu: 3"),
}

func deviceSlice(node, driver string, generation int, devices string) string {
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %s-%s-%d},
		spec: {driver: %[2]s, nodeName: %[1]s, pool: {name: %[1]s, generation: %[3]d, resourceSliceCount: 1}, devices: [%[4]s]}}`, node, driver, generation, devices)
}

func claim(name, result string) string {
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {namespace: ns, name: %s},
		spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu.example.com}}]}},
		status: {allocation: {devices: {results: [{request: r, driver: gpu.example.com, pool: c, %s}]}}}}`, name, result)
}

func claimant(name, queue, claim string) string {
	return strings.Replace(podIn(name, queue, "c", ""), "spec: {", "spec: {resourceClaims: [{name: r, resourceClaimName: "+claim+"}], ", 1)
}

func TestGPUsAreListedWithTheirHoldersAndSummedByModel(t *testing.T) {
	got := text(t, gpus, viewOf(t, gpuCluster...), false)
	wantRows(t, got, `NODE CARD STATE SLOTS MEMORY CORES HOLDERS
a 0 Ready 2/10 ███████░ 81% ████░░░░ 50% research: ns/pod/by-memory (0.75), serving: ns/pod/by-cores (0.5)
a 1 Ready 0/10 ░░░░░░░░ 0% ░░░░░░░░ 0% <none>
b all Whole 3/4 ██████░░ 75% ██████░░ 75% research: ns/pod/whole (3)
c d0 DRA 1/1 ████████ 100% ████████ 100% serving: ns/pod/one (0.5), serving: ns/pod/two (0.5)
c d1 DRA 1/1 ████████ 100% ████████ 100% ns/resourceclaim/idle (1)
c d2 DRA 0/1 ░░░░░░░░ 0% ░░░░░░░░ 0% <none>
c d3 DRA 1/1 ██░░░░░░ 25% ██░░░░░░ 25% serving: ns/pod/three (0.25)
c d4 Tainted 0/1 ░░░░░░░░ 0% ░░░░░░░░ 0% <none>

MODEL CARDS USED FREE QUEUES
H100 4 1.25 1.75 <none> (1), serving (0.25)
NVIDIA-Tesla T4 7 5 2 research (3.75), serving (1.5)`)
}

func TestAGPUThatAPluginAndADriverBothOfferCountsOnce(t *testing.T) {
	v := viewOf(t, wholeGPUs("c", "H100", 2), deviceSlice("c", "gpu.example.com", 1, "{name: d0}, {name: d1}"), claim("own", "device: d0"), claimant("p", "q", "own"),
		`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu.example.com}, spec: {extendedResourceName: nvidia.com/gpu}}`)
	_, sums, _ := strings.Cut(text(t, gpus, v, false), "\n\n")
	wantRows(t, sums, "MODEL CARDS USED FREE QUEUES\nH100 2 1 1 q (1)")
}

func TestShardsAndReservationsCountCards(t *testing.T) {
	waiting := func(name, requests string) string { return podIn(name, "q", `""`, "nvidia.com/gpu: 1, "+requests) }
	v := viewOf(t, strings.Replace(sharedT4s, "name: a,", "name: a, labels: {stencil.sh/shard: s},", 1), slicePod("p", "q", "nvidia.com/gpumem: 8000"),
		"{apiVersion: stencil.sh/v1alpha1, kind: NodeShard, metadata: {name: s}, spec: {schedulerName: other}}",
		waiting("slice", "nvidia.com/gpumem: 4000"), waiting("whole", ""),
		strings.Replace(waiting("nominee", "nvidia.com/gpumem: 2000"), "spec: {", "status: {nominatedNodeName: a}, spec: {", 1),
		`{apiVersion: stencil.sh/v1alpha1, kind: Reservation, metadata: {name: r}, spec: {schedulerName: other, kind: Starvation, owner: {kind: PodGroup, namespace: ns, name: g}, rooms: [
			{node: a, pods: [slice, whole], resources: {nvidia.com/gpu: 2, nvidia.com/gpumem: 4000}}, {node: a, resources: {nvidia.com/gpu: 2, nvidia.com/gpumem: 8000}}]}}`)
	for want, got := range map[string]string{
		" 0.5/2\n":               text(t, shards, v, true),
		" nvidia.com/gpu=1.75,":  text(t, reservations, v, false),
		" nvidia.com/gpu=0.125,": text(t, reservations, v, false),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing in\n%s", want, got)
		}
	}
}
