package term

import (
	"fmt"
	"time"
)

// Span writes a time to come as "45s", "12m", "3h20m" or "2d4h". It rounds up, since it may be a promise.
func Span(d time.Duration) string {
	count := func(unit time.Duration) int64 { return int64((max(d, 1)-1)/unit + 1) }
	pair := func(n, per int64, large, small string) string {
		if n%per == 0 {
			return fmt.Sprint(n/per, large)
		}
		return fmt.Sprint(n/per, large, n%per, small)
	}
	switch {
	case count(time.Second) < 120:
		return fmt.Sprint(count(time.Second), "s")
	case count(time.Minute) < 60:
		return fmt.Sprint(count(time.Minute), "m")
	case count(time.Hour) < 48:
		return pair(count(time.Minute), 60, "h", "m")
	default:
		return pair(count(time.Hour), 24, "d", "h")
	}
}

// Moment writes a time to come in the zone of now, with no more than tells it: "14:32 CET", "Jan 6 09:00 CET". It rounds up too.
func Moment(t, now time.Time) string {
	layout, unit := "15:04 MST", time.Minute
	if t.Sub(now) < 10*time.Minute {
		layout, unit = "15:04:05 MST", time.Second
	}
	switch t = t.Add(unit - 1).Truncate(unit).In(now.Location()); {
	case t.Year() != now.Year():
		layout = "Jan 2 2006 " + layout
	case t.YearDay() != now.YearDay():
		layout = "Jan 2 " + layout
	}
	return t.Format(layout)
}
