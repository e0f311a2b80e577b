package workload

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/utils/ptr"
)

// SetPriorityClass adds, updates or removes a PriorityClass. It reports whether all pods have to be resolved again.
func (r *Registry) SetPriorityClass(obj *schedulingv1.PriorityClass, exists bool) bool {
	wasDefault := r.isGlobalDefault(obj.Name)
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
	return wasDefault != r.isGlobalDefault(obj.Name)
}

func (r *Registry) isGlobalDefault(name string) bool {
	class := r.priorityClasses[name]
	return class != nil && class.GlobalDefault
}

func (r *Registry) settlePriority(g *Gang) {
	g.class, g.NeverPreempts = groupClass{}, false
	if group := g.Group; group != nil {
		if class := r.priorityClasses[group.PriorityClassName]; class != nil {
			g.class, g.NeverPreempts = groupClass{value: class.Value, set: true}, ptr.Deref(class.PreemptionPolicy, "") == v1.PreemptNever
		}
		// The API server gives a Kubernetes PodGroup a priority even if it names no class.
		if group.Priority != nil {
			g.class = groupClass{value: *group.Priority, set: true}
		}
		g.class.listed = g.class.set && !g.Split() && g.RunsIn(g.Queue) &&
			r.accounts.Queue(g.Queue).Lists(group.PriorityClassName) && r.MayUse(g.Key.Namespace, g.Queue)
		g.NeverPreempts = g.NeverPreempts || group.NeverPreempts
	}
	if len(g.priorities) > 0 {
		own, enough := slices.Sorted(maps.Keys(g.priorities)), 1
		if g.Group != nil {
			enough = g.Group.MinMember
		}
		g.Turn, g.Lowest = own[len(own)-1], g.class.applyTo(own[0])
		for _, priority := range slices.Backward(own) {
			if enough > 0 {
				g.Priority, enough = g.class.applyTo(priority), enough-g.priorities[priority]
			}
		}
	}
	if g.class.set {
		g.Turn = g.class.value
	}
}

// settleClass works out what a pod's queue makes of its priority class.
func (r *Registry) settleClass(p *Pod) {
	p.Critical, p.ClassForbidden = false, false
	system := p.Priority() >= scheduling.SystemCriticalPriority
	if !system && !r.accounts.ListsClasses() {
		return
	}
	queue, class := r.accounts.Queue(p.Queue()), p.Object.Spec.PriorityClassName
	p.Critical = system && (p.Object.Namespace == metav1.NamespaceSystem || queue.Lists(class) || p.Gang != nil && p.Gang.class.listed)
	// Admission gives the global default to a pod that names no class.
	p.ClassForbidden = class != "" && queue.Forbids(class) && !r.isGlobalDefault(class)
}
