package kubelet

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/stencil-scheduler/stencil/test/internal/deviceplugin"
)

// MaxPods is the number of pods that fit on a Node whose capacity does not say.
const MaxPods = 110

func (k *kubelets) syncNode(ctx context.Context, name cache.ObjectName) error {
	node, err := k.nodes.Get(name.Name)
	if err != nil {
		return err
	}
	if own := k.own(node); own != node {
		_, err = k.client.CoreV1().Nodes().UpdateStatus(ctx, own, metav1.UpdateOptions{})
	}
	return err
}

// own returns a Node as its kubelet knows it, which is ahead of what it has
// reported. That is the same object if there is nothing left to report.
func (k *kubelets) own(node *v1.Node) *v1.Node {
	known := slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady })
	if known && !metav1.HasAnnotation(node.ObjectMeta, deviceplugin.RegisterAnnotation) {
		return node
	}
	own := node.DeepCopy()
	if !known {
		Register(own, metav1.NewTime(k.clock.Now()))
	} else if !deviceplugin.Advertise(own) {
		return node
	}
	return own
}

// Register adds to a new Node what its kubelet would: the Ready condition and,
// where they are missing, the hostname label, a number of pods and the slots of
// its shared GPUs. Doing so before creating the Node saves a write.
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
	deviceplugin.Advertise(node)
	status.Conditions = append(status.Conditions, v1.NodeCondition{
		Type:               v1.NodeReady,
		Status:             v1.ConditionTrue,
		Reason:             "KubeletReady",
		Message:            "the kubelet is simulated",
		LastHeartbeatTime:  now,
		LastTransitionTime: now,
	})
}
