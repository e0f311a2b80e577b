package synthetic

import (
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// Zones is the number of zones that the nodes are dealt out to.
	Zones = 3

	poolLabel   = "example.com/pool"
	podsPerNode = 110

	// A node of a full cluster is cut into equal slots, each taken by one pod.
	slotsPerNode = 4
	slotMilliCPU = 8000
)

// node returns a ready node of 16, 32 or 64 cores. Each zone has all sizes.
func (g *generator) node(i int, spec Spec) *v1.Node {
	cores := int64(16) << (i / Zones % 3)
	if spec.Full || spec.Takeover != nil {
		cores = slotsPerNode * slotMilliCPU / 1000
	}
	node := &v1.Node{ObjectMeta: g.meta("", fmt.Sprintf("node-%05d", i))}
	node.Labels = map[string]string{
		v1.LabelHostname:           node.Name,
		v1.LabelTopologyZone:       fmt.Sprintf("zone-%c", 'a'+i%Zones),
		v1.LabelTopologyRegion:     "region-1",
		v1.LabelInstanceTypeStable: fmt.Sprintf("standard-%d", cores),
		v1.LabelOSStable:           "linux",
		v1.LabelArchStable:         "amd64",
		poolLabel:                  "general",
	}
	setCapacity(node, cores*1000, cores*4096)
	node.Status.Conditions = []v1.NodeCondition{{
		Type: v1.NodeReady, Status: v1.ConditionTrue, Reason: "KubeletReady",
		LastHeartbeatTime: created, LastTransitionTime: created,
	}}
	if spec.Unlike {
		g.vary(node)
	}
	return decode(node, &v1.Node{})
}

func setCapacity(node *v1.Node, milliCPU, mebibytes int64) {
	node.Status.Capacity = requests(milliCPU, mebibytes)
	node.Status.Capacity[v1.ResourcePods] = *resource.NewQuantity(podsPerNode, resource.DecimalSI)
	node.Status.Allocatable = node.Status.Capacity.DeepCopy()
}

// NodeChange is one step of churn.
type NodeChange struct {
	Type watch.EventType
	Node *v1.Node
}

// NodeChange returns step i of an endless cycle: a node joins, another gets a
// new label value, and the first leaves. The node that comes and goes is too
// small for any pod, so no placement is lost with it.
func (w *Workload) NodeChange(i int) NodeChange {
	cycle := i / 3
	node := w.Nodes[cycle%len(w.Nodes)].DeepCopy()
	if i%3 == 1 {
		node.Labels["example.com/revision"] = strconv.Itoa(cycle)
		node.ResourceVersion = strconv.Itoa(2 + cycle)
		return NodeChange{watch.Modified, node}
	}

	node.Name = fmt.Sprintf("spare-%05d", cycle)
	node.UID = types.UID(node.Name)
	node.Labels[v1.LabelHostname] = node.Name
	setCapacity(node, 10, 10)
	if i%3 == 0 {
		return NodeChange{watch.Added, node}
	}
	return NodeChange{watch.Deleted, node}
}
