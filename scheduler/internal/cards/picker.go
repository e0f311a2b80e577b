package cards

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// maxSteps bounds the search for a pod whose containers compete for the same cards.
const maxSteps = 4096

// Budget bounds what a pod may take of all cards together.
type Budget struct{ Memory, Cores int64 }

// Unlimited is the Budget of a pod that has no quota and no cap.
var Unlimited = Budget{math.MaxInt64, math.MaxInt64}

// Covers reports whether a load is within the budget. Asking for nothing always is.
func (b Budget) Covers(load hami.Load) bool {
	return load.Memory <= max(0, b.Memory) && load.Cores <= max(0, b.Cores)
}

// AnyCard is given as the favourite card by a caller that has no preference.
const AnyCard = -1

// Picker finds cards for the pods of one request. It reuses its memory.
type Picker struct {
	request *hami.Request
	// order lists the containers with GPUs, init containers last: they prefer the others' cards.
	order    []int
	narrows  bool
	refusals map[refusal]*fwk.Status

	// The rest describes one search.
	cards      []hami.Card
	used       []hami.Load // with the nominees
	chosen     []uint64    // by container, a bit for each card
	candidates [][]int     // by container
	favourite  int
	budget     Budget
	steps      int

	withNominees []hami.Load
	empty        State
}

// NewPicker returns a Picker for a request.
func NewPicker(request *hami.Request) *Picker {
	containers := len(request.Containers)
	p := &Picker{
		request: request, narrows: request.Narrows(), refusals: map[refusal]*fwk.Status{},
		chosen: make([]uint64, containers), candidates: make([][]int, containers),
	}
	for _, init := range []bool{false, true} {
		for i, c := range request.Containers {
			if c.Cards > 0 && init == (c.Role == hami.Init) {
				p.order = append(p.order, i)
			}
		}
	}
	return p
}

// Fits reports whether a node has cards for the pod, or needs none chosen.
func (p *Picker) Fits(s *State) bool {
	if s.Layout == nil {
		return !p.request.NeedsCards()
	}
	if len(p.order) > 1 || p.request.OneNUMA {
		return p.Pick(s, AnyCard, Unlimited)
	}
	if s.closed() != nil || !p.begin(s) {
		return false
	}
	missing := p.request.Containers[p.order[0]].Cards
	for card := 0; card < len(p.cards) && missing > 0; card++ {
		if p.obstacleTo(p.order[0], card, p.used[card]) == none {
			missing--
		}
	}
	return missing == 0
}

// TakesOneCard reports whether the pod needs only one card, so that any of its Options will do.
func (p *Picker) TakesOneCard() bool {
	return len(p.order) == 1 && p.request.Containers[p.order[0]].Cards == 1
}

// Options has a bit for each card that could serve the pod's first container. If some are of an exact type, it has only those.
func (p *Picker) Options(s *State) (options uint64) {
	if s.closed() != nil || !p.begin(s) {
		return 0
	}
	for card := range p.cards {
		if p.obstacleTo(p.order[0], card, p.used[card]) == none {
			options |= 1 << card
		}
	}
	return cmp.Or(p.ofExactType(options), options)
}

// FitsExactType reports whether all of the pod's cards on a node would be of a type that it names in full.
func (p *Picker) FitsExactType(s *State) bool {
	return s.Layout != nil && p.Pick(s, AnyCard, Unlimited) && p.ofExactType(p.Chosen()) == p.Chosen()
}

func (p *Picker) ofExactType(cards uint64) (exact uint64) {
	for ; cards != 0 && p.narrows; cards &= cards - 1 {
		if i := bits.TrailingZeros64(cards); p.request.NamesType(&p.cards[i]) {
			exact |= 1 << i
		}
	}
	return exact
}

// SliceOf returns what the pod's first container would take of a card.
func (p *Picker) SliceOf(c *hami.Card) hami.Load {
	return p.request.Containers[p.order[0]].On(c.Memory)
}

// Pick chooses cards on a node that shares them, the favourite before all others.
// Assignment and LoadOn then describe the choice.
func (p *Picker) Pick(s *State, favourite int, budget Budget) bool {
	return s.closed() == nil && p.begin(s) && p.search(favourite, budget)
}

// begin sets cards aside for the node's unlisted pods and nominees, and reports false if there is no room even for the nominees.
func (p *Picker) begin(s *State) bool {
	p.cards, p.used = s.Layout.Cards, s.Used
	if len(s.promised)+len(s.unlisted) == 0 {
		return true
	}
	p.withNominees = append(p.withNominees[:0], s.Used...)
	p.used = p.withNominees
	for _, request := range s.unlisted {
		// Its selection is in annotations too. If it fits on no card, it cannot have been given any.
		p.setAside(&hami.Request{Containers: request.Containers})
	}
	for _, request := range s.promised {
		if !p.setAside(request) {
			return false
		}
	}
	return true
}

func (p *Picker) setAside(request *hami.Request) bool {
	other := NewPicker(request)
	other.cards, other.used = p.cards, p.used
	if !other.search(AnyCard, Unlimited) {
		return false
	}
	for card := range p.used {
		p.used[card] = p.used[card].Plus(other.LoadOn(card), 1)
	}
	return true
}

