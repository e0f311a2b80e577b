package upstream

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/stencil-scheduler/stencil/scheduler/internal/fault"
)

// Claims is one attempt to give one pod its volumes and devices. It belongs to
// the scheduling loop up to Reserve, and to the pod's binding after it.
type Claims struct {
	// RefusedBy names the plugins that have refused the pod or a node.
	RefusedBy sets.Set[string]

	plugins          *Plugins
	pod              *v1.Pod
	state            fwk.CycleState
	volumes, devices []fwk.FilterPlugin
	// supply is the devices as the device filter's PreFilter saw them. It is nil until the attempt pauses.
	supply *deviceSupply
}

// BeginClaims looks up a pod's claims. A status means that no node will do.
func (p *Plugins) BeginClaims(ctx context.Context, pod *v1.Pod) (*Claims, *fwk.Status) {
	c := &Claims{RefusedBy: sets.New[string](), plugins: p, pod: pod, state: framework.NewCycleState()}
	status := c.RefreshVolumes(ctx)
	if status == nil {
		c.devices, status = preFilter(ctx, c.state, pod, p.deviceFilters)
	}
	return c, c.note(status)
}

// RefreshVolumes looks up the pod's volumes again, after pods have come or gone.
func (c *Claims) RefreshVolumes(ctx context.Context) (status *fwk.Status) {
	c.volumes, status = preFilter(ctx, c.state, c.pod, c.plugins.volumeFilters)
	return c.note(status)
}

// HasDevices reports whether the pod has device claims, and so needs FilterDevices.
func (c *Claims) HasDevices() bool { return len(c.devices) > 0 }

// FilterDevices returns nil if the node has the pod's devices, whichever pods are
// on it. The search can take seconds. It ends with ctx, and may run off the loop.
func (c *Claims) FilterDevices(ctx context.Context, info fwk.NodeInfo) *fwk.Status {
	return c.note(filter(ctx, c.state, c.pod, info, c.devices))
}

// StillAttaches repeats, for reserved claims, the filters that depend on which other pods are placed.
func (c *Claims) StillAttaches(ctx context.Context, info fwk.NodeInfo) bool {
	state := framework.NewCycleState()
	filters, status := preFilter(ctx, state, c.pod, c.plugins.attachFilters)
	return status == nil && filter(ctx, state, c.pod, info, filters) == nil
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
	c.Forget(ctx, node)
	return c.note(status)
}

// PreBind writes the reservation to the API server and waits until it holds,
// which may take minutes.
func (c *Claims) PreBind(ctx context.Context, node string) error {
	var status *fwk.Status
	if err := fault.Catch(ctx, func() { status = c.plugins.framework.RunPreBindPlugins(ctx, c.state, c.pod, node) }); err != nil {
		return err
	}
	return status.AsError()
}

// Unreserve undoes Reserve, and what it can of PreBind.
func (c *Claims) Unreserve(ctx context.Context, node string) {
	c.plugins.framework.RunReservePluginsUnreserve(ctx, c.state, c.pod, node)
}

// Forget undoes Reserve in memory only. The loop must not wait for the patch that
// the device plugin would send, and after a step-down the next leader may be using
// what PreBind has written.
func (c *Claims) Forget(ctx context.Context, node string) {
	// The plugins' Unreserve also writes to the API server. With a cancelled context, those requests are never sent.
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

// VolumeTrial tries the volumes on one node, as if pods had come or gone there.
type VolumeTrial struct {
	claims *Claims
	state  fwk.CycleState
	info   fwk.NodeInfo
	copied bool
	failed *fwk.Status
}

// TryVolumes starts a trial.
func (c *Claims) TryVolumes(info fwk.NodeInfo) *VolumeTrial {
	return &VolumeTrial{claims: c, state: c.state, info: info}
}

// Filter returns nil if the node can serve the volumes.
func (t *VolumeTrial) Filter(ctx context.Context) *fwk.Status {
	if t.failed != nil {
		return t.failed
	}
	return t.claims.note(filter(ctx, t.state, t.claims.pod, t.info, t.claims.volumes))
}

// Add counts a pod on the node.
func (t *VolumeTrial) Add(ctx context.Context, pod fwk.PodInfo) {
	t.copyOnce()
	t.info.AddPodInfo(pod)
	t.update(func(e fwk.PreFilterExtensions) *fwk.Status { return e.AddPod(ctx, t.state, t.claims.pod, pod, t.info) })
}

// Remove takes a pod off the node.
func (t *VolumeTrial) Remove(ctx context.Context, pod fwk.PodInfo) {
	t.copyOnce()
	if err := t.info.RemovePod(klog.FromContext(ctx), pod.GetPod()); err != nil {
		t.failed = fwk.AsStatus(err)
	}
	t.update(func(e fwk.PreFilterExtensions) *fwk.Status {
		return e.RemovePod(ctx, t.state, t.claims.pod, pod, t.info)
	})
}

func (t *VolumeTrial) copyOnce() {
	if !t.copied {
		t.state, t.info, t.copied = t.state.Clone(), t.info.Snapshot(), true
	}
}

func (t *VolumeTrial) update(change func(fwk.PreFilterExtensions) *fwk.Status) {
	for _, plugin := range t.claims.volumes {
		if pre, ok := plugin.(fwk.PreFilterPlugin); ok && pre.PreFilterExtensions() != nil {
			if status := change(pre.PreFilterExtensions()); !status.IsSuccess() {
				t.failed = attribute(status, "PreFilter", plugin)
			}
		}
	}
}
