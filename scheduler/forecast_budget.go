package scheduler

import "time"

const (
	defaultMaxSteps = 100_000
	// nodesPerStep is about how many a search for pods in the way visits, in the time of a step.
	nodesPerStep = 25
	// exactPart of the budget, as its inverse, is spent before the clock skips anything.
	exactPart = 10
	// growth is the natural logarithm of the factor by which the forecast's reach can grow on a whole budget.
	growth = 12
)

// budget bounds the work of a forecast's run by a count, so that the answer does not depend on the machine.
type budget struct {
	limit, spent int
	// last is the cost of the clock's last stop.
	last int
}

func (b *budget) left() int { return b.limit - b.spent }

func (b *budget) spend(steps int) { b.spent, b.last = b.spent+steps, steps }

// stride returns the least by which the clock has to move, when it has come so far. Each stop can wake every unit that waits.
// So where stops are dear, they lie further apart the further ahead they are, and ends that are close are taken together.
func (b *budget) stride(reach time.Duration) time.Duration {
	if b.spent < b.limit/exactPart {
		return time.Millisecond // A timer may fire only once its time has passed.
	}
	part := min(1, growth*float64(b.last)/float64(b.limit))
	return max(time.Millisecond, time.Duration(part*float64(min(max(reach, time.Minute), century))))
}
