// Package loop holds what Stencil's controllers have in common.
package loop

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Add has mgr run a reconciler while it leads.
func Add[R comparable](mgr manager.Manager, name string, workers int, r reconcile.TypedReconciler[R], sources ...source.TypedSource[R]) error {
	log := ctrllog.Log.WithValues("controller", name)
	c, err := controller.NewTyped(name, mgr, controller.TypedOptions[R]{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
		LogConstructor: func(request *R) logr.Logger {
			if request == nil {
				return log
			}
			return log.WithValues("object", *request)
		},
	})
	if err != nil {
		return err
	}
	var errs []error
	for _, s := range sources {
		errs = append(errs, c.Watch(s))
	}
	return errors.Join(errs...)
}

// Func is a source that calls subscribe once, when the controller starts.
func Func[R comparable](subscribe func(enqueue func(R))) source.TypedSource[R] {
	return source.TypedFunc[R](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[R]) error {
		subscribe(queue.Add)
		return nil
	})
}

// Kind is a source that calls changed for each event on obj's kind. For a new
// object before is nil, and for a deleted one after is. The informer runs on a
// standby too, so that taking over lists nothing.
func Kind[R comparable](ctx context.Context, from cache.Cache, obj client.Object,
	changed func(ctx context.Context, before, after client.Object, enqueue func(R)),
) (source.TypedSource[R], error) {
	if _, err := from.GetInformer(ctx, obj, cache.BlockUntilSynced(false)); err != nil {
		return nil, err
	}
	type queue = workqueue.TypedRateLimitingInterface[R]
	return source.TypedKind(from, obj, handler.TypedFuncs[client.Object, R]{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { changed(ctx, nil, e.Object, q.Add) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { changed(ctx, e.ObjectOld, e.ObjectNew, q.Add) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { changed(ctx, e.Object, nil, q.Add) },
	}), nil
}

// Diff is a patch from base that applies only to the very version that was read.
func Diff(base client.Object) client.Patch {
	return client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})
}

// IgnoreStale drops the error of a write to an object that has since changed
// or gone. The watch will bring that news, and with it another try.
func IgnoreStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
