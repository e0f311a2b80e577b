package chaos

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
)

// bindsInFlight is small, so that a few held Bindings stop a leader in its tracks.
const bindsInFlight = 8

// isBinding leaves out the arbiter's probes.
func isBinding(c *call) bool { return c.Subresource == "binding" && !c.r.URL.Query().Has("dryRun") }

// isNoLease spares the Lease, where a fault is not about losing it.
func isNoLease(c *call) bool { return c.Resource != "leases" }

// bindingOf matches the Bindings of the workloads that have a word in their name.
func bindingOf(word string) func(*call) bool {
	return func(c *call) bool { return isBinding(c) && strings.Contains(c.Name, word) }
}

// moment is a point in a leader's work, at which its calls are held.
type moment struct {
	round *round
	// leader is whose call was held last.
	leader atomic.Pointer[replica]
	held   atomic.Int32
	// pass lets the held calls go on, unless their sender has died.
	pass func()
}

// holdAfter lets some calls that match through, and holds the rest.
func (r *round) holdAfter(calls int, match func(*call) bool) *moment {
	passed := make(chan struct{})
	m := &moment{round: r, pass: sync.OnceFunc(func() { close(passed) })}
	r.Cleanup(m.pass)
	var seen atomic.Int32
	r.proxy.intercept(match, func(c *call) {
		if int(seen.Add(1)) > calls {
			m.leader.Store(c.from)
			m.held.Add(1)
			select {
			case <-passed:
			case <-c.r.Context().Done():
				c.hangUp()
			}
		}
		c.forward()
	})
	return m
}

// await returns the leader once that many of its calls are held.
func (m *moment) await(calls int) *replica {
	m.round.Helper()
	m.round.atLeast(calls, "calls are held", &m.held)
	return m.leader.Load()
}

// midBurst replaces the load, and returns when a part of the new one is bound.
func (r *round) midBurst() (*moment, *replica) {
	m := r.holdAfter(r.dice.between(3, 12), isBinding)
	r.replaceLoad()
	return m, m.await(1)
}

// atLeast is how a fault shows that it has really struck.
func (r *round) atLeast(n int, what string, count *atomic.Int32) {
	r.Helper()
	r.eventually(fmt.Sprintf("%d %s", n, what), func(context.Context) error {
		if got := int(count.Load()); got < n {
			return fmt.Errorf("only %d", got)
		}
		return nil
	})
}

// harass strikes a share of the calls that match, until the new load has settled in spite of it.
func (r *round) harass(oneIn int, match func(*call) bool, strike func(*call)) {
	var struck atomic.Int32
	r.proxy.intercept(func(c *call) bool { return match(c) && r.dice.oneIn(oneIn) }, func(c *call) {
		struck.Add(1)
		strike(c)
	})
	r.replaceLoad()
	r.settle()
	r.atLeast(1, "calls were struck", &struck)
	r.Logf("%d calls were struck", struck.Load())
}
