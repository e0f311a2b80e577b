package unhonoured

import (
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/regarding"
)

const (
	// rememberedOwners bounds the memory of what has been reported.
	rememberedOwners = 4096
	// maxInLine bounds one namespace's reports that wait, so that it cannot hold up the others'.
	maxInLine = 100
)

// podReporter reports the annotations of new pods once for each owner, on the
// owner. A namespace's pods without one share a report, on the first of them.
type podReporter struct {
	Options
	limiter  *rate.Limiter
	reported *lru.Cache

	mu     sync.Mutex
	inLine map[string]sets.Set[podReport] // by namespace
}

func newPodReporter(opts Options, limiter *rate.Limiter) *podReporter {
	return &podReporter{Options: opts, limiter: limiter, reported: lru.New(rememberedOwners), inLine: map[string]sets.Set[podReport]{}}
}

type podReport struct {
	regarding v1.ObjectReference
	fields    string
}

type ownersFields struct {
	namespace string
	owner     types.UID
	fields    string
}

func addPods(ctx context.Context, mgr manager.Manager, opts Options, limiter *rate.Limiter) error {
	r := newPodReporter(opts, limiter)
	pods, err := loop.Kind(ctx, mgr.GetCache(), &v1.Pod{}, r.podChanged)
	if err != nil {
		return err
	}
	return loop.Add(mgr, "unhonoured-pod-annotations", 1, r, pods)
}

func (r *podReporter) podChanged(_ context.Context, before, after client.Object, enqueue func(podReport)) {
	pod, ok := after.(*v1.Pod)
	if before != nil || !ok || pod.Spec.NodeName != "" || !r.isStencil(pod.Spec.SchedulerName) {
		return
	}
	key := ownersFields{namespace: pod.Namespace, fields: strings.Join(gang.Unhonoured(pod), ", ")}
	if key.fields == "" {
		return
	}
	report := podReport{v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, key.fields}
	if owner, ok := regarding.Owner(pod); ok {
		key.owner, report.regarding = owner.UID, owner
	}
	if _, done := r.reported.Get(key); !done && r.joinLine(report) {
		r.reported.Add(key, nil)
		enqueue(report)
	}
}

// joinLine reports false if the namespace has too many waiting. The owner's next pod tries again.
func (r *podReporter) joinLine(report podReport) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	namespace := report.regarding.Namespace
	if r.inLine[namespace] == nil {
		r.inLine[namespace] = sets.New[podReport]()
	}
	if len(r.inLine[namespace]) == maxInLine {
		return false
	}
	r.inLine[namespace].Insert(report)
	return true
}

func (r *podReporter) leaveLine(report podReport) {
	r.mu.Lock()
	defer r.mu.Unlock()
	namespace := report.regarding.Namespace
	delete(r.inLine[namespace], report)
	if len(r.inLine[namespace]) == 0 {
		delete(r.inLine, namespace)
	}
}

func (r *podReporter) isStencil(name string) bool {
	return slices.Contains(r.SchedulerNames, name) || r.IsInstance != nil && r.IsInstance(name)
}

func (r *podReporter) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reported.Clear()
	clear(r.inLine)
}

func (r *podReporter) Reconcile(ctx context.Context, report podReport) (reconcile.Result, error) {
	defer r.leaveLine(report)
	if err := r.limiter.Wait(ctx); err != nil {
		return reconcile.Result{}, err
	}
	r.Events.Eventf(&report.regarding, nil, v1.EventTypeWarning, reasonNotHonoured, "Read", "On pods, Stencil does not honour %s", report.fields)
	return reconcile.Result{}, nil
}
