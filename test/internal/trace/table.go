package trace

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTitleRows is how many rows may stand above the header.
const maxTitleRows = 20

const gzipMagic = "\x1f\x8b"

// layout describes one kind of file.
type layout struct {
	rows     string // What the rows are, for messages.
	limit    int
	required []string
}

// table is a file whose header has been read.
type table struct {
	path    string
	records *csv.Reader
	header  []string
	line    int            // Of the header.
	missing []string       // The required columns that the header lacks.
	names   map[string]int // The line on which each name stood first.
}

func readTable[T any](path string, layout layout, parse func(*row) T) ([]T, error) {
	t, err := openTable(path, layout.required)
	if err != nil {
		return nil, err
	}
	var items []T
	for {
		r, err := t.next()
		switch {
		case errors.Is(err, io.EOF) && len(items) == 0:
			return nil, fmt.Errorf("%s: no %s below the header", path, layout.rows)
		case errors.Is(err, io.EOF):
			return items, nil
		case err != nil:
			return nil, err
		case len(items) == layout.limit:
			return nil, fmt.Errorf("%s:%d: more than %d %s", path, r.line, layout.limit, layout.rows)
		}
		if items = append(items, parse(r)); r.err != nil {
			return nil, r.err
		}
	}
}

// openTable finds the header, and with it the separator: the row that names the
// most of the required columns.
func openTable(path string, required []string) (*table, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	best := &table{line: 1, missing: required}
	for _, separator := range ",;\t|" {
		records := csv.NewReader(strings.NewReader(text))
		records.Comma, records.FieldsPerRecord, records.TrimLeadingSpace = separator, -1, separator != '\t'
		for range maxTitleRows {
			cells, err := records.Read()
			if err != nil {
				continue // A title need not be valid CSV.
			}
			t := &table{path: path, records: records, header: columnNames(cells), names: map[string]int{}}
			t.line, _ = records.FieldPos(0)
			t.missing = slices.DeleteFunc(slices.Clone(required), func(name string) bool { return slices.Contains(t.header, name) })
			if len(t.missing) == 0 {
				return t, nil
			}
			best = slices.MinFunc([]*table{best, t}, func(a, b *table) int { return cmp.Compare(len(a.missing), len(b.missing)) })
		}
	}
	return nil, fmt.Errorf("%s:%d: want a CSV header with the columns %s; missing: %s",
		path, best.line, strings.Join(required, ", "), strings.Join(best.missing, ", "))
}

// readText decodes UTF-8, or UTF-16 with a byte order mark, and unifies line ends.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if bytes.HasPrefix(data, []byte(gzipMagic)) {
		return "", fmt.Errorf("%s: compressed with gzip; unpack it first, as with gunzip", path)
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s: larger than %d MiB", path, maxFileSize>>20)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}

// columnNames turns "CPU milli" into cpu_milli.
func columnNames(cells []string) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(cell, "-", " ")), "_"))
	}
	return names
}

// next returns the next row that is not empty, or io.EOF.
func (t *table) next() (*row, error) {
	for {
		cells, err := t.records.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("%s:%d: %w", t.path, syntax.StartLine, syntax.Err)
		} else if err != nil {
			return nil, err
		}
		r := &row{table: t, cells: cells}
		r.line, _ = t.records.FieldPos(0)
		used := 0
		for i := range cells {
			if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
				used = i + 1
			}
		}
		if used > len(t.header) {
			return nil, fmt.Errorf("%s:%d: %d values, but the header has %d columns", t.path, r.line, used, len(t.header))
		}
		if used > 0 {
			return r, nil
		}
	}
}
