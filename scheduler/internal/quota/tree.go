// Package quota keeps the accounts that pods are charged to: what each holds,
// what its limit allows, whose turn it is, and who may reclaim from whom.
//
// The root of the tree is the cluster, and the queues are its children. A
// namespace's quota on shared GPUs is one more account. Each resource is judged by itself.
package quota

import (
	"reflect"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Tree holds all accounts.
type Tree struct {
	// root has the nodes' capacity, and holds the pods that are in none of this scheduler's queues.
	root               *Account
	queues, namespaces map[string]*Account
	// epoch changes with the capacity and with any queue's spec.
	epoch   uint64
	changes Changes
	// offered adds up the nodes' Offers. wholeGPUs are the GPUs among them that are not shared, and cards those that are.
	offered          resources.Amounts
	wholeGPUs, cards int64
	// pools is nil after a change to a queue's spec, until it is next needed.
	pools map[resources.Name]*pool
	// These count the queues that have an object, a capability, and priorityClasses.
	defined, capped, listing int
}

// Changes says what has happened to the accounts.
type Changes struct {
	// Shares is set by any change to what a queue holds or is entitled to.
	Shares bool
	// Relieved is set if an account may allow what it refused, or have new pods to preempt for it.
	Relieved bool
	// Crossed is set if a queue has gone beyond its guarantee in a resource, or come back within it.
	Crossed bool
}

// NewTree returns a Tree with no capacity, and only the default queue.
func NewTree() *Tree {
	t := &Tree{queues: map[string]*Account{}, namespaces: map[string]*Account{}, offered: resources.Amounts{}, epoch: 1}
	t.root = t.newAccount("")
	t.root.capability = resources.Amounts{}
	t.open(t.queues, v1alpha1.DefaultQueue)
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

// Namespace returns a namespace's account, or nil if it has no quota on shared GPUs.
func (t *Tree) Namespace(name string) *Account {
	if a := t.namespaces[name]; a != nil && a.defined {
		return a
	}
	return nil
}

// Contested reports whether there is more than one queue.
func (t *Tree) Contested() bool { return len(t.queues) > 1 }

// OthersHoldBelow reports whether a pod outside all queues has a lower priority.
func (t *Tree) OthersHoldBelow(priority int32) bool { return t.root.HoldsBelow(priority) }

// AnyDefined reports whether any queue has an object.
func (t *Tree) AnyDefined() bool { return t.defined > 0 }

// ListsClasses reports whether any queue has priorityClasses.
func (t *Tree) ListsClasses() bool { return t.listing > 0 }

// HasCaps reports whether any queue may have a capability, or any namespace a quota on shared GPUs.
func (t *Tree) HasCaps() bool { return t.capped > 0 || len(t.namespaces) > 0 }

func (t *Tree) countTerms(a *Account, sign int) {
	if a.defined {
		t.defined += sign
	}
	if a.Capped() {
		t.capped += sign
	}
	if a.classes != nil {
		t.listing += sign
	}
}

// SetQueue sets a queue's spec, or with nil removes it. It reports whether that may change who can use the queue, or with which classes.
func (t *Tree) SetQueue(name string, spec *v1alpha1.QueueSpec) (access bool) {
	a := t.open(t.queues, name)
	was := a.terms
	t.countTerms(a, -1)
	a.terms, t.pools = termsOf(spec), nil
	t.countTerms(a, 1)
	t.closeIfUnused(t.queues, a)
	t.epoch++
	t.changes = Changes{Shares: true, Relieved: true}
	return was.defined != a.defined || !reflect.DeepEqual(was.namespaces, a.namespaces) || !reflect.DeepEqual(was.classes, a.classes)
}

// Resize takes a change in a node's allocatable resources.
func (t *Tree) Resize(before, after v1.ResourceList) {
	if resources.Same(before, after) {
		return
	}
	t.root.capability.Add(resources.AmountsOf(before).Demand(), -1)
	t.root.capability.Add(resources.AmountsOf(after).Demand(), 1)
	t.epoch++
	t.changes.Shares = true
}

// Capacity returns how much of a resource the nodes have.
func (t *Tree) Capacity(name resources.Name) int64 { return t.root.capability[name] }

func (t *Tree) open(accounts map[string]*Account, name string) *Account {
	a := accounts[name]
	if a == nil {
		a = t.newAccount(name)
		accounts[name] = a
	}
	return a
}

func (t *Tree) closeIfUnused(accounts map[string]*Account, a *Account) {
	if a.charges == 0 && !a.Exists() {
		delete(accounts, a.Name)
	}
}
