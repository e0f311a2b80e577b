package core

import (
	"cmp"
	"context"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
)

// domainsFor returns the scopes in which a gang could fit by count: the
// tightest first, or if it has to evict, the one with most room already.
func (c *Core) domainsFor(ctx context.Context, b *bid, policy preempt.Policy) []*ranking.Scope {
	g := b.gang
	if b.lead.Refusal != nil {
		return []*ranking.Scope{g.scope}
	}
	key := g.group.TopologyKey
	if g.scope != nil {
		key = ""
	}
	rooms := c.roomByDomain(ctx, b, key, policy)
	for _, room := range rooms {
		b.capacity = max(b.capacity, room.atMost)
	}
	rooms = slices.DeleteFunc(rooms, func(room *domainRoom) bool { return room.atMost < b.leads })
	slices.SortFunc(rooms, func(x, y *domainRoom) int {
		if policy != nil {
			return cmp.Or(cmp.Compare(y.free, x.free), cmp.Compare(x.value, y.value))
		}
		return cmp.Or(cmp.Compare(rank(x.value != b.promisedDomain(key)), rank(y.value != b.promisedDomain(key))),
			cmp.Compare(x.free, y.free), cmp.Compare(x.value, y.value))
	})
	scopes := make([]*ranking.Scope, len(rooms))
	for i, room := range rooms {
		if scopes[i] = g.scope; key != "" {
			scopes[i] = &ranking.Scope{Key: key, Value: room.value}
		}
	}
	return scopes
}

// promisedDomain is where room was freed or reserved for the gang, if anywhere.
func (b *bid) promisedDomain(key string) string {
	if p := b.members[0].nominee; p != nil && p.Node.Exists() {
		return p.Node.Object.Labels[key]
	}
	return ""
}

// domainRoom counts the pods of a bid's lead class that a domain has room for:
// now, and with all gone that a policy lets go.
type domainRoom struct {
	value        string
	free, atMost int
}

// roomByDomain takes the whole cluster for one domain if key is empty, and then stops once there is enough.
func (c *Core) roomByDomain(ctx context.Context, b *bid, key string, policy preempt.Policy) []*domainRoom {
	r, _ := c.rankings.For(ctx, b.lead, b.gang.scope, b.began)
	var (
		rooms      []*domainRoom
		byValue    = map[string]*domainRoom{}
		candidates []preempt.Candidate
	)
	if key == "" {
		rooms = []*domainRoom{{}}
		byValue[""] = rooms[0]
	}
	for n := range c.cluster.Nodes() {
		if key == "" && rooms[0].atMost >= b.leads {
			break
		}
		value, labelled := n.Object.Labels[key]
		if key != "" && !labelled || !r.Considers(n) {
			continue
		}
		room := byValue[value]
		if room == nil {
			room = &domainRoom{value: value}
			byValue[value], rooms = room, append(rooms, room)
		}
		trial := r.Try(n)
		room.free += trial.Capacity()
		if policy != nil && b.lead.Fit.CountWhenEmpty(&n.Usage) > 0 {
			candidates = policy.AppendCandidates(candidates[:0], n)
			for _, v := range candidates {
				trial.Remove(v.Pod)
			}
		}
		room.atMost += trial.Capacity()
	}
	return rooms
}
