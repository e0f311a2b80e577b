package play

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

type job func(ctx context.Context, index int) error

// parallel does a job count times, starting them in order.
func parallel(ctx context.Context, count, width int, do job) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(width)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return do(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// inBulk creates objects other than pods. Upstream does so one by one, which
// sets the pace of a timed part and only slows a set-up.
func (p *player) inBulk(ctx context.Context, count int, do job) error {
	if p.timing {
		return parallel(ctx, count, 1, do)
	}
	return parallel(ctx, count, workers, do)
}

// paced does a job count times, each after the interval, or until the workload ends.
func (p *player) paced(ctx context.Context, count int, interval time.Duration, do job) error {
	pace := time.NewTicker(max(interval, time.Microsecond))
	defer pace.Stop()
	for i := range count {
		select {
		case <-p.ending:
			return nil
		case <-pace.C:
		}
		if err := do(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

// intervalOf a rate of 0 is no pause at all.
func intervalOf(perSecond int) time.Duration {
	if perSecond == 0 {
		return 0
	}
	return time.Second / time.Duration(perSecond)
}
