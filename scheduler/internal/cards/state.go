// Package cards keeps the books of one node's shared GPUs, and finds cards for a pod.
package cards

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Layout is the cards that a node has registered. It is never changed.
type Layout struct {
	Cards []hami.Card
	// Total adds up the cards that work, and Largest is the most memory that one of them has.
	Total   hami.Load
	Largest int64
	// Sizes are the distinct ones among those cards, and Working is their number.
	Sizes   []Size
	Working int64

	// fault is set if the cards are not known.
	fault *fwk.Status
}

// Lost is the Layout of a node that has lost its register annotation.
var Lost = &Layout{fault: lostCards}

// Size is a card's.
type Size struct{ Memory, Cores int64 }

// Share returns what a load on cards of the size counts for in resources.Cards: its part
// of their memory or of their cores, whichever is larger, and at most a card for each slot.
func (s Size) Share(load hami.Load) int64 {
	part := func(taken, size int64) float64 { return float64(taken) * resources.WholeCard / float64(max(1, size)) }
	return max(1, int64(min(max(part(load.Memory, s.Memory), part(load.Cores, s.Cores)), part(load.Slots, 1), resources.MaxAmount>>10)))
}

// LayoutOf returns nil for a node that does not share GPUs.
func LayoutOf(node *v1.Node) *Layout {
	cards, err := hami.CardsOf(node)
	if err != nil {
		return &Layout{fault: malformedCards}
	}
	if cards == nil {
		return nil
	}
	l := &Layout{Cards: cards}
	for _, c := range cards {
		if c.Healthy && c.Mode != hami.ModeMIG {
			l.Total = l.Total.Plus(hami.Load{Slots: c.Slots, Memory: c.Memory, Cores: c.Cores}, 1)
			l.Largest, l.Working = max(l.Largest, c.Memory), l.Working+1
			if size := (Size{c.Memory, c.Cores}); !slices.Contains(l.Sizes, size) {
				l.Sizes = append(l.Sizes, size)
			}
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
	// Share is what all of that counts for in resources.Cards.
	Share int64
	// Unlisted is the request of a pod whose annotation does not say which cards it has.
	Unlisted *hami.Request
	// unlistedLoad is what that request comes to on the node's largest cards.
	unlistedLoad hami.Load
}

// HoldingOf returns what a pod holds on a node, whose layout is nil if it shares no GPUs.
func HoldingOf(pod *v1.Pod, request *hami.Request, layout *Layout) Holding {
	if layout == nil {
		return Holding{}
	}
	charges, err := request.ChargesOf(pod, layout.Cards)
	if err != nil {
		h := Holding{Unlisted: request, unlistedLoad: request.On(layout.Largest)}
		for _, size := range layout.Sizes {
			h.Share = max(h.Share, size.Share(request.On(size.Memory)))
		}
		return h
	}
	return layout.Holding(charges)
}

// Holding returns that of charges on the layout's cards.
func (l *Layout) Holding(charges []hami.Charge) Holding {
	h := Holding{Charges: charges}
	for _, charge := range charges {
		if i := slices.IndexFunc(l.Cards, func(c hami.Card) bool { return c.ID == charge.Card }); i >= 0 {
			h.Share += min(Size{l.Cards[i].Memory, l.Cards[i].Cores}.Share(charge.Load), resources.WholeCard)
		}
	}
	return h
}

// Equal reports whether two holdings are the same.
func (h Holding) Equal(o Holding) bool {
	return h.Share == o.Share && h.Unlisted == o.Unlisted && h.unlistedLoad == o.unlistedLoad && slices.Equal(h.Charges, o.Charges)
}

// Total adds up the cards.
func (h Holding) Total() hami.Load {
	total := h.unlistedLoad
	for _, c := range h.Charges {
		total = total.Plus(c.Load, 1)
	}
	return total
}

// LockState says whether a node's GPU lock can be expected to be released.
type LockState uint8

// The states.
const (
	LockWorks LockState = iota
	LockMalformed
	LockStuck
	// LockOff is for a scheduler that may take no lock.
	LockOff
)

// State is a node's cards and what is held of them. Its zero value is a node that shares none.
type State struct {
	Layout *Layout
	Lock   LockState
	// Used is by card.
	Used []hami.Load

	// promised are the nominees that have no cards yet.
	promised []*hami.Request
	// unlisted are the pods whose cards are not known. Each holds room for its request, on whichever cards have that.
	unlisted []*hami.Request
}

// Reset starts over with unused cards.
func (s *State) Reset(layout *Layout) {
	*s = State{Layout: layout, Lock: s.Lock, Used: s.Used[:0]}
	if layout != nil {
		s.Used = append(s.Used, make([]hami.Load, len(layout.Cards))...)
	}
}

// CopyInto makes another State an independent copy, reusing its memory.
func (s *State) CopyInto(to *State) {
	if s.Layout != nil || to.Layout != nil {
		to.Layout, to.Lock, to.unlisted = s.Layout, s.Lock, append(to.unlisted[:0], s.unlisted...)
		to.Used, to.promised = append(to.Used[:0], s.Used...), append(to.promised[:0], s.promised...)
	}
}

// Add counts a pod's holding, or with -1 takes it off. It skips cards that the node does not have.
func (s *State) Add(h Holding, sign int64) {
	if s.Layout == nil {
		return
	}
	if h.Unlisted != nil && sign > 0 {
		s.unlisted = append(s.unlisted, h.Unlisted)
	} else if i := slices.Index(s.unlisted, h.Unlisted); i >= 0 {
		s.unlisted = slices.Delete(s.unlisted, i, i+1)
	}
	for _, charge := range h.Charges {
		if i := slices.IndexFunc(s.Layout.Cards, func(c hami.Card) bool { return c.ID == charge.Card }); i >= 0 {
			s.Used[i] = s.Used[i].Plus(charge.Load, sign)
		}
	}
}

// Promise keeps room for a nominee that has not been given cards. Until some cards
// have that room, the node takes no other pod that needs any.
func (s *State) Promise(request *hami.Request) {
	if s.Layout != nil {
		s.promised = append(s.promised, request)
	}
}

// Of returns how much the cards have of memory or cores, and how much of that is held.
func (s *State) Of(name v1.ResourceName) (total, used int64) {
	var sum hami.Load
	for _, load := range s.Used {
		sum = sum.Plus(load, 1)
	}
	switch {
	case s.Layout == nil:
	case name == hami.ResourceMemory:
		return s.Layout.Total.Memory, sum.Memory
	case name == hami.ResourceCores:
		return s.Layout.Total.Cores, sum.Cores
	}
	return 0, 0
}

// InUse counts the cards that have any pod on them.
func (s *State) InUse() (cards int64) {
	for _, load := range s.Used {
		if load.Slots > 0 {
			cards++
		}
	}
	return cards
}

// closed says why none of a node's cards can be used, or is nil.
func (s *State) closed() *fwk.Status {
	switch {
	case s.Lock == LockOff:
		return sharingOff
	case s.Layout.fault != nil:
		return s.Layout.fault
	case s.Lock == LockMalformed:
		return malformedLock
	case s.Lock == LockStuck:
		return stuckLock
	default:
		return nil
	}
}
