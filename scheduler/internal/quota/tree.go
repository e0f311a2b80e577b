// Package quota keeps the accounts that pods are charged to: what each holds,
// what its limit allows, whose turn it is, and who may reclaim from whom.
//
// The root of the tree is the cluster. A charge to a queue counts in all queues
// above it, and two queues are compared where their paths part. Each resource is
// judged by itself, and a resource in a pool of nodes is one more resource. A
// namespace's quota on shared GPUs is an account with no queue above or below it.
package quota

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/usage"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Tree holds all accounts.
type Tree struct {
	clock    clock.PassiveClock
	halfLife time.Duration

	// root has the nodes' capacity, and holds the pods that are in none of this scheduler's queues.
	root, namespaceRoot *Account
	queues, namespaces  map[string]*Account
	objects             queuetree.Queues
	// edited are the queues whose objects have changed since Restructure.
	edited sets.Set[string]
	census
	nodes

	// epoch changes whenever any queue's standing may have, though it was not charged.
	epoch   uint64
	changes Changes
	// These list the accounts that have been charged since the turns, the meters and the statuses last caught up.
	unordered, unmetered, unpublished []*Account
	// metered is the second in which the unmetered were charged.
	metered time.Time
	// gpuClasses name the devices that are GPUs, and count under no extended resource.
	gpuClasses sets.Set[resources.Name]
}

// census says which features any queue uses.
type census struct {
	capped, listsClasses, guarantees, nested, nodeGroups bool
}

// Changes says what has happened to the accounts.
type Changes struct {
	// Shares is set by any change to what a queue holds or is entitled to.
	Shares bool
	// Relieved is set if an account may allow what it refused, or have new pods to preempt for it.
	Relieved bool
	// Crossed is set if a queue has gone beyond its guarantee in a resource, or come back within it.
	Crossed bool
	// Resized is set if the nodes have more or less, and Outside if pods that are in no queue hold more or less of them.
	Resized, Outside bool
}

// NewTree returns a Tree with no capacity, and only the default queue. Past use fades with a half-life.
func NewTree(clock clock.PassiveClock, halfLife time.Duration) *Tree {
	t := &Tree{
		clock: clock, halfLife: halfLife, epoch: 1, nodes: newNodes(),
		queues: map[string]*Account{}, namespaces: map[string]*Account{}, objects: queuetree.Queues{}, edited: sets.New[string](),
	}
	t.root, t.namespaceRoot = t.newAccount("", nil), t.newAccount("", nil)
	t.open(v1alpha1.DefaultQueue)
	return t
}

// Changes returns those that TakeChanges has yet to.
func (t *Tree) Changes() Changes { return t.changes }

// TakeChanges returns the changes since the last call.
func (t *Tree) TakeChanges() Changes {
	changes := t.changes
	t.changes = Changes{}
	return changes
}

// Queue returns a queue's account, or nil if the queue has no object and holds nothing.
func (t *Tree) Queue(name string) *Account { return t.queues[name] }

// Contested reports whether there is more than one queue.
func (t *Tree) Contested() bool { return len(t.queues) > 1 }

// Nested reports whether any queue has a parent.
func (t *Tree) Nested() bool { return t.nested }

// OthersHoldBelow reports whether a pod outside all queues has a lower priority.
func (t *Tree) OthersHoldBelow(priority int32) bool { return t.root.HoldsBelow(priority) }

// AnyDefined reports whether any queue has an object.
func (t *Tree) AnyDefined() bool { return len(t.objects) > 0 }

// ListsClasses reports whether any queue has priorityClasses.
func (t *Tree) ListsClasses() bool { return t.listsClasses }

// HasCaps reports whether any queue may have a capability, or any namespace a quota on shared GPUs.
func (t *Tree) HasCaps() bool { return t.capped || len(t.namespaces) > 0 }

// SetQueue adds or updates a queue, or with nil removes it. That takes full effect with Restructure.
func (t *Tree) SetQueue(name string, q *queuetree.Queue) {
	t.edited.Insert(name)
	a := t.open(name)
	switch {
	case q == nil:
		delete(t.objects, name)
		a.meter = usage.Meter{}
	case a.queue == nil && q.Status.Usage == nil:
	case a.queue == nil || a.queue.UID != q.UID:
		t.RestoreUsage(name, &q.Status)
	}
	if a.queue = q; q != nil {
		t.objects[name] = q
	}
}

func (t *Tree) open(name string) *Account {
	a := t.queues[name]
	if a == nil {
		a = t.newAccount(name, t.root)
		t.queues[name] = a
	}
	return a
}

// closeIfUnused leaves a queue whose object has just gone to Restructure.
func (t *Tree) closeIfUnused(a *Account) {
	if a.charges > 0 || a.Exists() || t.edited.Has(a.Name) {
		return
	}
	delete(t.queues, a.Name)
	for _, l := range a.ordered {
		l.parent.children--
		l.parent.prune()
	}
}
