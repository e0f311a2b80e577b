// Package cards keeps the books of one node's shared GPUs, and finds cards for a pod.
package cards

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// Layout is the cards that a node has registered. It is never changed.
type Layout struct {
	Cards []hami.Card
	// Total and Largest, which is an amount of memory, count the cards that work.
	Total   hami.Load
	Largest int64

	malformed bool
}

// LayoutOf returns nil for a node that does not share GPUs.
func LayoutOf(node *v1.Node) *Layout {
	cards, err := hami.CardsOf(node)
	if cards == nil && err == nil {
		return nil
	}
	l := &Layout{Cards: cards, malformed: err != nil}
	for _, c := range cards {
		if c.Healthy && c.Mode != hami.ModeMIG {
			l.Total = l.Total.Plus(hami.Load{Slots: c.Slots, Memory: c.Memory, Cores: c.Cores}, 1)
			l.Largest = max(l.Largest, c.Memory)
		}
	}
	return l
}

// SameLayout reports whether two versions of a node have the same Layout.
func SameLayout(a, b *v1.Node) bool {
	x, before := a.Annotations[hami.RegisterAnnotation]
	y, after := b.Annotations[hami.RegisterAnnotation]
	return before == after && x == y && a.Annotations[hami.CordonAnnotation] == b.Annotations[hami.CordonAnnotation]
}

// Holding is what one pod holds of its node's cards.
type Holding struct {
	Charges []hami.Charge
	// Unknown is set if the pod has cards, but its annotation does not say which.
	Unknown bool
}

// HoldingOf reads a pod's holding from its annotation.
func HoldingOf(pod *v1.Pod, request *hami.Request) Holding {
	charges, err := request.ChargesOf(pod)
	return Holding{Charges: charges, Unknown: err != nil}
}

// Equal reports whether two holdings are the same.
func (h Holding) Equal(o Holding) bool {
	return h.Unknown == o.Unknown && slices.Equal(h.Charges, o.Charges)
}

// Total adds up the cards.
func (h Holding) Total() (total hami.Load) {
	for _, c := range h.Charges {
		total = total.Plus(c.Load, 1)
	}
	return total
}

// LockState is whether a node's lock can be expected to pass on.
type LockState uint8

// The states.
const (
	LockWorks LockState = iota
	LockMalformed
	LockStuck
)

// Deck is a node's cards and what is held of them. Its zero value is a node that shares none.
type Deck struct {
	Layout *Layout
	Lock   LockState
	// Used is by card.
	Used []hami.Load

	// promised are the nominees that have no cards yet.
	promised []*hami.Request
	unknown  int64
}

// Reset starts over with unused cards.
func (d *Deck) Reset(layout *Layout) {
	*d = Deck{Layout: layout, Lock: d.Lock, Used: d.Used[:0]}
	if layout != nil {
		d.Used = append(d.Used, make([]hami.Load, len(layout.Cards))...)
	}
}

// CopyInto makes another deck an independent copy, reusing its memory.
func (d *Deck) CopyInto(to *Deck) {
	if d.Layout != nil || to.Layout != nil {
		to.Layout, to.Lock, to.unknown = d.Layout, d.Lock, d.unknown
		to.Used, to.promised = append(to.Used[:0], d.Used...), append(to.promised[:0], d.promised...)
	}
}

// Add counts a pod's holding, or with -1 takes it off. It skips cards that the node does not have.
func (d *Deck) Add(h Holding, sign int64) {
	if d.Layout == nil {
		return
	}
	if h.Unknown {
		d.unknown += sign
	}
	for _, charge := range h.Charges {
		if i := slices.IndexFunc(d.Layout.Cards, func(c hami.Card) bool { return c.ID == charge.Card }); i >= 0 {
			d.Used[i] = d.Used[i].Plus(charge.Load, sign)
		}
	}
}

// Promise keeps room for a pod on whichever cards turn out to have it. Until
// some do, the node has none for other pods.
func (d *Deck) Promise(request *hami.Request) {
	if d.Layout != nil {
		d.promised = append(d.promised, request)
	}
}

// Of returns how much the cards have of memory or cores, and how much of that is held.
func (d *Deck) Of(name v1.ResourceName) (total, used int64) {
	var sum hami.Load
	for _, load := range d.Used {
		sum = sum.Plus(load, 1)
	}
	switch {
	case d.Layout == nil:
	case name == hami.ResourceMemory:
		return d.Layout.Total.Memory, sum.Memory
	case name == hami.ResourceCores:
		return d.Layout.Total.Cores, sum.Cores
	}
	return 0, 0
}

// closed says why none of a node's cards can be used, or is nil.
func (d *Deck) closed() *fwk.Status {
	switch {
	case d.Layout.malformed:
		return malformedCards
	case d.Lock == LockMalformed:
		return malformedLock
	case d.Lock == LockStuck:
		return stuckLock
	case d.unknown > 0:
		return unknownHolding
	default:
		return nil
	}
}
