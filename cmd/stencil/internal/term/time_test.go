package term

import (
	"testing"
	"time"
)

func TestTimesToComeAreRoundedUp(t *testing.T) {
	now := time.Date(2027, time.December, 30, 12, 0, 0, 0, time.UTC)
	for ahead, want := range map[time.Duration]string{
		-time.Minute:               "1s 11:59:00 UTC",
		90500 * time.Millisecond:   "91s 12:01:31 UTC",
		59*time.Minute + 1:         "1h 13:00 UTC",
		27*time.Hour + time.Second: "27h1m Dec 31 15:01 UTC",
		72*time.Hour + time.Minute: "3d1h Jan 2 2028 12:01 UTC",
	} {
		if got := Span(ahead) + " " + Moment(now.Add(ahead), now); got != want {
			t.Errorf("%s ahead: got %q, want %q", ahead, got, want)
		}
	}
}
