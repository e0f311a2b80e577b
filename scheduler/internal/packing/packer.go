package packing

import (
	"math"
	"math/bits"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// ranksPerCard is the grain of a rank. Nodes that differ by less are a tie.
const ranksPerCard = 1 << 16

// Packer ranks nodes for the pods of one class, with or without GPUs, in one epoch.
type Packer struct {
	epoch  *Epoch
	needs  host
	gpus   *hami.Request
	picker *cards.Picker

	changes []change // scratch
}

// NewPacker returns a Packer. The picker is nil for pods without GPUs.
func NewPacker(epoch *Epoch, request *cluster.Request, picker *cards.Picker) Packer {
	return Packer{epoch: epoch, needs: host{float64(request.CPU), float64(request.Memory)}, gpus: request.GPUs, picker: picker}
}

// Rank is higher for a better node, on which the pod must fit. It is 0 for one
// that loses nothing, as are all that share no GPUs, and fits in 31 bits.
func (p *Packer) Rank(n *cluster.Node) int64 {
	deck := &n.Usage.Cards
	switch {
	case deck.Layout == nil:
		return 0
	case p.gpus != nil && p.gpus.NodePolicy == hami.Binpack:
		return grade(deck.Fullness())
	case p.gpus != nil && p.gpus.NodePolicy == hami.Spread:
		return -grade(deck.Fullness())
	default:
		_, loss := p.leastLoss(n)
		return -grade(loss)
	}
}

func grade(x float64) int64 { return int64(math.Round(x * ranksPerCard)) }

// Favourite returns the card that the pod should have on a node that shares GPUs, or cards.AnyCard.
func (p *Packer) Favourite(n *cluster.Node) int {
	card, _ := p.leastLoss(n)
	return card
}

func (p *Packer) leastLoss(n *cluster.Node) (favourite int, loss float64) {
	if p.epoch == nil {
		return cards.AnyCard, 0
	}
	a, deck := p.epoch.appraise(n), &n.Usage.Cards
	free := host{a.free.cpu - p.needs.cpu, a.free.memory - p.needs.memory}
	p.changes = p.changes[:0]
	switch {
	case p.picker == nil:
	case p.picker.TakesOneCard() && len(p.gpus.CardPolicy) == 0:
		favourite, worth := p.bestCard(a, deck, free)
		return favourite, a.worth - worth
	case p.picker.Pick(deck, cards.AnyCard, cards.Unlimited):
		for chosen := p.picker.Chosen(); chosen != 0; chosen &= chosen - 1 {
			card := bits.TrailingZeros64(chosen)
			p.changes = append(p.changes, a.change(deck, card, p.picker.LoadOn(card)))
		}
	}
	return cards.AnyCard, a.worth - a.worthAfter(free, p.changes)
}

// bestCard tries one of each set of cards that are alike. A tie goes to the fuller card.
func (p *Packer) bestCard(a *appraisal, deck *cards.Deck, free host) (best int, worth float64) {
	const tie = 1.0 / ranksPerCard
	best = cards.AnyCard
	var bestFree float64
	for options := p.picker.Options(deck); options != 0; options &= options - 1 {
		i := bits.TrailingZeros64(options)
		card := &deck.Layout.Cards[i]
		if p.hasTried(card, deck.Used[i], deck) {
			continue
		}
		c := a.change(deck, i, p.picker.SliceOf(card))
		p.changes = append(p.changes, c)
		w := a.worthAfter(free, p.changes[len(p.changes)-1:])
		if best == cards.AnyCard || w > worth+tie || w > worth-tie && c.before < bestFree {
			best, worth, bestFree = i, w, c.before
		}
	}
	return best, worth
}

func (p *Packer) hasTried(card *hami.Card, used hami.Load, deck *cards.Deck) bool {
	for _, c := range p.changes {
		if deck.Used[c.index] == used && c.card.Memory == card.Memory && c.card.Type == card.Type {
			return true
		}
	}
	return false
}
