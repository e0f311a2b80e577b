// Package peers is what the Stencil processes of a cluster know of each other,
// through their Leases: which instances exist, which have a leader, and who has
// a job that only one may do.
package peers

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	coordinationinformers "k8s.io/client-go/informers/coordination/v1"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/revision"
)

// ControllersLease elects the leader of the processes that run no scheduler. No
// scheduler's name has a dot.
const ControllersLease = "controllers.stencil.sh"

// requestTimeout bounds a read or write of a Lease.
const requestTimeout = 5 * time.Second

// Peers follows the Leases. It is safe for concurrent use.
type Peers struct {
	identity func() string
	leases   coordinationclient.LeaseInterface
	informer cache.SharedIndexInformer
	synced   cache.InformerSynced
	clock    clock.Clock

	mu        sync.Mutex
	sightings map[string]sighting
	instances sets.Set[string]
	watchers  []func()
	// news is closed, and replaced, when any Lease changes.
	news chan struct{}
}

// sighting is the latest version of a Lease, and when this process first saw it.
type sighting struct {
	lease *coordinationv1.Lease
	at    time.Time
	// renewing says that an earlier version was seen, so at is when this one was written.
	renewing bool
}

// New returns the Peers of a process. identity gives the name under which it
// leads, which is another one in each term.
func New(client kubernetes.Interface, identity func() string, clock clock.Clock) (*Peers, error) {
	p := &Peers{
		identity: identity, clock: clock, leases: client.CoordinationV1().Leases(v1alpha1.SystemNamespace),
		informer:  coordinationinformers.NewLeaseInformer(client, v1alpha1.SystemNamespace, 0, nil),
		sightings: map[string]sighting{}, instances: sets.New[string](), news: make(chan struct{}),
	}
	set := func(obj any) {
		if lease, ok := obj.(*coordinationv1.Lease); ok {
			p.see(lease.Name, lease)
		}
	}
	registration, err := p.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    set,
		UpdateFunc: func(_, obj any) { set(obj) },
		DeleteFunc: func(obj any) {
			if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
				p.see(name.Name, nil)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	p.synced = registration.HasSynced
	return p, nil
}

// NeedLeaderElection is false, since a standby keeps its state warm.
func (*Peers) NeedLeaderElection() bool { return false }

// Start follows the Leases until ctx ends.
func (p *Peers) Start(ctx context.Context) error {
	p.informer.RunWithContext(ctx)
	return nil
}

// HasSynced reports whether the Leases that existed at the start are known.
func (p *Peers) HasSynced() bool { return p.synced() }

// Instances returns the scheduler names, aliases included, under which Stencil runs or has run.
func (p *Peers) Instances() sets.Set[string] {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.instances)
}

// IsInstance reports whether a name is among Instances.
func (p *Peers) IsInstance(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.instances.Has(name)
}

// Watch calls changed, which must not block, after each later change to Instances.
func (p *Peers) Watch(changed func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = append(p.watchers, changed)
}

// see takes a version of a Lease, or nil for one that is gone. The watch may
// bring one that a request has already overtaken.
func (p *Peers) see(name string, lease *coordinationv1.Lease) {
	p.mu.Lock()
	last, known := p.sightings[name]
	switch {
	case lease == nil:
		delete(p.sightings, name)
	case known && revision.Reached(last.lease.ResourceVersion, lease.ResourceVersion):
		p.mu.Unlock()
		return
	default:
		p.sightings[name] = sighting{lease: lease, at: p.clock.Now(), renewing: known}
	}
	close(p.news)
	p.news = make(chan struct{})

	var tell []func()
	if !slices.Equal(namesOf(last.lease), namesOf(lease)) {
		tell, p.instances = p.watchers, sets.New[string]()
		for _, s := range p.sightings {
			p.instances.Insert(namesOf(s.lease)...)
		}
	}
	p.mu.Unlock()
	for _, changed := range tell {
		changed()
	}
}

func namesOf(lease *coordinationv1.Lease) []string {
	if lease == nil || !isScheduler(lease) {
		return nil
	}
	return append(AliasesOf(lease), lease.Name)
}

// AliasesOf returns those that a scheduler has written on its Lease.
func AliasesOf(lease metav1.Object) []string {
	return strings.FieldsFunc(lease.GetAnnotations()[v1alpha1.AliasesAnnotation], func(r rune) bool { return r == ',' })
}

func isScheduler(lease metav1.Object) bool {
	return lease.GetLabels()[v1alpha1.SchedulerLabel] == lease.GetName()
}
