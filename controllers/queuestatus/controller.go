// Package queuestatus writes what each queue holds and has used into its status: at most
// once in an interval while that changes, and otherwise never.
package queuestatus

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// Options configure the controller.
type Options struct {
	Gangs    *gang.Source
	Statuses *verdict.Store
	// Interval is the least time between two writes to one queue.
	Interval time.Duration
	// Volcano has the status of Volcano's Queues written too.
	Volcano bool
}

// objects is what the reconciler needs of a gang.Source.
type objects interface {
	QueueObject(api gang.API, name string) client.Object
}

type reconciler struct {
	client   client.Client
	objects  objects
	statuses *verdict.Store
	clock    clock.PassiveClock
	interval time.Duration
	volcano  bool

	histories loop.Memory[string, history]
}

// history is what this process has done about one queue.
type history struct {
	uid     types.UID
	written time.Time
	// told is the last report that reached the status. It is not made again if
	// another writer replaces it, or two of them would take turns for ever.
	told *report
}

// report is what a queue's status should say.
type report struct {
	Allocated  v1.ResourceList
	Pools      []v1alpha1.QueuePoolStatus
	Usage      *v1alpha1.QueueUsage
	Conditions []metav1.Condition
	Generation int64
}

// Add has mgr run the controller while it leads.
func Add(mgr manager.Manager, opts Options) error {
	r := &reconciler{
		client: mgr.GetClient(), objects: opts.Gangs, statuses: opts.Statuses, clock: clock.RealClock{},
		interval: opts.Interval, volcano: opts.Volcano,
	}
	return loop.Add(mgr, "queue-status", 1, r, loop.Func(func(ctx context.Context, enqueue func(string)) {
		opts.Statuses.WatchQueues(ctx, enqueue)
		opts.Gangs.Watch(ctx, func(obj client.Object) {
			if _, ok := queuetree.QueueOf(obj); ok {
				enqueue(obj.GetName())
			}
		})
	}))
}

func (r *reconciler) Reset() { r.histories.Clear() }

func (r *reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	obj := r.objects.QueueObject(gang.Stencil, name)
	if obj == nil && r.volcano {
		obj = r.objects.QueueObject(gang.Volcano, name)
	}
	if obj == nil {
		r.histories.Forget(name)
		return reconcile.Result{}, nil
	}
	standing, ok := r.statuses.Queue(name)
	if !ok {
		return reconcile.Result{}, nil
	}
	h := r.histories.Get(name)
	if h.uid != obj.GetUID() {
		h = history{uid: obj.GetUID()}
	}
	next := reportOn(obj, standing)
	if equality.Semantic.DeepEqual(h.told, next) {
		return reconcile.Result{}, nil
	}
	now := r.clock.Now()
	if wait := h.written.Add(r.interval).Sub(now); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if to := next.applyTo(obj, now); !equality.Semantic.DeepEqual(obj, to) {
		if err := r.client.Status().Patch(ctx, to, loop.Diff(obj)); err != nil {
			return reconcile.Result{}, loop.IgnoreStale(err)
		}
		h.written = now
	}
	h.told = next
	r.histories.Set(name, h)
	return reconcile.Result{}, nil
}

func reportOn(obj client.Object, standing verdict.Queue) *report {
	r := &report{Allocated: standing.Allocated, Usage: standing.Usage, Conditions: conditionsOf(obj, standing), Generation: obj.GetGeneration()}
	for _, pool := range standing.Pools {
		r.Pools = append(r.Pools, v1alpha1.QueuePoolStatus{Name: pool.Name, Allocated: pool.Allocated})
	}
	return r
}

// applyTo returns a copy of the queue with the report in its status.
func (r *report) applyTo(obj client.Object, now time.Time) client.Object {
	switch obj := obj.(type) {
	case *volcano.Queue:
		to := obj.DeepCopy()
		to.Status.Allocated = r.Allocated.DeepCopy()
		return to
	case *v1alpha1.Queue:
		to := obj.DeepCopy()
		(&v1alpha1.QueueStatus{Allocated: r.Allocated, Pools: r.Pools, Usage: r.Usage, Conditions: obj.Status.Conditions}).DeepCopyInto(&to.Status)
		for _, kind := range conditionTypes {
			if meta.FindStatusCondition(r.Conditions, kind) == nil {
				meta.RemoveStatusCondition(&to.Status.Conditions, kind)
			}
		}
		for _, c := range r.Conditions {
			c.ObservedGeneration, c.LastTransitionTime = r.Generation, metav1.NewTime(now)
			meta.SetStatusCondition(&to.Status.Conditions, c)
		}
		return to
	}
	return obj
}
