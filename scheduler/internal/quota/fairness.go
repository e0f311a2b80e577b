package quota

import (
	"cmp"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// standing decides whose turn it is.
type standing struct {
	// owed is set while the queue has less than it is guaranteed.
	owed  bool
	share float64
}

// Compare is negative if it is queue a's turn before b's. Queues short of their
// guarantee go first, and then the one with the smaller weighted dominant share.
func (t *Tree) Compare(a, b string) int {
	x, y := t.queues[a].standingNow(), t.queues[b].standingNow()
	switch {
	case x.owed && !y.owed:
		return -1
	case y.owed && !x.owed:
		return 1
	default:
		return cmp.Compare(x.share, y.share)
	}
}

func (a *Account) standingNow() standing {
	if a == nil {
		return standing{}
	}
	if a.standingAt != a.tree.epoch {
		a.standingAt, a.standing = a.tree.epoch, standing{owed: len(a.guarantee) > 0, share: a.shareOf(a.staying)}
		for name, guarantee := range a.guarantee {
			a.standing.owed = a.standing.owed && a.staying(name) < guarantee
		}
	}
	return a.standing
}

// shareOf returns the largest part that some amounts are of any of the cluster's resources, divided by the queue's weight.
func (a *Account) shareOf(amount func(resources.Name) int64) float64 {
	var share float64
	for name, capacity := range a.tree.root.capability {
		share = max(share, float64(amount(name))/float64(capacity))
	}
	return share / a.weight
}
