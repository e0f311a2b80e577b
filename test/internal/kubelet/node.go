package kubelet

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// MaxPods is the number of pods that fit on a Node whose capacity does not say.
const MaxPods = 110

func (k *kubelets) syncNode(ctx context.Context, name cache.ObjectName) error {
	node, err := k.nodes.Get(name.Name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady }) {
		return nil
	}
	node = node.DeepCopy()
	Register(node, metav1.NewTime(k.clock.Now()))
	_, err = k.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

// Register adds to a new Node what its kubelet would: the Ready condition and,
// where they are missing, the hostname label and a number of pods. Doing so
// before creating the Node saves a write.
func Register(node *v1.Node, now metav1.Time) {
	if !metav1.HasLabel(node.ObjectMeta, v1.LabelHostname) && len(node.Name) <= 63 {
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1.LabelHostname, node.Name)
	}
	status := &node.Status
	if status.Capacity == nil {
		status.Capacity = v1.ResourceList{}
	}
	if _, ok := status.Capacity[v1.ResourcePods]; !ok {
		status.Capacity[v1.ResourcePods] = *resource.NewQuantity(MaxPods, resource.DecimalSI)
	}
	if status.Allocatable == nil {
		status.Allocatable = status.Capacity.DeepCopy()
	}
	if _, ok := status.Allocatable[v1.ResourcePods]; !ok {
		status.Allocatable[v1.ResourcePods] = status.Capacity[v1.ResourcePods]
	}
	status.Conditions = append(status.Conditions, v1.NodeCondition{
		Type:               v1.NodeReady,
		Status:             v1.ConditionTrue,
		Reason:             "KubeletReady",
		Message:            "the kubelet is simulated",
		LastHeartbeatTime:  now,
		LastTransitionTime: now,
	})
}
