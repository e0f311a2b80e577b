package events

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	// burstGap is the silence that ends a burst. Every line is held back this long
	// after its last event, also a line of one event, so lines keep the order of their times.
	burstGap = time.Second
	// burstLimit is how often a burst that goes on is reported.
	burstLimit = 5 * time.Second
)

// run is a burst of events that make one line.
type run struct {
	first time.Time
	last  Event
	count int

	// These tell when its first and its last event arrived, and how many of all had by then.
	opened, latest time.Time
	arrival        int
}

// topic is what the events of a run have in common.
type topic struct {
	Workload
	Type
	reason string
}

// topicOf reports false for an event that gets a line of its own.
func topicOf(e Event) (topic, bool) {
	if e.Type == ShardMoved {
		fromTo, _, _ := strings.Cut(e.Message, ":")
		return topic{Type: e.Type, reason: fromTo}, true
	}
	return topic{e.Workload, e.Type, e.Reason}, e.Pod != "" && e.Workload != Workload{}
}

// folder gathers events into runs.
type folder struct {
	runs     []*run
	open     map[topic]*run
	arrivals int
}

func (f *folder) add(e Event, now time.Time) {
	t, folds := topicOf(e)
	r := f.open[t]
	if r == nil || !folds || now.Sub(r.opened) >= burstLimit {
		r = &run{first: e.Time, opened: now}
		f.runs = append(f.runs, r)
	}
	if f.open == nil {
		f.open = map[topic]*run{}
	}
	if folds {
		f.open[t] = r
	}
	f.arrivals++
	r.last, r.count, r.latest, r.arrival = e, r.count+1, now, f.arrivals
}

// take takes out the runs that have been silent for long enough, or at the end all.
func (f *folder) take(now time.Time, end bool) (due []*run) {
	f.runs = slices.DeleteFunc(f.runs, func(r *run) bool {
		if !end && now.Sub(r.latest) < burstGap {
			return false
		}
		if t, _ := topicOf(r.last); f.open[t] == r {
			delete(f.open, t)
		}
		due = append(due, r)
		return true
	})
	slices.SortFunc(due, func(a, b *run) int { return cmp.Compare(a.arrival, b.arrival) })
	return due
}
