package quota

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Pool is the nodes that a selector matches. All queues that have the selector share
// it, and any queue's pods count in it: they may have borrowed a guarantee there.
type Pool struct {
	Nodes nodeset.Set

	// name is what one of the queues calls it.
	key, name string
	selector  labels.Selector
	// counted are the resources that any queue names in the pool, each with its name there.
	counted map[resources.Name]resources.Name
}

func (p *Pool) amountsOf(list v1.ResourceList) resources.Amounts {
	amounts := resources.Amounts{}
	for name, amount := range resources.QueueAmountsOf(list) {
		amounts[p.counted[name]] = amount
	}
	return amounts
}

// Charge returns a demand with what it counts in the pool too.
func (p *Pool) Charge(demand resources.Demand) resources.Demand { return chargeIn(demand, p) }

func chargeIn(demand resources.Demand, pools ...*Pool) resources.Demand {
	charge := slices.Clip(demand)
	for _, p := range pools {
		charge = p.AppendCharge(charge, demand)
	}
	return charge
}

// AppendCharge appends only what a demand counts in the pool.
func (p *Pool) AppendCharge(charge, demand resources.Demand) resources.Demand {
	for _, s := range demand {
		if name, counted := p.counted[s.Name]; counted {
			charge = append(charge, resources.Scalar{Name: name, Amount: s.Amount})
		}
	}
	return charge
}

// CountsDevicesOf reports whether a demand has a device that counts in the pool.
func (p *Pool) CountsDevicesOf(demand resources.Demand) bool {
	return slices.ContainsFunc(demand, func(s resources.Scalar) bool { return s.Name.IsDevice() && p.counted[s.Name] != resources.Name{} })
}

// excludes reports whether the selectors show that no node can be in both pools.
func (p *Pool) excludes(other *Pool) bool {
	own, _ := p.selector.Requirements()
	theirs, _ := other.selector.Requirements()
	rulesOut := func(a, b labels.Requirement) bool {
		return a.Key() == b.Key() && (a.Operator() == selection.In || a.Operator() == selection.Equals) &&
			!slices.ContainsFunc(a.ValuesUnsorted(), func(value string) bool { return b.Matches(labels.Set{a.Key(): value}) })
	}
	return slices.ContainsFunc(own, func(a labels.Requirement) bool {
		return slices.ContainsFunc(theirs, func(b labels.Requirement) bool { return rulesOut(a, b) || rulesOut(b, a) })
	})
}

// Implied reports whether every node that matches a pod's nodeSelector is in the pool, also those that are yet to come.
func (p *Pool) Implied(nodeSelector labels.Set) bool {
	requirements, _ := p.selector.Requirements()
	return p.selector.Matches(nodeSelector) && !slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return !nodeSelector.Has(r.Key()) })
}

// site is the nodes that are in the same pools. It is nil for those in none.
type site struct {
	key string
	// number is from 1, and may be that of another site too.
	number int
	pools  []*Pool
	nodes  int
	// charges remembers the last few answers of charge, by the first element of the demand.
	charges map[*resources.Scalar]resources.Demand
}

// maxCharges bounds a site's memory.
const maxCharges = 4096

func (s *site) charge(demand resources.Demand) resources.Demand {
	if s == nil || len(demand) == 0 {
		return demand
	}
	charge, known := s.charges[&demand[0]]
	if !known {
		if len(s.charges) >= maxCharges {
			clear(s.charges)
		}
		charge = chargeIn(demand, s.pools...)
		s.charges[&demand[0]] = charge
	}
	return charge
}

// ChargeOn returns a demand with what it counts in a node's pools too.
func (t *Tree) ChargeOn(node nodeset.ID, demand resources.Demand) resources.Demand {
	if len(t.pools) == 0 {
		return demand
	}
	return t.siteOf.At(node).charge(demand)
}

