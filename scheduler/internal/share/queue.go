// Package share keeps the books of the Queues: what each holds, whose turn it
// is, what its cap allows, and who may take back what from whom.
package share

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// Queue is the account under one queue name, whether or not it has an object.
type Queue struct {
	Name string

	terms
	// held is placed, leaving is the part of that which is on its way out, and
	// promised is nominated. abroad is what other instances have placed.
	held, leaving, promised, abroad cluster.Amounts
	priorities                      map[int32]int // pods held, by priority
	users                           int

	// standing is valid while standingAt is the ledger's epoch.
	standing   standing
	standingAt uint64
}

// terms are a queue's spec.
type terms struct {
	defined, reclaimable, closed bool
	weight                       float64
	capability, guarantee        cluster.Amounts
	namespaces                   labels.Selector
}

func termsOf(spec *v1alpha1.QueueSpec) terms {
	t := terms{
		defined:     true,
		reclaimable: ptr.Deref(spec.Reclaimable, true),
		closed:      spec.Closed,
		weight:      float64(max(spec.Weight, 1)),
		capability:  cluster.AmountsOf(spec.Capability),
		guarantee:   cluster.AmountsOf(spec.Guarantee),
		namespaces:  labels.Everything(),
	}
	if spec.NamespaceSelector != nil {
		var err error
		if t.namespaces, err = metav1.LabelSelectorAsSelector(spec.NamespaceSelector); err != nil {
			t.namespaces = labels.Nothing()
		}
	}
	return t
}

// termsWithoutObject protect the pods of a deleted queue from being reclaimed.
func termsWithoutObject(name string) terms {
	return terms{reclaimable: name == v1alpha1.DefaultQueue, weight: 1, namespaces: labels.Everything()}
}

// Exists reports whether pods can use the queue.
func (q *Queue) Exists() bool { return q.defined || q.Name == v1alpha1.DefaultQueue }

// Bars returns a reason and a message if the queue takes no pod from a namespace.
// A closed queue still takes the missing members of a gang that has started.
func (q *Queue) Bars(namespace string, namespaceLabels labels.Set, started bool) (reason, message string) {
	switch {
	case !q.Exists():
		return v1alpha1.ReasonQueueNotFound, fmt.Sprintf("queue %q does not exist", q.Name)
	case !q.namespaces.Matches(namespaceLabels):
		return v1alpha1.ReasonQueueForbidden, fmt.Sprintf("namespace %s may not use queue %s: it does not match the queue's namespaceSelector", namespace, q.Name)
	case q.closed && !started:
		return v1alpha1.ReasonQueueClosed, fmt.Sprintf("queue %s is closed", q.Name)
	default:
		return "", ""
	}
}

// HoldsBelow reports whether the queue has a placed pod of a lower priority.
func (q *Queue) HoldsBelow(priority int32) bool {
	for held := range q.priorities {
		if held < priority {
			return true
		}
	}
	return false
}

// committed is what counts toward the cap.
func (q *Queue) committed(name cluster.ResourceName) int64 { return q.held[name] + q.promised[name] }

// staying is what the queue will hold once all that is decided has happened.
func (q *Queue) staying(name cluster.ResourceName) int64 { return q.committed(name) - q.leaving[name] }
