package cards

import (
	"cmp"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// compare is negative if a container should rather have card a than card b.
func (p *Picker) compare(container, a, b int) int {
	order := cmp.Or(first(p.ofExactType(1<<a) != 0, p.ofExactType(1<<b) != 0), first(a == p.favourite, b == p.favourite))
	if p.request.Containers[container].Role == hami.Init {
		// On a card that the pod has already, an init container adds least to what it holds.
		own := p.Chosen()
		order = cmp.Or(first(own&(1<<a) != 0, own&(1<<b) != 0), order)
	}
	x, y := &p.cards[a], &p.cards[b]
	fuller := cmp.Compare(fullness(sizeOf(y), p.usedBeside(container, b)), fullness(sizeOf(x), p.usedBeside(container, a)))
	for _, policy := range p.request.CardPolicy {
		switch policy {
		case hami.Binpack:
			order = cmp.Or(order, fuller)
		case hami.Spread:
			order = cmp.Or(order, -fuller)
		case hami.ByNUMA:
			order = cmp.Or(order, cmp.Compare(x.NUMA, y.NUMA))
		}
	}
	return cmp.Or(order, fuller, cmp.Compare(x.Memory, y.Memory))
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// Fullness is HAMi's score of a node for binpack and spread, from 0 to 3.
func (s *State) Fullness() float64 {
	var size, used hami.Load
	for i := range s.Used {
		size, used = size.Plus(sizeOf(&s.Layout.Cards[i]), 1), used.Plus(s.Used[i], 1)
	}
	return fullness(size, used)
}

func sizeOf(c *hami.Card) hami.Load {
	return hami.Load{Slots: c.Slots, Memory: c.Memory, Cores: c.Cores}
}

func fullness(size, used hami.Load) float64 {
	part := func(used, size int64) float64 { return float64(min(used, size)) / float64(max(1, size)) }
	return part(used.Slots, size.Slots) + part(used.Memory, size.Memory) + part(used.Cores, size.Cores)
}
