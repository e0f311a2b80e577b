// Package nodeshard gives each NodeShard its nodes.
//
// Events keep the books of every node's load (books.go). Once they have paused
// (pace.go), one sync plans for the whole cluster (sync.go). The loop then takes
// each node that has to move through its hand-over (handover.go), and reports
// (status.go). While there is no NodeShard it handles no event and writes nothing.
package nodeshard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/peers"
	"github.com/stencil-scheduler/stencil/internal/served"
	"github.com/stencil-scheduler/stencil/internal/shard"
)

const (
	// breather gathers the answers to a batch of moves into one pass.
	breather = 50 * time.Millisecond
	// retryPause follows a write that failed.
	retryPause = 5 * time.Second
	// writeTimeout bounds a write.
	writeTimeout = 30 * time.Second
)

// Options configure the controller.
type Options struct {
	// Config has its defaults set.
	Config configv1alpha1.Shards
	Shards *shard.Source
	// APIs has not started yet.
	APIs    *served.Follower
	Peers   *peers.Peers
	Events  events.EventRecorder
	Metrics prometheus.Registerer
}

type controller struct {
	Options
	client  client.Client
	cache   cache.Cache
	clock   clock.Clock
	log     logr.Logger
	metrics *metrics
	volcano *mirror
	// signal has a token if the loop should look around.
	signal chan struct{}
}

// Add has mgr run the controller while it leads.
func Add(mgr manager.Manager, opts Options) error {
	c := &controller{
		Options: opts, client: mgr.GetClient(), cache: mgr.GetCache(), clock: clock.RealClock{},
		log: mgr.GetLogger().WithValues("controller", "shards"), metrics: newMetrics(opts.Metrics), signal: make(chan struct{}, 1),
	}
	c.volcano = newMirror(c.client, opts.APIs, opts.Config.VolcanoSchedulers, c.wake)
	opts.Shards.Watch(c.wake)
	return mgr.Add(c)
}

func (c *controller) wake() {
	select {
	case c.signal <- struct{}{}:
	default:
	}
}

// Start runs for one term.
func (c *controller) Start(ctx context.Context) error {
	if !toolscache.WaitForCacheSync(ctx.Done(), c.Shards.HasSynced) {
		return nil
	}
	// The last shard may have been deleted while no controller ran.
	needed, err := c.hasLeftovers(ctx)
	for ; err == nil && ctx.Err() == nil; needed = false {
		if needed || len(c.Shards.Objects()) > 0 {
			err = c.serve(ctx)
		} else {
			c.sleep(ctx, time.Time{})
		}
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Shutdown is no failure.
	}
	return err
}

func (c *controller) hasLeftovers(ctx context.Context) (bool, error) {
	var nodes v1.NodeList
	err := c.cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	return slices.ContainsFunc(nodes.Items, func(n v1.Node) bool { return hasRecord(&n) }), err
}

// tracker is the controller's state from the first shard until the last one's nodes are free.
type tracker struct {
	*controller
	books    *books
	planner  planner
	reporter reporter
}

func (c *controller) serve(ctx context.Context) error {
	t := &tracker{controller: c, books: newBooks(c.Config, c.clock, c.wake)}
	defer c.metrics.setNodes(nil, census{}) // The next to serve the shards may be another process.
	var synced []toolscache.InformerSynced
	for obj, handler := range map[client.Object]toolscache.ResourceEventHandler{
		&v1.Node{}: handlerOf(t.books.nodeChanged), &v1.Pod{}: handlerOf(t.books.podChanged),
	} {
		informer, err := c.cache.GetInformer(ctx, obj)
		if err != nil {
			return err
		}
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return err
		}
		defer func() { _ = informer.RemoveEventHandler(registration) }() // It fails only for another informer's.
		synced = append(synced, registration.HasSynced)
	}
	if !toolscache.WaitForCacheSync(ctx.Done(), synced...) {
		return errors.New("the caches did not sync")
	}
	for ctx.Err() == nil {
		next := instant.Earliest(t.syncIfDue(), t.advance(ctx), t.report(ctx))
		if next.IsZero() && len(t.planner.objects) == 0 {
			break
		}
		c.sleep(ctx, next)
	}
	return nil
}

// sleep waits for news, or until a time that is not zero.
func (c *controller) sleep(ctx context.Context, until time.Time) {
	var due <-chan time.Time
	if !until.IsZero() {
		due = c.clock.After(until.Sub(c.clock.Now()))
	}
	select {
	case <-c.signal:
		c.clock.Sleep(breather)
	case <-due:
	case <-ctx.Done():
	}
}

// handlerOf calls changed with nil before an addition and after a deletion.
func handlerOf[T any](changed func(before, after *T)) toolscache.ResourceEventHandler {
	typed := func(obj any) *T {
		if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
			obj = missed.Obj
		}
		t, _ := obj.(*T)
		return t
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(nil, typed(obj)) },
		UpdateFunc: func(before, after any) { changed(typed(before), typed(after)) },
		DeleteFunc: func(obj any) { changed(typed(obj), nil) },
	}
}
