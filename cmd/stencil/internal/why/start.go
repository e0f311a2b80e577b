package why

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// maxAwaited bounds the workloads that are listed without -o wide.
const maxAwaited = 5

// addStarts makes one forecast for all the pods of a scheduler that have been explained.
func (q *inquiry) addStarts(ctx context.Context, answers []answer) error {
	asking := map[*trial][]*explanation{}
	for _, a := range answers {
		for i, e := range a.Explanations {
			if e.trial != nil && e.State == waits && scheduler.WaitsForRoom(e.trial.outcomes[e.pod.UID].Reason) {
				asking[e.trial] = append(asking[e.trial], &a.Explanations[i])
			}
		}
	}
	for t, explanations := range asking {
		pods := make([]*v1.Pod, len(explanations))
		for i, e := range explanations {
			pods[i] = e.pod
		}
		starts, err := t.Starts(ctx, q.objects, pods)
		if err != nil {
			return fmt.Errorf("working out when the pods will start: %w", err)
		}
		for _, e := range explanations {
			e.Start = starts[e.pod.UID]
		}
	}
	return nil
}

func printStart(page *term.Page, e explanation, now time.Time, wide bool) {
	s := e.Start
	page.Heading(term.Bold, "When "+e.Pod+" will start")
	for _, sentence := range describeStart(s, now) {
		page.Text(1, "%s", sentence)
	}
	for _, h := range e.ReservedFor {
		if h.runsOutBy(s.About) {
			page.Text(1, "It waits for the reservation of %s to run out, which is later if that makes progress.", h.Ref)
		}
	}
	if s.Ahead == 1 {
		page.Text(1, "1 other pod or gang starts before it.")
	} else if s.Ahead > 1 {
		page.Text(1, "%s other pods or gangs start before it.", term.Number(s.Ahead))
	}
	if len(s.WaitsFor) == 0 {
		return
	}
	page.Heading(term.Bold, "It waits for")
	shown := s.WaitsFor
	if !wide {
		shown = shown[:min(len(shown), maxAwaited)]
	}
	for _, a := range shown {
		label := a.String()
		if a.Kind != "Pod" {
			label += " (" + term.Count(a.Pods, "pod") + ")"
		}
		page.Item(1, label+":", describeEnd(a, s.AsOf))
	}
	if more := len(s.WaitsFor) - len(shown); more > 0 {
		page.Text(1, "and %s, which -o wide lists", term.Count(more, "more workload"))
	}
}

func describeStart(s *model.Start, now time.Time) []string {
	at := func(t time.Time) string { return term.Span(t.Sub(s.AsOf)) + " (" + term.Moment(t, now) + ")" }
	switch {
	case s.About.IsZero() && s.Unfinished:
		return []string{"Unknown: the forecast reached its limit of work before it came to this pod."}
	case s.About.IsZero():
		return []string{"Unknown: what it waits for has no end in sight."}
	case s.AtTheLatest.IsZero() && s.Unfinished:
		return []string{"In about " + at(s.About) + ".", "The forecast reached its limit of work before it found a latest time."}
	case s.AtTheLatest.IsZero():
		return []string{"In about " + at(s.About) + ".", "There is no latest time, since work that it may have to wait for has no deadline."}
	}
	promise := "No room is held for it yet, so neither time is firm: younger and smaller work may still take its room."
	if s.Firm {
		promise = "Room is held for it, so the latest time is firm unless work that outranks it arrives."
	} else if s.RoomHeld {
		promise = "Room is held for it, but neither time is firm: other work that waits may take that room first, or the reservation may run out."
	}
	return []string{"In about " + at(s.About) + ", and at the latest in " + at(s.AtTheLatest) + ".", promise}
}

var endings = map[verdict.Ending]string{
	verdict.EndsByDeadline:    "by its deadline",
	verdict.EndsByEstimate:    "by its expected-runtime",
	verdict.EndsByEarlierRuns: "by its earlier runs",
	verdict.EndsByTermination: "as it is terminating",
	verdict.EndsByEviction:    "as it will be evicted",
	verdict.EndsNever:         "never ends",
	verdict.EndOutlived:       "has no known end: it has outlived its estimate, and has no deadline",
	verdict.EndUnknown:        "has no known end: no deadline, expected-runtime or earlier run tells of one",
}

func describeEnd(a model.Awaited, now time.Time) string {
	text := endings[a.End]
	if !a.About.IsZero() {
		text = "ends in about " + term.Span(a.About.Sub(now)) + ", " + text
	}
	if a.AtTheLatest.After(a.About) {
		text += ", and at the latest in " + term.Span(a.AtTheLatest.Sub(now))
	}
	if a.Waits {
		text = "starts first, and " + text
	}
	return text
}