// findPools reports whether the pools, or what they count, have changed.
func (t *Tree) findPools() bool {
	found := map[string]*Pool{}
	add := func(selector *metav1.LabelSelector, lists ...v1.ResourceList) {
		key := queuetree.PoolKey(selector)
		if found[key] == nil {
			found[key] = &Pool{key: key, selector: queuetree.Selector(selector), counted: map[resources.Name]resources.Name{}}
		}
		for _, list := range lists {
			for resource := range list {
				name := resources.NamedInQueue(resource)
				found[key].counted[name] = name.In(key)
			}
		}
	}
	for _, q := range t.objects {
		for i := range q.Spec.Pools {
			add(q.Spec.Pools[i].NodeSelector, q.Spec.Pools[i].Capability, q.Spec.Pools[i].Guarantee)
		}
		if groups := q.NodeGroups; groups != nil {
			for _, values := range [][]string{nil, groups.Only, groups.Never, groups.Rather, groups.RatherNot} {
				add(inGroups(values))
			}
		}
	}
	if maps.EqualFunc(found, t.pools, func(a, b *Pool) bool { return maps.Equal(a.counted, b.counted) }) {
		return false
	}
	t.replacePools(found)
	return true
}

// namedPool is a queue's name for a Pool. Two that have one selector share it, and the stricter amounts hold.
type namedPool struct {
	name string
	pool *Pool
}

// findRules works out on which nodes the queue's pods fare differently. Its parent's must be known.
func (t *Tree) findRules(a *Account) {
	if a.queue == nil {
		return
	}
	var pools []*Pool
	if a.depth > 1 {
		pools = slices.Clone(a.parent.pools)
	}
	for _, own := range a.amountsInSpec()[1:] {
		pools, a.ownPools = append(pools, own.pool), append(a.ownPools, own.namedPool)
		own.pool.name = own.name
	}
	for _, l := range a.ordered {
		if l.guarantee > 0 { // It may be the sum of the children's.
			pools = append(pools, t.pools[l.name.Pool()])
		}
	}
	if a.affinity = t.affinityOf(a); a.affinity != nil {
		pools = append(pools, a.affinity.pools()...)
	}
	a.pools = distinct(pools)
}

func (t *Tree) findGuaranteedPools() {
	var pools []*Pool
	for _, l := range t.root.ordered {
		if l.guarantee > 0 {
			pools = append(pools, t.pools[l.name.Pool()])
		}
	}
	t.guaranteedPools = distinct(pools)
}

// distinct also drops nil, and sorts.
func distinct(pools []*Pool) []*Pool {
	pools = slices.DeleteFunc(pools, func(p *Pool) bool { return p == nil })
	slices.SortFunc(pools, func(a, b *Pool) int { return cmp.Compare(a.key, b.key) })
	return slices.Compact(pools)
}

// Pools returns those by which the queue tells nodes apart, for work that is preemptible or not.
// Work that cannot be reclaimed has to mind all that have a guarantee, since it may borrow none.
func (a *Account) Pools(unpreemptible bool) []*Pool {
	if a == nil {
		return nil
	}
	switch guaranteed := a.tree.guaranteedPools; {
	case len(guaranteed) == 0 || !a.firm && !unpreemptible:
		return a.pools
	case len(a.pools) == 0:
		return guaranteed
	default:
		return distinct(slices.Concat(a.pools, guaranteed))
	}
}

// PoolOn returns the queue's name for its first pool that has a node, or else that of the nearest queue above it. It may be empty.
func (a *Account) PoolOn(node nodeset.ID) string {
	if a != nil {
		for _, p := range a.pools {
			if name := a.nameOf(p); name != "" && p.Nodes.Has(node) {
				return name
			}
		}
	}
	return ""
}

// nameOf is empty if no queue on the way up has the pool.
func (a *Account) nameOf(p *Pool) string {
	for ; a != nil; a = a.parent {
		if i := slices.IndexFunc(a.ownPools, func(own namedPool) bool { return own.pool == p }); i >= 0 {
			return a.ownPools[i].name
		}
	}
	return ""
}

// where ends an amount in a message, as in " in pool h100".
func (l *line) where() string {
	pool := l.account.tree.pools[l.name.Pool()]
	if pool == nil {
		return ""
	}
	return " in pool " + cmp.Or(l.account.nameOf(pool), pool.name)
}

func (l *line) quantity(amount int64) *resource.Quantity {
	return resources.Scalar{Name: l.name, Amount: amount}.Quantity()
}

func (l *line) number(amount int64) string {
	return resources.Scalar{Name: l.name, Amount: amount}.Number()
}

func (l *line) describe(amount int64) string {
	return resources.Scalar{Name: l.name, Amount: amount}.String() + l.where()
}
