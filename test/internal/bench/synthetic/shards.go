package synthetic

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Shards returns n shards of mixed priorities that compete for the nodes: each
// asks for a fifth of the range of CPU, every other one keeps to a zone, and all
// have bounds.
func Shards(n, nodes int) []*v1alpha1.NodeShard {
	shards := make([]*v1alpha1.NodeShard, n)
	for i := range shards {
		name, low := fmt.Sprint("shard-", i), int32(80*i/max(1, n-1))
		shards[i] = &v1alpha1.NodeShard{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.NodeShardSpec{
			SchedulerName: name, Priority: int32(i % 3), PreferWarm: i%4 == 0,
			MinNodes: int32(nodes / n / 2), MaxNodes: new(int32(2 * nodes / n)),
			Utilization: map[v1.ResourceName]v1alpha1.UtilizationRange{
				v1.ResourceCPU: {Min: low, Max: new(low + 20)}, v1.ResourceMemory: {Max: new(int32(95))},
			},
		}}
		if i%2 == 1 {
			shards[i].Spec.NodeSelector = metav1.SetAsLabelSelector(map[string]string{v1.LabelTopologyZone: fmt.Sprintf("zone-%c", 'a'+i%Zones)})
		}
	}
	return shards
}

// Load returns running pods that each request some thousandths of a node's CPU.
// Their names begin with the prefix.
func Load(prefix string, nodes []*v1.Node, pods int, permille int64) []*v1.Pod {
	g, load := newGenerator(), make([]*v1.Pod, pods)
	for i := range load {
		node := nodes[i%len(nodes)]
		share := requests(node.Status.Allocatable.Cpu().MilliValue()*permille/1000, 1)
		load[i] = running(g.pod(template{name: prefix, pod: podTemplate(prefix, share)}, fmt.Sprint(prefix, "-", i)), node)
		load[i].UID += "-" + types.UID(prefix)
	}
	return load
}
