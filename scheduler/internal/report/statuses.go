package report

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

const (
	statusWriters = 4
	// gatheringTime delays the status of a pod whose group, fellow members or claims do
	// not exist yet. They usually follow at once, and the write is saved.
	gatheringTime = 5 * time.Second
)

var errCacheBehind = errors.New("the cache does not show the last write yet")

// StatusOptions configure Statuses.
type StatusOptions struct {
	Client    kubernetes.Interface
	Pods      corelisters.PodLister
	Lease     fence.Guard
	Events    *Events
	Metrics   *metrics.Metrics
	PerSecond int
}

// Statuses keeps the PodScheduled condition and the nomination of waiting pods.
// It writes only if the reason or the nomination differs, never for a message.
type Statuses struct {
	StatusOptions

	limiter *rate.Limiter
	backlog gate
	// Nominations have their own queue, since other schedulers and autoscalers act on them.
	conditions, nominations statusQueue

	mu     sync.Mutex
	wanted map[types.UID]wanted
}

type statusQueue = workqueue.TypedRateLimitingInterface[types.UID]

type wanted struct {
	pod                        types.NamespacedName
	reason, message, nominated string
	// overwritten is the resource version that the last write replaced. While the cache
	// still shows it, comparing with the cached pod would repeat that write.
	overwritten string
}

// NewStatuses returns Statuses that are written while Run runs.
func NewStatuses(opts StatusOptions) *Statuses {
	newQueue := func() statusQueue {
		return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](50*time.Millisecond, 30*time.Second))
	}
	return &Statuses{
		StatusOptions: opts,
		limiter:       rate.NewLimiter(rate.Limit(opts.PerSecond), 1),
		conditions:    newQueue(),
		nominations:   newQueue(),
		wanted:        map[types.UID]wanted{},
	}
}

// Set takes the decision that a pod waits. It never blocks.
func (s *Statuses) Set(d decision.Wait) {
	s.mu.Lock()
	before := s.wanted[d.Pod.UID]
	s.wanted[d.Pod.UID] = wanted{types.NamespacedName{Namespace: d.Pod.Namespace, Name: d.Pod.Name}, d.Reason, d.Message, d.Nominated, before.overwritten}
	s.mu.Unlock()
	switch {
	case d.Reworded && before.overwritten != "":
		s.Events.Failed(d.Pod, d.Message) // the status keeps its first message
	case d.Nominated != before.nominated || d.Nominated != d.Pod.Status.NominatedNodeName:
		s.nominations.Add(d.Pod.UID)
	case d.Passing || d.Reason == v1alpha1.ReasonGangIncomplete || d.Reason == v1alpha1.ReasonPodGroupNotFound:
		s.conditions.AddAfter(d.Pod.UID, gatheringTime)
	default:
		s.conditions.Add(d.Pod.UID)
	}
}

// Forget drops a pod that no longer waits.
func (s *Statuses) Forget(uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.wanted, uid)
}

// Yield holds all writes back while there is a backlog of pods to bind or evict.
func (s *Statuses) Yield(backlog bool) { s.backlog.set(backlog) }

// Run writes until ctx ends.
func (s *Statuses) Run(ctx context.Context) {
	var writers sync.WaitGroup
	for range statusWriters {
		writers.Go(func() { s.work(ctx, s.conditions) })
		writers.Go(func() { s.work(ctx, s.nominations) })
	}
	<-ctx.Done()
	s.conditions.ShutDown()
	s.nominations.ShutDown()
	writers.Wait()
}

func (s *Statuses) work(ctx context.Context, queue statusQueue) {
	for ctx.Err() == nil {
		uid, shutDown := queue.Get()
		if shutDown {
			return
		}
		err := s.sync(ctx, uid)
		if err == nil || apierrors.IsNotFound(err) {
			queue.Forget(uid)
		} else if ctx.Err() == nil {
			if !apierrors.IsConflict(err) && !errors.Is(err, errCacheBehind) {
				klog.FromContext(ctx).Error(err, "Could not write a waiting pod's status; will retry", "podUID", uid)
			}
			queue.AddRateLimited(uid)
		}
		queue.Done(uid)
	}
}

func (s *Statuses) sync(ctx context.Context, uid types.UID) error {
	if _, patch, err := s.difference(uid); patch == nil {
		return err
	}
	s.backlog.wait(ctx)
	if err := s.limiter.Wait(ctx); err != nil {
		return err
	}
	// The pod may have been placed meanwhile.
	pod, patch, err := s.difference(uid)
	if patch == nil {
		return err
	}
	s.Metrics.Writes.Status.Inc()
	if err := s.Lease.Do(ctx, func(ctx context.Context, _ time.Duration) error { return patch.Send(ctx, s.Client, pod) }); err != nil {
		return err
	}
	s.mu.Lock()
	if w, ok := s.wanted[uid]; ok {
		w.overwritten = pod.ResourceVersion
		s.wanted[uid] = w
	}
	s.mu.Unlock()
	s.Events.Failed(pod, patch.Condition.Message)
	return nil
}

// difference returns the patch that a pod needs, if any.
func (s *Statuses) difference(uid types.UID) (*v1.Pod, *StatusPatch, error) {
	s.mu.Lock()
	w, ok := s.wanted[uid]
	s.mu.Unlock()
	if !ok {
		return nil, nil, nil
	}
	pod, err := s.Pods.Pods(w.pod.Namespace).Get(w.pod.Name)
	if err != nil || pod.UID != uid || pod.Spec.NodeName != "" {
		return nil, nil, err
	}
	if pod.ResourceVersion == w.overwritten {
		return nil, nil, errCacheBehind
	}
	// The precondition keeps "not scheduled" off a pod that has just been bound.
	patch := &StatusPatch{IfUnchanged: true, Condition: v1.PodCondition{
		Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: w.reason, Message: w.message,
		LastTransitionTime: metav1.NewTime(s.Lease.Clock.Now()),
	}}
	if pod.Status.NominatedNodeName != w.nominated {
		patch.Nominated = &w.nominated
	}
	if _, old := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); old != nil && old.Status == v1.ConditionFalse {
		if old.Reason == w.reason && patch.Nominated == nil {
			return nil, nil, nil
		}
		if !old.LastTransitionTime.IsZero() {
			patch.Condition.LastTransitionTime = old.LastTransitionTime
		}
	}
	return pod, patch, nil
}
