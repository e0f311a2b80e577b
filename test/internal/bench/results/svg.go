package results

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	columns     = 2
	margin      = 24
	headHeight  = 76
	panelWidth  = 500
	panelHead   = 38
	panelGap    = 20
	labelWidth  = 150
	barLength   = 270
	barHeight   = 14
	barDistance = 20
)

// WriteSVG draws a panel for each scenario.
func (r *Report) WriteSVG(w io.Writer) error {
	return Chart{
		Title: "Stencil's benchmarks", Caption: "Bars are medians and lines the range of the runs. " + r.Machine + ".", Panels: r.Scenarios,
	}.WriteSVG(w)
}

// Chart is panels of bars below a heading.
type Chart struct {
	Title, Caption string
	Panels         []Scenario
}

// WriteSVG draws each panel's first metric. Panels have their own linear scales, which start at zero.
func (c Chart) WriteSVG(w io.Writer) error {
	drawn := slices.DeleteFunc(slices.Clone(c.Panels), func(s Scenario) bool { return len(s.bars()) == 0 })

	var panels bytes.Buffer
	y := headHeight
	for row := range slices.Chunk(drawn, columns) {
		bars := 0
		for column, scenario := range row {
			scenario.draw(&panels, margin+column*panelWidth, y)
			bars = max(bars, len(scenario.bars()))
		}
		y += panelHead + bars*barDistance + panelGap
	}

	_, err := fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">
<title>%[6]s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%[3]d" y="32" font-size="18" font-weight="bold">%[6]s</text>
<text x="%[3]d" y="52" fill="#59636e">%[4]s</text>
%[5]s</svg>
`, 2*margin+columns*panelWidth, y, margin, html.EscapeString(c.Caption), panels.String(), html.EscapeString(c.Title))
	return err
}

type bar struct {
	contender string
	Summary
}

func (s Scenario) bars() []bar {
	var bars []bar
	for _, series := range s.Series {
		if values := s.sound(series.Contender, s.Metrics[0]); len(values) > 0 {
			bars = append(bars, bar{series.Contender, summarize(values)})
		}
	}
	return bars
}

func (s Scenario) draw(out *bytes.Buffer, x, y int) {
	fmt.Fprintf(out, "<g transform=\"translate(%d %d)\">\n", x, y)
	fmt.Fprintf(out, "<text y=\"12\" font-size=\"13\" font-weight=\"bold\">%s</text>\n", html.EscapeString(s.Title))
	fmt.Fprintf(out, "<text y=\"28\" fill=\"#59636e\">%s</text>\n", html.EscapeString(s.Metrics[0].Label))

	longest := 0.0
	for _, b := range s.bars() {
		longest = max(longest, b.Max)
	}
	length := func(value float64) float64 {
		if value <= 0 {
			return 0
		}
		return max(1, value/longest*barLength)
	}
	for i, b := range s.bars() {
		top := panelHead + i*barDistance
		fmt.Fprintf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n", labelWidth-8, top+11, html.EscapeString(b.contender))
		fmt.Fprintf(out, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n", labelWidth, top, length(b.Median), barHeight, color(b.contender))
		if b.Runs > 1 {
			fmt.Fprintf(out, "<path d=\"M%.1f %dH%.1f\" stroke=\"#1f2328\"/>\n", labelWidth+length(b.Min), top+barHeight/2, labelWidth+length(b.Max))
		}
		fmt.Fprintf(out, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", labelWidth+length(b.Max)+6, top+11, Number(b.Median))
	}
	out.WriteString("</g>\n")
}

func color(contender string) string {
	switch {
	case strings.HasPrefix(contender, "stencil"):
		return "#3b8eea"
	case strings.HasPrefix(contender, "kube"):
		return "#e69f00"
	default:
		return "#afb8c1"
	}
}
