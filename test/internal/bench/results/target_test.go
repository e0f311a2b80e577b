package results

import "testing"

var rate = Metric{Name: "rate", Label: "Pods a second"}

func series(contender string, values ...float64) Series {
	s := Series{Contender: contender}
	for _, value := range values {
		s.Samples = append(s.Samples, Sample{rate.Name: value})
	}
	return s
}

func failed(s Series) Series {
	s.Failure = "no pod was placed"
	return s
}

func TestVerdicts(t *testing.T) {
	for name, tc := range map[string]struct {
		series      []Series
		target      Target
		want        Result
		wantRatio   float64
		wantAgainst string
	}{
		"a ratio on the limit meets it": {
			series: []Series{series("us", 80), series("a", 100)},
			target: Target{Against: []string{"a"}, Bound: AtLeast, Limit: 0.8},
			want:   Met, wantRatio: 0.8, wantAgainst: "a",
		},
		"a floor is held against the highest baseline": {
			series: []Series{series("us", 100), series("a", 10), series("b", 50)},
			target: Target{Against: []string{"a", "b"}, Bound: AtLeast, Limit: 5},
			want:   Missed, wantRatio: 2, wantAgainst: "b",
		},
		"a ceiling is held against the lowest baseline": {
			series: []Series{series("us", 100), series("a", 50), series("b", 200)},
			target: Target{Against: []string{"a", "b"}, Bound: AtMost, Limit: 1},
			want:   Missed, wantRatio: 2, wantAgainst: "a",
		},
		"runs of the same round are compared with each other": {
			series: []Series{series("us", 10, 40, 30), series("a", 5, 20, 30)},
			target: Target{Against: []string{"a"}, Bound: AtLeast, Limit: 2},
			want:   Met, wantRatio: 2, wantAgainst: "a",
		},
		"a baseline that ran once serves for all rounds": {
			series: []Series{series("us", 10, 40, 30), series("a", 10)},
			target: Target{Against: []string{"a"}},
			want:   Shown, wantRatio: 3, wantAgainst: "a",
		},
		"a baseline may come from an earlier scenario": {
			series: []Series{series("us", 30)},
			target: Target{Against: []string{"us"}, In: "earlier", Bound: AtMost, Limit: 1.25},
			want:   Missed, wantRatio: 1.5, wantAgainst: "us in earlier",
		},
		"with no baseline the median itself is judged": {
			series: []Series{series("us", 0, 0, 3)},
			target: Target{Bound: AtMost, Limit: 0},
			want:   Met,
		},
		"nothing is judged while the harder baseline may be the missing one": {
			series: []Series{series("us", 100), series("a", 1)},
			target: Target{Against: []string{"a", "b"}, Bound: AtLeast, Limit: 5},
			want:   NotJudged, wantAgainst: "b",
		},
		"a contender that failed once is not judged on its other runs": {
			series: []Series{failed(series("us", 0))},
			target: Target{Bound: AtMost, Limit: 1},
			want:   NotJudged,
		},
		"a baseline of zero gives no ratio": {
			series: []Series{series("us", 1), series("a", 0)},
			target: Target{Against: []string{"a"}, Bound: AtLeast, Limit: 1},
			want:   NotJudged, wantAgainst: "a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := &Report{Scenarios: []Scenario{{Name: "earlier", Series: []Series{series("us", 20)}}}}
			tc.target.Metric, tc.target.Contender = rate, "us"
			got := r.Add(Scenario{Series: tc.series}, []Target{tc.target}).Verdicts[0]
			if got.Result != tc.want || got.Ratio.Median != tc.wantRatio || got.Against != tc.wantAgainst {
				t.Errorf("got %q at %v times %q, want %q at %v times %q", got.Result, got.Ratio.Median, got.Against, tc.want, tc.wantRatio, tc.wantAgainst)
			}
		})
	}
}
