package results

import (
	"cmp"
	"slices"
)

// Bound is the side of its limit that a figure has to be on.
type Bound string

// The bounds. A target with none only shows a ratio.
const (
	AtLeast Bound = "at least"
	AtMost  Bound = "at most"
)

// Target is a goal for one contender's figure, or for its ratio to another's.
type Target struct {
	Metric    Metric
	Contender string
	// Against names the baselines, of which the hardest to beat counts.
	// With none, Limit applies to the figure itself.
	Against []string
	// In names the scenario that the baselines ran in, if it is another.
	In    string
	Bound Bound
	Limit float64
}

// Result says how a target came out.
type Result string

// The results.
const (
	Met    Result = "met"
	Missed Result = "MISSED"
	// Shown is the result of a ratio that has no limit.
	Shown Result = "shown"
	// NotJudged means that a contender was left out or failed.
	NotJudged Result = "not judged"
)

// Verdict is a target with what was measured for it.
type Verdict struct {
	Metric    Metric  `json:"metric"`
	Contender string  `json:"contender"`
	Value     Summary `json:"value,omitzero"`
	Against   string  `json:"against,omitempty"`
	Baseline  Summary `json:"baseline,omitzero"`
	Ratio     Summary `json:"ratio,omitzero"`
	Bound     Bound   `json:"bound,omitempty"`
	Limit     float64 `json:"limit"`
	Result    Result  `json:"result"`
}

// Add judges the scenario, whose targets may refer to those added before it,
// and returns it with its verdicts.
func (r *Report) Add(scenario Scenario, targets []Target) Scenario {
	for _, target := range targets {
		baselines := scenario
		if target.In != "" {
			baselines = r.scenario(target.In)
		}
		scenario.Verdicts = append(scenario.Verdicts, target.judge(scenario, baselines))
	}
	r.Scenarios = append(r.Scenarios, scenario)
	return scenario
}

func (r *Report) scenario(name string) Scenario {
	if i := slices.IndexFunc(r.Scenarios, func(s Scenario) bool { return s.Name == name }); i >= 0 {
		return r.Scenarios[i]
	}
	return Scenario{}
}

// sound returns a contender's figures, unless one of its runs failed.
func (s Scenario) sound(contender string, metric Metric) []float64 {
	for _, series := range s.Series {
		if series.Contender == contender && series.Failure == "" {
			return series.values(metric)
		}
	}
	return nil
}

func (t Target) judge(scenario, baselines Scenario) Verdict {
	values := scenario.sound(t.Contender, t.Metric)
	verdict := Verdict{
		Metric: t.Metric, Contender: t.Contender, Value: summarize(values),
		Bound: t.Bound, Limit: t.Limit, Result: NotJudged,
	}
	judged := verdict.Value
	if len(t.Against) > 0 {
		name, baseline := t.hardest(baselines)
		verdict.Against, verdict.Baseline = name, summarize(baseline)
		if t.In != "" {
			verdict.Against += " in " + t.In
		}
		verdict.Ratio = ratio(values, baseline, t.In == "")
		judged = verdict.Ratio
	}

	switch {
	case judged.Runs == 0:
	case t.Bound == "":
		verdict.Result = Shown
	case t.Bound == AtLeast && judged.Median >= t.Limit, t.Bound == AtMost && judged.Median <= t.Limit:
		verdict.Result = Met
	default:
		verdict.Result = Missed
	}
	return verdict
}

// hardest returns the baseline that is hardest to beat. It is known only if
// all of them ran; otherwise it names one that did not, with no figures.
func (t Target) hardest(scenario Scenario) (string, []float64) {
	for _, name := range t.Against {
		if len(scenario.sound(name, t.Metric)) == 0 {
			return name, nil
		}
	}
	pick := slices.MaxFunc[[]string]
	if t.Bound == AtMost {
		pick = slices.MinFunc[[]string]
	}
	name := pick(t.Against, func(a, b string) int {
		return cmp.Compare(Quantile(scenario.sound(a, t.Metric), 0.5), Quantile(scenario.sound(b, t.Metric), 0.5))
	})
	return name, scenario.sound(name, t.Metric)
}

// ratio divides round by round where both ran in the same rounds, which cancels
// the machine's drift, and otherwise by the baseline's median.
func ratio(values, baseline []float64, sameRounds bool) Summary {
	if len(baseline) == 0 || slices.Min(baseline) <= 0 {
		return Summary{}
	}
	ratios := make([]float64, len(values))
	for i, value := range values {
		if sameRounds && len(values) == len(baseline) {
			ratios[i] = value / baseline[i]
		} else {
			ratios[i] = value / Quantile(baseline, 0.5)
		}
	}
	return summarize(ratios)
}

// goal is the target in words.
func (v Verdict) goal() string {
	switch {
	case v.Bound == "":
		return "-"
	case v.Against == "":
		return string(v.Bound) + " " + Number(v.Limit)
	default:
		return string(v.Bound) + " " + Number(v.Limit) + "×"
	}
}
