package kubelet

import (
	"context"
	"fmt"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/test/internal/deviceplugin"
)

// Annotations of a Node with shared GPUs.
const (
	// AllocationTimeAnnotation holds the time that the device plugin takes for a pod, such as "1s".
	AllocationTimeAnnotation = "sandbox.stencil.sh/allocation-time"
	// StallAnnotation, while it is "true", keeps the device plugin from answering.
	StallAnnotation = "sandbox.stencil.sh/allocation-stalled"
)

// DefaultAllocationTime applies without AllocationTimeAnnotation.
const DefaultAllocationTime = 20 * time.Millisecond

// stallCheck is how often a stalled plugin looks at the cache.
const stallCheck = 50 * time.Millisecond

// allocations are the pods that have been put to a device plugin.
type allocations struct {
	mu    sync.Mutex
	byPod map[types.UID]*allocation
	// last is the latest on each node. A kubelet admits one pod at a time.
	last map[string]*allocation
}

type allocation struct {
	done      chan struct{}
	rejection *Rejection
}

// askPlugin reports whether the node's device plugin has decided on the pod, and
// why it refuses. If it has not, the pod is queued again when it has.
func (k *kubelets) askPlugin(ctx context.Context, node *v1.Node, pod *v1.Pod) (decided bool, rejection *Rejection) {
	all := &k.allocations
	all.mu.Lock()
	defer all.mu.Unlock()
	if a := all.byPod[pod.UID]; a != nil {
		select {
		case <-a.done:
			return true, a.rejection
		default:
			return false, nil
		}
	}
	if !metav1.HasAnnotation(node.ObjectMeta, deviceplugin.RegisterAnnotation) || !deviceplugin.Awaited(pod) {
		return true, nil
	}
	ahead, a := all.last[node.Name], &allocation{done: make(chan struct{})}
	all.byPod[pod.UID], all.last[node.Name] = a, a
	go func() {
		if ahead != nil {
			<-ahead.done
		}
		if err := k.allocate(ctx, pod); err != nil {
			a.rejection = &Rejection{Reason: "UnexpectedAdmissionError", Message: fmt.Sprintf("Allocate failed due to %v, which is unexpected", err)}
		}
		close(a.done)
		k.podQueue.Add(cache.MetaObjectToName(pod))
	}()
	return false, nil
}

func (all *allocations) forget(uid types.UID) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byPod, uid)
}

// allocate lets the time pass first, so that the plugin reads the lock as it is by then.
func (k *kubelets) allocate(ctx context.Context, pod *v1.Pod) error {
	var node *v1.Node
	err := wait.PollUntilContextCancel(ctx, stallCheck, true, func(context.Context) (_ bool, err error) {
		node, err = k.nodes.Get(pod.Spec.NodeName)
		return err == nil && node.Annotations[StallAnnotation] != "true", err
	})
	if err != nil {
		return err
	}
	took := DefaultAllocationTime
	if value, set := node.Annotations[AllocationTimeAnnotation]; set {
		if took, err = time.ParseDuration(value); err != nil || took < 0 {
			took = DefaultAllocationTime
			klog.FromContext(ctx).Error(nil, "Ignored an annotation that is not a duration such as 20ms", "node", node.Name, AllocationTimeAnnotation, value)
		}
	}
	k.clock.Sleep(took)
	if now, err := k.pods.Pods(pod.Namespace).Get(pod.Name); err != nil || now.UID != pod.UID || now.Status.Phase != v1.PodPending {
		return fmt.Errorf("pod %s ended before its allocation", klog.KObj(pod))
	}
	return deviceplugin.Plugin{Client: k.client.CoreV1(), Node: node.Name}.Admit(ctx, pod)
}
