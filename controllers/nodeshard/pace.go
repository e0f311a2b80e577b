package nodeshard

import (
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/internal/instant"
)

// debounce gathers events until they pause, or the first has waited long enough.
type debounce struct {
	pause, patience time.Duration
	first, last     time.Time
}

// Edits to shards and nodes are acted on at once. Load is given time to come to
// rest, since a move that is made in the middle of a burst may have to be undone.
var (
	editPace = debounce{pause: 100 * time.Millisecond, patience: time.Second}
	loadPace = debounce{pause: 2 * time.Second, patience: 30 * time.Second}
)

// note takes an event that calls for a sync, and reports whether it is the first.
func (d *debounce) note(now time.Time) (first bool) {
	if first = d.first.IsZero(); first {
		d.first = now
	}
	d.last = now
	return first
}

// prolong takes an event that calls for no sync, but shows that a burst goes on.
func (d *debounce) prolong(now time.Time) { d.last = now }

// due returns zero if no event waits.
func (d *debounce) due() time.Time {
	if d.first.IsZero() {
		return time.Time{}
	}
	return instant.Earliest(d.last.Add(d.pause), d.first.Add(d.patience))
}

func (d *debounce) reset() { d.first = time.Time{} }

// budget counts the moves of the last minute.
type budget struct {
	// returns holds, in order, when each stops counting.
	returns []time.Time
}

func (b *budget) left(now time.Time, perMinute int) int {
	b.returns = slices.DeleteFunc(b.returns, func(t time.Time) bool { return !t.After(now) })
	return perMinute - len(b.returns)
}

func (b *budget) spend(now time.Time, moves int) {
	b.returns = append(b.returns, slices.Repeat([]time.Time{now.Add(time.Minute)}, moves)...)
}

// refill is when there will be more left, or zero.
func (b *budget) refill() time.Time { return instant.Earliest(b.returns...) }
