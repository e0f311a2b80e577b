package gpus

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const gpuClass = "gpu.example.com"

// An offer is one way in which nodes have GPUs, and pods ask for them.
type offer struct {
	node func(w *world, name string, options ...fixture.NodeOption)
	ask  func(w *world, pod string, gpus int) fixture.PodOption
}

// offers give each node 8 GPUs.
var offers = map[string]offer{
	"plain":          listed(hami.ResourceCount, fixture.Has(hami.ResourceCount, "8")),
	"another vendor": listed("amd.com/gpu", fixture.Has("amd.com/gpu", "8")),
	"shared":         listed(hami.ResourceCount, cards(8)),
	"DRA claims": {withDevices, func(w *world, pod string, gpus int) fixture.PodOption {
		w.apply(fixture.DeviceClaim(namespace, pod, gpuClass, int64(gpus)))
		return fixture.Uses(pod)
	}},
	"DRA by resource": {withDevices, requesting(fixture.GPU)},
}

func listed(resource v1.ResourceName, has fixture.NodeOption) offer {
	return offer{func(w *world, name string, options ...fixture.NodeOption) { w.node(name, append(options, has)...) }, requesting(resource)}
}

func requesting(resource v1.ResourceName) func(*world, string, int) fixture.PodOption {
	return func(_ *world, _ string, gpus int) fixture.PodOption {
		return fixture.Requests(resource, fmt.Sprint(gpus))
	}
}

func withDevices(w *world, name string, options ...fixture.NodeOption) {
	class := fixture.DeviceClass(gpuClass, fixture.DeviceDriver)
	class.Spec.ExtendedResourceName = new(string(fixture.GPU))
	w.apply(class)
	w.node(name, options...)
	w.apply(fixture.Devices(name, 8))
}

// A farm is a world whose nodes n0, n1 and so on have one offer.
type farm struct {
	*world
	offer
}

func onEachOffer(t *testing.T, nodes, zones int, test func(*testing.T, farm)) {
	for name, o := range offers {
		t.Run(name, func(t *testing.T) {
			f := farm{newWorld(t), o}
			for i := range nodes {
				o.node(f.world, fmt.Sprint("n", i), fixture.Zone(fmt.Sprint("z", i%zones)))
			}
			test(t, f)
		})
	}
}

// start submits pods with the label app, and returns how many each node has got, the most first.
func (f farm) start(app string, pods, gpus int, options ...fixture.PodOption) []int {
	f.Helper()
	for i := range pods {
		name := fmt.Sprint(app, "-", i)
		f.submit(name, append([]fixture.PodOption{fixture.CPU("1"), fixture.Label("app", app), f.ask(f.world, name, gpus)}, options...)...)
	}
	return f.countBy(app, v1.LabelHostname)
}

func (w *world) countBy(app, key string) []int {
	w.settle()
	counts := map[string]int{}
	for _, pod := range w.pods() {
		if node := w.objects[keyOf(fixture.Node(pod.Spec.NodeName))]; node != nil && pod.Labels["app"] == app {
			counts[node.GetLabels()[key]]++
		}
	}
	return slices.SortedFunc(maps.Values(counts), func(a, b int) int { return b - a })
}

func wantCounts(t *testing.T, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the pods lie as %v, want %v", got, want)
	}
}

// ownedBy creates a workload that selects the label app.
func (w *world) ownedBy(kind, app string) fixture.PodOption {
	meta, selector := metav1.ObjectMeta{Namespace: namespace, Name: app, UID: "owner"}, fixture.Selector("app", app)
	owner, version := client.Object(&batchv1.Job{ObjectMeta: meta}), batchv1.SchemeGroupVersion
	switch kind {
	case "ReplicaSet":
		owner, version = &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: selector}}, appsv1.SchemeGroupVersion
	case "StatefulSet":
		owner, version = &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector}}, appsv1.SchemeGroupVersion
	}
	w.apply(owner)
	return func(pod *v1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, version.WithKind(kind))}
	}
}

func prefers(node string, weight int32) fixture.PodOption {
	return func(pod *v1.Pod) {
		fixture.Affinity(pod).NodeAffinity = &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{
			{Weight: weight, Preference: fixture.NodeTerm(v1.LabelHostname, v1.NodeSelectorOpIn, node)},
		}}
	}
}

func spreads(app, key string) fixture.PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
			{TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: v1.ScheduleAnyway, LabelSelector: fixture.Selector("app", app)},
		}
	}
}

func (w *world) configure(config string) {
	w.must(yaml.UnmarshalStrict([]byte(config), &w.config))
	w.restart()
}

func TestSmallPodsLeaveWholeNodesForLargeOnes(t *testing.T) {
	for _, kind := range []string{"", "Job", "ReplicaSet", "StatefulSet"} {
		t.Run("pods of "+kind, func(t *testing.T) {
			onEachOffer(t, 16, 3, func(t *testing.T, f farm) {
				var options []fixture.PodOption
				if kind != "" {
					options = append(options, f.ownedBy(kind, "small"))
				}
				wantCounts(t, f.start("small", 32, 1, options...), 8, 8, 8, 8)
				wantCounts(t, f.start("large", 12, 8), slices.Repeat([]int{1}, 12)...)
			})
		})
	}
}

