package quota

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// tally is what a line's children ask for, before any is cut down.
type tally struct{ guarantee, promised int64 }

// setAmounts gives the lines their caps and guarantees.
func (t *Tree) setAmounts(downwards []*Account) {
	for _, a := range downwards {
		if a.queue == nil {
			a.first, a.last = 0, 0
			continue
		}
		a.topCapped, a.firm = a.parent.topCapped, !a.reclaimable || a.depth > 1 && a.parent.firm
		if a.topCapped == nil && a.queue.Capped() {
			a.topCapped, t.capped = a, true
		}
	}
	below, stated := map[*line]tally{}, sets.New[*line]()
	for _, a := range slices.Backward(downwards) {
		a.readAmounts(stated)
		a.addUpGuarantees(below, stated)
		a.open = a.open || !a.Inner() && a.namespaces.Empty()
		a.parent.open = a.parent.open || a.open
	}
	for _, a := range downwards {
		a.fitGuarantees(below, stated)
		t.findRules(a)
	}
	t.findGuaranteedPools()
}

// addUpGuarantees gives a queue the sum of its children's where it states none, and adds its own to its parent's tally.
func (a *Account) addUpGuarantees(below map[*line]tally, stated sets.Set[*line]) {
	for _, l := range a.ordered {
		if !stated.Has(l) {
			l.guarantee, l.promised = min(below[l].guarantee, l.capability), min(below[l].promised, l.capability)
		}
		if l.promised = max(l.promised, l.guarantee, l.inPools(func(in *line) int64 { return in.guarantee })); l.promised > 0 {
			sum := below[l.parent]
			below[l.parent] = tally{resources.AddTimes(sum.guarantee, l.guarantee, 1), resources.AddTimes(sum.promised, l.promised, 1)}
			l.parent.named, a.tree.guarantees = true, true
		}
	}
}

// inPools adds up some amount of the lines that a queue has for a resource in its pools.
func (l *line) inPools(amount func(*line) int64) (sum int64) {
	for _, in := range l.pools {
		sum = resources.AddTimes(sum, amount(in), 1)
	}
	return sum
}

// readAmounts takes in the queue's own, and notes the lines whose guarantee it states.
func (a *Account) readAmounts(stated sets.Set[*line]) {
	for _, amounts := range a.amountsInSpec() {
		for name, amount := range amounts.capability {
			l := a.line(name)
			l.capability, l.named = min(l.capability, amount), true
		}
		for name, amount := range amounts.guarantee {
			l := a.line(name)
			l.guarantee, l.named = max(l.guarantee, amount), true
			stated.Insert(l)
		}
	}
	pooled := slices.DeleteFunc(slices.Clone(a.ordered), func(l *line) bool { return !l.pooled || l.guarantee == 0 })
	slices.SortFunc(pooled, func(x, y *line) int { return cmp.Or(cmp.Compare(y.guarantee, x.guarantee), x.name.Compare(y.name)) })
	for _, l := range pooled {
		// One pod can meet the guarantees of two pools that overlap, so only the larger adds to what is promised.
		overlaps := func(other *line) bool { return !a.tree.pools[l.name.Pool()].excludes(a.tree.pools[other.name.Pool()]) }
		base := a.line(l.name.Base())
		if base.named = true; !slices.ContainsFunc(base.pools, overlaps) {
			base.pools = append(base.pools, l)
		}
	}
}

// specified are the amounts of a queue in one pool, or with a nil pool, on all nodes.
type specified struct {
	namedPool
	capability, guarantee resources.Amounts
}

func (a *Account) amountsInSpec() []specified {
	if a.queue == nil {
		return nil
	}
	spec := &a.queue.Spec
	all := []specified{{capability: resources.QueueAmountsOf(spec.Capability), guarantee: resources.QueueAmountsOf(spec.Guarantee)}}
	for i := range spec.Pools {
		own := &spec.Pools[i]
		pool := a.tree.pools[queuetree.PoolKey(own.NodeSelector)]
		all = append(all, specified{namedPool{own.Name, pool}, pool.amountsOf(own.Capability), pool.amountsOf(own.Guarantee)})
	}
	return all
}

// fitGuarantees cuts a queue's down in proportion, where it and its siblings have more than their
// parent. Otherwise the parent could be beyond its own while none of them has a pod to give back.
func (a *Account) fitGuarantees(below map[*line]tally, stated sets.Set[*line]) {
	if a.depth > 1 {
		a.named = slices.Clone(a.parent.named)
	}
	// The lines of pools come last.
	for _, l := range slices.SortedFunc(slices.Values(a.ordered), func(x, y *line) int { return x.name.Compare(y.name) }) {
		wanted := l.guarantee
		if base := a.lines[l.name.Base()]; l.pooled && base != nil && !stated.Has(l) {
			l.guarantee = cut(wanted, base.promised, below[base].promised)
		}
		if a.depth > 1 {
			l.fitUnder(below[l.parent].guarantee, l.parent.guarantee, wanted)
		}
		if l.pooled {
			l.promised = l.guarantee
		} else if a.depth > 1 {
			l.fitUnder(below[l.parent].promised, l.parent.promised, wanted)
			l.promised = max(l.guarantee, cut(l.promised, l.parent.promised, below[l.parent].promised))
		}
		if a.depth == 1 {
			l.root.guarantee, l.root.promised = resources.AddTimes(l.root.guarantee, l.guarantee, 1), resources.AddTimes(l.root.promised, l.promised, 1)
		}
		for _, name := range []resources.Name{l.name.Base(), l.name} {
			if l.guarantee > 0 && len(a.named) < maxGrounds && !slices.Contains(a.named, name) {
				a.named = append(a.named, name)
			}
		}
	}
}

// fitUnder leaves a line no more than its part of what its parent has, where the children want some sum.
func (l *line) fitUnder(sum, has, wanted int64) {
	if part := cut(wanted, has, sum); part < l.guarantee {
		l.guarantee = part
		l.account.scaled = fmt.Sprintf("the guarantees of the queues below %s add up to %s, and it has %s, so %s gets %s",
			l.parent.account.Name, l.describe(sum), l.number(has), l.account.Name, l.number(part))
	}
}

// cut returns an amount's part of what there is, if the sum of such amounts is more than that.
func cut(amount, has, sum int64) int64 {
	if sum <= has {
		return amount
	}
	high, low := bits.Mul64(uint64(amount), uint64(has))
	part, _ := bits.Div64(high, low, uint64(sum))
	return int64(part)
}
