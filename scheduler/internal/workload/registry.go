package workload

import (
	"iter"
	"maps"
	"slices"
	"unique"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Registry holds the gangs, and what decides a pod's gang and queue. The scheduler
// resolves those itself, so that a pod that admission missed escapes neither.
type Registry struct {
	gangs           map[gang.Key]*Gang
	priorityClasses map[string]*schedulingv1.PriorityClass
	// namespaces have only the label that names a queue.
	namespaces map[string]map[string]string
	owners
	arrivals uint64
	ids      ids

	changedPods, settledPods []*Pod
	changedGangs             []*Gang
	halfBound                sets.Set[*Gang]
}

// NewRegistry returns an empty Registry. Without lookUpOwners, an owner that has not been seen does not exist.
func NewRegistry(lookUpOwners bool) *Registry {
	return &Registry{
		gangs: map[gang.Key]*Gang{}, priorityClasses: map[string]*schedulingv1.PriorityClass{}, namespaces: map[string]map[string]string{},
		owners: newOwners(lookUpOwners), halfBound: sets.New[*Gang](),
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
		g        *Gang
		queue    string
		topOwner types.UID
	)
	switch p.Scheduler {
	case ThisInstance:
		g, topOwner = r.gangOf(p)
		queue = r.queueNamedBy(p.Object, g)
	case OtherInstance:
		key, _ := gang.Named(p.Object)
		queue = r.queueNamedBy(p.Object, r.gangs[key])
	case OtherScheduler:
	}
	r.Touch(p)
	if g == p.Gang && queue == p.namedQueue && topOwner == p.topOwner {
		return
	}
	if g != nil && p.State.Holds() && queue != p.namedQueue {
		g.queueFixed = false // An administrator can still move a namespace.
	}
	r.leaveGang(p)
	p.namedQueue, p.topOwner = queue, topOwner
	r.joinGang(p, g)
}

func (r *Registry) queueNamedBy(pod *v1.Pod, g *Gang) string {
	var group *gang.Group
	if g != nil {
		group = g.Group
	}
	return gang.QueueName(pod, group, r.namespaces[pod.Namespace])
}

func (r *Registry) gangOf(p *Pod) (*Gang, types.UID) {
	o := r.ownerOf(p)
	if key, named := gang.Named(p.Object); named {
		return r.openGang(key), o.top
	}
	switch {
	case o.workload.UID != "" && (o.annotated || gang.Annotated(p.Object)):
		g := r.openGang(o.group)
		if g.Workload == nil {
			g.Workload = new(o.workload)
		}
		return g, o.top
	case p.missing != nil && p.Gang != nil:
		return p.Gang, p.topOwner // An owner that is deleted first does not set its pods free.
	default:
		return nil, o.top
	}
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
	}
}

// SetState sets a pod's State and Demand.
func (r *Registry) SetState(p *Pod, state State, demand resources.Demand) {
	if state == p.State && slices.Equal(demand, p.Demand) {
		return
	}
	r.Touch(p)
	g := p.Gang
	if g == nil {
		p.State, p.Demand = state, demand
		return
	}
	g.queueFixed = g.queueFixed || p.State == Waiting && state.Holds() && g.Queue != ""
	g.count(p, -1)
	p.State, p.Demand = state, demand
	g.count(p, 1)
	g.noteStart()
	r.TouchGang(g)
}

// Remove forgets a pod that is gone.
func (r *Registry) Remove(p *Pod) {
	r.dropMissing(p)
	r.leaveGang(p)
	r.SetState(p, Inactive, nil)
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
	g.Group, g.minResources = group, nil
	if group != nil {
		g.minResources = resources.AmountsOf(group.MinResources)
		// Operators add up all of their pods' resources, but a sum of these means nothing.
		delete(g.minResources, unique.Make(hami.ResourceMemoryPercent))
		delete(g.minResources, unique.Make(hami.ResourcePriority))
	}
	another := old == nil || group == nil || old.UID != group.UID
	g.Started = g.Started && !another
	// The record of a start may come in a later version than the group's first.
	g.readStatus = g.readStatus || another || group.Started && !old.Started
	g.noteStart()
	r.TouchGang(g)
	if another || old.Queue != group.Queue {
		r.resolveAll(g.members)
	}
}

// resolveAll goes by age, so that a simulation does not depend on the order of a map.
func (r *Registry) resolveAll(pods sets.Set[*Pod]) {
	for _, p := range slices.SortedFunc(maps.Keys(pods), CompareAge) {
		r.Resolve(p)
	}
}

// SetPriorityClass adds, updates or removes a PriorityClass.
func (r *Registry) SetPriorityClass(obj *schedulingv1.PriorityClass, exists bool) {
	if exists {
		r.priorityClasses[obj.Name] = obj
	} else {
		delete(r.priorityClasses, obj.Name)
	}
	for _, g := range r.gangs {
		if g.Group != nil && g.Group.PriorityClassName == obj.Name {
			r.TouchGang(g)
		}
	}
}

// SetNamespace takes a namespace's labels, and reports whether its pods have to be resolved again.
func (r *Registry) SetNamespace(name string, labels map[string]string) bool {
	before, queue := r.namespaces[name][v1alpha1.QueueLabel], labels[v1alpha1.QueueLabel]
	if queue == "" {
		delete(r.namespaces, name)
	} else {
		r.namespaces[name] = map[string]string{v1alpha1.QueueLabel: queue}
	}
	return queue != before
}
