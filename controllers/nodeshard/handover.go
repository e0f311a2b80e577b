package nodeshard

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/peers"
	"github.com/stencil-scheduler/stencil/internal/shard"
)

const (
	// writesPerPass keeps few nodes out of use at a time, and the loop open to news.
	writesPerPass = 256
	writers       = 16
	// pollPeriod is how often a waiting move looks whether its owner has died, or its time is up.
	pollPeriod = 500 * time.Millisecond
)

// step is the next thing to do for a node on the move. Later steps go first.
type step int

const (
	wait step = iota
	// ask writes the move into the record, or its new destination.
	ask
	// unlabel takes the node from a scheduler that goes by the label alone.
	unlabel
	complete
)

// transfer is a copy of a node that has a goal.
type transfer struct {
	node
	step step
}

// advance takes each move a step further if it can, and returns when to look again, or zero.
func (t *tracker) advance(ctx context.Context) time.Time {
	transfers := t.books.transfers()
	if len(transfers) == 0 {
		return time.Time{}
	}
	// The Leases are read after the requests were written, and a new leader reads the
	// nodes after it has taken its Lease. So one of the two sees the other.
	var roll peers.Roll
	if slices.ContainsFunc(transfers, func(tr transfer) bool { return tr.record.Move != nil }) {
		var err error
		if roll, err = t.Peers.Call(ctx); err != nil {
			t.fault(ctx, err, "Cannot tell which schedulers run; moves wait")
			return t.clock.Now().Add(retryPause)
		}
	}
	now := t.clock.Now()
	for i := range transfers {
		transfers[i].step = t.nextStep(&transfers[i].node, roll, now)
	}
	transfers = slices.DeleteFunc(transfers, func(tr transfer) bool { return tr.step == wait })
	if len(transfers) == 0 {
		return now.Add(pollPeriod)
	}
	slices.SortFunc(transfers, func(a, b transfer) int { return cmp.Compare(b.step, a.step) })

	var logged atomic.Bool
	workqueue.ParallelizeUntil(ctx, writers, min(len(transfers), writesPerPass), func(i int) {
		if err := t.take(ctx, &transfers[i]); loop.IgnoreStale(err) != nil && !logged.Swap(true) {
			t.fault(ctx, err, "Could not move a node; will retry", "node", transfers[i].Name)
		}
	})
	return now
}

func (b *books) transfers() []transfer {
	b.mu.Lock()
	defer b.mu.Unlock()
	transfers := make([]transfer, 0, len(b.moving))
	for _, n := range b.moving {
		transfers = append(transfers, transfer{node: *n})
	}
	return transfers
}

func (c *controller) nextStep(n *node, roll peers.Roll, now time.Time) step {
	r, to := n.record, n.goal.to
	switch {
	case now.Before(n.retryAt):
		return wait
	case r.Move == nil || r.Move.To != to:
		return ask
	}
	for scheduler, leader := range roll {
		if leader != "" && scheduler != peers.ControllersLease && r.Awaits(scheduler, n.object) {
			return wait
		}
	}

	// An instance that never ran has no Lease, and so looks like another product.
	_, isStencil := roll[r.Scheduler]
	var settling time.Duration
	switch {
	case c.volcano.holds(n.Name, to.Scheduler):
		settling = c.Config.VolcanoTimeout.Duration
	case isStencil || r.Scheduler == "" || r.Scheduler == to.Scheduler || r.Scheduler == v1alpha1.DefaultSchedulerName:
		return complete
	default:
		settling = c.Config.SettlingTime.Duration
	}
	switch {
	case n.label() != "":
		return unlabel
	case now.Before(n.bareSince.Add(settling)):
		return wait
	default:
		return complete
	}
}

// take writes a step, provided that the node has not changed since it was chosen.
func (t *tracker) take(ctx context.Context, tr *transfer) error {
	before := &v1.Node{ObjectMeta: tr.object.ObjectMeta}
	after := before.DeepCopy()
	tr.applyTo(&after.ObjectMeta)

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := t.client.Patch(ctx, after, loop.Diff(before)); err != nil {
		t.books.written(before, err)
		return err
	}
	t.books.written(after, nil)
	if tr.step == complete {
		t.announce(tr)
	}
	return nil
}

func (tr *transfer) applyTo(meta *metav1.ObjectMeta) {
	r, g := tr.record, tr.goal
	switch tr.step {
	case ask:
		id := tr.object.ResourceVersion
		if r.Move != nil {
			id = r.Move.ID // The answers so far hold for any destination.
		} else if r.Owner == (shard.Owner{}) {
			r.Owner = g.from
		}
		r.Since, r.Move = g.since.UTC(), &shard.Move{To: g.to, ID: id, Cause: string(g.cause)}
		metav1.SetMetaDataAnnotation(meta, v1alpha1.ShardRecordAnnotation, r.String())
	case unlabel:
		delete(meta.Labels, v1alpha1.ShardLabel)
	case complete:
		for key := range meta.Annotations {
			if key == v1alpha1.ShardRecordAnnotation || strings.HasPrefix(key, v1alpha1.ShardReleasedPrefix) {
				delete(meta.Annotations, key)
			}
		}
		if delete(meta.Labels, v1alpha1.ShardLabel); g.to.Shard != "" {
			metav1.SetMetaDataLabel(meta, v1alpha1.ShardLabel, g.to.Shard)
			metav1.SetMetaDataAnnotation(meta, v1alpha1.ShardRecordAnnotation, shard.Record{Owner: g.to, Since: r.Since}.String())
		}
	}
}

func (c *controller) announce(tr *transfer) {
	from, g := tr.record.Shard, tr.goal
	if from == g.to.Shard {
		return
	}
	c.metrics.moves.WithLabelValues(string(g.cause)).Inc()
	c.metrics.moveSeconds.Observe(c.clock.Since(g.since).Seconds())
	c.log.V(1).Info("Moved a node", "node", tr.Name, "from", from, "to", g.to.Shard, "cause", g.cause)
	c.Events.Eventf(tr.object, nil, v1.EventTypeNormal, v1alpha1.ReasonShardMoved, "Move",
		"from %s to %s: %s", describe(from), describe(g.to.Shard), causes[g.cause])
}

func describe(name string) string {
	if name == "" {
		return "no shard"
	}
	return "shard " + name
}

// fault logs an error, unless it comes of stopping.
func (c *controller) fault(ctx context.Context, err error, message string, keysAndValues ...any) {
	if ctx.Err() == nil {
		c.log.Error(err, message, keysAndValues...)
	}
}
