package get

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

func (r *usageReport) print(env *cli.Env, format cli.Format) error {
	switch {
	case format.Structured():
		return format.Encode(env.Out, r)
	case format == cli.CSV:
		return r.writeCSV(env.Out)
	case len(r.Items) == 0:
		_, err := fmt.Fprintln(env.ErrOut, "No queues found.")
		return err
	default:
		return r.writeTable(env.Out)
	}
}

func (r *usageReport) writeTable(w io.Writer) error {
	rows := [][]string{{"QUEUE", "PARENT", "DAY (UTC)", "GPU-HOURS", "CPU-HOURS"}}
	add := func(queue, parent, date string, h hours) {
		rows = append(rows, []string{queue, cmp.Or(parent, none), date, fmt.Sprintf("%9.2f", h.GPU), fmt.Sprintf("%9.2f", h.CPU)})
	}
	for _, q := range r.Items {
		for _, d := range q.Days {
			add(q.Name, q.Parent, d.Date, d.hours)
		}
		add(q.Name, q.Parent, "total", q.hours)
	}
	add("<all>", "", "since "+r.Since.Format(time.DateOnly), r.Total)
	return term.WriteTable(w, rows)
}

// writeCSV has no totals, so that every row can be summed.
func (r *usageReport) writeCSV(w io.Writer) error {
	number := func(hours float64) string { return strconv.FormatFloat(hours, 'f', -1, 64) }
	rows := [][]string{{"queue", "parent", "date", "gpu_hours", "cpu_hours"}}
	for _, q := range r.Items {
		for _, d := range q.Days {
			rows = append(rows, []string{asText(q.Name), asText(q.Parent), d.Date, number(d.GPU), number(d.CPU)})
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// notText matches what a spreadsheet may read as a formula, a number, a truth value or a date, such as mar-1.
var notText = regexp.MustCompile(`(?i)^([^a-z]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./ ]*\d)`)

// asText puts an apostrophe before such a name. It does so also before one that has its own, so a reader drops one.
func asText(name string) string {
	if name = term.Safe(name); notText.MatchString(name) {
		return "'" + name
	}
	return name
}
