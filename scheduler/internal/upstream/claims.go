package upstream

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Claims is one attempt to give one pod its volumes and devices. It belongs to
// the scheduling loop up to Reserve, and to the pod's binding after it.
type Claims struct {
	// RefusedBy names the plugins that have refused the pod or a node.
	RefusedBy sets.Set[string]

	plugins *Plugins
	pod     *v1.Pod
	state   fwk.CycleState
	filters []fwk.FilterPlugin
}

// BeginClaims looks up a pod's claims. A status means that no node will do.
func (p *Plugins) BeginClaims(ctx context.Context, pod *v1.Pod) (*Claims, *fwk.Status) {
	c := &Claims{RefusedBy: sets.New[string](), plugins: p, pod: pod, state: framework.NewCycleState()}
	var status *fwk.Status
	c.filters, status = preFilter(ctx, c.state, pod, p.claims)
	return c, c.note(status)
}

func (c *Claims) note(status *fwk.Status) *fwk.Status {
	if status != nil {
		c.RefusedBy.Insert(status.Plugin())
	}
	return status
}

// Reserve holds the volumes and devices that the filter found on a node.
func (c *Claims) Reserve(ctx context.Context, node string) *fwk.Status {
	// From here on the plugins expect the pod to name its node.
	c.pod = c.pod.DeepCopy()
	c.pod.Spec.NodeName = node
	status := c.plugins.framework.RunReservePluginsReserve(ctx, c.state, c.pod, node)
	if status.IsSuccess() {
		return nil
	}
	c.Unreserve(ctx, node)
	return c.note(status)
}

// PreBind writes the reservation to the API server and waits until it holds,
// which may take minutes.
func (c *Claims) PreBind(ctx context.Context, node string) error {
	return c.plugins.framework.RunPreBindPlugins(ctx, c.state, c.pod, node).AsError()
}

// Unreserve undoes Reserve, and what it can of PreBind.
func (c *Claims) Unreserve(ctx context.Context, node string) {
	c.plugins.framework.RunReservePluginsUnreserve(ctx, c.state, c.pod, node)
}

// Forget undoes Reserve in memory only, for a process that no longer leads. The
// next leader may be using what PreBind has written.
func (c *Claims) Forget(ctx context.Context, node string) {
	// The plugins do both in one call. With this context their requests fail unsent.
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, klog.Logger{}))
	cancel()
	c.Unreserve(ctx, node)
}

// MayRelease reports whether Release could help a pod that fits nowhere.
func (c *Claims) MayRelease() bool {
	return c.plugins.releaseDevices != nil && c.RefusedBy.Has(names.DynamicResources)
}

// Release gives up devices that tie the pod to nodes where it cannot run. It
// writes to the API server.
func (c *Claims) Release(ctx context.Context) error {
	if _, status := c.plugins.releaseDevices.PostFilter(ctx, c.state, c.pod, nil); status.Code() == fwk.Error {
		return status.AsError()
	}
	return nil
}

// ClaimsTrial tries the claims on one node, as if pods had come or gone there.
type ClaimsTrial struct {
	claims *Claims
	state  fwk.CycleState
	info   fwk.NodeInfo
	copied bool
	failed *fwk.Status
}

// On starts a trial.
func (c *Claims) On(info fwk.NodeInfo) *ClaimsTrial {
	return &ClaimsTrial{claims: c, state: c.state, info: info}
}

// Filter returns nil if the node can serve the claims.
func (t *ClaimsTrial) Filter(ctx context.Context) *fwk.Status {
	if t.failed != nil {
		return t.failed
	}
	return t.claims.note(filter(ctx, t.state, t.claims.pod, t.info, t.claims.filters))
}

// Add counts a pod on the node.
func (t *ClaimsTrial) Add(ctx context.Context, pod fwk.PodInfo) {
	t.copyOnce()
	t.info.AddPodInfo(pod)
	t.tell(func(e fwk.PreFilterExtensions) *fwk.Status { return e.AddPod(ctx, t.state, t.claims.pod, pod, t.info) })
}

// Remove takes a pod off the node.
func (t *ClaimsTrial) Remove(ctx context.Context, pod fwk.PodInfo) {
	t.copyOnce()
	if err := t.info.RemovePod(klog.FromContext(ctx), pod.GetPod()); err != nil {
		t.failed = fwk.AsStatus(err)
	}
	t.tell(func(e fwk.PreFilterExtensions) *fwk.Status {
		return e.RemovePod(ctx, t.state, t.claims.pod, pod, t.info)
	})
}

func (t *ClaimsTrial) copyOnce() {
	if !t.copied {
		t.state, t.info, t.copied = t.state.Clone(), t.info.Snapshot(), true
	}
}

func (t *ClaimsTrial) tell(change func(fwk.PreFilterExtensions) *fwk.Status) {
	for _, plugin := range t.claims.filters {
		if pre, ok := plugin.(fwk.PreFilterPlugin); ok && pre.PreFilterExtensions() != nil {
			if status := change(pre.PreFilterExtensions()); !status.IsSuccess() {
				t.failed = attribute(status, "PreFilter", plugin)
			}
		}
	}
}
