package cluster

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Snapshot is the cluster at one moment, as plain objects that any goroutine may read.
type Snapshot struct {
	Nodes      []NodeSnapshot
	Namespaces map[string]labels.Set
}

// NodeSnapshot is one node of a Snapshot.
type NodeSnapshot struct {
	Node           *v1.Node
	Pods, Nominees []*v1.Pod
	// DeviceGPUs are the GPUs that are DRA devices, which those objects do not show.
	DeviceGPUs Amount
}

// Snapshot copies a pointer for each node and pod, and for each nominee that the claimant heeds.
func (c *Cluster) Snapshot(claimant Claimant) Snapshot {
	s := Snapshot{Nodes: make([]NodeSnapshot, 0, c.size), Namespaces: maps.Clone(c.namespaces)}
	for n := range c.Nodes() {
		s.Nodes = append(s.Nodes, NodeSnapshot{Node: n.Object, Pods: objects(n.Pods), Nominees: objects(claimant.Heeds(nil, n)), DeviceGPUs: n.Usage.deviceGPUs})
	}
	return s
}

func objects(pods []*Pod) []*v1.Pod {
	objs := make([]*v1.Pod, len(pods))
	for i, p := range pods {
		objs[i] = p.Object
	}
	return objs
}