func (p *Picker) search(favourite int, budget Budget) bool {
	clear(p.chosen)
	p.favourite, p.budget, p.steps = favourite, budget, maxSteps
	return p.serve(p.order)
}

// serve chooses cards for the containers in turn, and backtracks if a choice leaves none for a later one.
func (p *Picker) serve(containers []int) bool {
	if len(containers) == 0 {
		return p.budget == Unlimited || p.budget.Covers(p.Total())
	}
	i := containers[0]
	candidates := p.candidates[i][:0]
	for card := range p.cards {
		if p.obstacleTo(i, card, p.usedBeside(i, card)) == none {
			candidates = append(candidates, card)
		}
	}
	p.candidates[i] = candidates
	slices.SortStableFunc(candidates, func(a, b int) int { return p.compare(i, a, b) })
	return p.extend(containers, candidates, int(p.request.Containers[i].Cards))
}

func (p *Picker) extend(containers, candidates []int, missing int) bool {
	if missing == 0 {
		return p.serve(containers[1:])
	}
	chosen := &p.chosen[containers[0]]
	for k := 0; k+missing <= len(candidates) && p.steps > 0; k++ {
		card := candidates[k]
		if k > 0 && p.alike(candidates[k-1], card) ||
			p.request.OneNUMA && *chosen != 0 && p.cards[card].NUMA != p.cards[bits.TrailingZeros64(*chosen)].NUMA {
			continue
		}
		p.steps--
		*chosen |= 1 << card
		if p.extend(containers, candidates[k+1:], missing-1) {
			return true
		}
		*chosen &^= 1 << card
	}
	return false
}

// alike reports whether a search that failed with one candidate would fail with the other.
func (p *Picker) alike(a, b int) bool {
	x, y := &p.cards[a], &p.cards[b]
	return p.used[a] == p.used[b] && x.NUMA == y.NUMA && x.Slots == y.Slots && x.Memory == y.Memory && x.Cores == y.Cores &&
		!slices.ContainsFunc(p.chosen, func(cards uint64) bool { return cards>>a&1 != cards>>b&1 })
}

func (p *Picker) obstacleTo(container, card int, used hami.Load) obstacle {
	c := &p.cards[card]
	switch flaw := flawOf(c); {
	case flaw != none:
		return flaw
	case p.narrows && !p.request.AcceptsType(c):
		return wrongType
	case p.narrows && !p.request.AcceptsID(c):
		return wrongID
	case p.request.OnlyUnused && used.Slots > 0:
		return inUse
	default:
		return lackOf(c, used, p.request.Containers[container].On(c.Memory))
	}
}

// usedBeside returns a card's load with the pod's containers that run at the same time as one.
func (p *Picker) usedBeside(container, card int) hami.Load {
	used, containers := p.used[card], p.request.Containers
	for i := range containers {
		if containers[i].Role != hami.Init && (i < container || containers[container].Role != hami.Init) {
			used = used.Plus(p.loadOf(i, card), 1)
		}
	}
	return used
}

func (p *Picker) loadOf(container, card int) hami.Load {
	if p.chosen[container]&(1<<card) == 0 {
		return hami.Load{}
	}
	return p.request.Containers[container].On(p.cards[card].Memory)
}

// Chosen has a bit for each card of the last Pick.
func (p *Picker) Chosen() (chosen uint64) {
	for _, cards := range p.chosen {
		chosen |= cards
	}
	return chosen
}

// LoadOn returns what the last Pick takes of a card.
func (p *Picker) LoadOn(card int) hami.Load {
	return p.request.Peak(func(container int) hami.Load { return p.loadOf(container, card) })
}

// Total returns what the last Pick takes of all cards.
func (p *Picker) Total() (total hami.Load) {
	for card := range p.cards {
		total = total.Plus(p.LoadOn(card), 1)
	}
	return total
}

// Assignment returns the last Pick.
func (p *Picker) Assignment() hami.Assignment {
	a := make(hami.Assignment, len(p.chosen))
	for i := range a {
		for card := range p.cards {
			if load := p.loadOf(i, card); load.Slots > 0 {
				a[i] = append(a[i], hami.Slice{Card: p.cards[card].ID, Memory: load.Memory, Cores: load.Cores})
			}
		}
	}
	return a
}

// Count bounds from above how many pods fit on a node that shares GPUs.
func (p *Picker) Count(s *State) int64 {
	if !p.begin(s) {
		return 0
	}
	count := int64(math.MaxInt64)
	for _, i := range p.order {
		container, room := &p.request.Containers[i], int64(0)
		for card := range p.cards {
			c, used := &p.cards[card], p.used[card]
			if p.obstacleTo(i, card, used) != none {
				continue
			}
			slice := container.On(c.Memory)
			times := min(c.Slots-used.Slots, (c.Memory-used.Memory)/slice.Memory)
			if slice.Cores > 0 {
				times = min(times, (c.Cores-used.Cores)/slice.Cores)
			}
			room += times
		}
		count = min(count, room/container.Cards)
	}
	return count
}
