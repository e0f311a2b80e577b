package events

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// The shortest run whose rate means something.
const (
	minRateSpan = 500 * time.Millisecond
	minRatePods = 10
)

var colours = map[Type]term.Colour{Placed: term.Green, Waiting: term.Yellow, Preempted: term.Red, GangStarted: term.Green, LockStalled: term.Red, ShardMoved: term.Bold}

// printer writes events. A write error stays with out, and flush returns it.
type printer struct {
	out     *bufio.Writer
	palette term.Palette
	// width is the terminal's, or 0.
	width int
	json  bool
	// folder is nil if each pod gets its own line.
	folder *folder
	sizeOf func(Workload) int
}

func (p *printer) print(e Event, now time.Time) error {
	switch {
	case p.json:
		e.Time = e.Time.UTC()
		line, err := json.Marshal(e)
		if err != nil {
			return err
		}
		_, _ = p.out.Write(append(term.SafeJSON(line), '\n'))
	case p.folder != nil:
		p.folder.add(e, now)
	default:
		p.writeLine(&run{last: e, count: 1}, now)
	}
	return nil
}

// flush writes the bursts that are due, or all of them at the end.
func (p *printer) flush(now time.Time, end bool) error {
	if p.folder != nil {
		for _, r := range p.folder.take(now, end) {
			p.writeLine(r, now)
		}
	}
	return p.out.Flush()
}

func (p *printer) writeLine(r *run, now time.Time) {
	e, layout := r.last, time.TimeOnly
	if now.Sub(e.Time) > 12*time.Hour {
		layout = time.DateTime
	}
	at, kind := e.Time.In(now.Location()).Format(layout), fmt.Sprintf("%-9s", e.Type)
	margin := strings.Repeat(" ", len(at)+len(kind)+2)
	text := strings.Join(term.Wrap(p.describe(r), margin, margin, p.width), "\n")
	_, _ = fmt.Fprintln(p.out, p.palette.Paint(term.Faint, at), p.palette.Paint(colours[e.Type], kind), text[len(margin):])
}

func (p *printer) describe(r *run) string {
	e := r.last
	text := e.Namespace + "/" + cmp.Or(e.Pod, e.Group)
	switch {
	case e.Namespace == "" && r.count > 1:
		t, _ := topicOf(e)
		return term.Count(r.count, "node") + ": " + t.reason
	case e.Namespace == "":
		text = e.Node
	case r.count > 1 && e.Type == Placed:
		return e.Namespace + "/" + e.Workload.Name + ": " + p.describePlacements(r)
	case r.count > 1:
		text = e.Namespace + "/" + e.Workload.Name + ": " + term.Count(r.count, "pod")
	case e.Node != "":
		text += " on " + e.Node
	}
	if e.Type == Waiting {
		text += ": " + e.Reason
	}
	if e.Message != "" {
		text += ": " + model.Brief(e.Message)
	}
	return text
}

func (p *printer) describePlacements(r *run) string {
	progress := r.last.progress
	text := fmt.Sprintf("%s of %s placed", term.Number(progress.placed), term.Number(max(progress.pods, p.sizeOf(r.last.Workload))))
	if span := r.last.Time.Sub(r.first); span >= minRateSpan && r.count >= minRatePods {
		if rate := int(float64(r.count-1)/span.Seconds() + 0.5); rate > 0 {
			text += ", " + term.Number(rate) + " a second"
		}
	}
	if r.count != progress.placed {
		text += " (" + term.Number(r.count) + " new)"
	}
	return text
}
