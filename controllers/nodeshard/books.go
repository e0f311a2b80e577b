package nodeshard

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/revision"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/internal/shard/assign"
)

// books hold every node's load and owner, as events have brought them.
type books struct {
	warmLabel  string
	hysteresis float64
	clock      clock.PassiveClock
	wake       func()

	mu sync.Mutex
	// nodes has an entry without an object for a node that only pods name.
	nodes map[string]*node
	// moving are the nodes that have a goal.
	moving map[string]*node
	// shards are those of the last sync.
	shards      []assign.Shard
	edits, load debounce
	// relabelled says that the shards' counts of nodes may have changed.
	relabelled bool
}

type node struct {
	assign.Node
	object *v1.Node
	record shard.Record
	// percentMemory is the part of the requested GPU memory that pods ask for in percent.
	percentMemory int64
	// goal is set from a sync until the node has arrived.
	goal *goal
	// bareSince is when the node was first seen on the move with no label.
	bareSince time.Time
	// retryAt follows a write that failed.
	retryAt time.Time
}

// goal is where a node is to go.
type goal struct {
	// from holds the node if it has no record.
	from, to shard.Owner
	cause    assign.Cause
	since    time.Time
}

func newBooks(config configv1alpha1.Shards, clock clock.PassiveClock, wake func()) *books {
	return &books{
		warmLabel: *config.WarmLabel, hysteresis: float64(*config.Hysteresis), clock: clock, wake: wake,
		nodes: map[string]*node{}, moving: map[string]*node{}, edits: editPace, load: loadPace,
	}
}

func (b *books) entry(name string) *node {
	n := b.nodes[name]
	if n == nil {
		n = &node{Node: assign.Node{Name: name, Requested: amounts{}}}
		b.nodes[name] = n
	}
	return n
}

func (b *books) dropIfUnused(n *node) {
	if n.object == nil && n.Requested[v1.ResourcePods] == 0 {
		delete(b.nodes, n.Name)
	}
}

func (b *books) podChanged(before, after *v1.Pod) {
	from, was := loadOf(before)
	to, is := loadOf(after)
	if from == to && maps.Equal(was, is) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if from == to {
		b.rebook(to, was, is)
	} else {
		b.rebook(from, was, nil)
		b.rebook(to, nil, is)
	}
}

// rebook calls for a sync only if the node crosses a threshold of some shard.
func (b *books) rebook(name string, was, is amounts) {
	if name == "" {
		return
	}
	n := b.entry(name)
	fits := b.fits(n)
	for resource, amount := range was {
		n.Requested[resource] -= amount
	}
	for resource, amount := range is {
		n.Requested[resource] += amount
	}
	n.countPercentages()
	b.dropIfUnused(n)
	if now := b.clock.Now(); slices.Equal(fits, b.fits(n)) {
		b.load.prolong(now)
	} else if b.load.note(now) {
		b.wake()
	}
}

func (b *books) fits(n *node) []assign.Fit {
	fits := make([]assign.Fit, len(b.shards))
	for i := range b.shards {
		fits[i] = b.shards[i].Fit(&n.Node, b.hysteresis)
	}
	return fits
}

func (b *books) nodeChanged(before, after *v1.Node) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if before != nil && (after == nil || after.UID != before.UID) {
		n := b.entry(before.Name)
		*n = node{Node: assign.Node{Name: n.Name, Requested: n.Requested}, percentMemory: n.percentMemory}
		delete(b.moving, n.Name)
		b.dropIfUnused(n)
		b.edited()
	}
	if after != nil {
		b.setNode(b.entry(after.Name), after)
	}
}

// written takes the outcome of a write, so that the next step need not wait for the watch.
func (b *books) written(obj *v1.Node, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch n := b.nodes[obj.Name]; {
	case n == nil || n.object == nil || n.object.UID != obj.UID:
	case err == nil:
		b.setNode(n, obj)
	case n.object.ResourceVersion == obj.ResourceVersion:
		n.retryAt = b.clock.Now().Add(retryPause)
	}
}

func (b *books) setNode(n *node, obj *v1.Node) {
	old, owner, closed, fits := n.object, n.Owner, n.Closed, b.fits(n)
	if old != nil && !revision.Reached(obj.ResourceVersion, old.ResourceVersion) {
		return
	}
	n.object, n.retryAt = obj, time.Time{}
	n.record, _ = shard.RecordOf(obj)
	n.Allocatable, n.Warm, n.Closed = capacityOf(obj), b.isWarm(obj), isClosed(obj)
	n.countPercentages()
	// A selector that could see the label would undo its own moves.
	n.Labels = maps.Clone(obj.Labels)
	delete(n.Labels, v1alpha1.ShardLabel)

	if n.record.Move == nil || n.label() != "" {
		n.bareSince = time.Time{}
	} else if n.bareSince.IsZero() {
		n.bareSince = b.clock.Now()
	}
	changed := old == nil || !shard.SameTenure(old, obj)
	b.relabelled = b.relabelled || changed
	expected := n.goal != nil
	if b.aim(n, n.goal); expected {
		b.wake()
	}
	if changed && !expected || n.Owner != owner || n.Closed != closed || !slices.Equal(fits, b.fits(n)) {
		b.edited()
	}
}

// aim sets a node's goal, unless it is there already.
func (b *books) aim(n *node, g *goal) {
	if g != nil && !n.restsWith(g.to) {
		n.goal, n.Owner, n.Since = g, g.to.Shard, g.since
		b.moving[n.Name] = n
		return
	}
	n.goal, n.Owner, n.Since = nil, n.label(), n.record.Since
	if move := n.record.Move; move != nil {
		n.Owner = move.To.Shard
	}
	delete(b.moving, n.Name)
}

func (b *books) edited() {
	if b.relabelled = true; b.edits.note(b.clock.Now()) {
		b.wake()
	}
}

func (b *books) isWarm(obj *v1.Node) bool {
	key, wanted, byValue := strings.Cut(b.warmLabel, "=")
	value, has := obj.Labels[key]
	return has && (!byValue || value == wanted)
}

func (n *node) label() string { return n.object.Labels[v1alpha1.ShardLabel] }

// restsWith reports whether label and record both say that the node is an owner's.
func (n *node) restsWith(o shard.Owner) bool {
	if o == (shard.Owner{}) {
		return n.label() == "" && !hasRecord(n.object)
	}
	return n.label() == o.Shard && n.record.Owner == o && n.record.Move == nil
}

func hasRecord(obj *v1.Node) bool {
	_, has := obj.Annotations[v1alpha1.ShardRecordAnnotation]
	return has
}
