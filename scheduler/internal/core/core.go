// Package core decides. It takes the cluster's events and returns decisions,
// and never talks to the API server, so the live scheduler, simulations,
// benchmarks and tests all drive the same code.
//
// A pod's way: Update files it under its queue and gang, and puts it in a line
// (pods.go, filing.go, lines.go). Next takes the line whose turn it is (next.go).
// For each pod a ranking proposes a node and upstream approves it (place.go); a
// gang does that for all of its minimum in one transaction (gangstart.go). If
// there is no room it tries evictions (preempt.go), and puts the line to sleep
// (wait.go) until a change that could help (wake.go).
package core

import (
	"context"
	"math/rand/v2"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/packing"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/share"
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
	// Usable says whether a node is in this scheduler's shard. With nil, all are.
	Usable func(*v1.Node) bool

	// The rest is nil where there is no API server.
	Errands Errands
	// Board is told how gangs and queues stand.
	Board *verdict.Board
	// HasTurn says whether pods may be placed now in a queue that has a cap. If not, TurnCame must follow.
	HasTurn func(queue string) bool
	// CountWaiting is told of each change in the number of waiting pods.
	CountWaiting func(Waiting, int)
}

// Errands is work that the core asks for and does not wait for.
type Errands interface {
	// LookUpOwner reads a pod's controller, and has OwnerLookedUp called.
	LookUpOwner(ctx context.Context, namespace string, owner metav1.OwnerReference)
	// ConfirmGroup reads a gang's minimum, and has GroupConfirmed called.
	ConfirmGroup(ctx context.Context, key gang.Key, workload *gang.Workload)
	// ReleaseDevices calls Release on the claims of a pod that fits nowhere.
	ReleaseDevices(ctx context.Context, claims *upstream.Claims)
	// Audit is offered each decision that kube-scheduler would make alike. node is
	// empty for "fits nowhere". ask is dear, and valid only during the call.
	Audit(ctx context.Context, node string, ask func() upstream.Question)
}

// Core is the scheduler's state and logic. Only one goroutine may use it.
type Core struct {
	Options

	Plugins *upstream.Plugins

	cluster  *cluster.Cluster
	classes  *class.Registry
	rankings *ranking.Cache
	ledger   *share.Ledger
	queue    *queue.Queue
	chooser  preempt.Chooser
	mix      *packing.Mix
	quotas   quotas

	pods   map[types.UID]*record
	owners owners
	gangs  gangs
	// peers are the names of the other Stencil instances.
	peers sets.Set[string]
	// refileAll is set by a rare change that may move any pod to another queue or gang.
	refileAll bool

	// lone is the attempt in hand for a pod that goes alone. It is kept here to save an allocation.
	lone attempt
	// outbox holds decisions that are made but not yet returned.
	outbox    []Decision
	waker     waker
	publisher publisher
}

// New returns a Core that knows of nothing yet. Its plugins stop when ctx ends.
func New(ctx context.Context, opts Options) (*Core, error) {
	state, ledger, mix := cluster.New(), share.NewLedger(), packing.NewMix()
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
		rankings: ranking.NewCache(state, plugins.Profile, mix, int(*opts.Config.MaxRankings), opts.Random),
		ledger:   ledger,
		queue:    queue.New(ledger),
		chooser:  preempt.Chooser{Budgets: preempt.Budgets{}},
		mix:      mix,
		quotas:   quotas{},
		pods:     map[types.UID]*record{},
		owners:   newOwners(),
		gangs:    newGangs(),
		waker:    waker{sharesReviewed: opts.Clock.Now()},
	}, nil
}

// Deadline returns the time at which to call Next though no event has come, or zero.
func (c *Core) Deadline() time.Time {
	deadline := earliest(c.rankings.IdleSince(), c.classes.IdleSince())
	if !deadline.IsZero() {
		deadline = deadline.Add(c.Config.RankingIdleTime.Duration)
	}
	for _, t := range []time.Time{c.queue.NextDelayed(), c.gangs.reviewAt, c.shareReviewTime(), c.publishTime()} {
		deadline = earliest(deadline, t)
	}
	return deadline
}

// earliest reads the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Sizes returns the number of classes and of rankings that are kept.
func (c *Core) Sizes() (classes, rankings int) { return c.classes.Len(), c.rankings.Len() }
