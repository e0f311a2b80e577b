package oracle

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	plugin "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// tooFew is the waste on a node that does not itself have the GPUs that a pod asks for.
const tooFew = 1 << 20

// A rank is a node's place in the order that docs/packing.md gives. Without packing, only the total counts.
type rank struct {
	preference, span, waste int64
	scores                  fwk.NodePluginScores
}

func (r rank) compare(other rank) int {
	key := func(r rank) []int64 { return []int64{r.preference, r.span, -r.waste, r.scores.TotalScore} }
	return slices.Compare(key(r), key(other))
}

func (r rank) String() string {
	return fmt.Sprintf("preference %d, span %d, waste %d: %s", r.preference, r.span, r.waste, formatScores(r.scores))
}

// rank returns the feasible nodes, best first.
func (c *cluster) rank(p *podRecord, v *verdict, counted ...fwk.NodeInfo) ([]rank, error) {
	scores, err := c.upstream.score(p.Pod, v, counted...)
	packs := c.packs && slices.ContainsFunc(c.nodes, func(n *v1.Node) bool {
		size, _ := c.gpusOf(n)
		return size > 0
	})
	replicas := c.replicasOf(p)
	ranks := make([]rank, len(scores))
	for i, s := range scores {
		if ranks[i].scores = s; packs {
			node := c.node(s.Name)
			ranks[i].preference, ranks[i].span, ranks[i].waste = preference(p, s), span(replicas, node), c.waste(p, node)
		}
	}
	slices.SortFunc(ranks, func(a, b rank) int { return b.compare(a) })
	return ranks, err
}

func rankOf(node string, all []rank) rank {
	return all[slices.IndexFunc(all, func(r rank) bool { return r.scores.Name == node })]
}

func preference(p *podRecord, scores fwk.NodePluginScores) (sum int64) {
	asked := sets.New(plugin.NodeAffinity, plugin.InterPodAffinity, plugin.TaintToleration, plugin.DynamicResources)
	if len(p.Spec.TopologySpreadConstraints) > 0 {
		asked.Insert(plugin.PodTopologySpread)
	}
	for _, s := range scores.Scores {
		if asked.Has(s.Name) {
			sum += s.Score
		}
	}
	return sum
}

// replicasOf returns the node of each placed pod of the same workload.
func (c *cluster) replicasOf(p *podRecord) (nodes []*v1.Node) {
	if owner := metav1.GetControllerOf(p); owner == nil || !slices.Contains([]string{"ReplicaSet", "StatefulSet", "ReplicationController"}, owner.Kind) {
		return nil
	}
	core, apps := c.upstream.informers.Core().V1(), c.upstream.informers.Apps().V1()
	selector := helper.DefaultSelector(p.Pod, core.Services().Lister(), core.ReplicationControllers().Lister(), apps.ReplicaSets().Lister(), apps.StatefulSets().Lister())
	for _, other := range c.pods {
		if node := c.node(other.node); node != nil && !selector.Empty() &&
			other.Namespace == p.Namespace && other.DeletionTimestamp == nil && selector.Matches(labels.Set(other.Labels)) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// span counts whether a node would be a workload's second, and whether its zone would.
func span(replicas []*v1.Node, node *v1.Node) (levels int64) {
	for _, key := range []string{v1.LabelHostname, v1.LabelTopologyZone} {
		places := sets.New[string]()
		add := func(n *v1.Node) {
			if value, ok := n.Labels[key]; ok && key == v1.LabelHostname {
				places.Insert(n.Name)
			} else if ok {
				places.Insert(value)
			}
		}
		for _, n := range replicas {
			add(n)
		}
		before := places.Len()
		if add(node); before == 1 && places.Len() == 2 {
			levels++
		}
	}
	return levels
}

func (c *cluster) waste(p *podRecord, node *v1.Node) int64 {
	size, taken := c.gpusOf(node)
	requests := resourcehelper.PodRequests(p.Pod, resourcehelper.PodResourcesOptions{})
	if wanted := max(requests.Name(fixture.GPU, "").Value(), c.claimedGPUs(p)); wanted > max(0, size-taken) {
		return tooFew
	} else if wanted > 0 {
		return size - taken - wanted
	}
	var stranded int64
	info := c.infos[node.Name]
	for _, r := range []struct{ asked, given, all int64 }{
		{requests.Cpu().MilliValue(), info.Requested.MilliCPU, info.Allocatable.MilliCPU},
		{requests.Memory().Value(), info.Requested.Memory, info.Allocatable.Memory},
	} {
		if r.asked > 0 && r.all > 0 {
			fed := size * max(0, r.all-r.given-r.asked) / r.all
			stranded = max(stranded, size-taken-fed)
		}
	}
	return stranded
}

// gpusOf counts those of a node's device plugin, or else its own DRA devices.
func (c *cluster) gpusOf(node *v1.Node) (size, taken int64) {
	info, _ := c.Get(node.Name)
	size, requested := info.GetAllocatable().GetScalarResources()[fixture.GPU], info.GetRequested().GetScalarResources()[fixture.GPU]
	if size > 0 {
		return size, requested
	}
	if _, err := c.upstream.informers.Resource().V1().DeviceClasses().Lister().Get(gpuClass); err != nil {
		return 0, 0
	}
	if c.upstream.devices.DeviceClassResolver().GetDeviceClass(fixture.GPU) != nil {
		taken = requested
	}
	for _, slice := range c.upstream.devices.slices {
		if ptr.Deref(slice.Spec.NodeName, "") == node.Name {
			size += int64(len(slice.Spec.Devices))
		}
	}
	for _, p := range c.pods {
		if p.node == node.Name {
			taken += c.claimedGPUs(p)
		}
	}
	return size, taken
}

// claimedGPUs relies on each claim having one request, whose alternatives are all for one device.
func (c *cluster) claimedGPUs(p *podRecord) (count int64) {
	for _, use := range p.Spec.ResourceClaims {
		switch claim, err := c.upstream.devices.ResourceClaims().Get(p.Namespace, *use.ResourceClaimName); {
		case err != nil:
		case claim.Spec.Devices.Requests[0].Exactly == nil:
			count++
		default:
			count += claim.Spec.Devices.Requests[0].Exactly.Count
		}
	}
	return count
}
