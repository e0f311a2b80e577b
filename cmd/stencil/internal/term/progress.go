package term

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// Progress is a bar on a terminal, and nothing elsewhere. A bar that cannot be drawn stops nothing.
type Progress struct{ bar *progressbar.ProgressBar }

// NewProgress starts a bar. With a total below zero it is a spinner.
func NewProgress(w io.Writer, label string, total int) Progress {
	if !IsTerminal(w) || total == 0 {
		return Progress{}
	}
	options := []progressbar.Option{
		progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(label), progressbar.OptionSetWidth(20),
		progressbar.OptionSetPredictTime(false), progressbar.OptionThrottle(100 * time.Millisecond),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true),
	}
	if total > 0 {
		options = append(options, progressbar.OptionShowCount())
	}
	return Progress{progressbar.NewOptions(total, options...)}
}

// Set moves the bar.
func (p Progress) Set(done int) {
	if p.bar != nil {
		_ = p.bar.Set(min(done, p.bar.GetMax()))
	}
}

// End takes the bar off the screen.
func (p Progress) End() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
