package placement

import (
	"cmp"
	"iter"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/prefetch"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// maxRounds bounds the tries at one member. Making quota, making room and losing a device each take one.
const maxRounds = 8

// member is one pod of the unit.
type member struct {
	pod   *workload.Pod
	class *class.Class
	// reserved is the node on which room is held for the pod, if any.
	reserved *cluster.Node
	placed   bool
	memberClaims
	verdict
}

// verdict describes the latest try at a member.
type verdict struct {
	path decision.Path
	// refusal is set if the pod was refused before any node was looked at.
	refusal *fwk.Status
	err     error
	// overQueue and overNamespace are a demand that the account has refused.
	overQueue, overNamespace resources.Demand
	// refusedOn has the nodes with room that a filter refused.
	refusedOn map[*cluster.Node]*fwk.Status
}

func (v *verdict) overLimit() bool { return v.overQueue != nil || v.overNamespace != nil }

func (v *verdict) barred() bool { return v.refusal != nil || v.err != nil || v.overLimit() }

// place puts a member on its best node, with evictions if the approach allows them.
func (s *Search) place(m *member) bool {
	var emptied *cluster.Node
	for range maxRounds {
		scans := s.scans
		s.begin(m)
		n := s.choose(m, emptied)
		if m.path == decision.Reuse && s.scans > scans {
			m.path = decision.Scan
		}
		if n != nil {
			if s.assume(m, n) {
				return true
			}
			if m.err == nil {
				continue
			}
		}
		var evicted bool
		if emptied, evicted = s.evictFor(m); !evicted {
			if !m.barred() {
				s.audit(m, nil)
			}
			s.noteRefusal(m)
			return false
		}
	}
	s.Obstacles.Disturbed = true
	s.noteRefusal(m)
	return false
}

// begin does the checks that need no node.
func (s *Search) begin(m *member) {
	s.current, m.verdict, m.claims = m, verdict{}, nil
	switch demand := m.class.Request.Demand; {
	case !s.namespace().Allows(demand, s.namespaceChange):
		m.overNamespace = demand
	case !s.queueAllows(demand):
		m.overQueue = demand
	case m.class.Refusal != nil:
		m.path, m.refusal = decision.Scan, m.class.Refusal
	case m.class.HasClaims:
		m.path, m.refusal = decision.Ranked, s.beginClaims(m)
	default:
		m.path = decision.Reuse
	}
}

func (s *Search) evictFor(m *member) (emptied *cluster.Node, evicted bool) {
	switch evictor := s.approach.Evictor; {
	case evictor == nil:
		return nil, false
	case m.overQueue != nil:
		return nil, evictor.MakeQuota(m.overQueue)
	case m.barred():
		return nil, false
	default:
		emptied = evictor.MakeRoom(memberWant{s, m})
		return emptied, emptied != nil
	}
}

// choose returns a node that will take a member: one that it has cause to prefer, or else the best.
func (s *Search) choose(m *member, emptied *cluster.Node) *cluster.Node {
	if m.barred() {
		return nil
	}
	s.Obstacles.NodesJudged = true
	for _, n := range []*cluster.Node{emptied, m.reserved, m.beside} {
		if n != nil && (n == m.reserved || !s.approach.Pinned) && s.accepts(m, n) {
			return n
		}
	}
	if s.approach.Pinned {
		return nil
	}
	best, scoreErr := s.ranking(m.class).Best(), m.class.Plugins.ScoreErr
	if best == nil || scoreErr == nil && (m.claims == nil && !s.isBudgeted(m) || s.accepts(m, best)) {
		return best
	}
	return s.firstAccepted(m, scoreErr)
}

// firstAccepted walks the ranked nodes. As in kube-scheduler, a pod that cannot be scored fails only if it has a choice.
func (s *Search) firstAccepted(m *member, scoreErr error) (first *cluster.Node) {
	for n := range s.inOrder(m.class) {
		switch {
		case m.err != nil || m.refusal != nil:
			return nil
		case m.refusedOn[n] != nil || !s.accepts(m, n):
		case scoreErr == nil:
			return n
		case first != nil:
			m.err = scoreErr
			return nil
		default:
			first = n
		}
	}
	if first != nil && s.accepts(m, first) {
		return first
	}
	var tooDear *cluster.Node
	for n, status := range m.refusedOn {
		if status == overBudget && (tooDear == nil || n.ID < tooDear.ID) {
			tooDear = n
		}
	}
	if tooDear != nil {
		s.blameBudget(m, tooDear)
	}
	return nil
}

// inOrder yields each node that has room once, the best first. It goes on where it was after a pause.
func (s *Search) inOrder(c *class.Class) iter.Seq[*cluster.Node] {
	return func(yield func(*cluster.Node) bool) {
		seen := sets.New[*cluster.Node]()
		for stale := true; stale; {
			stale = false
			r := s.ranking(c)
			epoch := s.epoch
			for n := range r.InOrder() {
				if seen.Has(n) {
					continue
				}
				seen.Insert(n)
				if !yield(n) {
					return
				}
				s.Checkpoint()
				if s.epoch != epoch {
					stale = true
					break
				}
			}
		}
	}
}

// accepts reports whether a node will take a member. It may pause, and the answer holds for the time of its return.
func (s *Search) accepts(m *member, n *cluster.Node) bool {
	if r := s.ranking(m.class); !n.Exists() || !r.Try(n).Fits() {
		return false
	}
	s.searchDevices(m, n)
	status := s.trial(m, n).Refusal()
	if status != nil {
		m.err = cmp.Or(m.err, errorOf(status))
		if m.refusedOn == nil {
			m.refusedOn = map[*cluster.Node]*fwk.Status{}
		}
		m.refusedOn[n] = status
	}
	return status == nil
}

// assume puts a member on a node that has just accepted it. If it reports false
// and the member has no error, a pause has changed things and another try may work.
func (s *Search) assume(m *member, n *cluster.Node) bool {
	if m.claims != nil && !m.claims.DevicesUnchanged(n.Name) || !s.queueAllows(m.class.Request.Demand) || !s.namespace().Allows(m.class.Request.Demand, s.namespaceChange) {
		return false
	}
	prefetch.Node(n)
	r := s.ranked.Ranking
	if status := s.approve(m, r, n); status != nil {
		if n, m.err = s.fullPass(m, n, status); m.err != nil {
			return false
		}
	}
	a := state.Assignment{Pod: m.pod, Node: n, Claims: m.claims}
	if m.class.Request.GPUs != nil {
		a.Cards = r.Try(n).Assign(s.budget(s.queueChange))
	}
	a.Request = holding(m.class, a.Cards)
	if m.claims != nil {
		if m.err = s.reserveClaims(m, n); m.err != nil {
			return false
		}
	}
	s.audit(m, n)
	s.add(m, a)
	return true
}

func (s *Search) add(m *member, a state.Assignment) {
	s.tx.Assume(a)
	s.book(a.Request.Demand, 1)
	s.placed, m.placed = append(s.placed, m), true
	s.epoch++
	s.Spend(workPerPlacement)
}

func (s *Search) undoLast() {
	last := len(s.placed) - 1
	s.book(s.tx.Assignments[last].Request.Demand, -1)
	s.tx.UndoLast(s.ctx)
	s.placed[last].placed = false
	s.placed = s.placed[:last]
	s.epoch++
}
