// Package kubelet stands in for the kubelets of every Node in a cluster. It
// runs no containers; it only reports what a kubelet would, in as few writes as
// it can, so that benchmarks do not end up measuring it:
//
//   - A Node with no Ready condition becomes Ready. There are no heartbeats.
//   - A bound pod that the kubelet's predicates refuse fails, with a reason such
//     as OutOfcpu.
//   - Any other becomes Running in one write. After that its status is left to
//     whoever wants to edit it.
//   - A pod with RunForAnnotation succeeds after that long.
//   - A deleted pod is removed at once.
//   - A Node with HAMi's register annotation has a device plugin, which a pod
//     with GPUs must get past before it runs.
package kubelet

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

// RunForAnnotation holds the duration after which a pod succeeds, such as "30s".
const RunForAnnotation = "sandbox.stencil.sh/run-for"

// RealLabel marks a Node that has a real kubelet. It and its pods are left alone.
const RealLabel = "sandbox.stencil.sh/real-kubelet"

const (
	workers = 16
	byNode  = "node"
)

type queue = workqueue.TypedRateLimitingInterface[cache.ObjectName]

type kubelets struct {
	client     kubernetes.Interface
	clock      clock.WithTicker
	predicates Predicates
	nodes      corelisters.NodeLister
	pods       corelisters.PodLister
	podIndex   cache.Indexer
	podQueue   queue
	// started holds a time.Time by pod UID for pods that will end, since
	// status.startTime is cut to whole seconds.
	started sync.Map

	allocations allocations
	verdicts    verdicts
}

// Run simulates the kubelets until ctx ends.
func Run(ctx context.Context, client kubernetes.Interface, clock clock.WithTicker, predicates Predicates) error {
	nodes := coreinformers.NewFilteredNodeInformer(client, 0, nil,
		func(opts *metav1.ListOptions) { opts.LabelSelector = "!" + RealLabel })
	pods := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{byNode: nodeOf},
		func(opts *metav1.ListOptions) { opts.FieldSelector = "spec.nodeName!=" })
	nodeQueue := newQueue(clock)
	k := &kubelets{
		client:     client,
		clock:      clock,
		predicates: predicates,
		nodes:      corelisters.NewNodeLister(nodes.GetIndexer()),
		pods:       corelisters.NewPodLister(pods.GetIndexer()),
		podIndex:   pods.GetIndexer(),
		podQueue:   newQueue(clock),

		allocations: allocations{byPod: map[types.UID]*allocation{}, last: map[string]*allocation{}},
		verdicts:    verdicts{byPod: map[types.UID]*Rejection{}},
	}
	defer nodeQueue.ShutDown()
	defer k.podQueue.ShutDown()

	onNode := enqueue(nodeQueue)
	onNode.AddFunc = func(obj any) {
		node := obj.(*v1.Node)
		nodeQueue.Add(cache.MetaObjectToName(node))
		for _, early := range k.podsOn(node.Name) {
			k.podQueue.Add(cache.MetaObjectToName(early))
		}
	}
	onPod := enqueue(k.podQueue)
	onPod.DeleteFunc = func(obj any) {
		if pod, ok := obj.(*v1.Pod); ok {
			k.started.Delete(pod.UID)
			k.allocations.forget(pod.UID)
			k.verdicts.forget(pod.UID)
		}
	}
	for informer, handler := range map[cache.SharedIndexInformer]cache.ResourceEventHandler{nodes: onNode, pods: onPod} {
		if err := informer.SetTransform(dropManagedFields); err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
	}
	// After a restart, a pod must not be judged before its neighbours are known.
	cache.WaitForCacheSync(ctx.Done(), pods.HasSynced)
	for range workers {
		go work(ctx, nodeQueue, k.syncNode)
		go work(ctx, k.podQueue, k.syncPod)
	}
	<-ctx.Done()
	return nil
}

func nodeOf(obj any) ([]string, error) { return []string{obj.(*v1.Pod).Spec.NodeName}, nil }

func (k *kubelets) podsOn(node string) []*v1.Pod {
	objects, _ := k.podIndex.ByIndex(byNode, node) // The index exists.
	pods := make([]*v1.Pod, len(objects))
	for i, obj := range objects {
		pods[i] = obj.(*v1.Pod)
	}
	return pods
}

func newQueue(clock clock.WithTicker) queue {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](20*time.Millisecond, 2*time.Second)
	return workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Clock: clock})
}

func enqueue(q queue) cache.ResourceEventHandlerFuncs {
	add := func(obj any) { q.Add(cache.MetaObjectToName(obj.(metav1.Object))) }
	return cache.ResourceEventHandlerFuncs{AddFunc: add, UpdateFunc: func(_, obj any) { add(obj) }}
}

// dropManagedFields saves memory and bytes: the API server keeps the managed
// fields of an object that is sent without any.
func dropManagedFields(obj any) (any, error) {
	obj.(metav1.Object).SetManagedFields(nil)
	return obj, nil
}

func work(ctx context.Context, q queue, sync func(context.Context, cache.ObjectName) error) {
	for {
		name, stopped := q.Get()
		if stopped {
			return
		}
		// A conflict needs no retry: the change that caused it queues the object again.
		if err := sync(ctx, name); err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			q.Forget(name)
		} else {
			klog.FromContext(ctx).Error(err, "Write failed and will be retried", "object", name)
			q.AddRateLimited(name)
		}
		q.Done(name)
	}
}
