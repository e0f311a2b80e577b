package webhook

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watched follows one object. Selecting by name lets RBAC grant that object alone.
type watched[T runtime.Object] struct {
	informer cache.SharedInformer
	failure  atomic.Pointer[error]
}

// watch calls changed after each change or failure, until ctx ends.
func watch[T runtime.Object](ctx context.Context, running *sync.WaitGroup, api cache.Getter, resource string, key client.ObjectKey, example T, changed func()) (*watched[T], error) {
	source := cache.NewListWatchFromClient(api, resource, key.Namespace, fields.OneTermEqualSelector("metadata.name", key.Name))
	w := &watched[T]{informer: cache.NewSharedInformer(source, example, 0)}
	if err := w.informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		w.failure.Store(&err)
		changed()
	}); err != nil {
		return nil, err
	}
	if _, err := w.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed() },
		UpdateFunc: func(_, _ any) { changed() },
		DeleteFunc: func(any) { changed() },
	}); err != nil {
		return nil, err
	}
	running.Go(func() { w.informer.RunWithContext(ctx) })
	running.Go(func() {
		if cache.WaitForCacheSync(ctx.Done(), w.informer.HasSynced) {
			changed() // Also when there is no such object.
		}
	})
	return w, nil
}

// get returns the object, or nil if it does not exist. Until that is known it
// returns errNotSynced, or the reason why it cannot be read.
func (w *watched[T]) get() (object T, err error) {
	if !w.informer.HasSynced() {
		if failure := w.failure.Load(); failure != nil {
			return object, *failure
		}
		return object, errNotSynced
	}
	for _, item := range w.informer.GetStore().List() {
		object, _ = item.(T)
	}
	return object, nil
}
