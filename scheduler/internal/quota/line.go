package quota

import (
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Unlimited is the limit of an account that has none on a resource.
const Unlimited = math.MaxInt64

// line is an account's books for one resource. The lines of a resource are linked
// as their accounts are, so a charge takes one lookup however deep its queue is.
type line struct {
	name    resources.Name
	account *Account
	// parent is nil only in the root, and root is the line there.
	parent, root *line
	children     int

	figures
	// capability is Unlimited if there is none. guarantee is what the account can count on, and in the root the sum of those at the top.
	capability, guarantee int64
	// promised is the guarantee or, if that is more, what the guarantees in pools add up to. pools are the lines of those that the queue states.
	promised int64
	pools    []*line
	// below adds up the children's parts. It is kept only while the root's line has promised any.
	below part
	// recent is the mean of past use, as of the account's standing.
	recent float64
	// In the root's line, capacity is what the nodes have, and offered the part of that which takes ordinary work.
	capacity, offered total
	// named is set if a Queue names the resource here, and pooled if it is one in a pool.
	named, pooled bool
}

// figures take in the account's descendants. The root's are those of the pods that are in none of this scheduler's queues.
type figures struct {
	// committed is placed or promised. reserved is the part of that which is promised, and leaving the part on its way out.
	committed, reserved, leaving total
	// unpreemptible is the part of committed that has asked not to be reclaimed.
	unpreemptible total
	// otherInstances is what other Stencil instances have placed.
	otherInstances total
}

func (f *figures) add(other *figures, sign int64) {
	f.committed.merge(other.committed, sign)
	f.reserved.merge(other.reserved, sign)
	f.leaving.merge(other.leaving, sign)
	f.unpreemptible.merge(other.unpreemptible, sign)
	f.otherInstances.merge(other.otherInstances, sign)
}

// total is a sum that reads as MaxAmount where it would overflow, and from which
// each term can still be taken again. So no pod's request can cancel another's.
type total struct{ high, low int64 }

func (t *total) add(amount, sign int64) { t.merge(total{amount >> 32, amount & math.MaxUint32}, sign) }

func (t *total) merge(other total, sign int64) {
	t.high, t.low = t.high+sign*other.high, t.low+sign*other.low
}

func (t total) value() int64 {
	if t.high >= resources.MaxAmount>>32 {
		return resources.MaxAmount
	}
	return t.high<<32 + t.low
}

// held is what has a node.
func (l *line) held() int64 { return l.committed.value() - l.reserved.value() }

// allocated is held, by all instances.
func (l *line) allocated() int64 { return l.held() + l.otherInstances.value() }

// staying is what the account will hold once all that is decided has happened.
func (l *line) staying() int64 { return l.committed.value() - l.leaving.value() }

// inQueue reports false for the root's line, and for nil.
func (l *line) inQueue() bool { return l != nil && l.parent != nil }

// nearest returns the account's line, or else that of its nearest ancestor that has one. It may be nil.
func (a *Account) nearest(name resources.Name) *line {
	for ; a != nil; a = a.parent {
		if l := a.lines[name]; l != nil {
			return l
		}
	}
	return nil
}

// line returns the account's, which it makes if need be.
func (a *Account) line(name resources.Name) *line {
	l := a.lines[name]
	if l == nil {
		l = &line{name: name, account: a, capability: Unlimited, pooled: name.Pool() != ""}
		a.lines[name], a.ordered = l, append(a.ordered, l)
		l.link()
	}
	return l
}

func (l *line) link() {
	l.parent, l.root = nil, l
	if above := l.account.parent; above != nil {
		l.parent = above.line(l.name)
		l.root = l.parent.root
		l.parent.children++
	}
}

// prune drops the lines of a resource that no node has, once they are empty. A pod can name any number of those.
func (l *line) prune() {
	for ; l != nil && l.children == 0 && !l.named && l.root.capacity == (total{}) && l.figures == (figures{}); l = l.parent {
		a := l.account
		delete(a.lines, l.name)
		a.ordered = slices.DeleteFunc(a.ordered, func(other *line) bool { return other == l })
		if l.parent != nil {
			l.parent.children--
		}
	}
}
