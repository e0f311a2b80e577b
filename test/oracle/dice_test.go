package oracle

import "math/rand/v2"

// dice is the generator's only source of chance.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

// chance is true that many times in a hundred.
func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// between includes both ends.
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// some keeps each element with that chance.
func some[T any](d dice, percent int, from ...T) []T {
	var kept []T
	for _, element := range from {
		if d.chance(percent) {
			kept = append(kept, element)
		}
	}
	return kept
}

// several calls draw between low and high times.
func several[T any](d dice, low, high int, draw func() T) []T {
	var drawn []T
	for range d.between(low, high) {
		drawn = append(drawn, draw())
	}
	return drawn
}
