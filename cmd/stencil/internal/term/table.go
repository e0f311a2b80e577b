package term

import (
	"io"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

// WriteTable writes rows in aligned columns, as kubectl does. The first row is
// the header. Every cell is made Safe.
func WriteTable(w io.Writer, rows [][]string) error { return WriteColumns(w, rows, 3) }

// WriteColumns is WriteTable with another gap between the columns.
func WriteColumns(w io.Writer, rows [][]string, gap int) error {
	table := tabwriter.NewWriter(w, 0, 0, gap, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Safe(cell)
		}
		if _, err := io.WriteString(table, strings.Join(cells, "\t")+"\n"); err != nil {
			return err
		}
	}
	return table.Flush()
}

// Widths returns that of each column, without the gaps.
func Widths(rows [][]string) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(Safe(cell)))
		}
	}
	return widths
}
