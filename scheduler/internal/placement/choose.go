package placement

import (
	"cmp"
	"iter"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/topology"
)

// choose returns a node that will take a member: one that it has cause to prefer, or else the best.
func (s *Search) choose(m *member, emptied *cluster.Node) *cluster.Node {
	if m.barred() {
		return nil
	}
	s.Obstacles.NodesJudged = true
	for _, n := range []*cluster.Node{emptied, m.reserved, m.beside} {
		if n != nil && (n == m.reserved || !s.approach.Pinned) && !m.tooDear.Has(n.ID) && s.accepts(m, n) {
			return n
		}
	}
	if s.approach.Pinned {
		return nil
	}
	n := s.best(m)
	if n == nil {
		n = s.withYieldedDevices(m)
	}
	if n == nil {
		s.blameTooDear(m)
		s.blamePools(m)
	}
	return n
}

func (s *Search) best(m *member) *cluster.Node {
	scoreErr := m.class.Plugins.ScoreErr
	if scoreErr == nil && m.claims == nil && !s.isBudgeted(m) && m.bonds == nil {
		return s.ranking(m.class).Best()
	}
	best := s.bestAccepted(m)
	if best == nil || scoreErr == nil {
		return best
	}
	// As in kube-scheduler, a pod that cannot be scored fails only if it has a choice.
	if s.passOver(best); s.bestAccepted(m) != nil {
		m.err = scoreErr
	}
	if m.err != nil || !s.accepts(m, best) {
		return nil
	}
	return best
}

// bestAccepted asks the filters about the best node, until one has been as good as the ranking took it to be.
func (s *Search) bestAccepted(m *member) *cluster.Node {
	for ; m.err == nil && m.refusal == nil; s.Checkpoint() {
		lessons := s.lessons
		if m.claims != nil {
			s.vetWitnesses(m)
		}
		if s.lessons != lessons {
			continue
		}
		best := s.ranking(m.class).Best()
		if best == nil || s.accepts(m, best) && s.lessons == lessons {
			return best
		}
	}
	return nil
}

// vetWitnesses has the nodes that set the scales of the scores show that they are feasible.
func (s *Search) vetWitnesses(m *member) {
	for _, n := range slices.Collect(s.ranking(m.class).Witnesses()) {
		if !m.vetted.Has(n.ID) && m.err == nil && m.refusal == nil {
			m.vetted.Put(n.ID, s.mayAccept(m, n))
		}
	}
}

// mayAccept is accepts by what is known, also from other pods with the same claims.
func (s *Search) mayAccept(m *member, n *cluster.Node) bool {
	return s.passes(m, n) && (!s.searchDevices(m, n) || s.passes(m, n))
}

// accepts reports whether a node will take a member. It may pause, and the answer holds for the time of its return.
func (s *Search) accepts(m *member, n *cluster.Node) bool {
	if !s.passes(m, n) {
		return false
	}
	if m.claims == nil {
		return true
	}
	asked := s.asked
	s.secureOffers(m, n)
	return s.asked == asked || s.passes(m, n)
}

// passes notes a refusal that the ranking does not know of.
func (s *Search) passes(m *member, n *cluster.Node) bool {
	if r := s.ranking(m.class); !n.Exists() || !r.Try(n).Fits() {
		return false
	}
	status := s.trial(m, n).Refusal()
	if status == nil {
		return true
	}
	m.err = cmp.Or(m.err, errorOf(status))
	if m.refusedOn == nil {
		m.refusedOn = map[*cluster.Node]*fwk.Status{}
	}
	m.refusedOn[n] = status
	s.passOver(n)
	return false
}

// passOver keeps a node out of the rankings' choice until the next member is begun.
func (s *Search) passOver(n *cluster.Node) {
	s.view.Passed.Put(n.ID, true)
	s.rankAgain()
}

// widen forgets what has narrowed the choice for one member.
func (s *Search) widen() { s.widenTo(s.within) }

// narrow keeps the next members to a domain.
func (s *Search) narrow(d *topology.Domain) {
	s.within = d
	s.widen()
}

// domainFor returns the narrowest to which a member is bound by now.
func (s *Search) domainFor(m *member) *topology.Domain {
	d := s.within
	for _, p := range m.bonds {
		if anchor := p.anchor(); anchor != nil && d.Contains(anchor) {
			d = anchor
		}
	}
	return d
}

func (s *Search) widenTo(d *topology.Domain) {
	if scope := ranking.ScopeOf(d); scope != s.view.Scope {
		s.view.Scope = scope
		s.tries++ // What an Evictor has listed for one scope is no use in another.
		s.rankAgain()
	}
	if len(s.view.Passed) > 0 || s.view.Supply != (ranking.Supply{}) || s.view.Order != nil {
		s.view.Passed, s.view.Supply, s.view.DeviceGPUs, s.view.Order = nil, ranking.Supply{}, 0, nil
		s.rankAgain()
	}
}

func (s *Search) rankAgain() { s.lessons, s.stale = s.lessons+1, true }

func (s *Search) blameTooDear(m *member) {
	var tooDear *cluster.Node
	for n, status := range m.refusedOn {
		if status == overBudget && (tooDear == nil || n.ID < tooDear.ID) {
			tooDear = n
		}
	}
	switch {
	case m.err != nil || m.refusal != nil:
	case tooDear != nil:
		s.blameBudget(m, tooDear)
	default:
		m.overQueue = m.lastTooDear
	}
}

// inOrder yields each node that has room once, the best first. It may pause between two.
func (s *Search) inOrder(c *class.Class) iter.Seq[*cluster.Node] {
	return func(yield func(*cluster.Node) bool) {
		s.widen()
		defer s.widen()
		for n := s.ranking(c).Best(); n != nil && yield(n); n = s.ranking(c).Best() {
			s.passOver(n)
			s.Checkpoint()
		}
	}
}
