package gang

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

const (
	// Discovery cannot be watched, so it is asked this often which APIs are served.
	discoveryPeriod  = 5 * time.Second
	discoveryTimeout = 10 * time.Second
	// missesToDrop is how often in a row a kind must be missing. One API server
	// that lags behind the others must not make every queue's cap vanish.
	missesToDrop = 3
)

// Options configure a Source.
type Options struct {
	// APIs are those to read besides Stencil's own.
	APIs []API
	// StatusKept are the APIs whose groups' status this process writes.
	StatusKept []API
	// Unreadable, if set, is told of each object that its Go type cannot hold.
	// The Source keeps the last version that it could read, if any.
	Unreadable func(client.Object, error)
}

// NewSource returns a Source that mgr runs on every replica.
func NewSource(mgr manager.Manager, opts Options) (*Source, error) {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	s := newSource(opts)
	s.live = mgr.GetAPIReader()
	s.follow = &follower{
		source: s, discovery: client.RESTClient(), informers: mgr.GetCache(), log: mgr.GetLogger(),
		watches: map[schema.GroupVersionKind]*watch{},
	}
	return s, mgr.Add(s.follow)
}

func newSource(opts Options) *Source {
	return &Source{opts: opts, objects: map[objectKey]client.Object{}, groups: map[Key]*Group{}, queues: map[string]*v1alpha1.Queue{}}
}

// follower keeps an informer running for each kind that is served, and feeds a Source.
type follower struct {
	source    *Source
	discovery rest.Interface
	informers cache.Informers
	log       logr.Logger
	synced    atomic.Bool

	// mu guards watches against readers. Only Start's goroutine changes it.
	mu      sync.RWMutex
	watches map[schema.GroupVersionKind]*watch
}

type watch struct {
	informer cache.Informer
	handler  toolscache.ResourceEventHandlerRegistration
	misses   int
}

// NeedLeaderElection is false, since a standby keeps its state warm.
func (*follower) NeedLeaderElection() bool { return false }

// Start follows the APIs until ctx ends.
func (f *follower) Start(ctx context.Context) error {
	var lastFault string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := f.refresh(ctx)
		switch {
		case err == nil:
			lastFault = ""
			f.awaitFirstLists(ctx)
		case ctx.Err() == nil && err.Error() != lastFault:
			lastFault = err.Error()
			f.log.Error(err, "Cannot tell which APIs for gangs are served; will keep trying")
		}
	}, discoveryPeriod)
	return nil
}

// awaitFirstLists gives up after a while, since a kind may be removed before it is listed.
func (f *follower) awaitFirstLists(ctx context.Context) {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
		return f.synced.Load() || f.listed(), nil
	})
	f.synced.Store(f.synced.Load() || err == nil)
}

func (f *follower) listed() bool {
	for _, w := range f.watches {
		if !w.handler.HasSynced() {
			return false
		}
	}
	return true
}

func (f *follower) serves(api API) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for kind, w := range f.watches {
		if API(kind.Group) == api && kind.Kind == groupKind {
			return w.handler.HasSynced()
		}
	}
	return false
}

// refresh starts and stops informers to match what is served.
func (f *follower) refresh(ctx context.Context) error {
	var errs []error
	served := map[API][]metav1.APIResource{}
	for _, k := range kinds {
		if k.api() != Stencil && !slices.Contains(f.source.opts.APIs, k.api()) {
			continue
		}
		resources, asked := served[k.api()]
		if !asked {
			var err error
			if resources, err = f.resources(ctx, k.GroupVersion()); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", k.GroupVersion(), err))
				continue
			}
			served[k.api()] = resources
		}
		errs = append(errs, f.adjust(ctx, k, slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Kind == k.Kind })))
	}
	return errors.Join(errs...)
}

func (f *follower) resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	var list metav1.APIResourceList
	err := f.discovery.Get().AbsPath("/apis", gv.Group, gv.Version).Timeout(discoveryTimeout).Do(ctx).Into(&list)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return list.APIResources, err
}

func (f *follower) adjust(ctx context.Context, k kind, served bool) error {
	switch w := f.watches[k.GroupVersionKind]; {
	case w == nil && served:
		return f.watch(ctx, k)
	case w == nil:
	case served:
		w.misses = 0
	default:
		if w.misses++; w.misses >= missesToDrop {
			return f.unwatch(ctx, k, w)
		}
	}
	return nil
}

func (f *follower) watch(ctx context.Context, k kind) error {
	informer, err := f.informers.GetInformer(ctx, k.untyped(), cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { f.changed(k, obj) },
		UpdateFunc: func(_, obj any) { f.changed(k, obj) },
		DeleteFunc: func(obj any) {
			if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
				f.source.set(objectKey{k.Kind, Key{k.api(), name.Namespace, name.Name}}, nil)
			}
		},
	})
	if err != nil {
		return err
	}
	f.log.Info("Following an API", "kind", k.GroupKind().String())
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watches[k.GroupVersionKind] = &watch{informer: informer, handler: handler}
	return nil
}

func (f *follower) unwatch(ctx context.Context, k kind, w *watch) error {
	if err := errors.Join(w.informer.RemoveEventHandler(w.handler), f.informers.RemoveInformer(ctx, k.untyped())); err != nil {
		return err
	}
	f.log.Info("An API is no longer served", "kind", k.GroupKind().String())
	f.mu.Lock()
	delete(f.watches, k.GroupVersionKind)
	f.mu.Unlock()
	f.source.dropKind(k)
	return nil
}

func (f *follower) changed(k kind, event any) {
	u, ok := event.(*unstructured.Unstructured)
	if !ok {
		return
	}
	obj, err := k.decode(u)
	if err != nil {
		f.log.Error(err, "Cannot read an object", "kind", k.GroupKind().String(), "object", client.ObjectKeyFromObject(u))
		if tell := f.source.opts.Unreadable; tell != nil {
			tell(u, err)
		}
		return
	}
	f.source.set(objectKey{k.Kind, Key{k.api(), u.GetNamespace(), u.GetName()}}, obj)
}
