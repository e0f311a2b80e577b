package backlog

import (
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// overlaps makes up for the volumes and devices that a gang's attempt keeps reserved
// while it has given way. A unit that is refused meanwhile may have been refused for those.
type overlaps struct {
	// holders counts the paused attempts that may have claims reserved.
	holders int
	// refused are the groups to try again. Those that would hold claims themselves go
	// one at a time, or they would overlap and retry each other for ever.
	refused, refusedHolders []*group
	// retrying is the one of those whose turn it is.
	retrying *group
}

func holdsClaims(u *workload.Unit) bool {
	return len(u.Members) > 1 && slices.ContainsFunc(u.Sets, func(set workload.PodSet) bool { return set.Class.HasClaims })
}

// setPaused notes the attempt of a group that has given way, or with nil that it has none any more.
func (b *Backlog) setPaused(g *group, t *Turn) {
	was, o := g.Wait.paused, &b.overlaps
	g.Wait.paused = t
	switch {
	case was == nil && t != nil && holdsClaims(t.Unit):
		o.holders++
	case was != nil && t == nil && holdsClaims(was.Unit):
		o.holders--
		for _, refused := range o.refused {
			b.retry(refused)
		}
		o.refused = nil
	}
}

// othersHold reports whether any attempt but this one may have claims reserved.
func (o *overlaps) othersHold(t *Turn) bool {
	if t.group.Wait.paused == t && holdsClaims(t.Unit) {
		return o.holders > 1
	}
	return o.holders > 0
}

// noteOverlap takes a group that was refused its claims while another attempt held some.
func (b *Backlog) noteOverlap(g *group, u *workload.Unit) {
	switch o := &b.overlaps; {
	case holdsClaims(u):
		if !slices.Contains(o.refusedHolders, g) {
			o.refusedHolders = append(o.refusedHolders, g)
		}
	case o.holders > 0:
		o.refused = append(o.refused, g)
	default:
		b.retry(g)
	}
}

func (b *Backlog) retryNextHolder() {
	for o := &b.overlaps; o.holders == 0 && len(o.refusedHolders) > 0; {
		if g := o.retrying; g != nil && g.Len() > 0 && !g.Unschedulable() {
			return
		}
		o.retrying, o.refusedHolders = o.refusedHolders[0], o.refusedHolders[1:]
		b.retry(o.retrying)
	}
}
