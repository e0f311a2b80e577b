package quota

import (
	"math/bits"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Grounds is a set of the resources that are guaranteed to one queue, or to those above it.
type Grounds uint64

const maxGrounds = 64

func (a *Account) groundsWhere(holds func(resources.Name) bool) (g Grounds) {
	for i, name := range a.named {
		if holds(name) {
			g |= 1 << i
		}
	}
	return g
}

// HasGuarantee reports whether the queue, or one above it, is guaranteed anything.
func (a *Account) HasGuarantee() bool { return a != nil && len(a.named) > 0 }

// within returns the lowest account on the way up whose guarantee has room for an amount, or nil.
func (a *Account) within(s resources.Scalar, change Change) *Account {
	for l := a.nearest(s.Name); l.inQueue() && s.Amount > 0; l = l.parent {
		if l.committed.value()+change.at(l)+s.Amount <= l.guarantee {
			return l.account
		}
	}
	return nil
}

// lower returns the lower of two accounts on one path. Either may be nil.
func lower(a, b *Account) *Account {
	if a == nil || b != nil && b.depth > a.depth {
		return b
	}
	return a
}

// guarantor returns the lowest account within whose guarantee a demand stays in some resource that
// passes a test, or nil. If the demand asks for devices, that has to be one of those.
func (a *Account) guarantor(demand resources.Demand, change Change, among func(resources.Name) bool) (lowest *Account) {
	devices := slices.ContainsFunc(demand, func(s resources.Scalar) bool { return s.Name.IsDevice() })
	for _, s := range demand {
		if among(s.Name) && (!devices || s.Name.IsDevice()) {
			lowest = lower(lowest, a.within(s, change))
		}
	}
	return lowest
}

func anyName(resources.Name) bool { return true }

// InPools returns a demand as it would count in each pool where a guarantee has room for it.
func (a *Account) InPools(demand resources.Demand, change Change) resources.Demand {
	if len(a.pools) == 0 {
		return demand
	}
	all := chargeIn(demand, a.pools...)
	if len(all) == len(demand) {
		return demand
	}
	return slices.DeleteFunc(all, func(s resources.Scalar) bool { return s.Name.Pool() != "" && a.within(s, change) == nil })
}

// Prefers reports whether a charge is within a guarantee in one of its pools.
func (a *Account) Prefers(charge resources.Demand, change Change) bool {
	return len(a.named) > 0 && slices.ContainsFunc(charge, func(s resources.Scalar) bool { return s.Name.Pool() != "" && a.within(s, change) != nil })
}

// Cover says where a demand is within a guarantee, and against whom. Its zero value is nowhere.
type Cover struct {
	// anywhere is the lowest account whose guarantee covers the demand on any node.
	anywhere *Account
	// inPools is the same on the nodes of some of queue's pools, for each of which pools has a bit.
	inPools, queue *Account
	pools          uint64
}

// Cover returns that of a demand which has no node yet, after a change.
func (a *Account) Cover(demand resources.Demand, change Change) (c Cover) {
	if !a.HasGuarantee() {
		return c
	}
	c.anywhere = a.guarantor(demand, change, anyName)
	for i, p := range a.pools[:min(len(a.pools), maxGrounds)] {
		if by := a.guarantor(p.Charge(demand), change, func(name resources.Name) bool { return name.Pool() != "" }); by != nil {
			c.inPools, c.queue, c.pools = lower(c.inPools, by), a, c.pools|1<<i
		}
	}
	return c
}

// Any reports whether the demand is covered on any node.
func (c Cover) Any() bool { return c != Cover{} }

// On returns the Cover that holds on one node, as one that holds on all.
func (c Cover) On(node nodeset.ID) Cover {
	for rest := c.pools; rest != 0; rest &= rest - 1 {
		if i := bits.TrailingZeros64(rest); i < len(c.queue.pools) && c.queue.pools[i].Nodes.Has(node) {
			return Cover{anywhere: lower(c.anywhere, c.inPools)}
		}
	}
	return Cover{anywhere: c.anywhere}
}

// Against reports whether the guarantee holds against another queue, on all nodes. It does not against one that shares it.
func (c Cover) Against(queue string) bool {
	return c.anywhere != nil && !c.anywhere.Contains(c.anywhere.tree.queues[queue])
}

// Widens reports whether this holds on any node, or against any queue, where another does not.
func (c Cover) Widens(other Cover) bool {
	return lower(other.anywhere, c.anywhere) != other.anywhere || lower(other.inPools, c.inPools) != other.inPools || c.pools&^other.pools != 0
}

// Whole returns the Cover that holds everywhere against all other queues.
func (a *Account) Whole() Cover { return Cover{anywhere: a} }

// Secures returns the Cover of a charge that borrows nothing that any queue is guaranteed, after a change.
func (a *Account) Secures(charge resources.Demand, change Change) Cover {
	by := a.guarantor(charge, change, anyName)
	for _, s := range charge {
		if l := a.tree.root.lines[s.Name]; by == nil || l == nil || l.guarantee == 0 {
			continue
		}
		// A guarantee in a pool stands for one on all nodes.
		own := a.within(s, change)
		for _, pooled := range charge {
			if pooled.Name.Base() == s.Name {
				own = lower(own, a.within(pooled, change))
			}
		}
		if lower(own, by) == by {
			by = own
		}
	}
	return Cover{anywhere: by}
}
