package workload

import (
	"iter"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Gang is a PodGroup and the pods that name it. Either may come first.
type Gang struct {
	Key   gang.Key
	Group *gang.Group
	// Workload is set if the group is made from a workload's annotation.
	Workload *gang.Workload

	// These follow from the group and the members when the Registry settles.
	Queue string
	// Turn is the group's priority, or else the highest of the present members'. Priority is the
	// highest with which enough of them to make the minimum evict, and Lowest the one with which all do.
	Turn, Priority, Lowest int32
	NeverPreempts          bool
	// Started is set once the minimum has passed the kubelets, and cleared when no member is left on a node.
	Started bool
	// Interrupted is set if a new leader has found the gang half bound, until it gets another member.
	Interrupted bool
	// Backfills is set once a member is placed in reserved room, until none is placed. Its replacements must not delay that room's owner either.
	Backfills bool
	// RunsSince is when the first of its members started. It is zero while none is placed.
	RunsSince time.Time
	// StalledSince is since when a gang has held room with too few members, if it is to start over for that:
	// because it has never started, or because its group asks for it.
	StalledSince time.Time
	// Restarted is set from when a gang that ran is evicted for that, until it is placed again.
	Restarted bool

	// ConfirmAfter is when the minimum may be read again, after a read that did not confirm it.
	ConfirmAfter time.Time
	confirming   []*Pod

	members sets.Set[*Pod]
	census
	// successes is set for the gang of a workload.
	successes    *successes
	minResources resources.Amounts
	deferred     map[string]Deferred // by role
	class        groupClass
	// wasWhole is set once a gang that has started has had all of its minimum.
	wasWhole bool
	// granted is the minimum for which the gang has had its turn. Members that a tenant puts on nodes earn it nothing.
	granted int
	// readStatus is set until the group's own record of a start has been taken in.
	readStatus bool
	changed    bool
	settled    shape
	wasMixed   bool
	wasHolding int
}

// groupClass is the priority that a group gives.
type groupClass struct {
	value int32
	// listed is set if the queue lists the class. Anyone can name any in a group, where no ResourceQuota has a say.
	set, listed bool
}

func (c groupClass) applyTo(own int32) int32 {
	if c.listed || c.set && c.value < own {
		return c.value
	}
	return own
}

func (g *Gang) setGroup(group *gang.Group) {
	g.Group, g.minResources, g.deferred = group, nil, nil
	if group == nil {
		return
	}
	g.minResources = summable(group.MinResources)
	for i := range group.Roles {
		if role := &group.Roles[i]; role.Deferred > 0 {
			if g.deferred == nil {
				g.deferred = map[string]Deferred{}
			}
			g.deferred[role.Name] = deferredOf(g.Key, role)
		}
	}
}

// Members yields the members in no order.
func (g *Gang) Members() iter.Seq[*Pod] { return maps.Keys(g.members) }

// Size is the number of members in any state.
func (g *Gang) Size() int { return len(g.members) }

// Count returns the number of members in a state.
func (g *Gang) Count(s State) int { return g.byState[s] }

// Holding is the number of members that hold room and will keep it.
func (g *Gang) Holding() int { return g.byState.holding() }

// OnNodes is the number of those that are seen bound.
func (g *Gang) OnNodes() int { return g.byState[Bound] + g.byState[Running] }

// Holds returns how much they hold of a resource.
func (g *Gang) Holds(name resources.Name) int64 { return g.held[name] }

// Unpreemptible reports whether all present members are.
func (g *Gang) Unpreemptible() bool { return g.unpreemptible > 0 && g.unpreemptible == g.Present() }

// RunsIn reports whether the members that take room, if there are any, include one in a queue.
func (g *Gang) RunsIn(queue string) bool {
	return len(g.pinnedQueues) == 0 || g.pinnedQueues[queue] > 0
}

// Split reports whether members take room in several queues. No queue answers for the whole of such a gang.
func (g *Gang) Split() bool { return len(g.pinnedQueues) > 1 }

// Present is the number of members that run, or are to run.
func (g *Gang) Present() int { return g.Holding() + g.byState[Waiting] + g.byState[Gated] }

// Completed is the number of members that have succeeded and count toward the minimum.
// Those of another top-level owner than the present members' are an earlier run's, and do not.
func (g *Gang) Completed() int {
	if g.Present() == 0 {
		return max(g.byState[Succeeded], g.counted())
	}
	return max(g.succeededBesidePresent, g.counted())
}

// OfEarlierRun reports whether a member has succeeded, and is not one of the Completed.
func (g *Gang) OfEarlierRun(p *Pod) bool {
	return p.State == Succeeded && g.Present() > 0 && g.byOwner[p.topOwner].present == 0
}

// requiredResources lapse once a member has succeeded, since the gang then needs less than it declared.
func (g *Gang) requiredResources() resources.Amounts {
	if g.Completed() > 0 {
		return nil
	}
	return g.minResources
}

// Granted reports whether the gang has had its turn, for a minimum no smaller than it has now.
func (g *Gang) Granted() bool { return g.Group != nil && g.granted >= g.Group.MinMember }

// Short reports whether the gang has had its turn, and holds room with fewer members than it needs.
func (g *Gang) Short() bool { return g.Granted() && g.Need() > 0 && g.Holding() > 0 }

// Lost reports whether the gang has had all of its minimum, and has lost some. A minimum that is raised is no loss.
func (g *Gang) Lost() bool { return g.wasWhole && g.Granted() && g.Missing() > 0 }

// AwaitsReplacements reports whether pods have yet to be made again, without which the gang cannot work.
func (g *Gang) AwaitsReplacements() bool {
	return g.Group != nil && (g.Restarted || g.Lost() && g.Holding() > 0 && g.Missing() > g.byState[Waiting])
}

// Resumes reports whether more pods are to come, even if the gang has none: after a restart, or after a leader that has done its work.
func (g *Gang) Resumes() bool { return g.Restarted || len(g.deferred) > 0 && g.Completed() > 0 }

// stalls reports whether the gang lacks members, and is to start over if that lasts.
func (g *Gang) stalls() bool {
	if !g.Started {
		return g.Need() > 0
	}
	return g.Group != nil && g.Group.Restarts && (g.Lost() || g.Granted() && g.Need() > 0)
}

// halfBound reports whether a gang that has not started has had bound members, and has lacked others.
func (g *Gang) halfBound() bool { return !g.Started && !g.StalledSince.IsZero() }

// noteStart follows every change of a member: by the time the gang settles, it may be short again.
func (g *Gang) noteStart() {
	if g.Group != nil && !g.wasWhole && (g.Started || g.minimumRuns()) {
		g.Started, g.wasWhole = true, g.Missing() == 0
	}
}

// OfLoners reports whether each member works by itself, on any node, as in the groups that Volcano's controller makes for plain pods.
func (g *Gang) OfLoners() bool {
	return g.Group != nil && g.Group.MinMember == 1 && len(g.Group.Roles) == 0 && g.Group.Topology == v1alpha1.Topology{}
}
