package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Closest is how near a unit comes to fitting, with no eviction.
type Closest struct {
	// Placed members hold their room, and Refused is the next.
	Placed  int
	Refused *workload.Pod
	View    ranking.View

	search *Search
	member *member
}

// PoolRefusal says why the queue keeps the refused member off a node, or is nil.
func (c Closest) PoolRefusal(n *cluster.Node) *fwk.Status {
	return c.search.poolRefusal(c.member, n.ID, c.search.queueChange)
}

// AtClosest places as much of a unit as fits in its roomiest domain, and calls
// visit meanwhile. It reports false, with no call, if no member lacks a node.
func (s *Search) AtClosest(visit func(Closest)) bool {
	s.setApproach(Approach{})
	domain, _ := s.roomiestDomain()
	s.open(domain)
	defer s.Close()
	if s.sweep(s.members) || s.refused == nil {
		return false
	}
	m := s.refused
	if m.placed { // It fitted once others had been placed.
		m = s.members[slices.IndexFunc(s.members, func(m *member) bool { return !m.placed })]
	}
	if len(s.members) > 1 {
		s.begin(m)
		s.choose(m, nil)
	}
	if m.overLimit() {
		return false
	}
	visit(Closest{Placed: len(s.placed), Refused: m.pod, View: s.view, search: s, member: m})
	return true
}

// roomiestDomain also returns how many pods of the largest pod set it has room for, or -1 if the unit has no choice of domain.
func (s *Search) roomiestDomain() (ranking.Scope, int) {
	lead, pods := s.lead()
	if lead == nil || s.Unit.TopologyKey == s.Unit.Domain.Key {
		return ranking.Scope(s.Unit.Domain), -1
	}
	best := &domainRoom{scope: ranking.Scope{Key: s.Unit.TopologyKey}} // If no node has the label, none is in this scope.
	for i, room := range s.roomByDomain(lead, pods) {
		if i == 0 || room.free > best.free {
			best = room
		}
	}
	return best.scope, best.free
}

// Explain says why the nodes refuse a unit. For one pod it is kube-scheduler's
// message, and resolvable counts the nodes whose refusal evictions might lift.
func (s *Search) Explain() (message string, resolvable int) {
	u := s.Unit
	s.setApproach(Approach{})
	if _, pods := s.lead(); u.TopologyKey != u.Domain.Key {
		if _, room := s.roomiestDomain(); room >= 0 && room < max(pods, 1) {
			return fmt.Sprintf("no value of the node label %s has room for the gang's %d pods: the best has room for %d", u.TopologyKey, u.Need, room), 0
		}
	}
	message = "the room that the pods could use changed while they were being placed"
	if limit := s.Obstacles.Message; limit != "" {
		message = "the nodes have no room for some of the gang's pods, and for others, " + limit
	}
	s.AtClosest(func(c Closest) {
		message, resolvable = s.explainNodes(c.member)
		if u.Gang == nil {
			return
		}
		where := ""
		if scope := c.View.Scope; scope.Key != "" {
			where = fmt.Sprintf(" in %s=%s", scope.Key, scope.Value)
		}
		pods, next := fmt.Sprintf("the gang's %d pods", u.Need), "the next"
		if u.Gang.Holding() > 0 {
			pods = fmt.Sprintf("the %d that the gang lacks", u.Need)
		}
		if c.member.class.Refusal != nil {
			next = "pod " + c.Refused.Object.Name
		}
		message = fmt.Sprintf("%d of %s fit%s; for %s, %s", c.Placed, pods, where, next, message)
	})
	if s.Obstacles.OutOfWork {
		message += fmt.Sprintf(" The search for another arrangement stopped at its limit of %d trial placements.", WorkLimit/workPerPlacement)
	}
	return message, resolvable
}

func (s *Search) explainNodes(m *member) (message string, resolvable int) {
	nodes := s.State.Cluster.Size()
	if nodes == 0 {
		return "no nodes available to schedule pods", 0
	}
	if why := cmp.Or(m.refusal.Message(), s.explainSize(m.class)); why != "" {
		return noneAvailable(nodes, why), 0
	}
	var refusals Histogram
	for _, alike := range s.ranking(m.class).Alike(s.poolNodes) {
		s.Step()
		s.addRefusals(&refusals, m, alike)
	}
	return refusals.Message(nodes), refusals.resolvable()
}

func (s *Search) addRefusals(refusals *Histogram, m *member, alike nodeset.List) {
	nodes := s.State.Cluster.Slots()
	r, n := s.ranking(m.class), nodes[alike.First()]
	if !n.Exists() {
		return
	}
	status := r.Try(n).Refusal()
	if status.Code() != fwk.UnschedulableAndUnresolvable {
		status = cmp.Or(s.poolRefusal(m, n.ID, s.queueChange), status)
	}
	if status == nil && !s.view.Supply.Opens(n.ID) {
		if status = s.volumeRefusal(m, n); status == nil && m.claims.Devices != nil {
			s.searchDevices(m, n)
			status, _ = m.claims.Devices.Refusal(n)
		}
	}
	if status != nil {
		refusals.Add(status, alike.Len())
		return
	}
	for id := range alike.All() {
		refusals.Add(m.refusedOn[nodes[id]], 1)
	}
}

// explainSize says so if no card could ever hold a pod, or is empty.
func (s *Search) explainSize(c *class.Class) string {
	if gpus := c.Request.GPUs; gpus != nil {
		return cards.Oversize(gpus, s.State.Cluster.LargestCard())
	}
	for _, scalar := range c.Request.Scalars {
		if name := scalar.Name.Value(); hami.IsSliceResource(name) && s.State.Cluster.SharesGPUs() {
			return fmt.Sprintf("the pod asks for %s, which means nothing without %s", name, hami.ResourceCount)
		}
	}
	return ""
}

// Histogram counts nodes by their refusal. Its zero value is empty.
type Histogram struct {
	// last is the index of the count that was added to last, which is most likely next.
	counts []refusedNodes
	index  map[*fwk.Status]int
	last   int
	// Total is the number of nodes that have been added.
	Total int
}

type refusedNodes struct {
	status *fwk.Status
	nodes  int
}

// Add counts nodes, unless they have no refusal.
func (h *Histogram) Add(status *fwk.Status, nodes int) {
	if status == nil || nodes <= 0 {
		return
	}
	if h.Total == 0 || h.counts[h.last].status != status {
		var known bool
		if h.last, known = h.index[status]; !known {
			if h.index == nil {
				h.index = map[*fwk.Status]int{}
			}
			h.last, h.index[status], h.counts = len(h.counts), len(h.counts), append(h.counts, refusedNodes{status: status})
		}
	}
	h.counts[h.last].nodes += nodes
	h.Total += nodes
}

func (h *Histogram) resolvable() int {
	total := 0
	for _, c := range h.counts {
		if c.status.Code() == fwk.Unschedulable {
			total += c.nodes
		}
	}
	return total
}

// Message is in kube-scheduler's form, which people and tools know.
func (h *Histogram) Message(nodes int) string {
	byReason := map[string]int{}
	for _, c := range h.counts {
		for _, reason := range c.status.Reasons() {
			byReason[reason] += c.nodes
		}
	}
	var entries []string
	for reason, count := range byReason {
		entries = append(entries, fmt.Sprintf("%d %s", count, reason))
	}
	slices.Sort(entries)
	return noneAvailable(nodes, strings.Join(entries, ", "))
}

func noneAvailable(nodes int, why string) string {
	return fmt.Sprintf("0/%d nodes are available: %s.", nodes, why)
}
