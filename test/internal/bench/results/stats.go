package results

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Quantile returns the q-quantile of values, which must not be empty,
// interpolating between the two nearest ranks.
func Quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank := q * float64(len(sorted)-1)
	below, above := sorted[int(math.Floor(rank))], sorted[int(math.Ceil(rank))]
	return below + (above-below)*(rank-math.Floor(rank))
}

// Summary describes repeated measurements of one thing.
type Summary struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
	Runs   int     `json:"runs"`
}

func summarize(values []float64) Summary {
	if len(values) == 0 {
		return Summary{}
	}
	return Summary{Median: Quantile(values, 0.5), Min: slices.Min(values), Max: slices.Max(values), Runs: len(values)}
}

// String gives the median and, where runs differ, their range.
func (s Summary) String() string {
	return s.format("")
}

func (s Summary) format(unit string) string {
	if s.Runs == 0 {
		return "-"
	}
	if Number(s.Min) == Number(s.Max) {
		return Number(s.Median) + unit
	}
	return fmt.Sprintf("%s%s (%s–%s)", Number(s.Median), unit, Number(s.Min), Number(s.Max))
}

// Number shows three significant digits, and all digits before the point.
func Number(value float64) string {
	if math.Abs(value) >= 100 {
		return Count(int(math.Round(value)))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Count shows an integer with its thousands set apart.
func Count(n int) string {
	if n < 0 {
		return "-" + Count(-n)
	}
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Count(n/1000), n%1000)
}
