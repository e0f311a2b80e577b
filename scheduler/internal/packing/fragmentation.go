package packing

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// fedPart is the part of a node's usable GPU that counts only if there is free CPU and memory to go with it.
const fedPart = 1.0 / 3

// Epoch is one state of the mix, and the nodes' usable GPU under it.
type Epoch struct {
	shapes     []shape
	appraisals []appraisal // by node
}

// shape is the requests that ask the same of the cards. Its kinds differ in CPU and memory.
type shape struct {
	shapeKey

	selection hami.Selection
	nodes     *place
	kinds     []kind
}

type kind struct {
	weight float64
	host
	// perHost holds the reciprocals of host, to save divisions.
	perHost host
}

// host is an amount of CPU and memory.
type host struct{ cpu, memory float64 }

func (e *Epoch) add(t *kindCount, nodes *place, weight float64) {
	i := slices.IndexFunc(e.shapes, func(s shape) bool { return s.shapeKey == t.shapeKey })
	if i < 0 {
		i = len(e.shapes)
		e.shapes = append(e.shapes, shape{shapeKey: t.shapeKey, selection: t.selection, nodes: nodes})
	}
	needs := host{float64(t.cpu), float64(t.memory)}
	e.shapes[i].kinds = append(e.shapes[i].kinds, kind{weight, needs, host{1 / max(1, needs.cpu), 1 / max(1, needs.memory)}})
}

// appraisal is a node's usable GPU, and the node's version and usage that it was worked out from.
type appraisal struct {
	version uint32
	free    host
	used    []hami.Load

	// accepted has, for each shape, a bit for each card that it could use if it were free.
	accepted []uint64
	openings []opening
	usable   float64
	// digest covers all of the node that its usable GPU depends on.
	digest uint64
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

// appraise caches its answer, since every class asks about the same nodes.
func (e *Epoch) appraise(n *cluster.Node) *appraisal {
	a, gpuState, free := at(&e.appraisals, n.ID), &n.Usage.Cards, freeOn(&n.Usage)
	switch {
	case a.version != n.Version:
		a.accepted = e.accepted(a.accepted[:0], n)
	case a.free == free && slices.Equal(a.used, gpuState.Used):
		return a
	}
	a.version, a.free, a.used = n.Version, free, append(a.used[:0], gpuState.Used...)
	a.openings, a.usable, a.digest = a.openings[:0], 0, a.digestWith(gpuState.Layout)
	for i, accepted := range a.accepted {
		o := e.shapes[i].opening(gpuState, accepted)
		if usable := o.usable(free); usable > 0 {
			a.openings, a.usable = append(a.openings, o), a.usable+usable
		}
	}
	return a
}

var seed = maphash.MakeSeed()

func (a *appraisal) digestWith(layout *cards.Layout) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	maphash.WriteComparable(&h, a.free)
	for _, accepted := range a.accepted {
		maphash.WriteComparable(&h, accepted)
	}
	for i := range layout.Cards {
		card := &layout.Cards[i]
		maphash.WriteComparable(&h, [...]hami.Load{{Slots: card.Slots, Memory: card.Memory, Cores: card.Cores}, a.used[i]})
		_, _ = h.WriteString(card.Type) // It never fails.
	}
	return h.Sum64()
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

func (s *shape) opening(gpuState *cards.State, accepted uint64) opening {
	o := opening{shape: s}
	for ; accepted != 0; accepted &= accepted - 1 {
		i := bits.TrailingZeros64(accepted)
		card := &gpuState.Layout.Cards[i]
		if slice := s.container.On(card.Memory); cards.HasRoom(card, gpuState.Used[i], slice) {
			if o.cards == 0 {
				o.taken = float64(s.container.Cards) * (1 - freePart(card, slice))
			}
			o.cards |= 1 << i
			o.free += freePart(card, gpuState.Used[i])
		}
	}
	return o
}

// freePart returns the part of a card's memory or of its cores that is free, whichever is smaller.
func freePart(c *hami.Card, used hami.Load) float64 {
	if used.Cores*c.Memory > used.Memory*c.Cores {
		return 1 - float64(used.Cores)/float64(max(1, c.Cores))
	}
	return 1 - float64(used.Memory)/float64(max(1, c.Memory))
}

func (o *opening) usable(free host) (usable float64) {
	if int64(bits.OnesCount64(o.cards)) < o.container.Cards {
		return 0
	}
	for i := range o.kinds {
		if k := &o.kinds[i]; k.cpu <= free.cpu && k.memory <= free.memory {
			fed := min(free.cpu*k.perHost.cpu, free.memory*k.perHost.memory) * o.taken
			usable += k.weight * ((1-fedPart)*o.free + fedPart*min(o.free, fed))
		}
	}
	return usable
}

// change is one card's new load.
type change struct {
	index int
	card  *hami.Card
	used  hami.Load
	// before and after are its free parts.
	before, after float64
}

func (a *appraisal) change(gpuState *cards.State, index int, added hami.Load) change {
	card, used := &gpuState.Layout.Cards[index], a.used[index].Plus(added, 1)
	return change{index, card, used, freePart(card, a.used[index]), freePart(card, used)}
}

// usableAfter returns the node's usable GPU once a pod has changed some cards, and left that much CPU and memory free.
func (a *appraisal) usableAfter(free host, changes []change) (usable float64) {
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
		usable += o.usable(free)
	}
	return usable
}
