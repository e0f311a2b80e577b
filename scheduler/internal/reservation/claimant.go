package reservation

import (
	"math"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Claimant is a unit that asks for room. It has only what a reservation could
// tell apart, so that most units are equal and share their view of the nodes.
type Claimant struct {
	// IgnoresRecorded asks what would fit but for the recorded kinds.
	IgnoresRecorded bool
	// Guest is set while the unit looks for room to backfill.
	Guest Guest
	// Guaranteed says where the unit is within a guarantee.
	Guaranteed quota.Cover

	book                  *Book
	queue                 string
	priority, ownPriority int32
	critical              bool
	// pod is a unit of one that has a room. gang is the unit, or the gang whose MinResources that pod may use.
	pod       *workload.Pod
	gang      *workload.Gang
	wholeGang bool
	// short is set for a gang that holds room, and lacks members to work with it.
	short bool
	// starvingSince is zero unless the unit may reserve. serial is that of its Starvation reservation.
	starvingSince time.Time
	serial        uint64
}

var _ cluster.Claimant = Claimant{}

// Claimant returns a unit's. starvingSince is when it began to wait, if that is long enough ago to reserve.
func (b *Book) Claimant(u *workload.Unit, starvingSince time.Time, guaranteed quota.Cover) Claimant {
	c := Claimant{Guaranteed: guaranteed, book: b, queue: u.Queue, priority: u.Lowest, ownPriority: u.OwnPriority, critical: u.Critical, starvingSince: starvingSince}
	first := u.Members[0]
	own := b.byGang[first.Gang]
	if own != nil || u.Gang != nil {
		c.gang, c.wholeGang = first.Gang, u.Gang != nil
		c.short = c.wholeGang && c.gang.Short() && !c.gang.Backfills
	}
	if r := b.byPod[first].reservation; r != nil && u.Gang == nil {
		c.pod, own = first, r
	}
	if own != nil && own.Kind == Starvation {
		c.starvingSince, c.serial = own.Since, own.serial
	}
	return c
}

func (b *Book) ownerOf(r *Reservation) Claimant {
	c := Claimant{
		Guaranteed: r.Guaranteed, book: b, queue: r.Owner.Queue, priority: r.Owner.Priority, ownPriority: r.Owner.Priority,
		pod: r.Owner.Pod, gang: r.Owner.Gang, wholeGang: r.Owner.Gang != nil,
	}
	if r.Kind == Starvation {
		c.starvingSince, c.serial = r.Since, r.serial
	}
	return c
}

// GoesBefore reports whether the owner of another reservation has to leave the room of one free.
func (b *Book) GoesBefore(r, other *Reservation) bool { return r.Blocks(b.ownerOf(other)) }

// Owns reports whether the room is the unit's own.
func (c Claimant) Owns(r *Reservation) bool {
	if r.Owner.Pod != nil && !c.wholeGang {
		return r.Owner.Pod == c.pod
	}
	return c.gang != nil && r.Owner.Gang == c.gang
}

func (c Claimant) overlooks(r *Reservation) bool {
	return c.Owns(r) || c.IgnoresRecorded && r.Kind.Recorded() || c.Guest.MayUse(r)
}

// Blocks reports whether a unit has to leave the room free.
func (r *Reservation) Blocks(c Claimant) bool {
	outranked, sameQueue := c.priority > r.Owner.Priority, c.queue == r.Owner.Queue
	guaranteed := c.Guaranteed.Against(r.Owner.Queue)
	switch {
	case c.overlooks(r):
		return false
	case r.Kind == ForeignAssignment, r.Kind == ForeignBinding:
		return true
	case r.Kind == ForeignNomination:
		return c.ownPriority <= r.Owner.Priority
	case outranked && c.critical:
		return false
	case guaranteed && !r.Guaranteed.Against(c.queue):
		// Idle room cannot be reclaimed, so it must not be kept from a guarantee.
		return false
	case r.Kind == Binding, r.Kind == Destination, r.Reclaimed && !sameQueue && !guaranteed:
		return true
	case r.Kind == Starvation && c.short:
		// The owner may be waiting for this gang to end, which it cannot without its members.
		return false
	case r.Kind == Starvation:
		return !outranked && (c.priority < r.Owner.Priority || !c.goesBefore(r))
	default:
		// Priority counts only within a queue. Otherwise a victim could come back and take the room.
		return !outranked || !sameQueue
	}
}

// goesBefore keeps two starving units from blocking each other. They go by their queues' turns, and then by how long they have waited.
func (c Claimant) goesBefore(r *Reservation) bool {
	if c.starvingSince.IsZero() {
		return false
	}
	if own, other := c.book.turns[c.queue], c.book.turns[r.Owner.Queue]; own != other {
		return own < other
	}
	if c.starvingSince.Equal(r.Since) {
		return c.serial != 0 && c.serial < r.serial
	}
	return c.starvingSince.Before(r.Since)
}

// Heeds implements cluster.Claimant. Beside the rooms that block the unit, it takes
// those that block their owners. Otherwise the unit could leave too little for an
// owner that has to fit beside both.
func (c Claimant) Heeds(heeded []*cluster.Pod, n *cluster.Node) []*cluster.Pod {
	if len(n.Nominees) == 0 {
		return heeded
	}
	next := len(heeded)
	var rest []*cluster.Pod
	here := c.on(n)
	for _, p := range n.Nominees {
		switch r := c.book.Of(p); {
		case r.Kind == ForeignAssignment && n.Usage.Cards.Layout == nil: // The node has no cards to hold.
		case r.QuotaOnly:
		case here.isBlockedBy(r):
			heeded = append(heeded, p)
		case !c.overlooks(r):
			rest = append(rest, p)
		}
	}
	for ; next < len(heeded) && len(rest) > 0; next++ {
		r := c.book.Of(heeded[next])
		if r.Kind.Foreign() {
			continue // Another scheduler does not go by our reservations.
		}
		owner := c.book.ownerOf(r).on(n)
		rest = slices.DeleteFunc(rest, func(p *cluster.Pod) bool {
			blocks := owner.isBlockedBy(c.book.Of(p))
			if blocks {
				heeded = append(heeded, p)
			}
			return blocks
		})
	}
	return heeded
}

// claimantOn is a Claimant on one node. Where room is promised to a unit, a Starvation
// reservation that came later waits for other pods to end, and does not take what is freed for the promise.
type claimantOn struct {
	Claimant
	promised   uint64
	overridden []*Reservation
}

func (c Claimant) on(n *cluster.Node) claimantOn {
	on := claimantOn{Claimant: c, promised: math.MaxUint64}
	on.Guaranteed = c.Guaranteed.On(n.ID)
	if c.pod == nil && c.gang == nil {
		return on
	}
	for _, p := range n.Nominees {
		if r := c.book.Of(p); r.Kind != Starvation && c.Owns(r) {
			on.promised, on.overridden = min(on.promised, r.serial), append(on.overridden, r.Overrides...)
		}
	}
	return on
}

func (c *claimantOn) isBlockedBy(r *Reservation) bool {
	return r.Blocks(c.Claimant) && (r.Kind != Starvation || r.serial < c.promised && !slices.Contains(c.overridden, r))
}

// Overrides returns others' Starvation reservations on a node that do not block the unit.
func (c Claimant) Overrides(n *cluster.Node) (overridden []*Reservation) {
	here := c.on(n)
	for _, p := range n.Nominees {
		if r := c.book.Of(p); r.Kind == Starvation && !c.Owns(r) && !here.isBlockedBy(r) {
			overridden = append(overridden, r)
		}
	}
	return overridden
}

// Bystander is a pod that is moved for a unit. It heeds all reservations but that unit's.
type Bystander struct{ Beside Claimant }

// Heeds implements cluster.Claimant.
func (b Bystander) Heeds(heeded []*cluster.Pod, n *cluster.Node) []*cluster.Pod {
	for _, p := range n.Nominees {
		if r := b.Beside.book.Of(p); !b.Beside.Owns(r) && !r.QuotaOnly {
			heeded = append(heeded, p)
		}
	}
	return heeded
}
