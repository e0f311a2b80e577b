package trace

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// row reads the cells of one line by column name, and keeps the first error.
type row struct {
	table *table
	line  int
	cells []string
	err   error
}

func (r *row) failf(column, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s:%d: %s: %s", r.table.path, r.line, column, fmt.Sprintf(format, args...))
	}
}

// text returns "" for a column that the file or the row lacks.
func (r *row) text(column string) string {
	i := slices.Index(r.table.header, column)
	if slices.Contains(r.table.header[i+1:], column) {
		r.failf(column, "the header on line %d has two such columns", r.table.line)
	}
	if i < 0 || i >= len(r.cells) {
		return ""
	}
	return r.cells[i]
}

func (r *row) name(column string) string {
	name := r.text(column)
	if len(name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		r.failf(column, "%.80q is not a name: want up to 63 lower-case letters, digits, '-' or '.'", name)
	}
	r.checkUnique(column, name)
	return name
}

func (r *row) checkUnique(column, name string) {
	if first, ok := r.table.names[name]; ok {
		r.failf(column, "%q is on line %d already", name, first)
	}
	r.table.names[name] = r.line
}

func (r *row) tenant(column string) string {
	name := r.text(column)
	if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
		r.failf(column, "%.80q is not a tenant's name: want 1 to 63 letters, digits, '-', '_' or '.'", name)
	}
	return name
}

// timeLayouts all have the year first: 01/02/2017 is in January in one country and in February in the next.
var timeLayouts = []string{"2006-1-2 15:04:05", "2006/1/2 15:04:05", "2006-01-02T15:04:05", time.RFC3339}

func (r *row) time(column string) time.Time {
	text := r.text(column)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	r.failf(column, "want a time with the year first and with seconds, such as 2017-10-09 07:01:55, not %.80q", text)
	return time.Time{}
}

func (r *row) seconds(column string) time.Duration {
	return time.Duration(r.number(column, maxSeconds)) * time.Second
}

var (
	// A whole number, perhaps shown with decimals. Three zeros are left out:
	// 32.000 is thirty-two in one country and thirty-two thousand in the next.
	wholeNumber = regexp.MustCompile(`^\+?(\d+)(?:[.,]00?)?$`)
	// A comma marks thousands for certain only where it also separates the
	// columns, as countries with a decimal comma use semicolons for that.
	commaGroups = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.00?)?$`)
	spaceGroups = regexp.MustCompile(`^[1-9]\d{0,2}([\p{Zs}'’]\d{3})+([.,]00?)?$`)
	groupMarks  = regexp.MustCompile(`[\p{Zs}'’]`)
	scientific  = regexp.MustCompile(`^\d(?:[.,](\d+))?[eE]\+(\d+)$`)
)

const roundedByFormat = "has been rounded by the cell's format in a spreadsheet: format the original's column as a number with no decimals, and save it again"

// isRounded reports whether a number is written as 1.28247E+11, with fewer digits than it has.
func isRounded(text string) bool {
	match := scientific.FindStringSubmatch(text)
	if match == nil {
		return false
	}
	exponent, err := strconv.Atoi(match[2])
	return err == nil && exponent > len(match[1])
}

func (r *row) number(column string, limit int64) int64 {
	text := r.text(column)
	digits := text
	if r.table.records.Comma == ',' && commaGroups.MatchString(text) {
		digits = strings.ReplaceAll(text, ",", "")
	} else if spaceGroups.MatchString(text) {
		digits = groupMarks.ReplaceAllString(text, "")
	}
	if match := wholeNumber.FindStringSubmatch(digits); match != nil {
		if n, err := strconv.ParseInt(match[1], 10, 64); err == nil && n <= limit {
			return n
		}
	}
	if isRounded(text) {
		r.failf(column, "%.80q %s", text, roundedByFormat)
	}
	r.failf(column, "want a whole number from 0 to %d in plain digits, not %.80q", limit, text)
	return 0
}
