package preemption

import (
	"cmp"
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// candidate is a placed pod that may be taken.
type candidate struct {
	placed *cluster.Pod
	pod    *state.Pod
	// priority and started rank it: the higher and the earlier are spared first. own ranks the members to which a group gives one priority.
	priority, own int32
	started       int64
	role          role
	// lost is the GPU minutes that a reclaimed pod would have to do over.
	lost int64
	// protected is set if a disruption budget would not cover it. It goes only if there is no other way.
	protected bool
	claim
}

// claim is why a pod of another queue may be reclaimed.
type claim struct {
	// reclaimed is set unless priority alone lets the pod be taken, or it is leaving anyway.
	reclaimed bool
	// byShare is set if the shares would do, should there be no grounds.
	byShare bool
	// lastResort is set for a pod that has asked not to go, or whose queue would be left below its guarantee.
	lastResort bool
	// remoteness is higher for a queue that is further off in the tree.
	remoteness int64
	// grounds are the guaranteed resources that it has borrowed. Once it is chosen, they are those for which it has to go.
	grounds quota.Grounds
}

// role orders candidates of one priority: the lower goes first.
type role int8

const (
	// surplus is a member of a gang that can do without it.
	surplus role = iota - 1
	// lone is a pod outside any gang.
	lone
	// essential is a member that takes its whole gang with it.
	essential
)

func moreImportant(a, b candidate) int {
	return cmp.Or(cmp.Compare(rank(b.lastResort), rank(a.lastResort)), cmp.Compare(b.remoteness, a.remoteness), cmp.Compare(b.priority, a.priority), cmp.Compare(b.own, a.own),
		cmp.Compare(b.role, a.role), cmp.Compare(a.started, b.started))
}

// gang returns the gang that the candidate's going would count against, or nil.
func (c candidate) gang() *workload.Gang {
	if c.role == lone {
		return nil
	}
	return c.pod.Gang
}

// standsInFor reports whether taking one candidate comes to the same as taking the other.
func (c candidate) standsInFor(other candidate) bool {
	a, b := c.placed, other.placed
	return a.Node == b.Node && a.LabelGroup == b.LabelGroup && c.pod.Queue() == other.pod.Queue() && c.priority == other.priority && c.claim == other.claim &&
		c.pod.Gang == other.pod.Gang && c.pod.Seat.Role == other.pod.Seat.Role && c.pod.State == other.pod.State && slices.Equal(c.pod.Demand, other.pod.Demand) &&
		a.Request.GPUs == nil && len(a.Request.Ports)+len(b.Request.Ports) == 0 && !class.HasClaims(a.Object) && !class.HasClaims(b.Object)
}

func podsOf(candidates []candidate) []*cluster.Pod {
	pods := make([]*cluster.Pod, len(candidates))
	for i, c := range candidates {
		pods[i] = c.placed
	}
	return pods
}

// cost ranks sets of victims, by kube-scheduler's criteria in their order.
type cost struct {
	protected, lastResorts int
	remotest               int64
	highest, highestOwn    int32
	// lostHours is Stencil's own, and counts only between queues.
	lostHours int64
	// priorities are summed from the lowest possible, so that each victim adds.
	priorities       int64
	victims, surplus int
	// started is when the oldest victim of the highest priority started.
	started int64
}

func costOf(victims []candidate) cost {
	c := cost{victims: len(victims), highest: math.MinInt32, highestOwn: math.MinInt32, started: math.MaxInt64}
	var lost int64
	for _, v := range victims {
		lost += v.lost
		if v.priority > c.highest || v.priority == c.highest && v.started < c.started {
			c.highest, c.started = v.priority, v.started
		}
		c.priorities += int64(v.priority) - math.MinInt32
		c.highestOwn, c.remotest = max(c.highestOwn, v.own), max(c.remotest, v.remoteness)
		c.protected += rank(v.protected)
		c.lastResorts += rank(v.lastResort)
		if v.role == surplus {
			c.surplus++
		}
	}
	c.lostHours = lost / 60
	return c
}

func (c cost) compare(d cost) int {
	return cmp.Or(
		cmp.Compare(c.protected, d.protected),
		cmp.Compare(c.lastResorts, d.lastResorts),
		cmp.Compare(c.remotest, d.remotest),
		cmp.Compare(c.highest, d.highest),
		cmp.Compare(c.highestOwn, d.highestOwn),
		cmp.Compare(c.lostHours, d.lostHours),
		cmp.Compare(c.priorities, d.priorities),
		cmp.Compare(c.victims, d.victims),
		cmp.Compare(d.surplus, c.surplus),
		cmp.Compare(d.started, c.started),
	)
}
