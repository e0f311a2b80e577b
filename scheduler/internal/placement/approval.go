package placement

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Auditor is offered each decision that kube-scheduler would make alike. node is
// empty for "fits nowhere". ask copies the cluster, and is valid only during the call.
type Auditor interface {
	Audit(ctx context.Context, node string, ask func() upstream.Question)
}

// approve checks a proposal without the ranking's order: by upstream's filters
// on upstream's own bookkeeping, and by the counts for spread and affinity.
func (s *Search) approve(m *member, r *ranking.Ranking, n *cluster.Node) *fwk.Status {
	if status := m.class.Plugins.Approve(s.ctx, m.pod.Object, n.InfoAgainst(s.view.Claimant)); status != nil {
		return status
	}
	return r.Try(n).Refusal()
}

// fullPass is the way out if a ranking proposes a node that is not approved,
// which only a fault in Stencil can cause.
func (s *Search) fullPass(m *member, proposed *cluster.Node, refusal *fwk.Status) (*cluster.Node, error) {
	klog.FromContext(s.ctx).Error(refusal.AsError(), "The ranking proposed a node that was not approved; deciding by a full pass",
		"pod", klog.KObj(m.pod.Object), "node", proposed.Name)
	m.path = decision.Full
	s.Rankings.Discard(m.class)
	s.epoch++
	notApproved := fmt.Errorf("node %s was proposed but not approved: %w", proposed.Name, refusal.AsError())
	if !s.upstreamCanDecide(m) {
		return nil, notApproved
	}
	best, err := s.State.Plugins.FullPass(s.ctx, s.question(m))
	if err != nil || len(best) == 0 {
		return nil, cmp.Or(err, notApproved)
	}
	return s.State.Cluster.Node(best[s.Random.IntN(len(best))]), nil
}

// upstreamCanDecide reports whether a full pass, which knows of no claim, domain, pool, shard or card, would be right.
func (s *Search) upstreamCanDecide(m *member) bool {
	nodes, gpus := s.State.Cluster, m.class.Request.GPUs
	return !m.class.HasClaims && len(s.pools) == 0 && s.layout == nil && len(s.Unit.Deferred) == 0 && !nodes.Sharded() && !nodes.SharesGPUs() && (gpus == nil || !gpus.NeedsCards())
}

func (s *Search) question(m *member) upstream.Question {
	pod := m.pod.Object
	return upstream.Question{Pod: pod, Cluster: s.State.Cluster.Snapshot(s.view.Claimant), Selectors: s.State.Classes.Selectors(pod.Namespace), Replicas: m.class.Replicas}
}

// audit offers the choice of a node, or with nil of none, if it was made by score alone.
func (s *Search) audit(m *member, n *cluster.Node) {
	a := &s.approach
	if s.Auditor == nil || m.reserved != nil || a.Evictor != nil || len(a.Without) > 0 || a.IgnoreRecorded || a.Guest != (reservation.Guest{}) || s.backtracking || !s.upstreamCanDecide(m) {
		return
	}
	node := ""
	if n != nil {
		node = n.Name
	}
	s.Auditor.Audit(s.ctx, node, func() upstream.Question { return s.question(m) })
}
