package packing

import (
	"math/bits"
	"slices"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// fedPart is the part of a node's worth that its free CPU and memory limit.
const fedPart = 1.0 / 3

// Epoch is one state of the mix, and the nodes' worth under it.
type Epoch struct {
	shapes     []shape
	appraisals []appraisal // by node
}

// shape is the kinds that ask the same of the cards.
type shape struct {
	shapeKey

	selection hami.Selection
	nodes     *place
	kinds     []kind
}

type kind struct {
	weight float64
	host
	// perHost holds the reciprocals.
	perHost host
}

// host is an amount of CPU and memory.
type host struct{ cpu, memory float64 }

func (e *Epoch) add(t *tally, nodes *place, weight float64) {
	i := slices.IndexFunc(e.shapes, func(s shape) bool { return s.shapeKey == t.shapeKey })
	if i < 0 {
		i = len(e.shapes)
		e.shapes = append(e.shapes, shape{shapeKey: t.shapeKey, selection: t.selection, nodes: nodes})
	}
	needs := host{float64(t.cpu), float64(t.memory)}
	e.shapes[i].kinds = append(e.shapes[i].kinds, kind{weight, needs, host{1 / max(1, needs.cpu), 1 / max(1, needs.memory)}})
}

// appraisal is a node's worth, and the state for which it holds.
type appraisal struct {
	version uint32
	free    host
	used    []hami.Load

	// accepted has, for each shape, a bit for each card that it could use if it were free.
	accepted []uint64
	openings []opening
	worth    float64
}

// opening is the cards of a node that have room for a shape.
type opening struct {
	*shape

	cards uint64
	// free is the free part of those cards, and taken the part that one pod takes. Both count in cards.
	free, taken float64
}

func freeOn(u *cluster.Usage) host {
	return host{float64(max(0, u.CPU.Allocatable-u.CPU.Requested)), float64(max(0, u.Memory.Allocatable-u.Memory.Requested))}
}

// appraise is asked by every class in turn, so it keeps its answer.
func (e *Epoch) appraise(n *cluster.Node) *appraisal {
	a, deck, free := at(&e.appraisals, n.ID), &n.Usage.Cards, freeOn(&n.Usage)
	switch {
	case a.version != n.Version:
		a.accepted = e.accepted(a.accepted[:0], n)
	case a.free == free && slices.Equal(a.used, deck.Used):
		return a
	}
	a.version, a.free, a.used = n.Version, free, append(a.used[:0], deck.Used...)
	a.openings, a.worth = a.openings[:0], 0
	for i, accepted := range a.accepted {
		o := e.shapes[i].opening(deck, accepted)
		if worth := o.worth(free); worth > 0 {
			a.openings, a.worth = append(a.openings, o), a.worth+worth
		}
	}
	return a
}

func (e *Epoch) accepted(byShape []uint64, n *cluster.Node) []uint64 {
	all := n.Usage.Cards.Layout.Cards
	for i := range e.shapes {
		var accepted uint64
		if s := &e.shapes[i]; s.nodes.has(n) {
			for card := range all {
				if cards.Usable(&all[card]) && s.selection.AcceptsType(&all[card]) {
					accepted |= 1 << card
				}
			}
		}
		byShape = append(byShape, accepted)
	}
	return byShape
}

func (s *shape) opening(deck *cards.Deck, accepted uint64) opening {
	o := opening{shape: s}
	for ; accepted != 0; accepted &= accepted - 1 {
		i := bits.TrailingZeros64(accepted)
		card := &deck.Layout.Cards[i]
		if slice := s.container.On(card.Memory); cards.HasRoom(card, deck.Used[i], slice) {
			if o.cards == 0 {
				o.taken = float64(s.container.Cards) * (1 - freePart(card, slice))
			}
			o.cards |= 1 << i
			o.free += freePart(card, deck.Used[i])
		}
	}
	return o
}

// freePart goes by the scarcer of memory and cores.
func freePart(c *hami.Card, used hami.Load) float64 {
	if used.Cores*c.Memory > used.Memory*c.Cores {
		return 1 - float64(used.Cores)/float64(max(1, c.Cores))
	}
	return 1 - float64(used.Memory)/float64(max(1, c.Memory))
}

func (o *opening) worth(free host) (worth float64) {
	if int64(bits.OnesCount64(o.cards)) < o.container.Cards {
		return 0
	}
	for i := range o.kinds {
		if k := &o.kinds[i]; k.cpu <= free.cpu && k.memory <= free.memory {
			fed := lesser(free.cpu*k.perHost.cpu, free.memory*k.perHost.memory) * o.taken
			worth += k.weight * ((1-fedPart)*o.free + fedPart*lesser(o.free, fed))
		}
	}
	return worth
}

// lesser is min without its care for NaN, which shows in a profile.
func lesser(a, b float64) float64 {
	if a < b {
		return a
	}
	return b
}

// change is one card's new load.
type change struct {
	index int
	card  *hami.Card
	used  hami.Load
	// before and after are its free parts.
	before, after float64
}

func (a *appraisal) change(deck *cards.Deck, index int, added hami.Load) change {
	card, used := &deck.Layout.Cards[index], a.used[index].Plus(added, 1)
	return change{index, card, used, freePart(card, a.used[index]), freePart(card, used)}
}

// worthAfter returns the node's worth with less free, and some cards changed.
func (a *appraisal) worthAfter(free host, changes []change) (worth float64) {
	for _, o := range a.openings {
		for i := range changes {
			c := &changes[i]
			if o.cards&(1<<c.index) == 0 {
				continue
			}
			if o.free -= c.before; cards.HasRoom(c.card, c.used, o.container.On(c.card.Memory)) {
				o.free += c.after
			} else {
				o.cards &^= 1 << c.index
			}
		}
		worth += o.worth(free)
	}
	return worth
}
