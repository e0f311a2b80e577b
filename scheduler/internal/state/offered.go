package state

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// Offered returns the names of the resources that a pod could get anywhere in the
// cluster. Those that every kubelet has are among them, also while there is no node.
func (s *State) Offered() sets.Set[v1.ResourceName] {
	offered := sets.New(v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage, v1.ResourcePods)
	offered.Insert(s.Cluster.ResourceNames()...).Insert(s.Plugins.DeviceResourceNames()...)
	if s.Cluster.SharesGPUs() {
		offered.Insert(hami.ResourceMemory, hami.ResourceCores)
	}
	return offered
}
