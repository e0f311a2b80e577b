package quota

import (
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/usage"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Account is the books of one queue, with the queues below it, or of a namespace.
type Account struct {
	Name string
	// queue is nil if there is no object.
	queue *queuetree.Queue
	terms

	tree     *Tree
	parent   *Account
	children []*Account
	// depth is 1 at the top. The numbers of the account's descendants run from its own, which is first, to last.
	depth, first, last int

	lines   map[resources.Name]*line
	ordered []*line

	// These leave the descendants out. priorities counts the held pods.
	priorities map[int32]int
	// levels is what stays, by rank. It leaves out rank 0, which most pods have, since that follows from the rest.
	levels             map[Rank]resources.Amounts
	charges, misplaced int
	// quotas are a namespace's limits, by the name of their ResourceQuota.
	quotas map[string]resources.Amounts
	// reliefs counts the times that a charge here or below has become smaller.
	reliefs int

	meter usage.Meter
	// standing is valid while standingAt is the tree's epoch, and the lines' recent use while recalledAt is.
	standing               Standing
	standingAt, recalledAt uint64
	// listed says which of the tree's lists of changed accounts has this one.
	listed listed
}

// terms follow from the objects of a queue and of those above it.
type terms struct {
	queuetree.Terms
	fault                *queuetree.Fault
	namespaces           labels.Selector
	defined, reclaimable bool
	weight               float64
	// named are the resources that are guaranteed here or above, anywhere or in a pool, in the order of the bits of Grounds.
	named []resources.Name
	// topCapped is the highest account on the way up that has a cap, and firm is set if any there is not reclaimable.
	topCapped *Account
	firm      bool
	// pools are those in which that way has an amount. affinity is nil unless it is Volcano's.
	pools    []*Pool
	affinity *affinity
	// ownPools are those in the queue's own spec.
	ownPools []namedPool
	// open is set if every namespace may use the queue, or one below it.
	open bool
	// scaled says how its guarantee is cut down to fit its parent's, or is empty.
	scaled string
}

func (t *Tree) newAccount(name string, parent *Account) *Account {
	a := &Account{Name: name, tree: t, parent: parent, lines: map[resources.Name]*line{}, priorities: map[int32]int{}, levels: map[Rank]resources.Amounts{}}
	a.terms = withoutObject
	if parent != nil {
		a.depth = 1
	}
	return a
}

// withoutObject is not reclaimable, since no administrator has agreed to evictions from it.
var withoutObject = terms{namespaces: labels.Everything(), weight: 1, firm: true}

// Exists reports whether pods can use the queue. A nil Account does not exist.
func (a *Account) Exists() bool {
	return a != nil && (a.queue != nil || a.Name == v1alpha1.DefaultQueue)
}

// Defined reports whether the queue has an object.
func (a *Account) Defined() bool { return a != nil && a.queue != nil }

// Parent is nil for a queue at the top, and for a nil Account.
func (a *Account) Parent() *Account {
	if a == nil || a.depth <= 1 {
		return nil
	}
	return a.parent
}

// Contains reports whether another queue is this one, or below it. A nil Account is in none.
func (a *Account) Contains(other *Account) bool {
	return a == other || other != nil && (a.depth == 0 || a.first < other.first && other.first <= a.last)
}

// Inner reports whether the queue has children, and so runs no work itself.
func (a *Account) Inner() bool { return a != nil && len(a.children) > 0 }

// WhyHeld says what fault in the tree keeps the queue's work from starting, or is empty.
func (a *Account) WhyHeld() string {
	switch {
	case a.fault != nil:
		return fmt.Sprintf("queue %s is held: %s", a.Name, a.fault.Message)
	case a.Inner():
		return fmt.Sprintf("queue %s has queues below it, such as %s, and only a queue without any runs work", a.Name, a.children[0].Name)
	default:
		return ""
	}
}

// Selects reports whether a namespace with these labels may use the queue. A nil Account has no selector.
func (a *Account) Selects(namespace labels.Set) bool {
	return a == nil || a.namespaces.Matches(namespace)
}

// Field words a field that refuses something, as that of the highest queue on the way up that does.
func (a *Account) Field(name string, refuses func(*Account) bool) string {
	field := "the queue's " + name
	for above := a.Parent(); above != nil && refuses(above); above = above.Parent() {
		field = fmt.Sprintf("the %s of queue %s above it", name, above.Name)
	}
	return field
}

// Lists reports whether the queue's priorityClasses name a class.
func (a *Account) Lists(class string) bool {
	return a != nil && slices.Contains(a.PriorityClasses, class)
}

// Forbids reports whether the queue has priorityClasses, and they leave a class out.
func (a *Account) Forbids(class string) bool {
	return a != nil && a.PriorityClasses != nil && !a.Lists(class)
}

// Reclaims reports whether the queue takes its guarantee back by eviction.
func (a *Account) Reclaims() bool { return a.ReclaimPolicy != v1alpha1.ReclaimNever }

// HoldsBelow reports whether the account has a placed pod of a lower priority.
func (a *Account) HoldsBelow(priority int32) bool {
	for held := range a.priorities {
		if held < priority {
			return true
		}
	}
	return false
}

// exposedTo is rankedBelow, with the pods that rank higher only as they are not preemptible. Priority can still take those.
func (a *Account) exposedTo(rank Rank, name resources.Name) int64 {
	sum := a.rankedBelow(rank, name)
	for level, amounts := range a.levels {
		if rank <= math.MaxInt32 && level > math.MaxInt32 && level-unpreemptibleRank < rank {
			sum += amounts[name]
		}
	}
	return sum
}

// rankedBelow is how much of what stays in the queue itself has a lower rank.
func (a *Account) rankedBelow(rank Rank, name resources.Name) int64 {
	var above, below int64
	for level, amounts := range a.levels {
		if level >= rank {
			above += amounts[name]
		} else {
			below += amounts[name]
		}
	}
	if l := a.lines[name]; rank > 0 && l != nil {
		return l.staying() - above
	}
	return below
}
