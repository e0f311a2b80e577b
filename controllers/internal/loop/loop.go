// Package loop holds what Stencil's controllers have in common.
package loop

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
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

// Reconciler is a reconciler that outlives a term.
type Reconciler[R comparable] interface {
	reconcile.TypedReconciler[R]
	// Reset forgets what was learnt in a term. Another leader may act before the next.
	Reset()
}

// Add has mgr run a reconciler whenever it leads, each time with a new work queue.
func Add[R comparable](mgr manager.Manager, name string, workers int, r Reconciler[R], sources ...source.TypedSource[R]) error {
	log := ctrllog.Log.WithValues("controller", name)
	opts := controller.TypedOptions[R]{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
		SkipNameValidation:      new(true), // The name is used again in each term.
		Logger:                  ctrllog.Log,
		LogConstructor: func(request *R) logr.Logger {
			if request == nil {
				return log
			}
			return log.WithValues("object", *request)
		},
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		defer r.Reset()
		c, err := controller.NewTypedUnmanaged(name, opts)
		if err != nil {
			return err
		}
		for _, s := range sources {
			if err := c.Watch(s); err != nil {
				return err
			}
		}
		return c.Start(ctx)
	}))
}

// Func is a source that calls subscribe at the start of each term. ctx ends with the term.
func Func[R comparable](subscribe func(ctx context.Context, enqueue func(R))) source.TypedSource[R] {
	return source.TypedFunc[R](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[R]) error {
		subscribe(ctx, queue.Add)
		return nil
	})
}

// Kind is a source that calls changed for each event on obj's kind. For a new
// object before is nil, and for a deleted one after is. The informer runs on a
// standby too, so that taking over lists nothing.
func Kind[R comparable](ctx context.Context, from cache.Cache, obj client.Object,
	changed func(ctx context.Context, before, after client.Object, enqueue func(R)),
) (source.TypedSource[R], error) {
	informer, err := from.GetInformer(ctx, obj, cache.BlockUntilSynced(false))
	if err != nil {
		return nil, err
	}
	type queue = workqueue.TypedRateLimitingInterface[R]
	events := handler.TypedFuncs[client.Object, R]{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { changed(ctx, nil, e.Object, q.Add) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { changed(ctx, e.ObjectOld, e.ObjectNew, q.Add) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { changed(ctx, e.Object, nil, q.Add) },
	}
	return source.TypedFunc[R](func(ctx context.Context, q queue) error {
		return (&source.TypedInformer[client.Object, R]{Informer: termInformer{informer, ctx}, Handler: events}).Start(ctx, q)
	}), nil
}

// termInformer removes its handlers when the term ends. controller-runtime never
// does, so each term would leave one behind.
type termInformer struct {
	cache.Informer
	term context.Context
}

func (i termInformer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, opts toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	registration, err := i.Informer.AddEventHandlerWithOptions(h, opts)
	if err == nil {
		context.AfterFunc(i.term, func() { _ = i.RemoveEventHandler(registration) }) // It fails only for another informer's.
	}
	return registration, err
}

// Diff is a patch from base that applies only to the very version that was read.
func Diff(base client.Object) client.Patch {
	return client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})
}

// UntypedDiff is Diff for a PodGroup, with an untyped object to send it to. The
// reply is the whole group, and may have a quantity that only gang.Decode can survive.
func UntypedDiff(from, to client.Object) (client.Object, client.Patch, error) {
	base, baseErr := runtime.DefaultUnstructuredConverter.ToUnstructured(from)
	target, targetErr := runtime.DefaultUnstructuredConverter.ToUnstructured(to)
	return &unstructured.Unstructured{Object: target}, Diff(&unstructured.Unstructured{Object: base}), errors.Join(baseErr, targetErr)
}

// IgnoreStale drops the error of a write to an object that has since changed
// or gone. The watch will bring that news, and with it another try.
func IgnoreStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
