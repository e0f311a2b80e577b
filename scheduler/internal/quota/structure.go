package quota

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/queuetree"
)

// Restructured says what has followed from the changes to the queues' objects.
type Restructured struct {
	// Queues were edited, or are in one tree with one that was.
	Queues []string
	// Access are those that other namespaces or priority classes may use now, or that have come to run work or ceased to.
	Access []string
	// Pools is set if a pod may count in other pools than before.
	Pools bool
}

// Restructure links the queues anew if any has changed, so that a burst of changes costs that once. What they hold moves with them.
func (t *Tree) Restructure() (r Restructured) {
	if len(t.edited) == 0 {
		return r
	}
	before := map[*Account]access{}
	for _, a := range t.queues {
		before[a] = a.access()
	}
	tops := t.topsOfEdited(sets.New[*Account]())
	t.unlink()
	r.Pools = t.findPools()
	downwards := t.link()
	t.setAmounts(downwards)
	t.addUp(downwards)

	t.topsOfEdited(tops)
	for _, a := range downwards {
		if before[a].inTreeOf(tops) || a.access().inTreeOf(tops) || !reflect.DeepEqual(before[a].nodeRules, a.access().nodeRules) {
			r.Queues = append(r.Queues, a.Name)
		}
		if !reflect.DeepEqual(before[a].who, a.access().who) {
			r.Access = append(r.Access, a.Name)
		}
	}
	clear(t.edited)
	for _, a := range downwards {
		t.closeIfUnused(a)
	}
	t.epoch++
	t.changes.Shares, t.changes.Relieved = true, true
	return r
}

// access is what a change to another queue can alter in this one.
type access struct {
	top *Account
	who struct {
		namespaces     metav1.LabelSelector
		classes        []string
		defined, inner bool
	}
	nodeRules []string
}

func (a *Account) access() (s access) {
	for s.top = a; s.top.Parent() != nil; {
		s.top = s.top.parent
	}
	s.who.namespaces, s.who.classes, s.who.defined, s.who.inner = a.Namespaces, a.PriorityClasses, a.defined, a.Inner()
	for _, p := range a.pools {
		s.nodeRules = append(s.nodeRules, p.key)
	}
	return s
}

func (s access) inTreeOf(tops sets.Set[*Account]) bool { return tops.Has(s.top) }

func (t *Tree) topsOfEdited(tops sets.Set[*Account]) sets.Set[*Account] {
	for name := range t.edited {
		tops.Insert(t.queues[name].access().top)
	}
	return tops
}

// byDepth returns the queues, each after its parent.
func (t *Tree) byDepth() []*Account {
	return slices.SortedFunc(maps.Values(t.queues), func(a, b *Account) int { return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.Name, b.Name)) })
}

// unlink leaves each line only the figures of its own account, and no terms.
func (t *Tree) unlink() {
	for _, a := range slices.Insert(t.byDepth(), 0, t.root) {
		for _, l := range a.ordered {
			if l.parent.inQueue() {
				l.parent.add(&l.figures, -1)
			}
			l.children, l.below, l.capability, l.named = 0, part{}, Unlimited, false
			l.guarantee, l.promised, l.pools = 0, 0, nil
		}
		a.children = nil
	}
}

// link gives each queue its parent and its terms, and returns them byDepth.
func (t *Tree) link() []*Account {
	t.census = census{}
	for name, a := range t.queues {
		lineage := t.objects.Lineage(name)
		a.parent, a.depth, a.terms = t.root, max(1, len(lineage.Queues)), termsOf(lineage)
		if a.depth > 1 {
			a.parent, t.nested = t.queues[lineage.Queues[1].Name], true
		}
		t.listsClasses, t.nodeGroups = t.listsClasses || a.PriorityClasses != nil, t.nodeGroups || a.NodeGroups != nil
	}
	downwards := t.byDepth()
	for _, a := range downwards {
		a.parent.children = append(a.parent.children, a)
		for _, l := range a.ordered {
			l.link()
		}
	}
	// A queue without an object may go at any time, and nothing is below it.
	t.root.children = slices.DeleteFunc(t.root.children, func(a *Account) bool { return a.queue == nil })
	t.root.number(0)
	return downwards
}

func termsOf(lineage queuetree.Lineage) terms {
	if len(lineage.Queues) == 0 {
		return withoutObject
	}
	spec := &lineage.Queues[0].Spec
	t := terms{defined: true, Terms: lineage.Terms(), fault: lineage.Fault, weight: float64(spec.Weight)}
	// A fault in the tree takes away the guarantees above it, and must cost no pod its place.
	t.namespaces, t.reclaimable = queuetree.Selector(&t.Namespaces), *spec.Reclaimable && t.fault == nil
	return t
}

func (a *Account) number(first int) (next int) {
	a.first, next = first, first+1
	for _, child := range a.children {
		next = child.number(next)
	}
	a.last = next - 1
	return next
}

// addUp has each line take in those below it again.
func (t *Tree) addUp(downwards []*Account) {
	for _, a := range slices.Backward(downwards) {
		for _, l := range a.ordered {
			if l.parent.inQueue() {
				l.parent.add(&l.figures, 1)
			}
			if l.root.promised > 0 {
				l.parent.below.replace(part{}, l.part())
			}
		}
		t.list(a)
	}
	for _, a := range slices.Backward(downwards) {
		for _, l := range slices.Clone(a.ordered) {
			if a.lines[l.name] == l {
				l.prune()
			}
		}
	}
}
