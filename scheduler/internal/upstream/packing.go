package upstream

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	kubeschedulerv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// takePacking reports whether a profile leaves packing on, by the rules for a default plugin.
// It takes the name out of the enabled ones, since kube-scheduler knows no such plugin.
func takePacking(plugins *kubeschedulerv1.Plugins) bool {
	on := true
	if plugins == nil {
		return on
	}
	named := func(p kubeschedulerv1.Plugin) bool { return p.Name == configv1alpha1.GPUPacking }
	for _, set := range []*kubeschedulerv1.PluginSet{&plugins.MultiPoint, &plugins.Score} {
		disabled := slices.ContainsFunc(set.Disabled, func(p kubeschedulerv1.Plugin) bool { return named(p) || p.Name == "*" })
		on = on && !disabled || slices.ContainsFunc(set.Enabled, named)
		set.Enabled = slices.DeleteFunc(set.Enabled, named)
	}
	return on
}

// standing is how good a node is for a pod. Of two, the one with more in the first place that differs is better.
type standing [4]int64

func (s standing) compare(other standing) int { return slices.Compare(s[:], other[:]) }

// standings puts packing before kube-scheduler's total. It works from the objects, and shares nothing with the rankings that it checks.
func (p *Plugins) standings(q Question, f framework.Framework, scores []fwk.NodePluginScores) map[string]standing {
	nodes, _ := f.SnapshotSharedLister().NodeInfos().List() // A snapshot never fails.
	gpus := map[string]cluster.Amount{}
	for _, n := range q.Cluster.Nodes {
		gpus[n.Node.Name] = n.DeviceGPUs
	}
	packs := false
	for _, n := range nodes {
		if listed := gpusIn(n.GetAllocatable()); listed > 0 {
			gpus[n.Node().Name] = cluster.Amount{Allocatable: listed, Requested: gpusHeldOn(n)}
		}
		packs = packs || p.Profile.Packs && gpus[n.Node().Name].Allocatable > 0
	}
	hosts, zones := replicasOf(q, nodes)
	request := (&framework.PodInfo{Pod: q.Pod}).CalculateResource().Resource
	all := map[string]standing{}
	for _, s := range scores {
		if all[s.Name] = (standing{3: s.TotalScore}); packs {
			n, _ := f.SnapshotSharedLister().NodeInfos().Get(s.Name) // It has just been scored.
			zone, zoned := n.Node().Labels[v1.LabelTopologyZone]
			_, named := n.Node().Labels[v1.LabelHostname]
			span := spans(hosts, s.Name, named) + spans(zones, zone, zoned)
			all[s.Name] = standing{preferenceIn(s, q.Pod), span, -wasteOn(n, gpus[s.Name], request), s.TotalScore}
		}
	}
	return all
}

func preferenceIn(scores fwk.NodePluginScores, pod *v1.Pod) (sum int64) {
	for _, s := range scores.Scores {
		own := s.Name == names.PodTopologySpread && len(pod.Spec.TopologySpreadConstraints) > 0
		if own || slices.Contains([]string{names.TaintToleration, names.NodeAffinity, names.InterPodAffinity, names.DynamicResources}, s.Name) {
			sum += s.Score
		}
	}
	return sum
}

// replicasOf returns the nodes and the zones that have pods of the same workload.
func replicasOf(q Question, nodes []fwk.NodeInfo) (hosts, zones sets.Set[string]) {
	hosts, zones = sets.New[string](), sets.New[string]()
	for _, n := range nodes {
		if q.Replicas == nil || !slices.ContainsFunc(n.GetPods(), func(p fwk.PodInfo) bool {
			pod := p.GetPod()
			return pod.Namespace == q.Pod.Namespace && pod.DeletionTimestamp == nil && q.Replicas.Matches(labels.Set(pod.Labels))
		}) {
			continue
		}
		if _, ok := n.Node().Labels[v1.LabelHostname]; ok {
			hosts.Insert(n.Node().Name)
		}
		if zone, ok := n.Node().Labels[v1.LabelTopologyZone]; ok {
			zones.Insert(zone)
		}
	}
	return hosts, zones
}

func spans(occupied sets.Set[string], place string, labelled bool) int64 {
	if labelled && occupied.Len() == 1 && !occupied.Has(place) {
		return 1
	}
	return 0
}

func gpusIn(r fwk.Resource) (sum int64) {
	for name, amount := range r.GetScalarResources() {
		if resources.Named(name).IsGPU() {
			sum += amount
		}
	}
	return sum
}

func gpusHeldOn(n fwk.NodeInfo) (sum int64) {
	for name, amount := range n.GetAllocatable().GetScalarResources() {
		if resources.Named(name).IsGPU() {
			sum += min(amount, n.GetRequested().GetScalarResources()[name])
		}
	}
	return sum
}

func wasteOn(n fwk.NodeInfo, gpus cluster.Amount, request fwk.Resource) int64 {
	// Rankings tell no larger wastes apart, and forgive this much in rounding.
	const most, rounding = 1023, 1e-9
	if wanted := gpusIn(request); wanted > gpus.Free() {
		return most
	} else if wanted > 0 {
		return min(gpus.Free()-wanted, most)
	}
	var given float64
	for _, of := range []func(fwk.Resource) int64{fwk.Resource.GetMilliCPU, fwk.Resource.GetMemory} {
		if size := of(n.GetAllocatable()); of(request) > 0 && size > 0 {
			given = max(given, min(1, float64(of(n.GetRequested())+of(request))/float64(size)))
		}
	}
	return min(max(0, int64(math.Ceil(given*float64(gpus.Allocatable)-rounding))-gpus.Requested), most)
}

// bestFirst sorts scores by the standings of their nodes, and then by name.
func bestFirst(scores []fwk.NodePluginScores, standings map[string]standing) {
	slices.SortFunc(scores, func(a, b fwk.NodePluginScores) int {
		return cmp.Or(standings[b.Name].compare(standings[a.Name]), cmp.Compare(a.Name, b.Name))
	})
}
