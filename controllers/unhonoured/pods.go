package unhonoured

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// rememberedOwners bounds the memory of what has been reported.
const rememberedOwners = 4096

// podReporter reports the annotations of new pods once for each owner, on the
// owner. A namespace's pods without one share a report, on the first of them.
type podReporter struct {
	Options
	limiter  *rate.Limiter
	reported *lru.Cache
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
	r := &podReporter{Options: opts, limiter: limiter, reported: lru.New(rememberedOwners)}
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
	regarding := v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		key.owner = owner.UID
		regarding = v1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}
	}
	if _, done := r.reported.Get(key); !done {
		r.reported.Add(key, nil)
		enqueue(podReport{regarding, key.fields})
	}
}

func (r *podReporter) isStencil(name string) bool {
	return slices.Contains(r.SchedulerNames, name) || r.IsInstance != nil && r.IsInstance(name)
}

func (r *podReporter) Reset() { r.reported.Clear() }

func (r *podReporter) Reconcile(ctx context.Context, report podReport) (reconcile.Result, error) {
	if err := r.limiter.Wait(ctx); err != nil {
		return reconcile.Result{}, err
	}
	r.Events.Eventf(&report.regarding, nil, v1.EventTypeWarning, reasonNotHonoured, "Read", "On pods, Stencil does not honour %s", report.fields)
	return reconcile.Result{}, nil
}
