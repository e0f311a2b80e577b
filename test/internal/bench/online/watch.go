package online

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

// stallTimeout is how long a scheduler may go without binding a pod.
const stallTimeout = 2 * time.Minute

// observer times pods from outside, in the same way for every contender. It
// watches only unbound pods, so it costs the API server one event for a bind.
type observer struct {
	changed chan struct{}

	mu        sync.Mutex
	created   map[string]time.Time
	binds     []time.Time
	latencies []float64 // In milliseconds, for pods that it saw created.
	err       error
}

// watchPods watches those that match a field selector, from now until ctx ends.
func (l *lab) watchPods(ctx context.Context, selector string) (watch.Interface, error) {
	api := l.Client.CoreV1().Pods(synthetic.Namespace)
	now, err := api.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	silent := klog.NewContext(ctx, logr.Discard()) // It would log its own end as a failure.
	return watchtools.NewRetryWatcherWithContext(silent, now.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			opts.FieldSelector = selector
			return api.Watch(ctx, opts)
		},
	})
}

// observe watches from now until ctx ends.
func (l *lab) observe(ctx context.Context) (*observer, error) {
	watcher, err := l.watchPods(ctx, "spec.nodeName=")
	if err != nil {
		return nil, err
	}
	o := &observer{changed: make(chan struct{}, 1), created: map[string]time.Time{}}
	go func() {
		for event := range watcher.ResultChan() {
			o.record(event, time.Now())
		}
	}()
	return o, nil
}

func (o *observer) record(event watch.Event, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch pod, ok := event.Object.(*v1.Pod); {
	case !ok:
		o.err = fmt.Errorf("watching pods: %v", event.Object)
	case event.Type == watch.Added:
		o.created[pod.Name] = now
	case event.Type == watch.Deleted: // It is no longer unbound.
		o.binds = append(o.binds, now)
		if created, ok := o.created[pod.Name]; ok {
			o.latencies = append(o.latencies, milliseconds(now.Sub(created)))
		}
	}
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

// await returns once that many pods are bound, or after the window unless it is 0.
func (o *observer) await(ctx context.Context, pods int, window time.Duration) error {
	var closed <-chan time.Time
	if window > 0 {
		closed = time.After(window)
	}
	for {
		o.mu.Lock()
		bound, err := len(o.binds), o.err
		o.mu.Unlock()
		if bound >= pods || err != nil {
			return err
		}
		select {
		case <-o.changed:
		case <-closed:
			return nil
		case <-time.After(stallTimeout):
			if bound == 0 {
				continue // kube-scheduler takes minutes to read large gangs, and starting is not timed.
			}
			return fmt.Errorf("%d of %d pods are bound, and nothing has happened for %s", bound, pods, stallTimeout)
		case <-ctx.Done():
			return fmt.Errorf("with %d of %d pods bound: %w", bound, pods, context.Cause(ctx))
		}
	}
}

// span returns how many pods were bound after the first, and in what time.
func (o *observer) span() (pods int, took time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.binds) - 1, o.binds[len(o.binds)-1].Sub(o.binds[0])
}

func (o *observer) waits() []float64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.latencies
}

// check holds the API server's pods against the workload, and returns the number
// of its running pods that were evicted.
func (l *lab) check(ctx context.Context, w *synthetic.Workload, partial bool) (evicted int, err error) {
	pods, err := l.Client.CoreV1().Pods(synthetic.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	outcome := synthetic.Outcome{Nodes: map[string]string{}, Evicted: map[string]bool{}, Partial: partial}
	for _, pod := range pods.Items {
		outcome.Nodes[pod.Name] = pod.Spec.NodeName
	}
	for _, pod := range w.Placed {
		if outcome.Nodes[pod.Name] == "" {
			outcome.Evicted[pod.Name] = true
		}
	}
	// The one more is the probe.
	if want := len(w.Placed) - len(outcome.Evicted) + len(w.Waiting) + len(w.Pending) + 1; len(pods.Items) != want {
		return 0, fmt.Errorf("there are %d pods instead of %d: a controller has changed the work", len(pods.Items), want)
	}
	return len(outcome.Evicted), w.Check(outcome)
}
