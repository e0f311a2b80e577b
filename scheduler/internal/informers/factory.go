// Package informers gives upstream's plugins the informer factory that they
// expect, on top of informers that live elsewhere: in the process's shared
// cache, or in memory with no API server behind them.
package informers

import (
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/apps"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/informers/policy"
	"k8s.io/client-go/informers/resource"
	"k8s.io/client-go/informers/scheduling"
	"k8s.io/client-go/informers/storage"
	"k8s.io/client-go/tools/cache"
)

// Source returns the informer for an object's kind, or nil if the cluster does
// not serve that kind.
type Source func(runtime.Object) (cache.SharedIndexInformer, error)

// Factory hands out a Source's informers, and a Local one for a kind that the
// Source lacks. It starts none of them, and is not safe for concurrent use.
type Factory struct {
	// The API groups that no plugin reads are left to a factory with no client.
	informers.SharedInformerFactory

	source Source
	byType map[reflect.Type]cache.SharedIndexInformer
	errs   []error
}

// NewFactory returns a Factory over source. With no source all informers are Local.
func NewFactory(source Source) *Factory {
	return &Factory{
		SharedInformerFactory: informers.NewSharedInformerFactory(nil, 0),
		source:                source,
		byType:                map[reflect.Type]cache.SharedIndexInformer{},
	}
}

// Err returns the Source's failures, which InformerFor has no way to return.
func (f *Factory) Err() error { return errors.Join(f.errs...) }

// InformerFor returns the one informer for obj's kind.
func (f *Factory) InformerFor(obj runtime.Object, _ internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	kind := reflect.TypeOf(obj)
	informer := f.byType[kind]
	if informer == nil && f.source != nil {
		var err error
		if informer, err = f.source(obj); err != nil {
			f.errs = append(f.errs, err)
		}
	}
	if informer == nil {
		informer = newLocal(obj)
	}
	f.byType[kind] = informer
	return informer
}

// Local returns the informer for obj's kind if one was asked for and it is Local.
func (f *Factory) Local(obj runtime.Object) (*Local, bool) {
	local, ok := f.byType[reflect.TypeOf(obj)].(*Local)
	return local, ok
}

// Apps implements informers.SharedInformerFactory.
func (f *Factory) Apps() apps.Interface { return apps.New(f, "", nil) }

// Core implements informers.SharedInformerFactory.
func (f *Factory) Core() core.Interface { return core.New(f, "", nil) }

// Policy implements informers.SharedInformerFactory.
func (f *Factory) Policy() policy.Interface { return policy.New(f, "", nil) }

// Resource implements informers.SharedInformerFactory.
func (f *Factory) Resource() resource.Interface { return resource.New(f, "", nil) }

// Scheduling implements informers.SharedInformerFactory.
func (f *Factory) Scheduling() scheduling.Interface { return scheduling.New(f, "", nil) }

// Storage implements informers.SharedInformerFactory.
func (f *Factory) Storage() storage.Interface { return storage.New(f, "", nil) }
