package events

import (
	"slices"
	"time"
)

const (
	// burstGap is the silence that ends a workload's burst.
	burstGap = time.Second
	// burstLimit is how often a burst that goes on is reported.
	burstLimit = 5 * time.Second
)

// run is events of one workload that have the same type and reason.
type run struct {
	first time.Time
	last  Event
	count int
}

// burst is a workload's events that have not been printed yet.
type burst struct {
	workload       Workload
	opened, latest time.Time
	runs           []run // in the order of their last events
}

// folder gathers events into bursts.
type folder struct {
	open   []*burst // oldest first
	byName map[Workload]*burst
}

func (f *folder) add(e Event, now time.Time) {
	b := f.byName[e.Workload]
	if b == nil {
		b = &burst{workload: e.Workload, opened: now}
		if f.byName == nil {
			f.byName = map[Workload]*burst{}
		}
		f.open, f.byName[e.Workload] = append(f.open, b), b
	}
	b.latest = now
	r := run{first: e.Time}
	if i := slices.IndexFunc(b.runs, func(r run) bool { return r.last.Type == e.Type && r.last.Reason == e.Reason }); i >= 0 {
		r = b.runs[i]
		b.runs = slices.Delete(b.runs, i, i+1)
	}
	r.last = e
	r.count++
	b.runs = append(b.runs, r)
}

// due takes out the runs of the bursts that are over, or have gone on for long enough.
func (f *folder) due(now time.Time) []run {
	return f.take(func(b *burst) bool { return now.Sub(b.latest) >= burstGap || now.Sub(b.opened) >= burstLimit })
}

// rest takes out all runs.
func (f *folder) rest() []run { return f.take(func(*burst) bool { return true }) }

func (f *folder) take(ready func(*burst) bool) []run {
	var runs []run
	f.open = slices.DeleteFunc(f.open, func(b *burst) bool {
		if !ready(b) {
			return false
		}
		runs = append(runs, b.runs...)
		delete(f.byName, b.workload)
		return true
	})
	slices.SortStableFunc(runs, func(a, b run) int { return a.last.Time.Compare(b.last.Time) })
	return runs
}
