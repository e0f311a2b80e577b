package workload

import (
	"fmt"
	"iter"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Domain is the nodes with one value of a label. The zero Domain is all nodes.
type Domain struct {
	Key, Value string
}

// Gang is a PodGroup and the pods that name it. Either may come first.
type Gang struct {
	Key   gang.Key
	Group *gang.Group
	// Workload is set if the group is made from a workload's annotation.
	Workload *gang.Workload

	// These follow from the group and the members when the Registry settles.
	Queue         string
	Priority      int32
	NeverPreempts bool
	// Started is set once the minimum was bound, and cleared when no member is left running.
	Started bool
	// HalfBoundSince is since when a gang that has not started has had bound members.
	HalfBoundSince time.Time
	// Domain is where the placed members are, if the group has a topology key.
	Domain Domain

	// ConfirmAfter is when the minimum may be read again, after a read that did not confirm it.
	ConfirmAfter time.Time
	confirming   []*Pod

	members sets.Set[*Pod]
	census
	minResources resources.Amounts
	// queueFixed is set from when a member is placed until none takes room.
	queueFixed bool
	// readStatus is set until the group's own record of a start has been taken in.
	readStatus bool
	changed    bool
	settled    shape
}

// Members yields the members in no order.
func (g *Gang) Members() iter.Seq[*Pod] { return maps.Keys(g.members) }

// Size is the number of members in any state.
func (g *Gang) Size() int { return len(g.members) }

// Count returns the number of members in a state.
func (g *Gang) Count(s State) int { return g.byState[s] }

// Holding is the number of members that hold room and will keep it.
func (g *Gang) Holding() int { return g.byState[Binding] + g.byState[Bound] }

// Present is the number of members that run, or are to run.
func (g *Gang) Present() int { return g.Holding() + g.byState[Waiting] + g.byState[Gated] }

// Completed is the number of members that have succeeded and count toward the minimum.
// Those of another top-level owner than the present members' are an earlier run's, and do not.
func (g *Gang) Completed() int {
	if g.Present() == 0 {
		return g.byState[Succeeded]
	}
	return g.succeededBesidePresent
}

// OfEarlierRun reports whether a member has succeeded, and is not one of the Completed.
func (g *Gang) OfEarlierRun(p *Pod) bool {
	return p.State == Succeeded && g.Present() > 0 && g.byOwner[p.topOwner].present == 0
}

// Need is how many members must still be placed together.
func (g *Gang) Need() int {
	if g.Group == nil {
		return 1
	}
	return max(0, -g.surplus())
}

func (g *Gang) surplus() int { return g.Holding() + g.Completed() - g.Group.MinMember }

// CanSpare reports whether the gang keeps its minimum, in members and in resources, after a loss.
func (g *Gang) CanSpare(members int, loss resources.Amounts) bool {
	if g.Group == nil {
		return true
	}
	for name, minimum := range g.requiredResources() {
		if loss[name] > 0 && g.held[name]-loss[name] < minimum {
			return false
		}
	}
	return members <= g.surplus()
}

// Lacking returns the part of the group's minResources that no member holds.
func (g *Gang) Lacking() resources.Amounts { return g.requiredResources().Beyond(g.held) }

// requiredResources lapse once a member has succeeded, since the gang then needs less than it declared.
func (g *Gang) requiredResources() resources.Amounts {
	if g.Completed() > 0 {
		return nil
	}
	return g.minResources
}

// Short reports whether the gang has started and now runs below its minimum.
func (g *Gang) Short() bool { return g.Started && g.Need() > 0 && g.Holding() > 0 }

// Incomplete says how many members a gang with a group lacks.
func (g *Gang) Incomplete() string {
	minimum := g.Group.MinMember
	message := fmt.Sprintf("the gang has %d of the %d pods that it needs", minimum-g.Need()+g.byState[Waiting], minimum)
	if n := g.byState[Gated]; n > 0 {
		message += fmt.Sprintf(", and %d more are gated", n)
	}
	return message
}

// ran is how many members were bound and still count toward the minimum.
func (g *Gang) ran() int { return g.byState[Bound] + g.Completed() }

// noteStart follows every change of a member: by the time the gang settles, it may be short again.
func (g *Gang) noteStart() {
	if g.Group != nil && g.ran() >= g.Group.MinMember {
		g.Started = true
	}
}
