package queuetree

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Queues are by name.
type Queues map[string]*Queue

// Add takes a Queue of either API, and ignores any other object. Stencil's hides Volcano's of the same name.
func (qs Queues) Add(obj runtime.Object) {
	if q, ok := QueueOf(obj); ok && (!q.Volcano || qs[q.Name] == nil || qs[q.Name].Volcano) {
		qs[q.Name] = q
	}
}

// Lineage is a queue, and then those above it. It is empty if the queue has no object.
type Lineage struct {
	Queues []*Queue
	// Fault is set if none of the queue's work may start. Queues then end where the links do, or before a cycle.
	Fault *Fault
}

// Fault is the reason and the message of a queue's condition Held.
type Fault struct{ Reason, Message string }

// Lineage follows a queue's parents.
func (qs Queues) Lineage(name string) (l Lineage) {
	seen := map[*Queue]int{}
	for q := qs[name]; q != nil; q = qs[qs.ParentOf(q)] {
		if at, again := seen[q]; again {
			l.Queues = l.Queues[:at+1]
			l.Fault = &Fault{v1alpha1.ReasonParentCycle, fmt.Sprintf("the parents of queue %s form a cycle: its parent %s leads back to it", q.Name, q.Spec.Parent)}
			return l
		}
		seen[q], l.Queues = len(l.Queues), append(l.Queues, q)
		if parent := qs.ParentOf(q); parent != "" && qs[parent] == nil {
			l.Fault = &Fault{v1alpha1.ReasonParentNotFound, fmt.Sprintf("the parent %.253q of queue %s does not exist", parent, q.Name)}
		} else if q.Invalid != "" {
			l.Fault = &Fault{v1alpha1.ReasonInvalidPool, fmt.Sprintf("queue %s has a fault in %s", q.Name, q.Invalid)}
		}
	}
	return l
}

// ParentOf is empty for a queue at the top. Volcano's root need not exist, and counts
// only if it restricts anything: all of its children would otherwise share one weight.
func (qs Queues) ParentOf(q *Queue) string {
	if root := qs[volcanoRoot]; q.Volcano && q.Spec.Parent == volcanoRoot &&
		(root == nil || root.Volcano && !root.Capped() && root.NodeGroups == nil && !root.Spec.Closed) {
		return ""
	}
	return q.Spec.Parent
}

// Inner returns the names of the queues that have children.
func (qs Queues) Inner() sets.Set[string] {
	inner := sets.New[string]()
	for _, q := range qs {
		inner.Insert(qs.ParentOf(q))
	}
	return inner.Delete("")
}

// Capped reports whether any of the queues has a cap.
func (l Lineage) Capped() bool { return slices.ContainsFunc(l.Queues, (*Queue).Capped) }

// Terms are what passes down a Lineage. Each is the narrowest that any of its queues sets.
type Terms struct {
	// Namespaces is empty if all may use the queue.
	Namespaces metav1.LabelSelector
	// PriorityClasses is nil if no queue lists any.
	PriorityClasses []string
	ReclaimPolicy   v1alpha1.ReclaimPolicy
	MinRuntime      time.Duration
	// Defragment is set if a queue allows it, and none forbids it.
	Defragment bool
	// ClosedBy names the highest queue that is closed, if any is.
	ClosedBy string
	// NodeGroups are those of the nearest queue that has any.
	NodeGroups *NodeGroups
}

// narrowestFirst orders the policies.
var narrowestFirst = []v1alpha1.ReclaimPolicy{v1alpha1.ReclaimNever, v1alpha1.ReclaimGuarantee, v1alpha1.ReclaimFairShare, ""}

// Terms returns those of the first queue.
func (l Lineage) Terms() (t Terms) {
	var (
		minRuntime *metav1.Duration
		defragment *bool
	)
	for _, q := range l.Queues {
		spec := &q.Spec
		t.narrowNamespaces(spec.NamespaceSelector)
		if t.PriorityClasses == nil {
			t.PriorityClasses = spec.PriorityClasses
		} else if spec.PriorityClasses != nil {
			t.PriorityClasses = slices.DeleteFunc(slices.Clone(t.PriorityClasses), func(class string) bool { return !slices.Contains(spec.PriorityClasses, class) })
		}
		if slices.Index(narrowestFirst, spec.ReclaimPolicy) < slices.Index(narrowestFirst, t.ReclaimPolicy) {
			t.ReclaimPolicy = spec.ReclaimPolicy
		}
		if minRuntime == nil || spec.MinRuntime != nil && spec.MinRuntime.Duration < minRuntime.Duration {
			minRuntime = spec.MinRuntime
		}
		if spec.Defragment != nil && ptr.Deref(defragment, true) {
			defragment = spec.Defragment
		}
		if spec.Closed {
			t.ClosedBy = q.Name
		}
		t.NodeGroups = cmp.Or(t.NodeGroups, q.NodeGroups)
	}
	t.ReclaimPolicy, t.MinRuntime = cmp.Or(t.ReclaimPolicy, v1alpha1.ReclaimGuarantee), ptr.Deref(minRuntime, metav1.Duration{}).Duration
	t.Defragment = ptr.Deref(defragment, false)
	return t
}

// WhyClosed is for a queue whose terms have ClosedBy.
func (t *Terms) WhyClosed(queue string) string {
	if t.ClosedBy == queue {
		return fmt.Sprintf("queue %s is closed", queue)
	}
	return fmt.Sprintf("queue %s is below queue %s, which is closed", queue, t.ClosedBy)
}

func (t *Terms) narrowNamespaces(by *metav1.LabelSelector) {
	if by != nil {
		t.Namespaces.MatchExpressions = append(t.Namespaces.MatchExpressions, requirements(by)...)
	}
}
