// Package barrier keeps a new leader from deciding on a cache that lacks the
// last binds of the old one.
package barrier

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

const (
	pollInterval = 5 * time.Millisecond
	retryPause   = time.Second
	readTimeout  = time.Minute
	pageSize     = 2000
	// listTimePerPod is about what one pod adds to a list of metadata.
	listTimePerPod = 10 * time.Microsecond
)

var pods = v1.SchemeGroupVersion.WithResource("pods")

// Barrier compares a cache of all pods with the API server.
type Barrier struct {
	Client metadata.Interface
	Pods   cache.SharedInformer
	// SchedulerNames are the names whose pods the old leader bound.
	SchedulerNames []string
}

// Wait returns once the cache shows every pod that was bound before the call.
// It writes nothing, and fails only if ctx ends.
func (b Barrier) Wait(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, retryPause, true, func(ctx context.Context) (bool, error) {
		version, err := b.versionToReach(ctx)
		if err == nil {
			return true, wait.PollUntilContextCancel(ctx, pollInterval, true, b.reached(version))
		}
		if ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not read what the last leader has bound; will retry")
		}
		return false, nil
	})
}

// versionToReach returns a resource version at which the cache shows every bind so
// far, and which it will reach with no further change to any pod. It is empty if
// there is nothing to wait for.
func (b Barrier) versionToReach(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	// Any list tells the latest version, and this namespace has few pods.
	now, err := b.Client.Resource(pods).Namespace(v1alpha1.SystemNamespace).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return "", err
	}
	// In a busy cluster the next change to any pod carries the watch past that version.
	// In a quiet one only a bookmark does, a minute later. So wait for as long as it
	// would take to list the bound pods, and then list them.
	patience := time.Duration(len(b.Bound())) * listTimePerPod
	if wait.PollUntilContextTimeout(ctx, pollInterval, patience, true, b.reached(now.ResourceVersion)) == nil {
		return "", nil
	}
	return b.latestAmongBound(ctx)
}

func (b Barrier) latestAmongBound(ctx context.Context) (latest string, err error) {
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return b.Client.Resource(pods).List(ctx, opts)
	})
	pages.PageSize, pages.PageBufferSize = pageSize, 1
	for _, name := range b.SchedulerNames {
		bound := fields.AndSelectors(fields.OneTermEqualSelector("spec.schedulerName", name), fields.OneTermNotEqualSelector("spec.nodeName", ""))
		err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: bound.String()}, func(obj runtime.Object) error {
			if pod, ok := obj.(metav1.Object); ok && !atLeast(latest, pod.GetResourceVersion()) {
				latest = pod.GetResourceVersion()
			}
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	return latest, nil
}

func (b Barrier) reached(version string) wait.ConditionWithContextFunc {
	return func(context.Context) (bool, error) {
		stored := b.Pods.GetStore().LastStoreSyncResourceVersion()
		if stored == "" {
			// With client-go's AtomicFIFO gate off, only the watch keeps a version.
			stored = b.Pods.LastSyncResourceVersion()
		}
		return version == "" || atLeast(stored, version), nil
	}
}

func atLeast(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order >= 0
}

// Bound returns the pods in the cache that hold room on a node.
func (b Barrier) Bound() []*v1.Pod {
	var bound []*v1.Pod
	for _, obj := range b.Pods.GetStore().List() {
		if pod, ok := obj.(*v1.Pod); ok && holdsRoom(pod) {
			bound = append(bound, pod)
		}
	}
	return bound
}

// Unknown returns those of the bound pods that still hold room and are not known
// yet. An informer updates its cache before it calls its handlers, which after a
// broken watch can be a whole list behind.
func (b Barrier) Unknown(bound []*v1.Pod, known func(*v1.Pod) bool) []*v1.Pod {
	return slices.DeleteFunc(bound, func(was *v1.Pod) bool {
		if known(was) {
			return true
		}
		obj, _, _ := b.Pods.GetStore().Get(was) // A pod always has a key.
		is, exists := obj.(*v1.Pod)
		return !exists || is.UID != was.UID || !holdsRoom(is)
	})
}

func holdsRoom(pod *v1.Pod) bool { return pod.Spec.NodeName != "" && !podutil.IsPodTerminal(pod) }
