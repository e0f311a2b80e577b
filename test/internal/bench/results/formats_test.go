package results

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func example() *Report {
	r := &Report{Command: "bench", Machine: "2 cores", Seconds: 61, Caveats: []string{"It was small."}}
	r.Add(Scenario{
		Name: "drain", Title: "Pods <a|b> & more",
		Metrics: []Metric{rate, {Name: "unmeasured", Label: "Never measured"}},
		Series:  []Series{series("stencil", 900, 1000, 1200), series("kube", 100), failed(series("broken", 5000))},
	}, []Target{
		{Metric: rate, Contender: "stencil", Against: []string{"kube"}, Bound: AtLeast, Limit: 20},
		{Metric: rate, Contender: "stencil", Bound: AtLeast, Limit: 500},
		{Metric: rate, Contender: "stencil", Against: []string{"broken"}, Bound: AtLeast, Limit: 1},
	})
	return r
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestWhatPeopleRead(t *testing.T) {
	r := example()
	for name, tc := range map[string]struct {
		write func(io.Writer) error
		want  []string
	}{
		"a scenario shows ranges, verdicts and failures": {r.Scenarios[0].WriteText, []string{
			"Pods a second 1,000 (900–1,200) 100 5,000",
			"MISSED Pods a second stencil / kube 10× (9–12) at least 20×",
			"FAILED broken: no pod was placed",
		}},
		"the summary counts the verdicts": {r.WriteSummary, []string{
			"1 met, 1 missed, 1 not judged. The run took 1m1s on 2 cores.",
			"drain met Pods a second stencil 1,000 (900–1,200) at least 500",
			"It was small.",
		}},
		"Markdown keeps a title inside its cell": {r.WriteMarkdown, []string{
			`| Pods &lt;a\|b> & more | Pods a second | stencil: 1,000 | kube: 100 | 10× (9–12) | at least 20× | **missed** |`,
			"broken failed: no pod was placed",
			"It was small.",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			got := written(t, tc.write)
			for _, want := range tc.want {
				if !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
					t.Errorf("no %q in:\n%s", want, got)
				}
			}
			if strings.Contains(got, "Never measured") {
				t.Errorf("a metric with no figures is shown:\n%s", got)
			}
		})
	}
}

func TestJSONKeepsEverything(t *testing.T) {
	want, got := example(), &Report{}
	if err := json.Unmarshal([]byte(written(t, want.WriteJSON)), got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestChartDrawsSoundRunsToScale(t *testing.T) {
	var chart struct {
		Texts []string `xml:"g>text"`
		Bars  []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	if err := xml.Unmarshal([]byte(written(t, example().WriteSVG)), &chart); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"Pods <a|b> & more", "Pods a second", "stencil", "1,000", "kube", "100"}, chart.Texts); diff != "" {
		t.Errorf("texts (-want +got):\n%s", diff)
	}
	if len(chart.Bars) != 2 || chart.Bars[0].Width != 10*chart.Bars[1].Width {
		t.Errorf("bars are %v, want two, the first ten times as long", chart.Bars)
	}
}
