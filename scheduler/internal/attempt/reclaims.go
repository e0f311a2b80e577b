package attempt

import "time"

const (
	// promptReclaims is how often a unit may reclaim before it has to pause.
	promptReclaims = 3
	firstPause     = time.Minute
	maxDoublings   = 16
)

// reclaims are those that have not started a unit. It can lose the room each time, as to a higher priority
// of its own queue that is then reclaimed in turn. Pauses that double keep that from going on and on.
type reclaims struct {
	count int
	// next is the earliest time for another.
	next time.Time
}

func (r *reclaims) note(now time.Time) {
	if r.count++; r.count >= promptReclaims {
		r.next = now.Add(firstPause << min(r.count-promptReclaims, maxDoublings))
	}
}
