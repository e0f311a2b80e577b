package events

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
)

const (
	pageSize = 2000
	// retryPeriod does not grow as an informer's does. When the API server has
	// lost its history, a pod that comes and goes before the next list is missed.
	retryPeriod = 500 * time.Millisecond
)

// podSource follows pods. A broken watch goes on where it stopped; if the API
// server no longer remembers that point, a new list is compared with the tracker.
type podSource struct {
	client   corev1client.PodInterface
	selector string
	tracker  *tracker
	clock    clock.Clock
	warnf    func(format string, args ...any)

	// version is where the watch goes on. Empty asks for a list.
	version string
	// lost says that the user has been told of a lost connection.
	lost bool
}

// begin returns the waits that stand now, and the other events after since.
func (s *podSource) begin(ctx context.Context, since time.Time) ([]Event, error) {
	events, err := s.list(ctx)
	return slices.DeleteFunc(events, func(e Event) bool { return e.Type != Waiting && !e.Time.After(since) }), err
}

// follow sends all events after those of begin, until ctx ends.
func (s *podSource) follow(ctx context.Context, out chan<- Event) {
	for {
		err := s.catchUpAndWatch(ctx, out)
		switch {
		case ctx.Err() != nil:
			return
		case apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
			s.version = ""
		case err != nil && !s.lost:
			s.lost = true
			s.warnf("lost the cluster, and will keep trying: %v", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.clock.After(retryPeriod):
		}
	}
}

func (s *podSource) catchUpAndWatch(ctx context.Context, out chan<- Event) error {
	if s.version == "" {
		events, err := s.list(ctx)
		send(ctx, out, events) // also of a list that broke off: the tracker has seen them
		if err != nil {
			return err
		}
	}
	w, err := s.client.Watch(ctx, metav1.ListOptions{LabelSelector: s.selector, ResourceVersion: s.version, AllowWatchBookmarks: true})
	if err != nil {
		return err
	}
	defer w.Stop()
	if s.lost {
		s.lost = false
		s.warnf("the cluster is back")
	}
	for change := range w.ResultChan() {
		pod, ok := change.Object.(*v1.Pod)
		if !ok {
			return apierrors.FromObject(change.Object)
		}
		s.version = pod.ResourceVersion
		if change.Type != watch.Bookmark {
			send(ctx, out, s.changed(change.Type, pod))
		}
	}
	return nil
}

func (s *podSource) changed(how watch.EventType, pod *v1.Pod) []Event {
	events := s.tracker.observe(pod)
	switch how {
	case watch.Added:
		// It was created on its node, or has only now come to match the selector.
		events = slices.DeleteFunc(events, func(e Event) bool { return e.Type == Placed })
	case watch.Deleted:
		s.tracker.forget(pod.UID)
	default:
	}
	for i := range events {
		events[i].Time = s.clock.Now()
	}
	return events
}

// list brings the tracker up to date, and returns the events in order of time.
func (s *podSource) list(ctx context.Context) ([]Event, error) {
	var events []Event
	gone := sets.KeySet(s.tracker.pods)
	err := s.eachPod(ctx, func(pod *v1.Pod) {
		gone.Delete(pod.UID)
		events = append(events, s.tracker.observe(pod)...)
	})
	if err == nil {
		for uid := range gone {
			s.tracker.forget(uid)
		}
	}
	for i := range events {
		events[i].progress = s.tracker.workloads[events[i].Workload]
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events, err
}

// eachPod holds one page of pods at a time.
func (s *podSource) eachPod(ctx context.Context, visit func(*v1.Pod)) error {
	for opts := (metav1.ListOptions{LabelSelector: s.selector, Limit: pageSize}); ; {
		page, err := s.client.List(ctx, opts)
		if err != nil {
			return err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if opts.Continue = page.Continue; opts.Continue == "" {
			s.version = page.ResourceVersion
			return nil
		}
	}
}

func send(ctx context.Context, out chan<- Event, events []Event) {
	for _, e := range events {
		select {
		case out <- e:
		case <-ctx.Done():
		}
	}
}
