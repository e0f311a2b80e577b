package queue

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/share"
)

// Pod is a pod that waits for a place.
type Pod struct {
	Object *v1.Pod
	Class  *class.Class
	// Told is the reason for waiting that the pod was last given.
	Told string
	// Cause is what last refused a pod with claims: one of them, or the nodes.
	Cause string
	// Errors counts the attempts that failed with an error.
	Errors int

	created int64
	arrival uint64
	line    *Line
	index   int
}

// Line returns the line that the pod stands in, or nil.
func (p *Pod) Line() *Line { return p.line }

func (p *Pod) place() *int { return &p.index }

// Older breaks the many ties of a timestamp in whole seconds by arrival.
func (p *Pod) Older(q *Pod) bool {
	if p.created != q.created {
		return p.created < q.created
	}
	return p.arrival < q.arrival
}

// Key is what the pods of a line have in common.
type Key struct {
	// One of these is set: the pods are alike and go one by one, or are a gang's and go together.
	Class *class.Class
	Gang  *gang.Key

	// Share is the pods' Queue.
	Share *share.Queue
	// Scope is where the pods' gang runs, if it keeps to one domain.
	Scope    *ranking.Scope
	Priority int32
	// Urgent puts the line ahead of all queues.
	Urgent bool
}

// Line is pods that share a fate: if the line's attempt fails, all of them wait.
// A pod with troubles of its own stands in a line alone.
type Line struct {
	Key
	Block Block

	pods  heap[*Pod]
	state state
	index int // in its heap, or in Queue.byRoom
	// notBefore holds a line back once it is woken.
	notBefore time.Time
	// hasUntold is set if a pod may have joined since the line last went to sleep.
	hasUntold bool
}

type state uint8

const (
	active state = iota
	delayed
	asleep
)

// Block says why a line last went to sleep, and so what may wake it.
type Block struct {
	// Reason and Message are for the pods, who hear nothing if Reason is empty.
	// Message was worked out at Explained.
	Reason, Message string
	Explained       time.Time

	// ByRoom: a node that has more room, or another object, may help.
	ByRoom bool
	// Smallest is the size below which no node is of any use.
	Smallest cluster.Size
	// CouldUse, for a gang, reports whether enough of that has come with these nodes.
	CouldUse func(ctx context.Context, freed []*cluster.Node) bool
	// ByRules: a change to the counts of spread or affinity may help.
	ByRules bool
	// ByClaims names the volume and device plugins that refused.
	ByClaims sets.Set[string]
	// ByQueue: a change to the Queue, or to what it holds, may help.
	ByQueue bool
	// ByShares: a change to what any queue holds may allow reclaiming.
	ByShares bool
	// Demand is what the line needs from its queue, for the last two.
	Demand cluster.Demand
	// OutsizedAt is when the nodes were found too few even if empty. Shares are no help until a node changes.
	OutsizedAt cluster.Cursor
	// ByQuota: shared GPUs that the namespace gives up may help.
	ByQuota bool
	// Promised is the node on which the line's one pod is nominated.
	Promised *cluster.Node

	// Hope is where the change that woke the line lies in the log. It is zero
	// for a line that is to be tried whatever the log says.
	Hope cluster.Cursor
}

// First returns the line's oldest pod.
func (l *Line) First() *Pod { return l.pods.items[0] }

// Pods returns the line's pods in no order. Do not change the slice.
func (l *Line) Pods() []*Pod { return l.pods.items }

// HasUntold reports whether some pod may not have heard the line's reason yet.
func (l *Line) HasUntold() bool { return l.hasUntold }

// Asleep reports whether the line waits for a change.
func (l *Line) Asleep() bool { return l.state == asleep }

func (l *Line) place() *int { return &l.index }

func (l *Line) ahead(m *Line) bool {
	if l.Priority != m.Priority {
		return l.Priority > m.Priority
	}
	return l.First().Older(m.First())
}

func (l *Line) sooner(m *Line) bool { return l.notBefore.Before(m.notBefore) }
