package nodelock

import (
	"context"
	"errors"
	"time"

	"k8s.io/utils/clock"
)

const (
	firstPause = 100 * time.Millisecond
	maxPause   = time.Second
)

var errDeadline = errors.New("the deadline has passed")

// backoff spaces one pod's looks at a lock.
type backoff struct {
	clock clock.Clock
	// random returns a number in [0, 1).
	random   func() float64
	deadline time.Time
	// step is the last pause before jitter, and 0 before the first.
	step time.Duration
}

// next returns a pause above zero, or false if the deadline has come.
func (b *backoff) next() (time.Duration, bool) {
	b.step = min(max(2*b.step, firstPause), maxPause)
	// maxPause caps the range and not the result. Otherwise many pauses would be exactly
	// maxPause, and pods that wait long would all retry together.
	low, high := b.step/2, min(b.step*3/2, maxPause)
	left := b.deadline.Sub(b.clock.Now())
	return min(low+time.Duration(b.random()*float64(high-low)), left), left > 0
}

// sleep takes the next pause, unless wake or the end of ctx cuts it short.
func (b *backoff) sleep(ctx context.Context, wake <-chan struct{}) (woken bool, err error) {
	pause, ok := b.next()
	if !ok {
		return false, errDeadline
	}
	timer := b.clock.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false, context.Cause(ctx)
	case <-wake:
		return true, nil
	case <-timer.C():
		return false, nil
	}
}
