package informers

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Local is an informer that is filled by hand. Its handlers have run by the
// time Set or Delete returns, which makes a simulation repeatable.
type Local struct {
	// This one never runs. It supplies the indexer.
	cache.SharedIndexInformer

	handlers []cache.ResourceEventHandler
}

func newLocal(example runtime.Object) *Local {
	indexers := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
	return &Local{SharedIndexInformer: cache.NewSharedIndexInformer(&cache.ListWatch{}, example, 0, indexers)}
}

// Set adds or replaces an object.
func (l *Local) Set(obj runtime.Object) error {
	old, existed, err := l.GetStore().Get(obj)
	if err != nil {
		return err
	}
	if err := l.GetStore().Update(obj); err != nil {
		return err
	}
	for _, h := range l.handlers {
		if existed {
			h.OnUpdate(old, obj)
		} else {
			h.OnAdd(obj, false)
		}
	}
	return nil
}

// Delete removes an object, if it is there.
func (l *Local) Delete(obj runtime.Object) error {
	old, existed, err := l.GetStore().Get(obj)
	if err != nil || !existed {
		return err
	}
	if err := l.GetStore().Delete(obj); err != nil {
		return err
	}
	for _, h := range l.handlers {
		h.OnDelete(old)
	}
	return nil
}

// AddEventHandler implements cache.SharedInformer.
func (l *Local) AddEventHandler(h cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	l.handlers = append(l.handlers, h)
	for _, obj := range l.GetStore().List() {
		h.OnAdd(obj, true)
	}
	return synced{}, nil
}

// AddEventHandlerWithOptions implements cache.SharedInformer.
func (l *Local) AddEventHandlerWithOptions(h cache.ResourceEventHandler, _ cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	return l.AddEventHandler(h)
}

// HasSynced implements cache.SharedInformer.
func (l *Local) HasSynced() bool { return true }

// HasSyncedChecker implements cache.SharedInformer.
func (l *Local) HasSyncedChecker() cache.DoneChecker { return synced{} }

type synced struct{}

func (synced) HasSynced() bool                     { return true }
func (synced) HasSyncedChecker() cache.DoneChecker { return synced{} }
func (synced) Name() string                        { return "local informer" }

func (synced) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}
