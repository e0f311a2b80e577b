package upstream

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// standing is a node's place in the order of packing. Without that, it has only a total.
type standing struct{ preference, span, waste, total int64 }

// compare is positive if s is better.
func (s standing) compare(o standing) int {
	return cmp.Or(cmp.Compare(s.preference, o.preference), cmp.Compare(s.span, o.span), cmp.Compare(o.waste, s.waste), cmp.Compare(s.total, o.total))
}

// sortBestFirst puts packing before kube-scheduler's total, and returns each node's standing.
// It works from the objects, and shares nothing with the rankings that it checks.
func (p *Plugins) sortBestFirst(q Question, f framework.Framework, scores []fwk.NodePluginScores) map[string]standing {
	lister := f.SnapshotSharedLister().NodeInfos()
	nodes, _ := lister.List() // A snapshot never fails.
	gpus, packs := p.gpusByNode(q, nodes)
	hosts, zones := replicasOf(q, nodes)
	request := (&framework.PodInfo{Pod: q.Pod}).CalculateResource().Resource
	all := map[string]standing{}
	for _, s := range scores {
		place := standing{total: s.TotalScore}
		if n, err := lister.Get(s.Name); packs && err == nil {
			zone, zoned := n.Node().Labels[v1.LabelTopologyZone]
			_, named := n.Node().Labels[v1.LabelHostname]
			place.preference, place.span = preferenceIn(s, q.Pod), spans(hosts, s.Name, named)+spans(zones, zone, zoned)
			place.waste = wasteOn(n, gpus[s.Name], max(gpusIn(request), q.DeviceGPUs), request)
		}
		all[s.Name] = place
	}
	slices.SortFunc(scores, func(a, b fwk.NodePluginScores) int {
		return cmp.Or(all[b.Name].compare(all[a.Name]), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// gpusByNode reports false if there is nothing to pack, or if cards are shared, whose packing it cannot work out.
func (p *Plugins) gpusByNode(q Question, nodes []fwk.NodeInfo) (gpus map[string]cluster.Amount, packs bool) {
	gpus = map[string]cluster.Amount{}
	for _, n := range q.Cluster.Nodes {
		if !p.Profile.Packs || hami.SharesCards(n.Node) {
			return nil, false
		}
		if n.DeviceGPUs.Allocatable > 0 {
			gpus[n.Node.Name] = n.DeviceGPUs
		}
	}
	for _, n := range nodes {
		if listed := gpusIn(n.GetAllocatable()); listed > 0 {
			gpus[n.Node().Name] = cluster.Amount{Allocatable: listed, Requested: gpusHeldOn(n)}
		}
	}
	return gpus, len(gpus) > 0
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

func wasteOn(n fwk.NodeInfo, gpus cluster.Amount, wanted int64, request fwk.Resource) int64 {
	// Rankings tell no larger wastes apart, and forgive this much in rounding.
	const most, rounding = 1023, 1e-9
	switch {
	case wanted > gpus.Free():
		return most
	case wanted > 0:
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
