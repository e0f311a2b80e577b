package workload

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// census sums up a gang's members, so that no question about the gang has to walk them.
type census struct {
	byState [states]int
	held    resources.Amounts
	// These count the present members. placedQueues and pinnedQueues count those that take room, even while they leave.
	queues, placedQueues, pinnedQueues map[string]int
	unpreemptible                      int
	priorities                         map[int32]int
	byOwner                            map[types.UID]ownerCount
	// succeededBesidePresent counts the succeeded members whose top-level owner has a present one.
	succeededBesidePresent int
}

type ownerCount struct{ present, succeeded int }

func newCensus() census {
	return census{
		held: resources.Amounts{}, queues: map[string]int{}, placedQueues: map[string]int{}, pinnedQueues: map[string]int{},
		priorities: map[int32]int{}, byOwner: map[types.UID]ownerCount{},
	}
}

// count adds a member, or with -1 takes it off. The member must not change in between.
func (c *census) count(p *Pod, sign int) {
	c.byState[p.State] += sign
	if p.State.Holds() {
		c.held.Add(p.Demand, int64(sign))
	}
	if p.pinned {
		add(c.pinnedQueues, p.namedQueue, sign)
	} else if p.Demand != nil {
		add(c.placedQueues, p.namedQueue, sign)
	}
	switch {
	case p.State.Present():
		add(c.queues, p.namedQueue, sign)
		add(c.priorities, p.priority, sign)
		if p.Unpreemptible {
			c.unpreemptible += sign
		}
		c.countOwner(p.topOwner, ownerCount{present: sign})
	case p.State == Succeeded:
		c.countOwner(p.topOwner, ownerCount{succeeded: sign})
	}
}

func (c *census) countOwner(uid types.UID, change ownerCount) {
	before := c.byOwner[uid]
	after := ownerCount{before.present + change.present, before.succeeded + change.succeeded}
	c.succeededBesidePresent += min(after.present, 1)*after.succeeded - min(before.present, 1)*before.succeeded
	if after == (ownerCount{}) {
		delete(c.byOwner, uid)
	} else {
		c.byOwner[uid] = after
	}
}

func add[K comparable](counts map[K]int, key K, delta int) {
	if n := counts[key] + delta; n != 0 {
		counts[key] = n
	} else {
		delete(counts, key)
	}
}
