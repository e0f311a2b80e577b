package quota

import (
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Change is what is not booked yet, as one queue and those above it would feel it. A nil Change is none.
type Change []delta

// delta counts in the account of a depth, and in those above it.
type delta struct {
	resources.Scalar
	depth int
}

// Add adds a demand in the queue itself some number of times, which may be negative.
func (c *Change) Add(demand resources.Demand, times int64) { c.add(math.MaxInt, demand, times) }

// AddIn is Add for a demand in any queue, for the Change of own.
func (c *Change) AddIn(own, queue *Account, demand resources.Demand, times int64) {
	if shared := own.sharedWith(queue); shared.depth > 0 {
		c.add(shared.depth, demand, times)
	}
}

func (c *Change) add(depth int, demand resources.Demand, times int64) {
	for _, s := range demand {
		i := slices.IndexFunc(*c, func(d delta) bool { return d.Name == s.Name && d.depth == depth })
		if i < 0 {
			i, *c = len(*c), append(*c, delta{resources.Scalar{Name: s.Name}, depth})
		}
		d := &(*c)[i]
		d.Amount = max(-resources.MaxAmount, min(d.Amount+times*s.Amount, resources.MaxAmount))
	}
}

func (c Change) at(l *line) (sum int64) {
	for i := range c {
		if d := &c[i]; d.Name == l.name && d.depth >= l.account.depth {
			sum += d.Amount
		}
	}
	return sum
}

// sharedWith returns the lowest account that contains both, which may be the root.
func (a *Account) sharedWith(other *Account) *Account {
	for a.depth > 0 && !a.Contains(other) {
		a = a.parent
	}
	return a
}
