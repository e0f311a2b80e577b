package term

import (
	"io"
	"os"

	xterm "golang.org/x/term"
)

// Colour is an ANSI text style.
type Colour string

// The styles in use.
const (
	Bold   Colour = "1"
	Faint  Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// Palette paints the text for one stream. The zero value leaves text plain.
type Palette struct{ enabled bool }

// PaletteFor returns a palette that paints only if w is a terminal and the
// user has not set NO_COLOR.
func PaletteFor(w io.Writer) Palette {
	return Palette{enabled: IsTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

// Paint returns s in colour c.
func (p Palette) Paint(c Colour, s string) string {
	if !p.enabled {
		return s
	}
	return "\x1b[" + string(c) + "m" + s + "\x1b[0m"
}

// IsTerminal reports whether w is a terminal that understands escape sequences.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && xterm.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}
