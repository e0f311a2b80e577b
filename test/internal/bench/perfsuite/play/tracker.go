package play

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/bench/perfsuite"
)

// patience is how long upstream waits for the pods of one step.
const patience = 10 * time.Minute

// tracker follows all pods by a watch, in the same way for every contender.
type tracker struct {
	changed chan struct{}

	mu sync.Mutex
	Outcome
	// counted is nil outside the timed part.
	counted *perfsuite.Selection
	began   time.Time
	// waiting has the message of each pod that was told to wait.
	waiting map[cache.ObjectName]string
	// charged has the queue that Stencil recorded with a pod's bind.
	charged map[cache.ObjectName]string
	// bound lists the names in each namespace that nextBound has yet to return.
	bound map[string][]string
	// deleted are the pods that the workload deletes, and victims the others that go.
	deleted, victims sets.Set[cache.ObjectName]
	err              error
}

// track watches from now until ctx ends.
func track(ctx context.Context, client kubernetes.Interface) (*tracker, error) {
	api := client.CoreV1().Pods(metav1.NamespaceAll)
	now, err := api.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	t := &tracker{
		changed: make(chan struct{}, 1), Outcome: Outcome{Nodes: map[cache.ObjectName]string{}},
		waiting: map[cache.ObjectName]string{}, charged: map[cache.ObjectName]string{}, bound: map[string][]string{},
		deleted: sets.New[cache.ObjectName](), victims: sets.New[cache.ObjectName](),
	}
	go func() {
		silent := klog.NewContext(ctx, logr.Discard()) // The watch would log its own end as a failure.
		err := t.follow(silent, api, now.ResourceVersion)
		t.update(func() { t.err = fmt.Errorf("watching pods: %w", err) })
	}()
	return t, nil
}

// follow resumes at once when the API server ends a watch, as it does in a rush
// of pods. A RetryWatcher would wait a second, and add that to the timed part.
func (t *tracker) follow(ctx context.Context, api corev1.PodInterface, version string) error {
	for {
		watcher, err := api.Watch(ctx, metav1.ListOptions{ResourceVersion: version})
		if err != nil {
			return err
		}
		for event := range watcher.ResultChan() {
			pod, ok := event.Object.(*v1.Pod)
			if !ok {
				watcher.Stop()
				return apierrors.FromObject(event.Object)
			}
			version = pod.ResourceVersion
			t.update(func() { t.record(event.Type, pod) })
		}
	}
}

// update makes a change with the lock held, and wakes whoever waits for one.
func (t *tracker) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *tracker) record(event watch.EventType, pod *v1.Pod) {
	name := cache.MetaObjectToName(pod)
	switch {
	case event == watch.Deleted || pod.DeletionTimestamp != nil:
		if !t.deleted.Has(name) {
			t.victims.Insert(name)
		}
	case pod.Spec.NodeName == "":
		for _, condition := range pod.Status.Conditions {
			if condition.Type == v1.PodScheduled {
				t.waiting[name] = condition.Message
			}
		}
	case t.Nodes[name] == "":
		t.Nodes[name], t.charged[name] = pod.Spec.NodeName, pod.Annotations[v1alpha1.ChargedQueueAnnotation]
		t.bound[pod.Namespace] = append(t.bound[pod.Namespace], pod.Name)
		if t.counted != nil && t.counted.Has(pod) {
			t.Bound, t.Took = t.Bound+1, time.Since(t.began)
		}
	}
}

func (t *tracker) begin(counted perfsuite.Selection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counted, t.began = &counted, time.Now()
}

func (t *tracker) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counted = nil
}

func (t *tracker) expectDeletion(pod cache.ObjectName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deleted.Insert(pod)
}

func (t *tracker) chargedQueue(pod cache.ObjectName) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.charged[pod]
}

func (t *tracker) outcome() Outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Outcome{Bound: t.Bound, Took: t.Took, Nodes: maps.Clone(t.Nodes), Evicted: len(t.victims)}
}

// until returns once a condition holds, which is called with the lock held.
func (t *tracker) until(ctx context.Context, holds func() bool) error {
	for ctx.Err() == nil {
		t.mu.Lock()
		done, err := holds(), t.err
		t.mu.Unlock()
		if done || err != nil {
			return err
		}
		select {
		case <-t.changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// await returns once each of the pods has reached the stage.
func (t *tracker) await(ctx context.Context, pods []*v1.Pod, stage perfsuite.Stage) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reached := func(pod *v1.Pod) bool {
		name := cache.MetaObjectToName(pod)
		_, told := t.waiting[name]
		return t.Nodes[name] != "" || told && stage == perfsuite.Attempted
	}
	left := pods
	err := t.until(ctx, func() bool {
		for len(left) > 0 && reached(left[0]) {
			left = left[1:]
		}
		return len(left) == 0
	})
	if err == nil || len(left) == 0 {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	first := cache.MetaObjectToName(left[0])
	missing := len(slices.DeleteFunc(slices.Clone(left), reached))
	return fmt.Errorf("%d of %d pods are not %s, such as %s (%q): %w", missing, len(pods), stage, first, t.waiting[first], err)
}

// nextBound returns each bound pod of a namespace once.
func (t *tracker) nextBound(ctx context.Context, namespace string) (pod cache.ObjectName, err error) {
	err = t.until(ctx, func() bool {
		if names := t.bound[namespace]; len(names) > 0 {
			pod, t.bound[namespace] = cache.NewObjectName(namespace, names[0]), names[1:]
		}
		return pod.Name != ""
	})
	return pod, err
}
