package core

import (
	"time"

	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/share"
)

// standing is how a member counts in its gang.
type standing uint8

const (
	out standing = iota // terminating, or chosen as a victim
	gated
	waiting
	binding
	bound
	succeeded
	failed
	standings
)

// holds reports whether a member holds room and will keep it.
func (s standing) holds() bool { return s == binding || s == bound }

// gangState is a PodGroup and the pods that name it. Either may come first.
type gangState struct {
	key   gang.Key
	group *gang.Group
	// workload is set if the group is made from a workload's annotation.
	workload *gang.Workload
	members  sets.Set[*record]
	count    [standings]int
	queue    *share.Queue
	// movedQueue is set while some members are still filed under an earlier queue.
	movedQueue bool

	// The rest follows from the above when the gang is settled.
	priority, membersPriority int32
	// started is set once the minimum was bound, and cleared when no member is left running.
	started bool
	// fresh is set until the group's own word on that has been read.
	fresh bool
	// scope is the domain that the placed members are in, if the group has a topology key.
	scope *ranking.Scope
	// halfBound is since when a gang that has not started has had bound members.
	halfBound time.Time
	settled   gangShape
	touched   bool
	published verdict.Gang

	gangWait
}

// gangShape is all that a gang's turn depends on, beside the cluster.
type gangShape struct {
	group         *gang.Group
	line          queue.Key
	scope         *ranking.Scope
	need, waiting int
}

func (g *gangState) holding() int { return g.count[binding] + g.count[bound] }

// ran is how many members were bound and still count toward the minimum.
func (g *gangState) ran() int { return g.count[bound] + g.count[succeeded] }

// noteStart cannot wait until the gang is settled: by then it may be short again.
func (g *gangState) noteStart() {
	if g.group != nil && g.ran() >= g.group.MinMember {
		g.started = true
	}
}

// surplus is how many members the gang has placed beyond its minimum. It needs its group.
func (g *gangState) surplus() int { return g.holding() + g.count[succeeded] - g.group.MinMember }

// need is how many members must still be placed together.
func (g *gangState) need() int {
	if g.group == nil {
		return 1
	}
	return max(0, -g.surplus())
}

func (g *gangState) lineKey() queue.Key {
	// A half-bound gang holds room and does no work, so it is completed first.
	return queue.Key{Gang: &g.key, Share: g.queue, Priority: g.priority, Urgent: !g.halfBound.IsZero()}
}

// gangs are all gangs that have a group or a member.
type gangs struct {
	byKey      map[gang.Key]*gangState
	touched    []*gangState
	priorities map[string]int32 // of PriorityClasses

	// preemptors says which gang waits for each victim to go.
	preemptors map[*cluster.Pod][]*gangState
	// starving is the one gang that reserves nodes.
	starving *gangState
	// reviewAt is the first time at which a gang's wait may run out, or zero.
	reviewAt time.Time
}

func newGangs() gangs {
	return gangs{byKey: map[gang.Key]*gangState{}, priorities: map[string]int32{}, preemptors: map[*cluster.Pod][]*gangState{}}
}

func (gs *gangs) get(key gang.Key) *gangState {
	g := gs.byKey[key]
	if g == nil {
		g = &gangState{key: key, members: sets.New[*record]()}
		gs.byKey[key] = g
		gs.touch(g)
	}
	return g
}

// touch has a gang settled before the next decision.
func (gs *gangs) touch(g *gangState) {
	if !g.touched {
		g.touched = true
		gs.touched = append(gs.touched, g)
	}
}

// SetGroup adds or updates a PodGroup of any API.
func (c *Core) SetGroup(group *gang.Group) { c.replaceGroup(c.gangs.get(group.Key), group) }

// DeleteGroup removes a PodGroup. Its members keep running.
func (c *Core) DeleteGroup(key gang.Key) {
	if g := c.gangs.byKey[key]; g != nil {
		c.replaceGroup(g, nil)
	}
}

func (c *Core) replaceGroup(g *gangState, group *gang.Group) {
	old := g.group
	g.group = group
	another := old == nil || group == nil || old.UID != group.UID
	if another {
		g.started = false
	} else if group.Started && !old.Started {
		g.fresh = true // The record of a start may come after its group.
	}
	g.noteStart()
	c.gangs.touch(g)
	if old != nil && (group == nil || group.MinMember < old.MinMember) {
		c.waker.sharesMoved = true // Members that it can now spare may be reclaimed.
	}
	if another || old.Queue != group.Queue {
		g.fresh = true
		c.forgetQueue(g)
		c.refile(g.members.UnsortedList())
	}
}

func (c *Core) updatePriorityClass(class *schedulingv1.PriorityClass, exists bool) {
	if delete(c.gangs.priorities, class.Name); exists {
		c.gangs.priorities[class.Name] = class.Value
	}
	for _, g := range c.gangs.byKey {
		if g.group != nil && g.group.PriorityClassName == class.Name {
			c.gangs.touch(g)
		}
	}
}
