// Package unhonoured puts an event on each group, queue or workload that sets a
// field which has no effect in Stencil, so that none is dropped in silence.
package unhonoured

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// eventsPerSecond paces the reports on a cluster that is full of such groups.
// The recorder would drop a burst.
const eventsPerSecond = 10

const reasonNotHonoured = "FieldsNotHonoured"

// Options configure the controller.
type Options struct {
	Gangs  *gang.Source
	Events events.EventRecorder
	// SchedulerNames are the names that this Stencil answers to.
	SchedulerNames []string
	// IsInstance, if set, tells the names of the other instances, for which it reports too.
	IsInstance func(schedulerName string) bool
}

// request names a group, or with no namespace one of Volcano's queues.
type request = gang.Key

type reconciler struct {
	Options
	limiter  *rate.Limiter
	reported loop.Memory[request, report]
}

type report struct {
	uid    types.UID
	fields string
}

// Add has mgr run the controllers while it leads.
func Add(mgr manager.Manager, opts Options) error {
	r := &reconciler{Options: opts, limiter: rate.NewLimiter(eventsPerSecond, eventsPerSecond)}
	ctx := context.Background() // No informer is waited for.
	if err := errors.Join(addPods(ctx, mgr, opts, r.limiter), addPriorities(ctx, mgr, opts, r.limiter)); err != nil {
		return err
	}
	return loop.Add(mgr, "unhonoured-fields", 1, r, loop.Func(func(ctx context.Context, enqueue func(request)) {
		opts.Gangs.Watch(ctx, func(obj client.Object) {
			if group, ok := gang.GroupOf(obj); ok {
				enqueue(group.Key)
			} else {
				enqueue(request{API: gang.Volcano, Name: obj.GetName()})
			}
		})
	}))
}

func (r *reconciler) Reset() { r.reported.Clear() }

func (r *reconciler) Reconcile(ctx context.Context, key request) (reconcile.Result, error) {
	obj := r.Gangs.GroupObject(key)
	if key.Namespace == "" {
		obj = r.Gangs.QueueObject(key.API, key.Name)
	}
	fields := gang.Unhonoured(obj)
	if len(fields) == 0 {
		r.reported.Forget(key)
		return reconcile.Result{}, nil
	}
	next := report{obj.GetUID(), strings.Join(fields, ", ")}
	if r.reported.Get(key) == next {
		return reconcile.Result{}, nil
	}
	if err := r.limiter.Wait(ctx); err != nil {
		return reconcile.Result{}, err
	}
	r.Events.Eventf(obj, nil, v1.EventTypeWarning, reasonNotHonoured, "Read", "Stencil does not honour %s", next.fields)
	r.reported.Set(key, next)
	return reconcile.Result{}, nil
}

// Unreadable returns a function for gang.Options that says on the object itself
// why it cannot be read.
func Unreadable(recorder events.EventRecorder) func(client.Object, error) {
	return func(obj client.Object, err error) {
		recorder.Eventf(obj, nil, v1.EventTypeWarning, "Unreadable", "Read", "Stencil cannot read this object: %.200s", err)
	}
}
