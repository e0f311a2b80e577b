package results

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
)

const textWidth = 110

// WriteText writes one scenario for a terminal.
func (s Scenario) WriteText(w io.Writer) error {
	var out bytes.Buffer
	fmt.Fprintf(&out, "\n%s: %s\n%s\n\n", s.Name, s.Title, wrap(s.Method))
	align(&out, s.figures())
	for _, series := range s.Series {
		if series.Failure != "" {
			fmt.Fprintf(&out, "  FAILED %s: %s\n", series.Contender, series.Failure)
		}
	}
	if len(s.Verdicts) > 0 {
		out.WriteByte('\n')
	}
	var rows [][]string
	for _, verdict := range s.Verdicts {
		rows = append(rows, verdict.row())
	}
	align(&out, rows)
	_, err := out.WriteTo(w)
	return err
}

// WriteSummary writes the verdict on every target, for a terminal.
func (r *Report) WriteSummary(w io.Writer) error {
	var rows [][]string
	results := map[Result]int{}
	for _, scenario := range r.Scenarios {
		for _, verdict := range scenario.Verdicts {
			results[verdict.Result]++
			if verdict.Result == Met || verdict.Result == Missed {
				rows = append(rows, append([]string{scenario.Name}, verdict.row()...))
			}
		}
	}
	var out bytes.Buffer
	out.WriteString(r.LeftOut.String())
	fmt.Fprintf(&out, "\nTargets: %d met, %d missed, %d not judged. The run took %s on %s.\n",
		results[Met], results[Missed], results[NotJudged], r.took(), r.Machine)
	align(&out, rows)
	for _, caveat := range r.Caveats {
		fmt.Fprintln(&out, caveat)
	}
	_, err := out.WriteTo(w)
	return err
}

func (r *Report) took() time.Duration {
	return time.Duration(r.Seconds * float64(time.Second)).Round(time.Second)
}

// figures is a table with a column for each contender and a row for each metric.
func (s Scenario) figures() [][]string {
	head, runs := []string{"median (range)"}, []string{"runs"}
	for _, series := range s.Series {
		head = append(head, series.Contender)
		runs = append(runs, Count(len(series.Samples)))
	}
	rows := [][]string{head}
	for _, metric := range s.measured() {
		row := []string{metric.Label}
		for _, series := range s.Series {
			row = append(row, summarize(series.values(metric)).String())
		}
		rows = append(rows, row)
	}
	return append(rows, runs)
}

func (v Verdict) row() []string {
	if v.Against == "" {
		return []string{string(v.Result), v.Metric.Label, v.Contender, v.Value.String(), v.goal()}
	}
	return []string{string(v.Result), v.Metric.Label, v.Contender + " / " + v.Against, v.Ratio.format("×"), v.goal()}
}

func align(out *bytes.Buffer, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, "  "+strings.Join(row, "\t")) // A buffer takes every write.
	}
	_ = table.Flush()
}

func wrap(text string) string {
	lines := []string{" "}
	for word := range strings.FieldsSeq(text) {
		if len(lines[len(lines)-1])+1+len(word) > textWidth {
			lines = append(lines, " ")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}
