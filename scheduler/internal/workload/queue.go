package workload

import (
	"cmp"
	"maps"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// queueOf resolves and authorises the queue of every pod, from the name that it asks for.
//
// A pod that waits keeps a queue that it may not use, and is refused for that. One that is
// placed cannot be, so it counts in its namespace's queue, or else the default one, or else in none.
func (r *Registry) queueOf(p *Pod, asked string) string {
	namespace := r.namespaces[p.Object.Namespace]
	if asked == v1alpha1.DefaultQueue {
		asked = namespace.queue()
	}
	if p.Object.Spec.NodeName == "" && !p.pinned {
		return asked
	}
	for _, name := range []string{asked, namespace.queue(), v1alpha1.DefaultQueue} {
		// Nobody reclaims from a missing queue. That spares the pods of a deleted one, and must be no way out of a namespace's.
		queue := r.accounts.Queue(name)
		if (queue.Exists() || namespace.ownQueue == "" || name == namespace.ownQueue) && queue.Selects(namespace.labels) {
			return name
		}
	}
	return ""
}

// DependsOn reports whether a change to who may use some queues could bear on a pod.
func (r *Registry) DependsOn(p *Pod, queues sets.Set[string]) bool {
	return p.Scheduler != OtherScheduler && len(queues) > 0 &&
		(queues.HasAny(p.Queue(), p.askedQueue, r.namespaces[p.Object.Namespace].queue()) || p.Queue() == "")
}

// MayUse reports whether a queue's namespaceSelector allows a namespace.
func (r *Registry) MayUse(namespace, queue string) bool {
	return r.accounts.Queue(queue).Selects(r.namespaces[namespace].labels)
}

type namespace struct {
	labels   labels.Set
	ownQueue string
	routes   bool
}

func (n namespace) queue() string { return cmp.Or(n.ownQueue, v1alpha1.DefaultQueue) }

// SetNamespace takes a namespace's labels, or nil if it is gone. It reports whether its pods have to be resolved again.
func (r *Registry) SetNamespace(name string, set labels.Set) bool {
	before := r.namespaces[name]
	if set == nil {
		delete(r.namespaces, name)
		delete(r.runs, name)
	} else {
		r.namespaces[name] = namespace{set, set[v1alpha1.QueueLabel], v1alpha1.Routes(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set}})}
	}
	return !maps.Equal(before.labels, set)
}

// askedBy returns the queue that a pod asks for, and whether it has to keep that. Once it takes
// room, no edit of its labels and no other group or member takes it out of a queue's cap.
func (r *Registry) askedBy(p *Pod, g *Gang, workloads string) (asked string, pinned bool) {
	if p.pinned {
		return p.askedQueue, true
	}
	if p.Object.Spec.NodeName != "" {
		switch recorded := p.Object.Annotations[v1alpha1.ChargedQueueAnnotation]; recorded {
		case "":
		case v1alpha1.NamespacesQueue:
			return v1alpha1.DefaultQueue, !podutil.IsPodTerminal(p.Object)
		default:
			return recorded, !podutil.IsPodTerminal(p.Object)
		}
	}
	var group *gang.Group
	if g != nil {
		group = g.Group
	}
	asked = gang.QueueOn(p.Object)
	if workloads != "" {
		asked = gang.AskedQueue(asked, workloads, r.namespaces[p.Object.Namespace].labels)
	}
	return gang.QueueName(asked, group, nil), false
}

// pin keeps a pod in the queue that it has now. Its gang must not count it meanwhile.
func (r *Registry) pin(p *Pod) {
	p.pinned = true
	if g := p.Gang; g != nil {
		p.askedQueue = g.Queue
		// A workload's group names its namespace's queue, and an administrator can still move the namespace.
		if g.Queue == r.namespaces[g.Key.Namespace].queue() {
			p.askedQueue = v1alpha1.DefaultQueue
		}
		p.namedQueue = r.queueOf(p, p.askedQueue)
	}
}

// settleQueue gives the members that wait one queue though they name several, and the same one
// whichever came first. Members that take room fix it, unless the group names one.
func (r *Registry) settleQueue(g *Gang) {
	named := g.queues
	switch {
	case g.Group != nil && g.Group.Queue == v1alpha1.DefaultQueue:
		g.Queue = r.namespaces[g.Key.Namespace].queue()
		return
	case g.Group != nil && g.Group.Queue != "":
		g.Queue = g.Group.Queue
		return
	case g.Queue != "" && g.pinnedQueues[g.Queue] > 0:
		return
	case len(g.pinnedQueues) > 0:
		named = g.pinnedQueues
	case len(g.placedQueues) > 0:
		named = g.placedQueues
	case len(named) == 0 && g.Queue != "":
		return
	}
	g.Queue = v1alpha1.DefaultQueue
	for name := range named {
		if name != "" && name != v1alpha1.DefaultQueue && (g.Queue == v1alpha1.DefaultQueue || name < g.Queue) {
			g.Queue = name
		}
	}
}

// pinMembers is for those that came with a node.
func (r *Registry) pinMembers(g *Gang) {
	if len(g.placedQueues) == 0 {
		return
	}
	for p := range g.members {
		if p.Demand != nil && !p.pinned {
			g.count(p, -1)
			r.pin(p)
			g.count(p, 1)
		}
	}
}
