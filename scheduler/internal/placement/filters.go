package placement

import (
	"maps"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

var (
	nodeGone   = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were deleted")
	overBudget = fwk.NewStatus(fwk.Unschedulable, "node(s) had only GPUs that would pass the pod's quota or its queue's cap")
	outOfReach = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) could not reach the volumes or devices that the gang shares")

	devicesReserved = fwk.NewStatus(fwk.Unschedulable, "node(s) had their devices reserved for a pod that has waited long")
	devicesHeld     = fwk.NewStatus(fwk.Unschedulable, "node(s) had devices that other pods hold")
)

// Trial judges one node, as pods are taken off it and put back. It changes nothing
// in the cluster, and ends with the next Trial or pause.
type Trial interface {
	Filter
	Fits() bool
}

// Filter is one condition of a Trial.
type Filter interface {
	Remove(*cluster.Pod)
	Add(*cluster.Pod)
	// Refusal is nil if the node will do. Its code says whether evictions could lift it.
	Refusal() *fwk.Status
}

// Want is something for which an Evictor can make room.
type Want interface {
	// Only returns the one node that may be used, or nil if any may.
	Only() *cluster.Node
	// Nodes returns those that evictions might open. The set is the caller's. It may pause first.
	Nodes() nodeset.Set
	// Class is the same for wants whose victims are much alike. It is nil for minResources.
	Class() *class.Class
	// Demand is what has to fit on a node.
	Demand(*cluster.Node) resources.Demand
	// Try starts a trial. It may pause first.
	Try(*cluster.Node) Trial
	// Prepare does the costly part of judging a node, which Try leaves out until
	// then. If it reports true, it may have paused, and the node has to be tried again.
	Prepare(*cluster.Node) bool
}

type memberWant struct {
	*Search
	member *member
}

func (w memberWant) Try(n *cluster.Node) Trial    { return w.trial(w.member, n) }
func (w memberWant) Prepare(n *cluster.Node) bool { return w.searchDevices(w.member, n) }

func (w memberWant) Nodes() nodeset.Set  { return w.ranking(w.member.class).Considered() }
func (w memberWant) Class() *class.Class { return w.member.class }

func (w memberWant) Demand(*cluster.Node) resources.Demand { return w.member.class.Request.Demand }

func (w memberWant) Only() *cluster.Node {
	if w.approach.Pinned {
		return w.member.reserved
	}
	return nil
}

// trial judges a node by the member's ranking, and then by what a ranking cannot know.
func (s *Search) trial(m *member, n *cluster.Node) Trial {
	r := s.ranking(m.class)
	if !n.Exists() {
		return allOf{fixed{nodeGone}}
	}
	room := r.Try(n)
	if m.claims == nil && !s.isBudgeted(m) {
		return room
	}
	filters := allOf{room}
	if m.claims != nil {
		filters = append(filters, s.volumeFilter(m, n), fixed{s.claimsRefusal(m, n)})
	}
	if len(m.holders) > 0 {
		filters = append(filters, newHoldersFilter(m.holders, n))
	}
	if s.isBudgeted(m) {
		filters = append(filters, &budgetFilter{search: s, room: room, queueChange: maps.Clone(s.queueChange)})
	}
	return filters
}

// allOf gives the first refusal of its filters.
type allOf []Filter

func (filters allOf) Remove(p *cluster.Pod) {
	for _, f := range filters {
		f.Remove(p)
	}
}

func (filters allOf) Add(p *cluster.Pod) {
	for _, f := range filters {
		f.Add(p)
	}
}

func (filters allOf) Refusal() *fwk.Status {
	for _, f := range filters {
		if status := f.Refusal(); status != nil {
			return status
		}
	}
	return nil
}

func (filters allOf) Fits() bool { return filters.Refusal() == nil }

// fixed is a verdict that no pod's coming or going changes.
type fixed struct{ status *fwk.Status }

func (fixed) Remove(*cluster.Pod)    {}
func (fixed) Add(*cluster.Pod)       {}
func (f fixed) Refusal() *fwk.Status { return f.status }

// deferred is a fixed verdict that is worked out only if it is asked for.
type deferred func() *fwk.Status

func (deferred) Remove(*cluster.Pod)    {}
func (deferred) Add(*cluster.Pod)       {}
func (f deferred) Refusal() *fwk.Status { return f() }

// budgetFilter refuses a node whose cards would take the pod past its namespace's quota or its queue's cap.
type budgetFilter struct {
	search      *Search
	room        *ranking.Trial
	queueChange resources.Amounts
}

func (f *budgetFilter) Remove(p *cluster.Pod) { f.count(p, -1) }
func (f *budgetFilter) Add(p *cluster.Pod)    { f.count(p, 1) }

func (f *budgetFilter) count(p *cluster.Pod, sign int64) {
	if f.queueChange != nil && f.search.inOwnQueue(p) {
		f.queueChange.Add(p.Request.Demand, sign)
	}
}

func (f *budgetFilter) Refusal() *fwk.Status {
	if f.room.Affords(f.search.budget(f.queueChange)) {
		return nil
	}
	return overBudget
}
