package results

import (
	"math"
	"slices"
	"testing"
)

func TestQuantile(t *testing.T) {
	for name, tc := range map[string]struct {
		values  []float64
		q, want float64
	}{
		"one value is every quantile":                     {[]float64{7}, 0.99, 7},
		"the median of an odd number is the middle one":   {[]float64{9, 1, 2}, 0.5, 2},
		"the median of an even number is between the two": {[]float64{4, 1, 100, 2}, 0.5, 3},
		"the last quantile is the largest value":          {[]float64{3, 5, 1}, 1, 5},
		"a quantile between ranks is interpolated":        {[]float64{0, 10, 110}, 0.99, 108},
	} {
		t.Run(name, func(t *testing.T) {
			before := slices.Clone(tc.values)
			if got := Quantile(tc.values, tc.q); math.Abs(got-tc.want) > 1e-9 {
				t.Errorf("got %v, want %v", got, tc.want)
			}
			if !slices.Equal(before, tc.values) {
				t.Errorf("the values were reordered to %v", tc.values)
			}
		})
	}
}

func TestSummaryAsText(t *testing.T) {
	for want, values := range map[string][]float64{
		"-":                 nil,
		"0":                 {0, 0},
		"0.0123":            {0.012345},
		"100":               {99.97},
		"1,005,000":         {1004999.6},
		"-1,200":            {-1200},
		"1.5":               {1.5001, 1.5002},
		"987 (12.3–12,346)": {12345.6, 12.34, 987},
	} {
		if got := summarize(values).String(); got != want {
			t.Errorf("%v reads %q, want %q", values, got, want)
		}
	}
}
