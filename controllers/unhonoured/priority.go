package unhonoured

import (
	"context"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// priorityReporter reports a group whose PriorityClass does not exist.
type priorityReporter struct {
	Options
	limiter      *rate.Limiter
	cached, live client.Reader
	named        loop.Memory[gang.Key, namedClass]
}

type namedClass struct {
	group   types.UID
	name    string
	missing bool
}

func addPriorities(ctx context.Context, mgr manager.Manager, opts Options, limiter *rate.Limiter) error {
	r := &priorityReporter{Options: opts, limiter: limiter, cached: mgr.GetCache(), live: mgr.GetAPIReader()}
	classes, err := loop.Kind(ctx, mgr.GetCache(), &schedulingv1.PriorityClass{}, r.classChanged)
	if err != nil {
		return err
	}
	return loop.Add(mgr, "unknown-priority-classes", 1, r, classes, loop.Func(func(ctx context.Context, enqueue func(gang.Key)) {
		opts.Gangs.Watch(ctx, func(obj client.Object) {
			if group, ok := gang.GroupOf(obj); ok {
				enqueue(group.Key)
			}
		})
	}))
}

func (r *priorityReporter) classChanged(_ context.Context, before, after client.Object, enqueue func(gang.Key)) {
	if after == nil {
		after = before
	}
	r.named.Each(func(key gang.Key, class namedClass) {
		if class.name == after.GetName() {
			enqueue(key)
		}
	})
}

func (r *priorityReporter) Reset() { r.named.Clear() }

func (r *priorityReporter) Reconcile(ctx context.Context, key gang.Key) (reconcile.Result, error) {
	obj := r.Gangs.GroupObject(key)
	group, ok := gang.GroupOf(obj)
	if !ok || group.PriorityClassName == "" || group.Priority != nil {
		r.named.Forget(key)
		return reconcile.Result{}, nil
	}
	class := namedClass{group: group.UID, name: group.PriorityClassName}
	err := r.cached.Get(ctx, client.ObjectKey{Name: class.name}, &schedulingv1.PriorityClass{})
	if class.missing = apierrors.IsNotFound(err); class.missing {
		if r.named.Get(key) == class {
			return reconcile.Result{}, nil
		}
		class.missing, err = r.isMissing(ctx, class.name)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	if r.named.Set(key, class); class.missing {
		r.Events.Eventf(obj, nil, v1.EventTypeWarning, "PriorityClassNotFound", "Read",
			"The PriorityClass %.253q does not exist, so the gang has the highest priority of its members", class.name)
	}
	return reconcile.Result{}, nil
}

// isMissing asks the API server, since a class that is applied together with a group may reach the cache after it.
func (r *priorityReporter) isMissing(ctx context.Context, name string) (bool, error) {
	if err := r.limiter.Wait(ctx); err != nil {
		return false, err
	}
	var classes schedulingv1.PriorityClassList
	err := r.live.List(ctx, &classes, client.MatchingFields{"metadata.name": name})
	return len(classes.Items) == 0, err
}
