package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Blame is what kept a unit from a place first.
type Blame uint8

const (
	// Nodes had no room for the members.
	Nodes Blame = iota + 1
	// MinResources found no room beyond the members.
	MinResources
	// Queue is at its limit.
	Queue
	// Namespace is at its quota on shared GPUs.
	Namespace
	// Borrowing another queue's guarantee is not for work that cannot be reclaimed.
	Borrowing
	// HeldQuota is what is left under a cap, which a starving unit has reserved.
	HeldQuota
)

// Obstacles says what was in a unit's way, and so which changes could help it.
type Obstacles struct {
	Blame Blame
	// Message goes with any Blame but Nodes, which Search.Explain has to work out.
	Message string
	// Err is the first failure of a plugin.
	Err  error
	Path decision.Path
	// Cause is what refused a member with claims before any node was judged, if anything did.
	Cause string

	// NodesJudged is set if the unit came as far as the nodes.
	NodesJudged bool
	// Lack is what every approach has had in common.
	Lack
	// Rules is set if spread or affinity refused a node that had room.
	Rules bool
	// Limits is set if a queue or a namespace refused any member.
	Limits bool
	// Remainder is set if room for minResources was lacking.
	Remainder bool
	// Claims names the volume and device plugins that refused.
	Claims sets.Set[string]
	// Useless are nodes that lack the members' volumes or devices, however much room they have.
	Useless nodeset.Set
	// Stale are claims whose devices may tie a member to nodes on which it cannot run.
	Stale map[*workload.Pod]*upstream.Claims

	// OutOfWork is set if the search stopped at WorkLimit.
	OutOfWork bool
	// Disturbed is set if other work took something from the search while it paused. Its failure proves nothing.
	Disturbed bool

	counted bool
}

func (o *Obstacles) blame(b Blame, message string) {
	if o.Blame == 0 {
		o.Blame, o.Message = b, message
	}
	o.Limits = o.Limits || b >= Queue
	o.Remainder = o.Remainder || b == MinResources
}

// noteLack keeps the least shortfall of all approaches.
func (o *Obstacles) noteLack(lack Lack) {
	if !o.counted {
		o.counted, o.Lack = true, lack
	}
	if o.Shortfall = min(o.Shortfall, lack.Shortfall); o.Lead != lack.Lead {
		o.Lead, o.Shortfall = nil, 0
	}
	if o.Unmet != lack.Unmet {
		o.Unmet = nil
	}
}

// noteRefusal takes in a member that found no node.
func (s *Search) noteRefusal(m *member) {
	o := &s.Obstacles
	first := o.Blame == 0
	switch {
	case m.overNamespace != nil:
		o.blame(Namespace, s.namespace().WhyNamespaceIsFull(m.overNamespace, s.namespaceChange))
	case m.overQueue != nil && s.queueAllows(m.overQueue):
		o.blame(Borrowing, cmp.Or(s.queue.WhyNotOutsidePools(m.least, m.overQueue, s.queueChange), s.queue.WhyUnpreemptibleMayNot(m.overQueue, s.taken)))
	case m.overQueue != nil:
		o.blame(Queue, s.Queue().WhyQueueIsFull(m.overQueue, s.queueChange))
	default:
		// A gang can do without the members that its limits refuse, so more nodes may be all that it needs.
		if len(s.members) > s.need && o.Blame != MinResources {
			first, o.Blame = o.Blame != Nodes, Nodes
		}
		o.blame(Nodes, "")
	}
	if first {
		o.Path = m.path
	}
	if first && m.class.HasClaims {
		o.Cause = m.refusal.Message()
	}
	if err := cmp.Or(m.err, errorOf(m.refusal)); o.Err == nil {
		o.Err = err
	}
	o.Limits = o.Limits || s.isBudgeted(m)
	if s.ranked.class == m.class {
		o.Rules = o.Rules || s.ranked.RuleRefused()
	}
	if m.claims != nil {
		s.noteClaims(m)
	}
	if m.overQueue != nil {
		s.noteDearClaims()
	}
}

// noteDearClaims is for a unit that its queue refuses. The claims of other pods of its class may ask for less, and its own may change.
func (s *Search) noteDearClaims() {
	if slices.ContainsFunc(s.members, func(m *member) bool { return len(m.pod.Object.Spec.ResourceClaims) > 0 }) {
		s.Obstacles.Claims = s.Obstacles.Claims.Union(sets.New(names.DynamicResources))
	}
}

func (s *Search) noteClaims(m *member) {
	o := &s.Obstacles
	o.Claims = o.Claims.Union(m.claims.RefusedBy())
	if m.claims.MayRelease() && o.Stale[m.pod] == nil {
		if o.Stale == nil {
			o.Stale = map[*workload.Pod]*upstream.Claims{}
		}
		o.Stale[m.pod] = m.claims
	}
	// With members of other classes, room on such a node could let them make way.
	if len(s.classes) > 1 || m.bonds != nil || o.Useless != nil {
		return
	}
	o.Useless = nodeset.Set{}
	for q := range m.claims.Inquiries {
		closed := slices.Clone(s.State.Cluster.Existing())
		closed.Drop(q.Table.Open())
		o.Useless.Add(closed)
	}
	for n, status := range m.refusedOn {
		if status.Code() == fwk.UnschedulableAndUnresolvable {
			o.Useless.Put(n.ID, true)
		}
	}
}

// errorOf tells a plugin's failure from its refusal.
func errorOf(status *fwk.Status) error {
	if status.IsRejected() {
		return nil
	}
	return status.AsError()
}
