package preemption

import (
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Drained is the room that a unit will have once some running pods have ended. Nobody is evicted for it but the Backfilled.
type Drained struct {
	Rooms []*reservation.Room
	// Blockers have to end by themselves. The Backfilled yield to the unit.
	Blockers, Backfilled []*cluster.Pod
	// Wait is how long the last blocker will take. One with no expected end counts as just beyond the unit's patience.
	Wait time.Duration
	// Reclaims is set if any blocker holds the unit's guarantee. QuotaOnly is as in a reservation.
	Reclaims, QuotaOnly bool
	// Warranted is set if the unit has cause to begin holding the room.
	Warranted bool
}

// Drain returns the room that will be free soonest, or nil. If pinned, each member keeps to the node that is reserved for it.
func Drain(s *placement.Search, pinned bool, patience state.Patience, failed Failure) *Drained {
	policy := newDraining(s, patience)
	if failed.TooYoung {
		policy.entitlement = s.Entitlement(s.LeastDemand())
	}
	return policy.find(s, placement.Approach{Pinned: pinned})
}

// DrainAlone is a pinned Drain as if no other unit had reserved.
func DrainAlone(s *placement.Search, patience state.Patience) *Drained {
	return newDraining(s, patience).find(s, placement.Approach{Pinned: true, IgnoreRecorded: true})
}

// InTheWay returns the pods that a unit would wait for if there were no reservations, even those that never end.
func InTheWay(s *placement.Search, now time.Time) []*cluster.Pod {
	policy := newDraining(s, s.State.Patience(s.Unit.Queue, s.LeastDemand(), now, nil))
	policy.forEver = true
	if d := policy.find(s, placement.Approach{IgnoreRecorded: true}); d != nil {
		return d.Blockers
	}
	return nil
}

// draining is the policy whose victims are only waited for. A candidate's priority is the seconds until it ends.
type draining struct {
	state    *state.State
	gang     *workload.Gang
	patience state.Patience
	// name is the unit's in the terms of the pods that yield to it.
	name string
	// entitlement, if set, adds the borrowers that a minRuntime protects. Were their room lent again
	// as they end, there might never be a time at which enough of them have run that long.
	entitlement *quota.Entitlement
	// forEver adds all other pods.
	forEver bool
}

func newDraining(s *placement.Search, patience state.Patience) *draining {
	return &draining{state: s.State, gang: s.Unit.Members[0].Gang, patience: patience, name: reservation.OwnerOf(s.Unit).HostName(s.State.Name)}
}

func (d *draining) find(s *placement.Search, a placement.Approach) *Drained {
	a.Evictor, a.Ends = newEvictor(s, d), d.ends
	found := s.Find(a)
	if found == nil {
		return nil
	}
	drained := &Drained{QuotaOnly: s.IdlesPastCap()}
	plan := closed(s, found)
	// Quota is sought first, and the pods that have to leave the nodes may free enough of it.
	if onNodes := plan.victimsInRooms(); len(onNodes) > 0 && len(onNodes) < len(plan.Victims) {
		a.Without = onNodes
		if found = s.Find(a); found != nil && len(found.Removed) < len(plan.Victims) {
			drained.QuotaOnly = s.IdlesPastCap()
			plan = closed(s, found)
		}
		s.Close()
	}
	drained.Rooms = plan.Rooms
	var blockers []*state.Pod
	for _, placed := range plan.Victims {
		switch p := d.state.PodOf(placed); {
		case p == nil:
		case p.YieldsTo(d.name):
			drained.Backfilled = append(drained.Backfilled, placed)
		default:
			c, _ := d.candidate(p)
			drained.Blockers, drained.Wait = append(drained.Blockers, placed), max(drained.Wait, time.Duration(c.priority)*time.Second)
			drained.Reclaims, blockers = drained.Reclaims || d.willBeReclaimed(p), append(blockers, p)
		}
	}
	drained.Warranted = drained.Reclaims || d.state.Warranted(blockers, d.patience)
	return drained
}

func (p *Plan) victimsInRooms() []*cluster.Pod {
	nodes := sets.New[string]()
	for _, room := range p.Rooms {
		nodes.Insert(room.Node)
	}
	return slices.DeleteFunc(slices.Clone(p.Victims), func(v *cluster.Pod) bool { return !nodes.Has(v.Node.Name) })
}

func (d *draining) willBeReclaimed(p *state.Pod) bool {
	return d.entitlement != nil && p.Scheduler == workload.ThisInstance && !p.Critical &&
		d.entitlement.Borrowed(levelOf(p), p.Demand.Of) != 0 && d.state.Quota.Queue(p.Queue()).MinRuntime > 0
}

func (d *draining) candidate(p *state.Pod) (candidate, bool) {
	// Of those with no expected end, the oldest are taken first.
	c := candidate{placed: p.Placed, pod: p, started: -p.Placed.Started}
	if p.Gang != nil && p.Gang == d.gang {
		return c, false
	}
	if p.YieldsTo(d.name) {
		return c, true
	}
	end, drains := d.state.Drains(p, d.patience)
	if drains = drains || d.willBeReclaimed(p); end.IsZero() {
		end = d.patience.Horizon.Add(time.Second)
	}
	c.priority = int32(min(max(end.Sub(d.patience.Now)/time.Second, 0), math.MaxInt32-1))
	switch {
	case c.priority == 0 && !p.Leaving(): // It may not end at all, and a pod that yields is sure to.
		c.priority = 1
	case !drains && d.forEver && d.state.EndOf(p).Never:
		c.priority = math.MaxInt32
	}
	return c, drains || d.forEver
}

func (d *draining) holders() (map[int64]nodeset.Set, int32) {
	return map[int64]nodeset.Set{0: slices.Clone(d.state.Cluster.Existing())}, 0
}

func (d *draining) mayGo(state.Tier) bool { return true }

func (d *draining) ends(uid types.UID) bool {
	p := d.state.Pod(uid)
	if p == nil || p.Placed == nil {
		return false
	}
	_, ends := d.candidate(p)
	return ends
}
