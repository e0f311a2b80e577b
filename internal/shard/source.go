package shard

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/served"
)

// Kind is that of a NodeShard.
var Kind = v1alpha1.GroupVersion.WithKind("NodeShard")

// Object is a NodeShard, which must not be changed.
type Object struct {
	*v1alpha1.NodeShard
	// Unreadable is set if a field held what its Go type cannot. The others are filled in.
	Unreadable error
}

// Source follows the NodeShards for as long as the cluster serves them. It is
// safe for concurrent use.
type Source struct {
	apis *served.Follower

	mu       sync.Mutex
	objects  map[string]Object
	watchers []func()
}

// NewSource returns a Source that apis, which has not started yet, keeps current.
func NewSource(apis *served.Follower) *Source {
	s := &Source{apis: apis, objects: map[string]Object{}}
	apis.Follow(Kind, served.Handler{
		Set: func(u *unstructured.Unstructured) {
			s.change(func() { s.objects[u.GetName()] = decode(u) })
		},
		Delete:  func(name cache.ObjectName) { s.change(func() { delete(s.objects, name.Name) }) },
		Dropped: func() { s.change(func() { clear(s.objects) }) },
	})
	return s
}

func decode(u *unstructured.Unstructured) Object {
	obj := Object{NodeShard: &v1alpha1.NodeShard{}}
	text, err := u.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, obj.NodeShard)
	}
	obj.Name, obj.Unreadable = u.GetName(), err
	return obj
}

func (s *Source) change(apply func()) {
	s.mu.Lock()
	apply()
	watchers := s.watchers
	s.mu.Unlock()
	for _, changed := range watchers {
		changed()
	}
}

// Watch calls changed, which must not block, after each later change.
func (s *Source) Watch(changed func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, changed)
}

// HasSynced reports whether the shards that existed at the start are known.
func (s *Source) HasSynced() bool { return s.apis.HasSynced() }

// Objects returns the shards, in no order.
func (s *Source) Objects() []Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.objects))
}

// Schedulers returns whose the shards are.
func (s *Source) Schedulers() Schedulers {
	schedulers := Schedulers{}
	for _, obj := range s.Objects() {
		schedulers[obj.Name] = obj.Spec.SchedulerName
	}
	return schedulers
}
