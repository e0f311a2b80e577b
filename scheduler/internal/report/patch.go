package report

import (
	"context"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// StatusPatch sets one condition of a pod, and perhaps its nomination.
type StatusPatch struct {
	Condition v1.PodCondition
	// Nominated is nil to leave the nomination alone, and empty to clear it.
	Nominated *string
	// IfUnchanged has the patch fail with a conflict if the pod has changed.
	IfUnchanged bool
}

// Send applies the patch to the pod, and to no other that has taken its name.
func (p StatusPatch) Send(ctx context.Context, client kubernetes.Interface, pod *v1.Pod) error {
	var body struct {
		Metadata struct {
			UID             types.UID `json:"uid"`
			ResourceVersion string    `json:"resourceVersion,omitempty"`
		} `json:"metadata"`
		Status struct {
			Conditions []v1.PodCondition `json:"conditions"`
			Nominated  *string           `json:"nominatedNodeName,omitempty"`
		} `json:"status"`
	}
	body.Metadata.UID = pod.UID
	if p.IfUnchanged {
		body.Metadata.ResourceVersion = pod.ResourceVersion
	}
	p.Condition.ObservedGeneration = pod.Generation
	body.Status.Conditions, body.Status.Nominated = []v1.PodCondition{p.Condition}, p.Nominated
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	return err
}
