package upstream

import (
	"context"

	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// AttachTrial tries whether one node can attach the volumes, as if pods had come or gone there.
type AttachTrial struct {
	claims *Claims
	state  fwk.CycleState
	info   fwk.NodeInfo
	copied bool
	failed *fwk.Status
}

// TryAttaching starts a trial.
func (c *Claims) TryAttaching(info fwk.NodeInfo) *AttachTrial {
	return &AttachTrial{claims: c, state: c.state, info: info}
}

// Filter returns nil if the node can attach the volumes.
func (t *AttachTrial) Filter(ctx context.Context) *fwk.Status {
	if t.failed != nil {
		return t.failed
	}
	return t.claims.note(filter(ctx, t.state, t.claims.pod, t.info, t.claims.attach))
}

// Add counts a pod on the node.
func (t *AttachTrial) Add(ctx context.Context, pod fwk.PodInfo) {
	t.copyOnce()
	t.info.AddPodInfo(pod)
	t.update(func(e fwk.PreFilterExtensions) *fwk.Status { return e.AddPod(ctx, t.state, t.claims.pod, pod, t.info) })
}

// Remove takes a pod off the node.
func (t *AttachTrial) Remove(ctx context.Context, pod fwk.PodInfo) {
	t.copyOnce()
	if err := t.info.RemovePod(klog.FromContext(ctx), pod.GetPod()); err != nil {
		t.failed = fwk.AsStatus(err)
	}
	t.update(func(e fwk.PreFilterExtensions) *fwk.Status {
		return e.RemovePod(ctx, t.state, t.claims.pod, pod, t.info)
	})
}

func (t *AttachTrial) copyOnce() {
	if !t.copied {
		t.state, t.info, t.copied = t.state.Clone(), t.info.Snapshot(), true
	}
}

func (t *AttachTrial) update(change func(fwk.PreFilterExtensions) *fwk.Status) {
	for _, plugin := range t.claims.attach {
		if pre, ok := plugin.(fwk.PreFilterPlugin); ok && pre.PreFilterExtensions() != nil {
			if status := change(pre.PreFilterExtensions()); !status.IsSuccess() {
				t.failed = attribute(status, "PreFilter", plugin)
			}
		}
	}
}

// RefusalOn asks the volume and device plugins about one node. It is nil if they all accept it.
func (c *Claims) RefusalOn(ctx context.Context, n *cluster.Node, claimant cluster.Claimant) *fwk.Status {
	status := c.TryAttaching(n.InfoAgainst(claimant)).Filter(ctx)
	for q := range c.Inquiries {
		if status == nil {
			status = q.Ask(ctx, n).Refusal
		}
	}
	return status
}
