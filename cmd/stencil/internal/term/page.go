package term

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	xterm "golang.org/x/term"
)

// maxWidth keeps prose readable on a wide terminal.
const maxWidth = 100

// Page writes headings, prose and tables, all made Safe. On a terminal it
// breaks prose between words. Elsewhere a sentence stays one line, for grep.
// A write error is kept for Flush.
type Page struct {
	out     *bufio.Writer
	palette Palette
	width   int
	begun   bool
}

// NewPage returns a Page that writes to w.
func NewPage(w io.Writer) *Page {
	return &Page{out: bufio.NewWriter(w), palette: PaletteFor(w), width: min(Width(w), maxWidth)}
}

// Width returns the columns of a terminal, and 0 for anything else.
func Width(w io.Writer) (columns int) {
	if f, ok := w.(*os.File); ok {
		columns, _, _ = xterm.GetSize(int(f.Fd()))
	}
	return columns
}

// Gap separates what follows from what came before, if anything did.
func (p *Page) Gap() {
	if p.begun {
		_ = p.out.WriteByte('\n')
	}
	p.begun = false
}

// Heading starts a section.
func (p *Page) Heading(c Colour, text string) {
	p.Gap()
	for _, line := range Wrap(text, "", "", p.width) {
		p.write(p.palette.Paint(c, line))
	}
}

// Text writes a sentence or more, at a depth of indentation.
func (p *Page) Text(depth int, format string, args ...any) {
	indent := strings.Repeat("  ", depth)
	p.lines(fmt.Sprintf(format, args...), indent, indent)
}

// Item is Text after a label, under which no further line starts.
func (p *Page) Item(depth int, label, text string) {
	first := strings.Repeat("  ", depth) + Safe(label) + " "
	p.lines(text, first, strings.Repeat(" ", min(utf8.RuneCountInString(first), 24)))
}

// Table writes rows as WriteTable does, at a depth of indentation.
func (p *Page) Table(depth int, rows [][]string) {
	var table strings.Builder
	_ = WriteTable(&table, rows) // A Builder takes every write.
	for line := range strings.Lines(table.String()) {
		p.write(strings.Repeat("  ", depth) + strings.TrimRight(line, " \n"))
	}
}

// Flush ends the page.
func (p *Page) Flush() error { return p.out.Flush() }

func (p *Page) lines(text, first, rest string) {
	for _, line := range Wrap(text, first, rest, p.width) {
		p.write(line)
	}
}

func (p *Page) write(line string) {
	p.begun = true
	_, _ = p.out.WriteString(line + "\n")
}

// Wrap makes text Safe and breaks it between words, unless the width is 0. The
// first line starts with first, and the others with rest.
func Wrap(text, first, rest string, width int) (lines []string) {
	line := first
	for i, word := range strings.Split(Safe(text), " ") {
		switch {
		case i == 0:
			line += word
		case width > 0 && utf8.RuneCountInString(line)+1+utf8.RuneCountInString(word) > width:
			lines, line = append(lines, line), rest+word
		default:
			line += " " + word
		}
	}
	return append(lines, line)
}
