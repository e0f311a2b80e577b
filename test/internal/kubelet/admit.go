package kubelet

import (
	"context"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

// Rejected begins the message of a pod that was not admitted, and the line that is logged for it.
const Rejected = "Pod was rejected"

// Rejection is why a kubelet does not admit a pod.
type Rejection struct {
	// Reason is such as "OutOfcpu".
	Reason  string
	Message string
}

// Predicates returns nil if a kubelet admits the pod beside the others. It is
// passed in so that only the sandbox program links the kubelet's code.
type Predicates func(ctx context.Context, node *v1.Node, pod *v1.Pod, others []*v1.Pod) *Rejection

// verdicts remembers what the pods' statuses may not show yet.
type verdicts struct {
	// mu has pods judged one at a time, as on a real node.
	mu sync.Mutex
	// byPod is nil for a pod that was admitted.
	byPod map[types.UID]*Rejection
}

func (v *verdicts) forget(uid types.UID) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.byPod, uid)
}

// admitted reports whether the pod has been let in. Tests may say so in its status.
func (v *verdicts) admitted(pod *v1.Pod) bool {
	rejection, judged := v.byPod[pod.UID]
	return judged && rejection == nil || pod.Status.StartTime != nil || pod.Status.Phase == v1.PodRunning
}

// active keeps the pods that hold room, terminating ones included.
func (v *verdicts) active(pods []*v1.Pod) []*v1.Pod {
	return slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return finished(pod) || !v.admitted(pod) })
}

// admit judges a pod once, beside those that its node has admitted.
func (k *kubelets) admit(ctx context.Context, node *v1.Node, pod *v1.Pod) (*Rejection, error) {
	k.verdicts.mu.Lock()
	defer k.verdicts.mu.Unlock()
	if rejection, judged := k.verdicts.byPod[pod.UID]; judged || k.verdicts.admitted(pod) {
		return rejection, nil
	}
	rejection := k.predicates(ctx, k.own(node), pod, k.verdicts.active(k.podsOn(node.Name)))
	if rejection != nil {
		// The caches may be behind what the scheduler knew: nodes come by another
		// watch than pods, and a relist delivers changes in any order.
		node, pods, err := k.readNode(ctx, node.Name)
		if err != nil {
			return nil, err
		}
		rejection = k.predicates(ctx, k.own(node), pod, k.verdicts.active(pods))
	}
	k.verdicts.byPod[pod.UID] = rejection
	return rejection, nil
}

// readNode returns a node and its pods as the API server has them now.
func (k *kubelets) readNode(ctx context.Context, name string) (*v1.Node, []*v1.Pod, error) {
	list, err := k.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String(),
	})
	if err != nil {
		return nil, nil, err
	}
	pods := make([]*v1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	node, err := k.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	return node, pods, err
}

// reject fails a pod. It logs that only once the write shows that the pod was still there.
func (k *kubelets) reject(ctx context.Context, pod *v1.Pod, rejection *Rejection) error {
	pod = pod.DeepCopy()
	setRejected(pod, rejection, metav1.NewTime(k.clock.Now()))
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	if err == nil {
		klog.FromContext(ctx).Info(Rejected, "pod", klog.KObj(pod), "node", pod.Spec.NodeName, "reason", rejection.Reason, "message", rejection.Message)
	}
	return err
}
