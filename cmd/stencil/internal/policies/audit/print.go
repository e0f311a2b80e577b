package audit

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/check"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// Lines describes violations for people, under a heading for each workload.
func Lines(violations []Violation) (lines []string) {
	for i, v := range violations {
		if i == 0 || violations[i-1].Workload != v.Workload {
			lines = append(lines, v.Workload.String())
		}
		verdict := v.Rule
		if v.Action != "" {
			verdict = fmt.Sprintf("%s (%s)", check.Verdicts[v.Action], v.Rule)
		}
		for _, message := range v.Messages {
			lines = append(lines, "  "+verdict+": "+message)
		}
		switch names := strings.Join(v.Names, ", "); {
		case v.Objects == 0:
			lines = append(lines, "    in what it creates next")
		case v.Objects > len(v.Names):
			lines = append(lines, fmt.Sprintf("    in %s and %s more", names, term.Number(v.Objects-len(v.Names))))
		case names != v.Workload.Short():
			lines = append(lines, "    in "+names)
		}
	}
	return lines
}

// Print writes the report for people.
func (r *Report) Print(out io.Writer) error {
	var text strings.Builder
	for _, line := range Lines(r.Violations) {
		text.WriteString(term.Safe(line) + "\n")
	}
	for _, table := range [][][]string{countTable("RULE", r.ByRule), countTable("NAMESPACE", r.ByNamespace), r.exceptionTable()} {
		if len(table) == 1 {
			continue
		}
		if text.Len() > 0 {
			text.WriteString("\n")
		}
		if err := term.WriteTable(&text, table); err != nil {
			return err
		}
	}
	if text.Len() > 0 {
		text.WriteString("\n")
	}
	_, err := fmt.Fprintf(out, "%s%s in %s audited: %s.\n", &text, term.Count(r.Objects, "object"), term.Count(r.Namespaces, "namespace"), term.Count(len(r.Violations), "violation"))
	return err
}

func countTable(heading string, counts map[string]int) [][]string {
	rows := [][]string{{heading, "VIOLATIONS"}}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, []string{cmp.Or(name, "<none>"), term.Number(counts[name])})
	}
	return rows
}

func (r *Report) exceptionTable() [][]string {
	rows := [][]string{{"EXCEPTION TO", "STATE", "OBJECTS", "UNTIL", "FOR", "REASON"}}
	for _, e := range r.Exceptions {
		subjects := slices.Concat(e.Namespaces, e.Users)
		if len(e.Labels) > 0 {
			subjects = append(subjects, labels.Set(e.Labels).String())
		}
		rows = append(rows, []string{e.Rule, string(e.State), term.Number(e.Objects), cmp.Or(e.Until, "<none>"), cmp.Or(term.List(subjects, 3), "<all>"), strings.TrimSpace(e.Reason)})
	}
	return rows
}
