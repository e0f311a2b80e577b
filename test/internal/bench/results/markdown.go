package results

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"
)

// WriteMarkdown writes a table of the targets, then each scenario's figures.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var out bytes.Buffer
	fmt.Fprintf(&out, "Measured on %s with `%s`, which took %s on %s. Each figure is the median of its runs, with their range in brackets.\n\n",
		r.Started.UTC().Format(time.DateOnly), r.Command, r.took(), r.Machine)
	for _, caveat := range r.Caveats {
		fmt.Fprintf(&out, "%s\n\n", caveat)
	}
	markdownTable(&out, r.verdictRows())

	for _, scenario := range r.Scenarios {
		fmt.Fprintf(&out, "\n### %s\n\n`%s`: %s\n\n", scenario.Title, scenario.Name, scenario.Method)
		markdownTable(&out, scenario.figures())
		for _, series := range scenario.Series {
			if series.Failure != "" {
				fmt.Fprintf(&out, "\n%s failed: %s\n", series.Contender, cell(series.Failure))
			}
		}
	}
	out.WriteString(r.LeftOut.String())
	_, err := out.WriteTo(w)
	return err
}

func (r *Report) verdictRows() [][]string {
	rows := [][]string{{"Work", "Figure", "Measured", "Baseline", "Ratio", "Target", "Result"}}
	for _, scenario := range r.Scenarios {
		title := scenario.Title
		for _, v := range scenario.Verdicts {
			if v.Result == NotJudged {
				continue
			}
			baseline, result := "-", string(v.Result)
			if v.Against != "" {
				baseline = v.Against + ": " + Number(v.Baseline.Median)
			}
			if v.Result == Missed {
				result = "**missed**"
			}
			measured := v.Contender + ": " + Number(v.Value.Median)
			rows = append(rows, []string{title, v.Metric.Label, measured, baseline, v.Ratio.format("×"), v.goal(), result})
			title = ""
		}
	}
	return rows
}

func markdownTable(out *bytes.Buffer, rows [][]string) {
	for i, row := range rows {
		for _, text := range row {
			fmt.Fprintf(out, "| %s ", cell(text))
		}
		out.WriteString("|\n")
		if i == 0 {
			out.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
}

var cell = strings.NewReplacer("|", `\|`, "\n", " ", "<", "&lt;").Replace
