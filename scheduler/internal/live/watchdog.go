package live

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

const (
	// stuckAfter is how long one step of the loop may take. A step is one event or
	// one decision, so a first list of any length is many short ones.
	stuckAfter   = 30 * time.Second
	samplePeriod = time.Second
)

var errStuck = fmt.Errorf("the scheduling loop has been stuck in one step for %s", stuckAfter)

// watchdog notices a step of the loop that does not return.
type watchdog struct {
	// steps counts the steps so far. Only the loop uses it.
	steps uint64
	// current is the number of the step in hand, or 0 while the loop waits.
	current atomic.Uint64
	// stuck is the number of the last step that took too long.
	stuck atomic.Uint64
}

// step is called by the loop before each piece of work.
func (w *watchdog) step() {
	w.steps++
	w.current.Store(w.steps)
}

// idle is called by the loop before it waits.
func (w *watchdog) idle() { w.current.Store(0) }

// check fails for as long as the loop is stuck.
func (w *watchdog) check() error {
	if step := w.current.Load(); step != 0 && step == w.stuck.Load() {
		return errStuck
	}
	return nil
}

// run counts samples and does not compare times. A process that was frozen in
// the middle of a step takes no samples, and so is not blamed when it resumes.
func (w *watchdog) run(ctx context.Context, clock clock.Clock) {
	var (
		last    uint64
		sampled time.Duration
	)
	for {
		select {
		case <-clock.After(samplePeriod):
		case <-ctx.Done():
			return
		}
		if step := w.current.Load(); step == 0 || step != last {
			last, sampled = step, 0
			continue
		}
		sampled += samplePeriod
		if sampled == stuckAfter {
			w.stuck.Store(last)
			klog.FromContext(ctx).Error(errStuck, "The scheduler is unhealthy")
		}
	}
}
