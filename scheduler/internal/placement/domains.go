package placement

import (
	"cmp"
	"iter"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
)

// nodesPerCheckpoint is how many nodes a walk looks at between two looks at the clock.
const nodesPerCheckpoint = 16

// Step counts a look at one node. It may pause.
func (s *Search) Step() {
	if s.steps++; s.steps%nodesPerCheckpoint == 0 {
		s.Spend(nodesPerCheckpoint)
		s.Checkpoint()
	}
}

// NodesOf yields the nodes of a set that still exist. It may pause between two.
func (s *Search) NodesOf(nodes nodeset.Set) iter.Seq[*cluster.Node] {
	return func(yield func(*cluster.Node) bool) {
		for id := range nodes.All() {
			s.Step()
			if n := s.State.Cluster.Slots()[id]; n.Exists() && !yield(n) {
				return
			}
		}
	}
}

// domainRoom counts the pods of the largest pod set that a domain has room for:
// now, and with all gone that the approach might take.
type domainRoom struct {
	scope        ranking.Scope
	free, atMost int
}

// lead returns the hardest class that can be placed at all, and how many of its
// pods any choice of members has. It returns nil if too few members can be placed.
func (s *Search) lead() (lead *class.Class, pods int) {
	usable := 0
	for _, set := range s.Unit.Sets {
		if set.Class.Refusal == nil {
			usable += len(set.Pods)
			if lead == nil {
				lead, pods = set.Class, len(set.Pods)
			}
		}
	}
	if usable < s.Unit.Need {
		return nil, 0
	}
	return lead, pods - (usable - s.Unit.Need)
}

// domains returns those in which the unit could fit by count: the tightest first,
// or if it has to evict, the one with most room already. A domain in which room is reserved for it comes before all.
func (s *Search) domains() []ranking.Scope {
	u := s.Unit
	lead, pods := s.lead()
	if lead == nil || u.Need == 1 && u.TopologyKey == u.Domain.Key {
		// One try says more than a count would. With no lead it only finds what to blame.
		s.Obstacles.noteCount(nil, 0)
		return append(s.one.domain[:0], ranking.Scope(u.Domain))
	}
	s.Obstacles.NodesJudged = true
	rooms := s.roomByDomain(lead, pods)
	most := 0
	for _, room := range rooms {
		most = max(most, room.atMost)
	}
	rooms = slices.DeleteFunc(rooms, func(room *domainRoom) bool { return room.atMost < pods })
	if len(rooms) == 0 {
		s.Obstacles.blame(Nodes, "")
		s.Obstacles.Path = cmp.Or(s.Obstacles.Path, decision.Scan)
	}
	s.Obstacles.noteCount(lead, max(0, pods-most))
	reserved, sign := s.reservedDomain(), 1
	if s.approach.Evictor != nil {
		sign = -1
	}
	slices.SortFunc(rooms, func(a, b *domainRoom) int {
		return cmp.Or(cmp.Compare(rank(a.scope != reserved), rank(b.scope != reserved)), sign*cmp.Compare(a.free, b.free), cmp.Compare(a.scope.Value, b.scope.Value))
	})
	scopes := make([]ranking.Scope, len(rooms))
	for i, room := range rooms {
		scopes[i] = room.scope
	}
	return scopes
}

func (s *Search) reservedDomain() ranking.Scope {
	if n := s.members[0].reserved; n != nil && n.Exists() {
		scope, _ := s.domainOf(n)
		return scope
	}
	return ranking.Scope{}
}

// domainOf reports false for a node that lacks the unit's topology key.
func (s *Search) domainOf(n *cluster.Node) (ranking.Scope, bool) {
	key := s.Unit.TopologyKey
	if key == "" {
		return ranking.Scope{}, true
	}
	value, ok := n.Object.Labels[key]
	return ranking.Scope{Key: key, Value: value}, ok
}

// worthCounting returns the nodes that may add to the room for a class, and one of each other domain.
func (s *Search) worthCounting(lead *class.Class) nodeset.Set {
	r := s.ranking(lead)
	nodes := r.WithRoom()
	if s.approach.Evictor != nil {
		nodes = r.LargeEnough()
	}
	if key := s.Unit.TopologyKey; key != s.Unit.Domain.Key {
		for _, domain := range s.State.Cluster.Topology(key).Parts() {
			nodes.Put(domain.First(), true)
		}
	} else if id, ok := s.view.Scope.Nodes(s.State.Cluster).Next(0); ok {
		nodes.Put(id, true)
	}
	return nodes
}

// roomByDomain stops once it has found enough, if there is only one domain to choose from.
func (s *Search) roomByDomain(lead *class.Class, enough int) (rooms []*domainRoom) {
	s.open(ranking.Scope(s.Unit.Domain))
	defer s.Close()
	byScope := map[ranking.Scope]*domainRoom{}
	var candidates []*cluster.Pod
	for n := range s.NodesOf(s.worthCounting(lead)) {
		r := s.ranking(lead)
		if !n.Exists() {
			continue
		}
		scope, labelled := s.domainOf(n)
		if !labelled {
			continue
		}
		room := byScope[scope]
		if room == nil {
			room = &domainRoom{scope: scope}
			byScope[scope], rooms = room, append(rooms, room)
		}
		if !r.Considers(n) {
			continue
		}
		trial := r.Try(n)
		room.free += trial.Capacity()
		if evictor := s.approach.Evictor; evictor != nil && lead.CapacityWhenEmpty(n) > 0 {
			candidates = evictor.AppendCandidates(candidates[:0], n)
			for _, p := range candidates {
				trial.Remove(p)
			}
		}
		room.atMost += trial.Capacity()
		if s.Unit.TopologyKey == s.Unit.Domain.Key && room.atMost >= enough {
			break
		}
	}
	return rooms
}

// Outsized returns the class of which no domain would hold enough pods even if
// it were empty, and how many more it would have to hold. The class is nil if some domain would.
func (s *Search) Outsized() (lead *class.Class, shortfall int) {
	lead, pods := s.lead()
	if lead == nil || pods <= 0 {
		return nil, 0
	}
	s.setApproach(Approach{})
	s.open(ranking.Scope(s.Unit.Domain))
	defer s.Close()
	most, room := 0, map[ranking.Scope]int{}
	for n := range s.NodesOf(s.ranking(lead).LargeEnough()) {
		r := s.ranking(lead)
		if !n.Exists() || !r.Considers(n) {
			continue
		}
		if scope, labelled := s.domainOf(n); labelled {
			if capacity := lead.CapacityWhenEmpty(n); capacity > 0 {
				room[scope] += capacity
				most = max(most, room[scope])
			}
		}
		if most >= pods {
			return nil, 0
		}
	}
	return lead, pods - most
}
