package informers

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Handler takes all three kinds of informer event: before is nil for an
// addition, and after is nil for a deletion.
type Handler func(before, after runtime.Object)

var _ cache.ResourceEventHandler = Handler(nil)

// OnAdd implements cache.ResourceEventHandler.
func (h Handler) OnAdd(obj any, _ bool) { h(nil, object(obj)) }

// OnUpdate implements cache.ResourceEventHandler.
func (h Handler) OnUpdate(before, after any) { h(object(before), object(after)) }

// OnDelete implements cache.ResourceEventHandler.
func (h Handler) OnDelete(obj any) {
	if last := object(obj); last != nil {
		h(last, nil)
	}
}

func object(obj any) runtime.Object {
	if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = missed.Obj
	}
	o, _ := obj.(runtime.Object)
	return o
}
