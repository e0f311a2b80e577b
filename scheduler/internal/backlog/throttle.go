package backlog

import (
	"maps"
	"time"
)

const (
	// An attempt is dear if it fails after dearFailure, or takes dearSuccess whatever comes of it.
	dearFailure = 2 * time.Millisecond
	dearSuccess = 10 * time.Millisecond

	// Dear attempts together get one part in dearShare of the loop's time, after a burst of dearBurst.
	dearShare = 4
	dearBurst = 100 * time.Millisecond
)

// throttle divides the time for dear attempts equally among the namespaces that
// have any, so that one tenant's hold up neither cheap attempts nor another
// tenant's.
type throttle map[string]*part

type part struct {
	// spent is the time up to which the namespace has spent its part, and lastSlot the latest that has been given out.
	spent, lastSlot time.Time
}

func (t throttle) cost(took time.Duration) time.Duration {
	return took * dearShare * time.Duration(len(t))
}

func (t throttle) charge(namespace string, took time.Duration, now time.Time) {
	rested := now.Add(-dearBurst * dearShare)
	maps.DeleteFunc(t, func(_ string, p *part) bool { return p.spent.Before(rested) && p.lastSlot.Before(now) })
	if t[namespace] == nil {
		t[namespace] = &part{}
	}
	p := t[namespace]
	p.spent = later(p.spent, rested).Add(t.cost(took))
}

// until returns the time before which a namespace has no dear attempt.
func (t throttle) until(namespace string) time.Time {
	if p := t[namespace]; p != nil {
		return p.spent
	}
	return time.Time{}
}

// slot gives a retry its place after those that wait already, or returns zero if it need
// not wait. Otherwise the oldest would take the whole part, as long as something keeps waking it.
func (t throttle) slot(namespace string, tookLast time.Duration, now time.Time) time.Time {
	p := t[namespace]
	if p == nil || !now.Before(later(p.spent, p.lastSlot)) {
		return time.Time{}
	}
	p.lastSlot = later(p.spent, p.lastSlot).Add(t.cost(tookLast))
	return p.lastSlot
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
