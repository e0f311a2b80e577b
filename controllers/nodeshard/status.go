package nodeshard

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/shard"
)

// statusDelay is how long the status waits for the moves under way, so that most take one write.
const statusDelay = 2 * time.Second

// reporter is what the last look at the nodes found, and what was written about it.
type reporter struct {
	census
	// dueAt is set while nodes move.
	dueAt time.Time
	// replaced are the versions whose status was written. The watch will bring the next.
	replaced map[types.UID]string
}

type census struct {
	// counts are by the label.
	counts map[string]int
	// resting are by scheduler, in no order.
	resting map[string][]string
	moving  int
}

// takeCensus updates c, if anything has changed since the last.
func (b *books) takeCensus(c *census, listed func(scheduler string) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.moving = len(b.moving); !b.relabelled {
		return
	}
	b.relabelled, c.counts, c.resting = false, map[string]int{}, map[string][]string{}
	for _, n := range b.nodes {
		if n.object == nil {
			continue
		}
		c.counts[n.label()]++
		if owner := n.record.Owner; listed(owner.Scheduler) && n.restsWith(owner) {
			c.resting[owner.Scheduler] = append(c.resting[owner.Scheduler], n.Name)
		}
	}
}

// report brings statuses, metrics and Volcano's objects up to date. It returns when to do so again, or zero.
func (t *tracker) report(ctx context.Context) (again time.Time) {
	r, now := &t.reporter, t.clock.Now()
	if t.planner.objects == nil {
		return again
	}
	t.books.takeCensus(&r.census, t.volcano.mirrors)
	t.metrics.setNodes(t.planner.objects, r.census)
	if err := t.volcano.publish(ctx, t.planner.objects, r.census); err != nil {
		t.fault(ctx, err, "Could not mirror a shard to Volcano; will retry")
		again = now.Add(retryPause)
	}

	if r.moving > 0 {
		if r.dueAt = instant.Earliest(r.dueAt, now.Add(statusDelay)); now.Before(r.dueAt) {
			return instant.Earliest(again, r.dueAt)
		}
	}
	r.dueAt = time.Time{}
	replaced := map[types.UID]string{}
	for _, obj := range t.Shards.Objects() {
		s, ok := t.planner.objects[obj.Name]
		if !ok || s.UID != obj.UID {
			continue
		}
		if r.replaced[obj.UID] != obj.ResourceVersion {
			status := t.statusOf(s, obj.Status, now)
			if equality.Semantic.DeepEqual(status, obj.Status) {
				continue
			}
			if err := t.writeStatus(ctx, obj, status); loop.IgnoreStale(err) != nil {
				t.fault(ctx, err, "Could not write a shard's status; will retry", "shard", obj.Name)
				again = now.Add(retryPause)
				continue
			}
		}
		replaced[obj.UID] = obj.ResourceVersion
	}
	r.replaced = replaced
	return again
}

func (t *tracker) statusOf(s planned, current v1alpha1.NodeShardStatus, now time.Time) v1alpha1.NodeShardStatus {
	count := t.reporter.counts[s.Name]
	c := metav1.Condition{
		Type: v1alpha1.NodeShardMinimumMet, Status: metav1.ConditionFalse,
		ObservedGeneration: s.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	switch short, isShort := t.planner.short[s.Name]; {
	case s.invalid != nil:
		c.Reason, c.Message = v1alpha1.ReasonInvalidShard, fmt.Sprintf("%.500s", s.invalid)
	case isShort && short.Eligible < s.asks.Min:
		c.Reason = v1alpha1.ReasonTooFewNodes
		c.Message = fmt.Sprintf("minNodes is %d, and only %d node(s) match the nodeSelector and have the resources in utilization", s.asks.Min, short.Eligible)
	case isShort:
		c.Reason = v1alpha1.ReasonNodesTaken
		c.Message = fmt.Sprintf("minNodes is %d, and only %d node(s) are left: shards of no lower priority need the other %d for their own minimums",
			s.asks.Min, short.Owned, short.Eligible-short.Owned)
	case count < s.asks.Min:
		c.Reason, c.Message = v1alpha1.ReasonNodesMoving, "the missing nodes are being handed over"
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, v1alpha1.ReasonEnoughNodes, "the shard has at least minNodes"
	}
	status := *current.DeepCopy()
	status.Nodes = int32(count)
	meta.SetStatusCondition(&status.Conditions, c)
	return status
}

// writeStatus sends the whole status, since a difference would leave out a count
// of zero. The answer is untyped, since the spec may be one that Go cannot hold.
func (c *controller) writeStatus(ctx context.Context, obj shard.Object, status v1alpha1.NodeShardStatus) error {
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta        `json:"metadata"`
		Status   v1alpha1.NodeShardStatus `json:"status"`
	}{metav1.ObjectMeta{ResourceVersion: obj.ResourceVersion}, status})
	if err != nil {
		return err
	}
	target := &unstructured.Unstructured{}
	target.SetGroupVersionKind(shard.Kind)
	target.SetName(obj.Name)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return c.client.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, patch))
}
