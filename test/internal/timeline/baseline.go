package timeline

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"
)

// baseline plays a textbook policy on one pool. It shares no code with the scheduler.
type baseline struct {
	policy Policy
	now    time.Duration
	free   room
	// waiting is in the policy's order, and running in that of the starts.
	waiting, running []*task
}

// task is a job in a baseline.
type task struct {
	shape
	arrival, duration time.Duration
	// estimate is never if it is unknown.
	estimate time.Duration
	start    time.Duration
	nodes    []int
}

func (t *task) end() time.Duration { return t.start + t.duration }

func replayBaseline(ctx context.Context, s Setup, policy Policy) ([]Fate, error) {
	fates, estimates := make([]Fate, len(s.Jobs)), s.estimates()
	for _, pool := range s.pools() {
		tasks := make([]*task, len(pool.jobs))
		for i, index := range pool.jobs {
			job := s.Jobs[index]
			pods, gpus := s.Pods(job)
			tasks[i] = &task{shape: shape{pods, gpus}, arrival: job.Arrival, duration: job.Duration, estimate: cmp.Or(estimates[index], never)}
		}
		b := baseline{policy: policy, free: slices.Repeat(room{s.NodeGPUs}, pool.nodes)}
		if err := b.play(ctx, tasks); err != nil {
			return nil, err
		}
		for i, index := range pool.jobs {
			fates[index].Start = tasks[i].start
		}
	}
	return fates, nil
}

func (b *baseline) play(ctx context.Context, coming []*task) error {
	for len(coming)+len(b.waiting) > 0 && ctx.Err() == nil {
		b.now = never
		if len(coming) > 0 {
			b.now = coming[0].arrival
		}
		for _, t := range b.running {
			b.now = min(b.now, t.end())
		}
		b.running = slices.DeleteFunc(b.running, b.finish)
		for ; len(coming) > 0 && coming[0].arrival == b.now; coming = coming[1:] {
			b.enqueue(coming[0])
		}
		b.schedule()
	}
	return ctx.Err()
}

// finish frees the nodes of a task whose time is up, and reports whether it is.
func (b *baseline) finish(t *task) bool {
	if t.end() > b.now {
		return false
	}
	b.free.add(t.nodes, t.gpus)
	return true
}

func (b *baseline) enqueue(t *task) {
	place := len(b.waiting)
	if b.policy == ShortestFirst {
		place = sort.Search(place, func(i int) bool { return b.waiting[i].estimate > t.estimate })
	}
	b.waiting = slices.Insert(b.waiting, place, t)
}

func (b *baseline) schedule() {
	for len(b.waiting) > 0 && b.startIn(b.free, b.waiting[0]) {
		b.waiting = b.waiting[1:]
	}
	if len(b.waiting) < 2 || slices.Max(b.free) == 0 {
		return
	}
	switch b.policy {
	case Skipping:
		b.waiting = slices.DeleteFunc(b.waiting, func(t *task) bool { return b.startIn(b.free, t) })
	case EASY:
		b.backfill()
	default:
	}
}

// startIn starts a task if it fits in a part of the free room.
func (b *baseline) startIn(part room, t *task) bool {
	if !part.fits(t.shape) {
		return false
	}
	t.start, t.nodes = b.now, part.fullest(t.shape)
	b.free.add(t.nodes, -t.gpus)
	b.running = append(b.running, t)
	return true
}
