package upstream

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/supply"
)

// Inquiry asks the plugins about a pod's volumes, or about its devices, one node
// at a time. Their answers do not depend on which pods are on the node.
type Inquiry struct {
	// Table has the answers so far, also those for other pods with the same need.
	Table *supply.Table

	claims  *Claims
	need    *supply.Need
	filters []fwk.FilterPlugin
	score   fwk.ScorePlugin
	offers  map[*cluster.Node]*Offer
}

// Offer is the plugins' answer for one node, and what they have found there.
type Offer struct {
	supply.Verdict
	// Nowhere is set if the refusal holds for every node.
	Nowhere bool

	inquiry *Inquiry
	node    *cluster.Node
	version uint32
	view    *supply.View
	state   fwk.CycleState
	filters []fwk.FilterPlugin
	// usual is set if the pod's claims still made the same need when the plugins read them, and no pod was supposed gone.
	usual bool
}

func (c *Claims) newInquiry(need *supply.Need, filters []fwk.FilterPlugin, score fwk.ScorePlugin) *Inquiry {
	return &Inquiry{Table: c.plugins.inventory.Table(need), claims: c, need: need, filters: filters, score: score, offers: map[*cluster.Node]*Offer{}}
}

// Prepare shows the plugins what a node could use were some pods gone. Judge must follow, and Conclude if the answer is to be kept.
func (q *Inquiry) Prepare(ctx context.Context, n *cluster.Node, gone []*v1.Pod) *Offer {
	c := q.claims
	o := &Offer{inquiry: q, node: n, version: n.Version, view: c.plugins.inventory.View(q.need, n.Object), state: framework.NewCycleState()}
	o.view.Allocated = slices.DeleteFunc(o.view.Allocated, c.freed.has)
	if len(gone) > 0 {
		o.view.Allocated = c.plugins.withoutDevicesOf(o.view.Allocated, gone)
	}
	defer c.plugins.show(c.pod, o.view)()
	o.filters, o.Refusal = preFilter(ctx, o.state, c.pod, q.filters)
	o.Nowhere = o.Refusal != nil
	o.usual = len(gone) == 0 && (q.need.Key == "" || q.need.Key == c.needOf(q.need.OfDevices).Key)
	return o
}

// Judge runs the filters and the score. A search for devices can take seconds. It
// ends with ctx, may run off the loop, and may be run again.
func (o *Offer) Judge(ctx context.Context, info fwk.NodeInfo) {
	q, pod := o.inquiry, o.inquiry.claims.pod
	if o.Nowhere {
		return
	}
	if !q.need.OfDevices {
		defer q.claims.plugins.show(pod, o.view)()
	}
	o.Refusal = filter(ctx, o.state, pod, info, o.filters)
	if o.Refusal == nil && q.score != nil {
		score, status := q.score.Score(ctx, o.state, pod, info)
		if o.Score = int32(score); !status.IsSuccess() {
			o.Refusal = attribute(status, "Score", q.score)
		}
	}
}

// Conclude takes the answer in, and reports whether that has changed the table.
func (o *Offer) Conclude() bool {
	q, c := o.inquiry, o.inquiry.claims
	if q.offers[o.node] = o; c.note(o.Refusal) != nil {
		if q.need.OfDevices && c.releasable {
			c.refused = append(c.refused, o.state)
		}
		o.state, o.filters = nil, nil
	}
	failed := o.Refusal != nil && !o.Refusal.IsRejected()
	return !failed && !o.Nowhere && o.usual && o.Stands() && q.Table.Learn(o.node.ID, o.Verdict)
}

// Stands reports whether the node, and what it can use, are as they were.
func (o *Offer) Stands() bool {
	return o.node.Exists() && o.node.Version == o.version && o.inquiry.claims.plugins.inventory.Stands(o.view, o.inquiry.need, o.node.Object)
}

// Offer returns the latest answer for a node that was given for this pod, or nil.
func (q *Inquiry) Offer(n *cluster.Node) *Offer { return q.offers[n] }

// Refusal returns a node's, if its answer is known.
func (q *Inquiry) Refusal(n *cluster.Node) (refusal *fwk.Status, known bool) {
	if o := q.offers[n]; o != nil {
		return o.Refusal, true
	}
	refusal, known = q.Table.Refusal(n.ID)
	return q.claims.note(refusal), known
}

// Ask returns the answer for a node at once, however long that takes.
func (q *Inquiry) Ask(ctx context.Context, n *cluster.Node) *Offer {
	o := q.Prepare(ctx, n, nil)
	o.Judge(ctx, n.Info)
	return o
}

func (c *Claims) needOf(devices bool) *supply.Need {
	if !devices {
		return c.plugins.volumeNeed(c.pod)
	}
	need, _ := c.plugins.deviceNeed(c.pod)
	return need
}
