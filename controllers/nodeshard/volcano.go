package nodeshard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/revision"
	"github.com/stencil-scheduler/stencil/internal/served"
)

var volcanoKind = schema.GroupVersionKind{Group: "shard.volcano.sh", Version: "v1alpha1", Kind: "NodeShard"}

// mirror keeps a NodeShard of Volcano's for each of some schedulers, under that
// scheduler's name. Stencil writes its nodesDesired, and Volcano its nodesInUse.
type mirror struct {
	client     client.Client
	apis       *served.Follower
	schedulers []string

	mu     sync.Mutex
	images map[string]image
}

type image struct {
	object         *unstructured.Unstructured
	desired, inUse sets.Set[string]
}

func newMirror(c client.Client, apis *served.Follower, schedulers []string, changed func()) *mirror {
	m := &mirror{client: c, apis: apis, schedulers: schedulers, images: map[string]image{}}
	if len(schedulers) == 0 {
		return m
	}
	forget := func(names ...string) {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, name := range names {
			delete(m.images, name)
		}
		changed()
	}
	apis.Follow(volcanoKind, served.Handler{
		Set:     func(u *unstructured.Unstructured) { m.set(u); changed() },
		Delete:  func(name cache.ObjectName) { forget(name.Name) },
		Dropped: func() { forget(schedulers...) },
	})
	return m
}

func (m *mirror) mirrors(scheduler string) bool { return slices.Contains(m.schedulers, scheduler) }

func (m *mirror) set(u *unstructured.Unstructured) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.images[u.GetName()].object
	if !m.mirrors(u.GetName()) || old != nil && !revision.Reached(u.GetResourceVersion(), old.GetResourceVersion()) {
		return
	}
	desired, _, _ := unstructured.NestedStringSlice(u.Object, "spec", "nodesDesired")
	inUse, _, _ := unstructured.NestedStringSlice(u.Object, "status", "nodesInUse")
	m.images[u.GetName()] = image{u, sets.New(desired...), sets.New(inUse...)}
}

// holds reports whether a scheduler of Volcano's, other than the one named, may still use a node.
func (m *mirror) holds(node, except string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for scheduler, i := range m.images {
		if scheduler != except && (i.desired.Has(node) || i.inUse.Has(node)) {
			return true
		}
	}
	return false
}

// publish writes each list that differs. It makes an object only for a scheduler that has a shard.
func (m *mirror) publish(ctx context.Context, shards map[string]planned, c census) error {
	var errs []error
	for _, scheduler := range m.schedulers {
		m.mu.Lock()
		was, exists := m.images[scheduler]
		m.mu.Unlock()
		desired := sets.New(c.resting[scheduler]...)
		if exists && was.desired.Equal(desired) || !exists && !hasShard(shards, scheduler) {
			continue
		}
		if err := m.write(ctx, scheduler, was.object, sets.List(desired)); err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", volcanoKind.GroupKind(), scheduler, err))
		}
	}
	return errors.Join(errs...)
}

func (m *mirror) write(ctx context.Context, name string, base *unstructured.Unstructured, nodes []string) error {
	if !m.apis.Serves(volcanoKind.GroupKind()) {
		return errors.New("the cluster does not serve this kind: install Volcano, or empty shards.volcanoSchedulers")
	}
	u := base.DeepCopy()
	if u == nil {
		u = &unstructured.Unstructured{}
		u.SetGroupVersionKind(volcanoKind)
		u.SetName(name)
	}
	err := unstructured.SetNestedStringSlice(u.Object, nodes, "spec", "nodesDesired")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if base == nil {
		err = m.client.Create(ctx, u)
	} else {
		err = m.client.Patch(ctx, u, client.MergeFrom(base))
	}
	if err == nil {
		m.set(u)
	}
	return loop.IgnoreStale(client.IgnoreAlreadyExists(err))
}

func hasShard(shards map[string]planned, scheduler string) bool {
	for _, s := range shards {
		if s.Spec.SchedulerName == scheduler {
			return true
		}
	}
	return false
}
