package packing

import (
	"math"
	"math/bits"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// ranksPerCard is how many ranks one card of fragmentation comes to. Nodes within one rank are a tie.
const ranksPerCard = 1 << 16

// Packer ranks nodes for the pods of one class, with or without GPUs, in one epoch.
type Packer struct {
	epoch  *Epoch
	needs  host
	gpus   *hami.Request
	picker *cards.Picker

	changes []change // scratch
	// recent spares the work for a node that is just like an earlier one, as idle nodes are.
	recent [16]outcome
}

// outcome is bestCard's answer for the nodes with one digest, and with one set of cards to choose from.
type outcome struct {
	digest, options uint64
	card            int
	usable          float64
}

// NewPacker returns a Packer. The picker is nil for pods without GPUs.
func NewPacker(epoch *Epoch, request *cluster.Request, picker *cards.Picker) Packer {
	return Packer{epoch: epoch, needs: host{float64(request.CPU), float64(request.Memory)}, gpus: request.GPUs, picker: picker}
}

// Rank is higher for a better node, and fits in 23 bits. The pod must fit on the node. The
// rank is 0 for a node that loses no usable GPU, and so for any that shares none.
func (p *Packer) Rank(n *cluster.Node) int64 {
	gpuState := &n.Usage.Cards
	switch {
	case gpuState.Layout == nil:
		return 0
	case p.gpus != nil && p.gpus.NodePolicy == hami.Binpack:
		return grade(gpuState.Fullness())
	case p.gpus != nil && p.gpus.NodePolicy == hami.Spread:
		return -grade(gpuState.Fullness())
	default:
		_, score := p.fragmentation(n)
		return -grade(score)
	}
}

func grade(x float64) int64 { return int64(math.Round(x * ranksPerCard)) }

// Favourite returns the card that the pod should have on a node that shares GPUs, or cards.AnyCard.
func (p *Packer) Favourite(n *cluster.Node) int {
	card, _ := p.fragmentation(n)
	return card
}

func (p *Packer) fragmentation(n *cluster.Node) (favourite int, score float64) {
	if p.epoch == nil {
		return cards.AnyCard, 0
	}
	a, gpuState := p.epoch.appraise(n), &n.Usage.Cards
	free := host{a.free.cpu - p.needs.cpu, a.free.memory - p.needs.memory}
	p.changes = p.changes[:0]
	switch {
	case p.picker == nil:
	case p.picker.TakesOneCard() && len(p.gpus.CardPolicy) == 0:
		o, options := &p.recent[a.digest%uint64(len(p.recent))], p.picker.Options(gpuState)
		if o.digest != a.digest || o.options != options {
			o.digest, o.options = a.digest, options
			o.card, o.usable = p.bestCard(a, gpuState, options, free)
		}
		return o.card, a.usable - o.usable
	case p.picker.Pick(gpuState, cards.AnyCard, cards.Unlimited):
		for chosen := p.picker.Chosen(); chosen != 0; chosen &= chosen - 1 {
			card := bits.TrailingZeros64(chosen)
			p.changes = append(p.changes, a.change(gpuState, card, p.picker.LoadOn(card)))
		}
	}
	return cards.AnyCard, a.usable - a.usableAfter(free, p.changes)
}

// bestCard returns the card that leaves the most usable GPU, and in a tie the fuller one. Of identical cards it tries only one.
func (p *Packer) bestCard(a *appraisal, gpuState *cards.State, options uint64, free host) (best int, usable float64) {
	const tie = 1.0 / ranksPerCard
	best = cards.AnyCard
	var bestFree float64
	for ; options != 0; options &= options - 1 {
		i := bits.TrailingZeros64(options)
		card := &gpuState.Layout.Cards[i]
		if p.hasTried(card, gpuState.Used[i], gpuState) {
			continue
		}
		c := a.change(gpuState, i, p.picker.SliceOf(card))
		p.changes = append(p.changes, c)
		w := a.usableAfter(free, p.changes[len(p.changes)-1:])
		if best == cards.AnyCard || w > usable+tie || w > usable-tie && c.before < bestFree {
			best, usable, bestFree = i, w, c.before
		}
	}
	return best, usable
}

func (p *Packer) hasTried(card *hami.Card, used hami.Load, gpuState *cards.State) bool {
	for _, c := range p.changes {
		if gpuState.Used[c.index] == used && c.card.Memory == card.Memory && c.card.Type == card.Type {
			return true
		}
	}
	return false
}
