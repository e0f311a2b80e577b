package class

import (
	"container/list"
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// maxIdle bounds the classes that are kept though none of their pods waits.
const maxIdle = 1024

// Registry finds each pod's class.
type Registry struct {
	plugins   *upstream.Plugins
	selectors *selectors
	empty     cluster.Usage
	watched   watchedLabels
	// generation changes with anything that a class's refresh reads.
	generation uint64

	byKey    map[key]*Class
	byStamp  map[string]*Class
	families families
	idle     list.List // of *Class, longest idle first
}

// NewRegistry returns an empty Registry.
func NewRegistry(plugins *upstream.Plugins) *Registry {
	return &Registry{
		plugins:    plugins,
		selectors:  newSelectors(),
		watched:    watchedLabels{readers: map[scopedKey]int{}},
		generation: 1,
		byKey:      map[key]*Class{},
		byStamp:    map[string]*Class{},
		families:   families{},
	}
}

// Len is the number of classes.
func (r *Registry) Len() int { return len(r.byKey) }

// Join returns the class of a pod, for which Watch must have been called. The class
// is kept until the pod Leaves it.
func (r *Registry) Join(ctx context.Context, pod *v1.Pod) *Class {
	// Admission stamps a template's pods with this label. Anyone can forge it, so it only says which class to compare with first.
	stamp := pod.Labels[v1alpha1.TemplateUIDLabel]
	c := r.byStamp[stamp]
	if c == nil || !r.Describes(c, pod) {
		c = r.byContent(ctx, pod, c)
		r.forgetStamp(c)
		c.stamp, r.byStamp[stamp] = stamp, c
	}
	if c.idle != nil {
		r.idle.Remove(c.idle)
		c.idle = nil
	}
	c.members++
	c.Pods++
	return c
}

// Describes reports whether a pod belongs in a class.
func (r *Registry) Describes(c *Class, pod *v1.Pod) bool {
	return c.template.describes(pod, &r.watched)
}

// byContent takes a class that the pod may resemble, or nil.
func (r *Registry) byContent(ctx context.Context, pod *v1.Pod, sibling *Class) *Class {
	t := templateOf(pod, &r.watched)
	key := t.key(sibling, pod, &r.watched)
	c := r.byKey[key]
	if c == nil {
		c = r.newClass(ctx, pod, t, key.family)
		c.empty = &r.empty
		c.key, r.byKey[key] = key, c
	}
	return c
}

func (r *Registry) forgetStamp(c *Class) {
	if r.byStamp[c.stamp] == c {
		delete(r.byStamp, c.stamp)
	}
}

// Leave undoes Join.
func (r *Registry) Leave(c *Class, clock clock.PassiveClock) {
	c.members--
	if c.members > 0 {
		return
	}
	c.idle, c.idleSince = r.idle.PushBack(c), clock.Now()
	if r.idle.Len() > maxIdle {
		r.drop(r.longestIdle())
	}
}

// DropIdle drops the classes that have had no pod since before a time.
func (r *Registry) DropIdle(before time.Time) {
	for c := r.longestIdle(); c != nil && !c.idleSince.After(before); c = r.longestIdle() {
		r.drop(c)
	}
}

// IdleSince returns the earliest time at which a class lost its last pod, or zero.
func (r *Registry) IdleSince() time.Time {
	if c := r.longestIdle(); c != nil {
		return c.idleSince
	}
	return time.Time{}
}

func (r *Registry) longestIdle() (c *Class) {
	if e := r.idle.Front(); e != nil {
		c, _ = e.Value.(*Class)
	}
	return c
}

func (r *Registry) drop(c *Class) {
	r.idle.Remove(c.idle)
	r.forgetStamp(c)
	delete(r.byKey, c.key)
	r.families.leave(c.Family)
}

// Watch notes the label keys that a live pod's terms and constraints read.
func (r *Registry) Watch(pod *v1.Pod) { r.watched.countPod(pod, 1) }

// Unwatch undoes Watch.
func (r *Registry) Unwatch(pod *v1.Pod) { r.watched.countPod(pod, -1) }

// NewlyWatched returns the label keys that have begun to matter since the last
// call. A pod with one of them may now belong in another class.
func (r *Registry) NewlyWatched() []string {
	keys := r.watched.fresh
	r.watched.fresh = nil
	return keys
}

// SetSelector takes a Service, ReplicaSet, StatefulSet or ReplicationController,
// and reports whether default spreading may have changed.
func (r *Registry) SetSelector(obj runtime.Object, exists bool) bool {
	changed := r.selectors.set(obj, exists, &r.watched)
	if changed {
		r.generation++
	}
	return changed
}

// DeviceClassesChanged notes that DRA devices may now provide other extended resources.
func (r *Registry) DeviceClassesChanged() { r.generation++ }

// Selectors returns the Services and owners in a namespace.
func (r *Registry) Selectors(namespace string) []runtime.Object {
	return r.selectors.inNamespace(namespace)
}
