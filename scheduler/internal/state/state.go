// Package state is all that the scheduler knows, and its only writer. Events go
// in, and Settle gives out what they changed. A Transaction tries placements in
// place, and nothing hears of one that is undone. The package decides nothing.
package state

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/devices"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/packing"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/topology"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Options configure a State.
type Options struct {
	// Name is the spec.schedulerName of the pods to place.
	Name string
	// Config has its defaults set.
	Config configv1alpha1.Scheduler
	Clock  clock.PassiveClock
	// Informers and Client are for upstream's volume and device plugins. Without a
	// Client, a pod's owner that has not been seen is taken not to exist.
	Informers *informers.Factory
	Client    kubernetes.Interface
	// Usable says whether a node is in this scheduler's shard. With nil, all are.
	Usable func(*v1.Node) bool
}

// State is for one goroutine. Other packages only read its parts.
type State struct {
	Options
	Plugins      *upstream.Plugins
	Cluster      *cluster.Cluster
	Topology     *topology.Index
	Classes      *class.Registry
	Workloads    *workload.Registry
	Quota        *quota.Tree
	Devices      *devices.Catalog
	Reservations *reservation.Book
	Budgets      Budgets
	tiers        tiers
	// Mix is the requests for GPUs that have been seen.
	Mix *packing.Mix
	// GivesWay is set while other schedulers' Bindings are not reviewed.
	GivesWay bool

	pods    map[types.UID]*Pod
	byID    workload.Table[*Pod]
	waiting workload.Table[bool]
	// instances are the names of the other Stencil instances.
	instances sets.Set[string]
	// charges are what each reservation has been charged to its queue.
	charges map[*reservation.Reservation]quota.Charge

	claimUsers claimUsers
	releases   map[types.NamespacedName]release
	// resourceQuotas are by namespace and name.
	resourceQuotas map[string]map[string]*v1.ResourceQuota
	// protections are in the order of their ends.
	protections []protection
	// vacancies are the rooms that members have left since the last Settle.
	vacancies map[*workload.Gang][]*reservation.Room
	// backfilled are the pods that have to be gone by a time. None has to be evicted before nextOverstay.
	backfilled   sets.Set[*Pod]
	nextOverstay time.Time
	// guests counts the preemptible pods that yield to each Reservation, by its name.
	guests map[string]int
	// defragmenting are the queues whose work may be moved. Some of the destinations may have ended.
	defragmenting sets.Set[string]
	destinations  []*reservation.Reservation
	// moving are the pods that have a destination, and have yet to leave their nodes.
	moving []*Pod
	// committed is the last Transaction that was. The next one takes its memory.
	committed *Transaction

	// The rest is work that is put off until Settle.
	changes Changes
	cursor  cluster.Cursor
	// unresolved are the namespaces whose pods may belong in another gang or queue. Empty stands for all.
	unresolved sets.Set[string]
	// unresolvedQueues have changed in who may use them.
	unresolvedQueues           sets.Set[string]
	records                    []*v1alpha1.Reservation
	hasRecords, classesChanged bool
	// setbacks are the Reclaims of pods that have been evicted.
	setbacks      map[kin]*Reclaims
	turnsReviewed time.Time
	// lastEarlyEnd is when a pod last ended hours before its deadline.
	lastEarlyEnd time.Time
}

// New returns a State that knows of nothing yet. Its plugins stop when ctx ends.
func New(ctx context.Context, opts Options) (*State, error) {
	nodes := cluster.New()
	nodes.GPULockOff = !*opts.Config.SharedGPUs
	plugins, err := upstream.New(ctx, upstream.Options{Profile: opts.Config.Profile, Client: opts.Client, Informers: opts.Informers, Cluster: nodes})
	if err != nil {
		return nil, err
	}
	accounts := quota.NewTree(opts.Clock, opts.Config.UsageHalfLife.Duration)
	return &State{
		Options:   opts,
		Plugins:   plugins,
		Cluster:   nodes,
		Topology:  topology.NewIndex(nodes, opts.Config.TopologyLevels),
		Classes:   class.NewRegistry(plugins),
		Workloads: workload.NewRegistry(accounts, opts.Client != nil),
		Quota:     accounts,
		Devices:   devices.NewCatalog(),
		setbacks:  map[kin]*Reclaims{}, claimUsers: claimUsers{},
		releases:         map[types.NamespacedName]release{},
		resourceQuotas:   map[string]map[string]*v1.ResourceQuota{},
		Reservations:     reservation.NewBook(nodes),
		tiers:            tiers{},
		Mix:              packing.NewMix(),
		pods:             map[types.UID]*Pod{},
		charges:          map[*reservation.Reservation]quota.Charge{},
		backfilled:       sets.New[*Pod](),
		guests:           map[string]int{},
		defragmenting:    sets.New[string](),
		cursor:           nodes.Now(),
		unresolved:       sets.New[string](),
		unresolvedQueues: sets.New[string](),
	}, nil
}

// Pod returns what is known of a pod, or nil.
func (s *State) Pod(uid types.UID) *Pod { return s.pods[uid] }

// PodOf returns what is known of a placed pod. It is nil for one that a Transaction has assumed.
func (s *State) PodOf(placed *cluster.Pod) *Pod {
	if p := s.byID.Get(workload.ID(placed.Ref)); p != nil && p.Placed == placed {
		return p
	}
	return nil
}

// NodeOf returns that of a pod which holds room.
func (s *State) NodeOf(p *workload.Pod) *cluster.Node { return s.byID[p.ID].Placed.Node }

// Pods yields all pods in no order.
func (s *State) Pods() iter.Seq[*Pod] { return maps.Values(s.pods) }

func (s *State) waitingPods(yield func(*Pod) bool) {
	for id, waits := range s.waiting {
		if waits && !yield(s.byID[id]) {
			return
		}
	}
}

// KnowsBound reports whether an event has shown the pod as bound.
func (s *State) KnowsBound(pod *v1.Pod) bool {
	p := s.pods[pod.UID]
	return p != nil && p.Object.Spec.NodeName != ""
}

// BindsTo reports whether a placement on the node is decided, but not yet seen bound or failed.
func (s *State) BindsTo(node string) bool {
	n := s.Cluster.Node(node)
	return n != nil && slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return s.PodOf(p).Assumed() })
}

// BindsIn is BindsTo for a queue, with those below it.
func (s *State) BindsIn(queue string) bool {
	top := s.Quota.Queue(queue)
	for _, p := range s.pods {
		if p.Assumed() && (p.Queue() == queue || top != nil && top.Contains(s.Quota.Queue(p.Queue()))) {
			return true
		}
	}
	return false
}
