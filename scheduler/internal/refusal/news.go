package refusal

import (
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/pending"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
)

// News is one batch of changes, as the hints read it.
type News struct {
	state.Changes
	// Topics are those that the changes touch. Shares is left to the caller.
	Topics pending.Topics
	// SharesMoved is set if the changes bear on Shares.
	SharesMoved bool

	// freed may take what they refused, and changed are those of them that have changed in themselves.
	freed, changed []*cluster.Node
	usages         map[usageKey]*cluster.Usage
}

// NewsOf sorts changes into topics.
func NewsOf(s *state.State, c state.Changes) News {
	n := News{Changes: c}
	for _, change := range c.Cluster {
		if !change.Frees {
			continue
		}
		node := s.Cluster.Slots()[change.Node]
		n.freed = append(n.freed, node)
		if change.Kind == cluster.NodeChanged || change.Kind == cluster.AccessChanged {
			n.changed = append(n.changed, node)
		}
	}
	n.freed = slices.Compact(n.freed)
	n.touch(Terms, c.Anything || len(c.Queues)+len(c.Namespaces) > 0)
	n.touch(Room, len(n.freed) > 0)
	n.touch(Nodes, len(n.changed) > 0)
	n.touch(Rules, len(c.Cluster) > 0 || c.DefaultSpread)
	n.touch(Claims, len(c.Claims)+len(c.Mounted) > 0 || c.ClaimsUnreserved)
	n.touch(Quota, c.Quota.Relieved || c.ResourceQuotas)
	n.touch(Victims, c.Victims)
	n.touch(Reservations, len(c.Reservations) > 0)
	n.touch(Turn, len(c.Turns) > 0)
	// A node may have no room, and yet hold pods that can be reclaimed. With less room, more of them are needed, and so may be.
	n.SharesMoved = s.Quota.Contested() && (c.Quota.Shares || c.Budgets || len(n.freed)+len(c.Reservations) > 0)
	return n
}

func (n *News) touch(topic pending.Topics, touched bool) {
	if touched {
		n.Topics |= topic
	}
}