func TestAGangsMembersArePackedBesideEachOther(t *testing.T) {
	onEachOffer(t, 16, 1, func(t *testing.T, f farm) {
		f.apply(&v1alpha1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "g"}, Spec: v1alpha1.PodGroupSpec{MinMember: 12}})
		wantCounts(t, f.start("g", 12, 1, fixture.Label(v1alpha1.PodGroupLabel, "g")), 8, 4)
	})
}

func TestAPodTakesTheTightestNode(t *testing.T) {
	onEachOffer(t, 4, 1, func(_ *testing.T, f farm) {
		for i, taken := range []int{3, 7, 6} {
			f.start(fmt.Sprint("on-", i), 1, taken, fixture.Selects(v1.LabelHostname, fmt.Sprint("n", i)))
		}
		f.start("p", 1, 2)
		f.wantNode("p-0", "n2")
	})
}

func TestWhatAPodAsksForComesBeforePacking(t *testing.T) {
	onHostOf := func(app string) []v1.WeightedPodAffinityTerm {
		return []v1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: fixture.Selector("app", app)}}}
	}
	for name, c := range map[string]struct {
		asks fixture.PodOption
		want string
	}{
		"nothing":       {func(*v1.Pod) {}, "n0"},
		"node affinity": {prefers("n1", 1), "n1"},
		"own spread":    {spreads("first", v1.LabelHostname), "n1"},
		"pod affinity": {func(pod *v1.Pod) {
			fixture.Affinity(pod).PodAffinity = &v1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: onHostOf("friend")}
		}, "n1"},
		"anti-affinity": {func(pod *v1.Pod) {
			fixture.Affinity(pod).PodAntiAffinity = &v1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: onHostOf("first")}
		}, "n1"},
	} {
		t.Run(name, func(t *testing.T) {
			onEachOffer(t, 2, 1, func(_ *testing.T, f farm) {
				f.start("first", 1, 1, prefers("n0", 1))
				f.submit("friend", fixture.Label("app", "friend"), fixture.On("n1"))
				f.start("p", 1, 1, c.asks)
				f.wantNode("p-0", c.want)
			})
		})
	}
}

func TestReplicasSpanTwoNodesAndTwoZones(t *testing.T) {
	for _, kind := range []string{"ReplicaSet", "StatefulSet"} {
		for zones, want := range map[int][]int{1: {2}, 3: {1, 1}} {
			t.Run(fmt.Sprintf("%s in %d zones", kind, zones), func(t *testing.T) {
				onEachOffer(t, 12, zones, func(t *testing.T, f farm) {
					wantCounts(t, f.start("web", 2, 1, f.ownedBy(kind, "web")), 1, 1)
					wantCounts(t, f.countBy("web", v1.LabelTopologyZone), want...)
				})
			})
		}
	}
}

func TestReplicasSpanTwoNodesWhereTheirOwnConstraintsLeaveThatOpen(t *testing.T) {
	onEachOffer(t, 4, 1, func(t *testing.T, f farm) {
		wantCounts(t, f.start("web", 4, 1, f.ownedBy("ReplicaSet", "web"), spreads("web", v1.LabelTopologyZone)), 3, 1)
	})
}

func TestAPodWithoutGPUsKeepsOffTheNodesThatItWouldStrand(t *testing.T) {
	onEachOffer(t, 2, 1, func(_ *testing.T, f farm) {
		// kube-scheduler would take a node with GPUs, which it leaves emptier.
		f.world.node("small", fixture.Has(v1.ResourceCPU, "17"))
		f.submit("first", fixture.CPU("16"))
		f.wantNode("first", "small")
		f.start("trainer", 1, 8, fixture.Selects(v1.LabelHostname, "n0"))
		f.submit("second", fixture.CPU("30"))
		f.wantNode("second", "n0")
		f.submit("third", fixture.CPU("16"))
		f.wantNode("third", "n1")
	})
}

func TestAProfileTurnsPackingOff(t *testing.T) {
	for plugins, want := range map[string][]int{
		"score: {disabled: [{name: GPUPacking}]}":                                             {1, 1, 1, 1},
		"multiPoint: {disabled: [{name: GPUPacking}]}":                                        {1, 1, 1, 1},
		"score: {disabled: [{name: '*'}], enabled: [{name: NodeResourcesFit, weight: 1}]}":    {1, 1, 1, 1},
		"score: {disabled: [{name: '*'}], enabled: [{name: GPUPacking}]}":                     {4},
		"score: {disabled: [{name: ImageLocality}, {name: NodeResourcesBalancedAllocation}]}": {4},
	} {
		t.Run(plugins, func(t *testing.T) {
			onEachOffer(t, 4, 1, func(t *testing.T, f farm) {
				f.configure("profile: {plugins: {" + plugins + "}}")
				wantCounts(t, f.start("p", 4, 1), want...)
			})
		})
	}
}

func TestTheManualsProfilePacksADeploymentWithoutGPUs(t *testing.T) {
	w := newWorld(t)
	page, err := os.ReadFile("../../docs/configuration.md")
	w.must(err)
	_, example, _ := strings.Cut(string(page), "```yaml\nscheduler:\n")
	example, _, _ = strings.Cut(example, "```")
	w.configure(example)
	for i := range 16 {
		w.node(fmt.Sprint("n", i), fixture.Zone(fmt.Sprint("z", i%3)))
	}
	owned := w.ownedBy("ReplicaSet", "web")
	for i := range 40 {
		w.submit(fmt.Sprint("web-", i), fixture.CPU("1"), fixture.Label("app", "web"), owned)
	}
	wantCounts(t, w.countBy("web", v1.LabelHostname), 32, 8)
}
