package gang

import (
	"strings"
	"testing"
	"time"
)

func TestARuntimeIsAPositiveDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "1.5h": 90 * time.Minute,
		"": 0, "90": 0, "0s": 0, "-5m": 0, "2d": 0, "9999999h": 0, strings.Repeat("x", 1000): 0,
	} {
		got, err := ParseRuntime(text)
		if got != want || (err == nil) != (want > 0) {
			t.Errorf("%.20q gives %s and the error %v, want %s", text, got, err, want)
		}
		if err != nil && (!strings.Contains(err.Error(), "such as 90s") || len(err.Error()) > 200) {
			t.Errorf("the error is %q, want a short one with an example", err)
		}
	}
}
