package backlog

import (
	"maps"
	"time"

	"github.com/stencil-scheduler/stencil/internal/instant"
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
	// spent is the time up to which the namespace has spent its part.
	spent time.Time
	// line has the retries that wait for it. Otherwise the oldest would take the whole part, as long as something keeps waking it.
	line []*group
	// head is the one that has been called last.
	head *group
}

// place is where a retry stands in its namespace's line.
type place uint8

const (
	outOfLine place = iota
	inLine
	called
)

func (p *part) awaitsHead() bool {
	return p.head != nil && p.head.Len() > 0 && p.head.Wait.place == called
}

func (p *part) hasLine() bool { return len(p.line) > 0 || p.awaitsHead() }

func (t throttle) charge(namespace string, took time.Duration, now time.Time) {
	rested := now.Add(-dearBurst * dearShare)
	maps.DeleteFunc(t, func(_ string, p *part) bool { return p.spent.Before(rested) && !p.hasLine() })
	if t[namespace] == nil {
		t[namespace] = &part{}
	}
	p := t[namespace]
	p.spent = instant.Latest(p.spent, rested).Add(took * dearShare * time.Duration(len(t)))
}

// until returns the time before which a namespace has no dear attempt.
func (t throttle) until(namespace string) time.Time {
	if p := t[namespace]; p != nil {
		return p.spent
	}
	return time.Time{}
}

// join puts a retry in line, and reports false if it need not wait.
func (t throttle) join(namespace string, g *group, now time.Time) bool {
	p := t[namespace]
	if p == nil || !p.hasLine() && !now.Before(p.spent) {
		return false
	}
	g.Wait.place, p.line = inLine, append(p.line, g)
	return true
}

// call takes the next retry out of each line whose time has come.
func (t throttle) call(now time.Time, wake func(*group)) {
	for _, p := range t {
		for len(p.line) > 0 && !p.awaitsHead() && !now.Before(p.spent) {
			g := p.line[0]
			if p.line[0], p.line = nil, p.line[1:]; g.Len() > 0 && g.Wait.place == inLine {
				p.head, g.Wait.place = g, called
				wake(g)
			}
		}
	}
}

// nextCall returns when to call, or zero.
func (t throttle) nextCall() (at time.Time) {
	for _, p := range t {
		if len(p.line) > 0 && !p.awaitsHead() {
			at = instant.Earliest(at, p.spent)
		}
	}
	return at
}
