package workload

import (
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Registry holds the gangs, and what decides a pod's gang and queue. The scheduler
// resolves those itself, so that a pod that admission missed escapes neither.
type Registry struct {
	gangs           map[gang.Key]*Gang
	priorityClasses map[string]*schedulingv1.PriorityClass
	namespaces      map[string]namespace
	accounts        *quota.Tree
	owners
	runs     runs
	arrivals uint64
	ids      ids

	changedPods, settledPods []*Pod
	changedGangs             []*Gang
	stalled                  sets.Set[*Gang]
	// inherits is set until the first Settle, and the first of each term. tookOver is set for the latter.
	inherits, tookOver bool
}

// NewRegistry returns an empty Registry. Without lookUpOwners, an owner that has not been seen does not exist.
func NewRegistry(accounts *quota.Tree, lookUpOwners bool) *Registry {
	return &Registry{
		gangs: map[gang.Key]*Gang{}, priorityClasses: map[string]*schedulingv1.PriorityClass{}, namespaces: map[string]namespace{},
		accounts: accounts, inherits: true,
		owners: newOwners(lookUpOwners), runs: runs{}, stalled: sets.New[*Gang](),
	}
}

// Gang returns the gang that has a group or a member under a key, or nil.
func (r *Registry) Gang(key gang.Key) *Gang { return r.gangs[key] }

// Gangs yields all gangs in no order.
func (r *Registry) Gangs() iter.Seq[*Gang] { return maps.Values(r.gangs) }

// Add gives a new pod its place in the order of age. Resolve must follow.
func (r *Registry) Add(p *Pod, obj *v1.Pod) {
	r.arrivals++
	p.Object, p.age = obj, Age{obj.CreationTimestamp.Unix(), r.arrivals}
	p.ID, p.priority = r.ids.take(), corev1helpers.PodPriority(obj)
}

// Resolve finds a pod's gang and queue, after any change to its Object or Scheduler.
func (r *Registry) Resolve(p *Pod) {
	var (
		g                     *Gang
		o                     owner
		asked, queue          string
		pinned, unpreemptible bool
	)
	switch p.Scheduler {
	case ThisInstance:
		g, o = r.gangOf(p)
		asked, pinned = r.askedBy(p, g, o.Queue)
		queue, unpreemptible = r.queueOf(p, asked), r.accounts.AnyDefined() && r.isUnpreemptible(p, o, g)
	case OtherInstance:
		key, _ := gang.Named(p.Object)
		asked, pinned = r.askedBy(p, r.gangs[key], "")
		queue = r.queueOf(p, asked)
	case OtherScheduler:
	}
	r.Touch(p)
	p.askedQueue = asked
	var seat gang.Seat
	if g != nil {
		seat = g.Group.SeatOf(p.Object)
	}
	if p.Scheduler == ThisInstance {
		r.resolveLifetime(p, g, &o, seat)
	}
	if g == p.Gang && seat == p.Seat && queue == p.namedQueue && o.top == p.topOwner && pinned == p.pinned && unpreemptible == p.Unpreemptible {
		return
	}
	r.leaveGang(p)
	p.Seat, p.namedQueue, p.topOwner, p.pinned, p.Unpreemptible = seat, queue, o.top, pinned, unpreemptible
	r.joinGang(p, g)
}

func (r *Registry) isUnpreemptible(p *Pod, o owner, g *Gang) bool {
	if asks, says := gang.Unpreemptible(p.Object); says {
		return asks
	}
	return o.Unpreemptible || g != nil && g.Group != nil && g.Group.Unpreemptible
}

func (r *Registry) openGang(key gang.Key) *Gang {
	g := r.gangs[key]
	if g == nil {
		g = &Gang{Key: key, members: sets.New[*Pod](), census: newCensus()}
		r.gangs[key] = g
		r.TouchGang(g)
	}
	return g
}

func (r *Registry) joinGang(p *Pod, g *Gang) {
	p.Gang, p.confirmed = g, false
	if g != nil {
		g.members.Insert(p)
		g.Interrupted = false
		g.count(p, 1)
		g.noteStart()
		r.TouchGang(g)
	}
}

func (r *Registry) leaveGang(p *Pod) {
	if g := p.Gang; g != nil {
		p.Gang = nil
		g.members.Delete(p)
		g.count(p, -1)
		r.TouchGang(g)
		if len(g.members) == 0 && isStandIn(g.Group) {
			g.Group = nil
		}
	}
}

// SetState sets a pod's State and Demand.
func (r *Registry) SetState(p *Pod, state State, demand resources.Demand) {
	if state == p.State && slices.Equal(demand, p.Demand) {
		return
	}
	r.Touch(p)
	g := p.Gang
	if g != nil {
		g.count(p, -1)
	}
	switch {
	case p.State == Waiting && state == Binding:
		r.pin(p)
		if !p.GoesAlone() && g.Group != nil {
			g.granted, g.Restarted = g.Group.MinMember, false
		}
	case demand == nil:
		p.pinned = false
	}
	p.State, p.Demand = state, demand
	if g != nil {
		g.count(p, 1)
		g.noteStart()
		r.TouchGang(g)
	}
}

// Remove forgets a pod that is gone.
func (r *Registry) Remove(p *Pod) {
	r.dropMissing(p)
	r.leaveGang(p)
	r.SetState(p, Inactive, nil)
	r.Touch(p)
	r.ids.released = append(r.ids.released, p.ID)
}

// Touch has the next Settle report a pod.
func (r *Registry) Touch(p *Pod) {
	if !p.changed {
		p.changed = true
		r.changedPods = append(r.changedPods, p)
	}
}

// TouchGang has the next Settle look at a gang.
func (r *Registry) TouchGang(g *Gang) {
	if !g.changed {
		g.changed = true
		r.changedGangs = append(r.changedGangs, g)
	}
}

// SetGroup adds or updates a PodGroup, or with nil removes it. Its members keep running.
func (r *Registry) SetGroup(key gang.Key, group *gang.Group) {
	g := r.openGang(key)
	old := g.Group
	g.setGroup(group)
	another := old == nil || group == nil || old.UID != group.UID
	if another {
		g.Started, g.wasWhole, g.Restarted = false, false, false
	}
	// The record of a start may come in a later version than the group's first.
	g.readStatus = g.readStatus || another || group.Started && !old.Started
	r.TouchGang(g)
	if another || old.Queue != group.Queue || old.Unpreemptible != group.Unpreemptible || old.Preemptible != group.Preemptible || !sameRoles(old, group) {
		r.resolveAll(g.members)
	}
	g.noteStart()
}

// resolveAll goes by age, so that a simulation does not depend on the order of a map.
func (r *Registry) resolveAll(pods sets.Set[*Pod]) {
	for _, p := range slices.SortedFunc(maps.Keys(pods), CompareAge) {
		r.Resolve(p)
	}
}

// ResolveAgain is Resolve after a change to a namespace or a queue, which may also allow a pod's gang more or less.
func (r *Registry) ResolveAgain(p *Pod) {
	r.Resolve(p)
	if p.Gang != nil {
		r.TouchGang(p.Gang)
	}
}
