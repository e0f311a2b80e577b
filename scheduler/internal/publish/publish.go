// Package publish keeps the status store current: how each gang, queue and
// reservation stands. The controllers that read it decide what is worth a write.
package publish

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// flushGap is the least time between two looks at all queues, and at the reservations that have changed.
const flushGap = 250 * time.Millisecond

// Publisher does nothing if its store is nil.
type Publisher struct {
	state *state.State
	store *verdict.Store

	// queuesChanged is set if any queue has, and allChanged if that may be any.
	queuesChanged, allChanged bool
	nodeVersion               uint32
	// reservations has the latest under each name that has changed.
	reservations map[string]*reservation.Reservation
	flushed      time.Time
}

// New returns a Publisher.
func New(s *state.State, store *verdict.Store) *Publisher {
	return &Publisher{state: s, store: store, nodeVersion: s.Cluster.NodeVersion(), reservations: map[string]*reservation.Reservation{}}
}

// Apply takes in what the state has settled.
func (p *Publisher) Apply(changes state.Changes) {
	if p.store == nil {
		return
	}
	for _, g := range changes.Gangs {
		if g.Size() == 0 || g.Group == nil {
			p.store.DropGang(g.Key)
		} else if v, known := verdictOn(g.Gang); known {
			p.setGang(g.Gang, v)
		}
	}
	for _, name := range changes.Queues {
		if !p.state.Quota.Queue(name).Exists() {
			p.store.DropQueue(name)
		}
	}
	// DeviceClasses and the nodes of other shards change no share, but may offer what a queue names.
	nodes := p.state.Cluster.NodeVersion()
	p.allChanged = p.allChanged || changes.Quota.Resized || changes.Anything || nodes != p.nodeVersion
	p.queuesChanged = p.queuesChanged || changes.Quota.Shares || changes.Quota.Outside || p.allChanged
	p.nodeVersion = nodes
	for _, r := range changes.Reservations {
		if name := r.Owner.RecordName(p.state.Name); r.Active() || p.reservations[name] == nil || !p.reservations[name].Active() {
			p.reservations[name] = r
		}
	}
}

// Refused takes the reason for which a gang waits.
func (p *Publisher) Refused(g *workload.Gang, reason, message string) {
	if p.store != nil && g.Group != nil && !g.Started {
		p.setGang(g, verdict.Gang{Phase: v1alpha1.PodGroupPending, Reason: reason, Message: message})
	}
}

func (p *Publisher) setGang(g *workload.Gang, v verdict.Gang) {
	if old, _ := p.store.Gang(g.Key); old != v {
		p.store.SetGang(g.Key, v)
	}
}

// verdictOn reports false if it takes an attempt to tell.
func verdictOn(g *workload.Gang) (verdict.Gang, bool) {
	scheduled := verdict.Gang{
		Phase: v1alpha1.PodGroupRunning, Scheduled: true, Reason: v1alpha1.ReasonScheduled,
		Message: fmt.Sprintf("the minimum of %d pods was scheduled", g.Group.MinMember),
	}
	over := g.Present() == 0
	switch {
	case over && g.Completed() >= g.Group.MinMember-g.Group.Deferred() && (g.Missing() == 0 || g.Count(workload.Failed) == 0):
		scheduled.Phase = v1alpha1.PodGroupSucceeded
		return scheduled, true
	case over && g.Count(workload.Failed) > 0:
		scheduled.Phase = v1alpha1.PodGroupFailed
		return scheduled, true
	case over:
		// Deleting some of its finished members does not set an ended gang running again.
		return verdict.Gang{}, false
	case g.BelowMinimum() != "":
		return verdict.Gang{Phase: v1alpha1.PodGroupRunning, Reason: v1alpha1.ReasonBelowMinimum, Message: g.BelowMinimum()}, true
	case g.Started:
		return scheduled, true
	case g.Need() == 0:
		return verdict.Gang{Phase: v1alpha1.PodGroupPending, Reason: v1alpha1.ReasonGangStarting, Message: "the gang's minimum has nodes, whose kubelets have yet to accept it"}, true
	case g.Count(workload.Waiting) == 0:
		return verdict.Gang{Phase: v1alpha1.PodGroupPending, Reason: v1alpha1.ReasonGangIncomplete, Message: g.Incomplete()}, true
	default:
		return verdict.Gang{}, false
	}
}

// Deadline returns when Flush will have something to do, or zero.
func (p *Publisher) Deadline() time.Time {
	if !p.queuesChanged && len(p.reservations) == 0 {
		return time.Time{}
	}
	return p.flushed.Add(flushGap)
}

// PublishAll is Flush for a new leader, whose store may have been cleared.
func (p *Publisher) PublishAll(now time.Time) {
	p.queuesChanged, p.allChanged, p.flushed = p.store != nil, true, time.Time{}
	p.Flush(now)
}

// Flush publishes the queues and reservations, if that is due.
func (p *Publisher) Flush(now time.Time) {
	if due := p.Deadline(); due.IsZero() || now.Before(due) {
		return
	}
	p.flushed = now
	for name, r := range p.reservations {
		if r.Active() {
			p.store.SetReservation(r.Record(p.state.Name))
		} else {
			p.store.DropReservation(name)
		}
	}
	clear(p.reservations)
	if !p.queuesChanged {
		return
	}
	verdicts := p.state.Quota.TakeVerdicts
	if p.allChanged {
		verdicts = p.state.Quota.Verdicts
	}
	p.queuesChanged, p.allChanged = false, false
	for name, v := range verdicts(p.state.Offered()) {
		if p.state.Quota.Queue(name).Exists() {
			p.setQueue(name, v)
		}
	}
	p.setQueue(verdict.Cluster, p.state.Quota.ClusterVerdict())
}

func (p *Publisher) setQueue(name string, v verdict.Queue) {
	if old, ok := p.store.Queue(name); !ok || !equality.Semantic.DeepEqual(old, v) {
		p.store.SetQueue(name, v)
	}
}
