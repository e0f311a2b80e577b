// Package instant works with times of which the zero value means never.
package instant

import "time"

// Earliest returns the first of some times, or zero if none is set.
func Earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}

// Latest returns the last of two times, or zero if neither is set.
func Latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
