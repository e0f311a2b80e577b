// Package record keeps the Reservation objects in line with the leader's
// reservations, and reads them back for the next leader. Without their CRD,
// reservations still hold, but only until the leader changes.
package record

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/served"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

// Options configure Records.
type Options struct {
	// Scheduler is the name of this instance.
	Scheduler string
	Client    client.Writer
	Lease     fence.Guard
	Metrics   *metrics.Metrics
}

// Follower is what Records need of a served.Follower.
type Follower interface {
	Follow(schema.GroupVersionKind, served.Handler)
	Serves(schema.GroupKind) bool
	HasSynced() bool
}

// Records follows the Reservation objects. It is safe for concurrent use. A nil Records has none, and keeps none.
type Records struct {
	Options
	apis Follower

	warnUnserved sync.Once

	mu      sync.Mutex
	objects map[string]*v1alpha1.Reservation
	// changed is set during Keep.
	changed func(name string)
}

var kind = v1alpha1.GroupVersion.WithKind("Reservation")

// New returns Records that apis, which has not started yet, keeps current.
func New(apis Follower, opts Options) *Records {
	r := &Records{Options: opts, apis: apis, objects: map[string]*v1alpha1.Reservation{}}
	apis.Follow(kind, served.Handler{
		Set:    func(u *unstructured.Unstructured) { r.set(u.GetName(), decode(u)) },
		Delete: func(name cache.ObjectName) { r.set(name.Name, nil) },
		Dropped: func() {
			for _, obj := range r.List() {
				r.set(obj.Name, nil)
			}
		},
	})
	return r
}

// decode leaves the spec of an unreadable object empty, so that it holds nothing and is deleted as abandoned.
func decode(u *unstructured.Unstructured) *v1alpha1.Reservation {
	obj := &v1alpha1.Reservation{}
	text, err := u.MarshalJSON()
	if err != nil || gang.Decode(text, obj) != nil {
		return &v1alpha1.Reservation{ObjectMeta: metav1.ObjectMeta{Name: u.GetName(), ResourceVersion: u.GetResourceVersion()}}
	}
	return obj
}

func (r *Records) set(name string, obj *v1alpha1.Reservation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if obj == nil {
		delete(r.objects, name)
	} else {
		r.objects[name] = obj
	}
	if r.changed != nil {
		r.changed(name)
	}
}

func (r *Records) get(name string) *v1alpha1.Reservation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.objects[name]
}

// watch calls changed for each object, and then after each change. With nil it stops.
func (r *Records) watch(changed func(name string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = changed
	if changed != nil {
		for name := range r.objects {
			changed(name)
		}
	}
}

// HasSynced reports whether the objects that existed at the start are known.
func (r *Records) HasSynced() bool { return r.apis.HasSynced() }

// List returns the objects of all instances, in no order. They must not be changed.
func (r *Records) List() []*v1alpha1.Reservation {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.objects))
}
