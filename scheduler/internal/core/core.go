// Package core decides. It takes the cluster's events and returns decisions,
// and never talks to the API server, so the live scheduler, simulations,
// benchmarks and tests all drive the same code.
//
// A pod's way: Update sorts it into a class and a line of the queue (pods.go).
// Next takes the line whose turn it is (next.go), has the class's ranking
// propose a node and upstream approve it (place.go), and holds the room. If no
// node will do, it tries preemption (preempt.go) and puts the line to sleep
// (wait.go) until a change that could help (wake.go).
package core

import (
	"context"
	"math/rand/v2"
	"reflect"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Options configure a Core.
type Options struct {
	// Name is the spec.schedulerName of the pods to place.
	Name string
	// Config has its defaults set.
	Config configv1alpha1.Scheduler
	Clock  clock.PassiveClock
	Random *rand.Rand
	// Informers and Client are for upstream's volume and device plugins.
	Informers *informers.Factory
	Client    kubernetes.Interface
	// Errands is nil where there is no API server.
	Errands Errands
}

// Errands is work that the core asks for and does not wait for.
type Errands interface {
	// LookUpOwner has OwnerAbsent called if the API server has no such owner.
	LookUpOwner(ctx context.Context, c *class.Class)
	// ReleaseDevices calls Release on the claims of a pod that fits nowhere.
	ReleaseDevices(ctx context.Context, claims *upstream.Claims)
	// Audit is offered each decision without claims or a nomination. node is empty
	// for "fits nowhere". ask is dear, and valid only during the call.
	Audit(ctx context.Context, node string, ask func() upstream.Question)
}

// Core is the scheduler's state and logic. Only one goroutine may use it.
type Core struct {
	Options

	Plugins *upstream.Plugins

	cluster  *cluster.Cluster
	classes  *class.Registry
	rankings *ranking.Cache
	queue    *queue.Queue
	chooser  preempt.Chooser

	pods map[types.UID]*record
	// told counts the waiting pods by the reason that they were given.
	told map[string]int
	// outbox holds decisions that are made but not yet returned.
	outbox []Decision
	// awaitingOwner are the lines that are delayed until their owner is seen.
	awaitingOwner []*queue.Line
	waker         waker
}

// New returns a Core that knows of nothing yet. Its plugins stop when ctx ends.
func New(ctx context.Context, opts Options) (*Core, error) {
	state := cluster.New()
	plugins, err := upstream.New(ctx, upstream.Options{
		Profile:   opts.Config.Profile,
		Client:    opts.Client,
		Informers: opts.Informers,
		Storage:   state,
	})
	if err != nil {
		return nil, err
	}
	return &Core{
		Options:  opts,
		Plugins:  plugins,
		cluster:  state,
		classes:  class.NewRegistry(plugins),
		rankings: ranking.NewCache(state, plugins.Profile, int(*opts.Config.MaxRankings), opts.Random),
		queue:    queue.New(),
		chooser:  preempt.Chooser{Budgets: preempt.Budgets{}},
		pods:     map[types.UID]*record{},
		told:     map[string]int{},
	}, nil
}

// Kinds returns an example of each kind of which the core keeps its own record.
// Volumes and devices come through Plugins.WatchClaims.
func Kinds() []runtime.Object {
	return []runtime.Object{
		&v1.Node{}, &v1.Pod{}, &v1.Namespace{}, &policyv1.PodDisruptionBudget{},
		&v1.Service{}, &v1.ReplicationController{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{},
	}
}

// Keeps reports whether an object is of one of Kinds.
func Keeps(obj runtime.Object) bool { return keptTypes.Has(reflect.TypeOf(obj)) }

var keptTypes = func() sets.Set[reflect.Type] {
	kept := sets.New[reflect.Type]()
	for _, kind := range Kinds() {
		kept.Insert(reflect.TypeOf(kind))
	}
	return kept
}()

// Update takes one event: before is nil for an addition and after for a deletion.
// The objects are kept and never changed.
func (c *Core) Update(ctx context.Context, before, after runtime.Object) {
	obj, exists := after, after != nil
	if !exists {
		obj = before
	}
	switch obj := obj.(type) {
	case *v1.Pod:
		// A watch that was broken shows a pod made again under its name as an update.
		if old, ok := before.(*v1.Pod); ok && (!exists || old.UID != obj.UID) {
			c.deletePod(ctx, old.UID)
		}
		if exists {
			c.setPod(ctx, obj)
		}
	case *v1.Node:
		setOrDelete(exists, func() { c.cluster.SetNode(obj) }, func() { c.deleteNode(ctx, obj.Name) })
	case *v1.Namespace:
		setOrDelete(exists, func() { c.cluster.SetNamespace(obj.Name, obj.Labels) }, func() { c.cluster.DeleteNamespace(obj.Name) })
	case *policyv1.PodDisruptionBudget:
		setOrDelete(exists, func() { c.chooser.Budgets.Set(obj) }, func() { c.chooser.Budgets.Delete(obj) })
	case *v1.Service, *v1.ReplicationController, *appsv1.ReplicaSet, *appsv1.StatefulSet:
		if c.classes.SetSelector(obj, exists) {
			c.selectorsChanged()
		}
	case *resourcev1.DeviceClass:
		c.classes.DeviceClassesChanged()
		c.wakeAll(c.queue.Asleep())
	default:
		c.claimsChanged(ctx, before, after)
	}
}

func setOrDelete(exists bool, set, remove func()) {
	if exists {
		set()
	} else {
		remove()
	}
}

// Deadline returns the time at which to call Next though no event has come.
func (c *Core) Deadline() (deadline time.Time, ok bool) {
	consider := func(t time.Time) {
		if !ok || t.Before(deadline) {
			deadline, ok = t, true
		}
	}
	if t, delayed := c.queue.NextDelayed(); delayed {
		consider(t)
	}
	if t, idle := c.rankings.IdleSince(); idle {
		consider(t.Add(c.Config.RankingIdleTime.Duration))
	}
	if t, idle := c.classes.IdleSince(); idle {
		consider(t.Add(c.Config.RankingIdleTime.Duration))
	}
	return deadline, ok
}

// Stats are the core's current counts.
type Stats struct {
	Classes, Rankings int
	// Waiting counts pods by the reason that they were given, and under "" those with none yet.
	// It is valid until the core is next used.
	Waiting map[string]int
}

// Stats returns the current counts.
func (c *Core) Stats() Stats {
	return Stats{Classes: c.classes.Len(), Rankings: c.rankings.Len(), Waiting: c.told}
}
