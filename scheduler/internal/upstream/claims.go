package upstream

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fault"
	"github.com/stencil-scheduler/stencil/scheduler/internal/supply"
)

// Claims is one attempt to give one pod its volumes and devices. It belongs to
// the scheduling loop up to Reserve, and to the pod's binding after it.
type Claims struct {
	// Volumes and Devices are nil if the pod has no such claims.
	Volumes, Devices *Inquiry

	plugins *Plugins
	pod     *v1.Pod
	state   fwk.CycleState
	// attach are the filters that depend on the pods of a node.
	attach    []fwk.FilterPlugin
	refusedBy sets.Set[string]
	freed     freed
	// refused are the states in which devices were refused. They are kept only if a claim is releasable.
	releasable bool
	refused    []fwk.CycleState
	// reserved is the offer of volumes that Reserve has taken.
	reserved *Offer
}

// BeginClaims looks up a pod's claims. A status means that no node will do.
func (p *Plugins) BeginClaims(ctx context.Context, pod *v1.Pod) (*Claims, *fwk.Status) {
	return p.beginClaims(ctx, pod, nil)
}

func (p *Plugins) beginClaims(ctx context.Context, pod *v1.Pod, freed freed) (*Claims, *fwk.Status) {
	// No node lists the resources of a slice, and DynamicResources refuses what neither a node nor a class has.
	if p.BackedByDevices(hami.ResourceCount) {
		pod = hami.WithoutSlices(pod)
	}
	c := &Claims{refusedBy: sets.New[string](), plugins: p, pod: pod, state: framework.NewCycleState(), freed: freed}
	defer p.show(pod, &supply.View{})()
	volumes, status := preFilter(ctx, c.state, pod, p.volumeFilters)
	if status != nil {
		return c, c.note(status)
	}
	devices, status := preFilter(ctx, c.state, pod, p.deviceFilters)
	if status != nil {
		return c, c.note(status)
	}
	isAttach := func(f fwk.FilterPlugin) bool { return slices.Contains(attachFilters, f.Name()) }
	c.attach = slices.DeleteFunc(slices.Clone(volumes), func(f fwk.FilterPlugin) bool { return !isAttach(f) })
	if slices.ContainsFunc(volumes, func(f fwk.FilterPlugin) bool { return !isAttach(f) }) {
		c.Volumes = c.newInquiry(p.volumeNeed(pod), p.bindFilters, p.volumeScore)
	}
	if len(devices) > 0 {
		var need *supply.Need
		if need, c.releasable = p.deviceNeed(pod); len(freed) > 0 {
			need.Key, need.FreeDevices = "", 0
		}
		c.Devices = c.newInquiry(need, devices, p.deviceScore)
	}
	return c, nil
}

// Inquiries yields those of Volumes and Devices that the pod has.
func (c *Claims) Inquiries(yield func(*Inquiry) bool) {
	_ = (c.Volumes == nil || yield(c.Volumes)) && (c.Devices == nil || yield(c.Devices))
}

// RefusedBy names the plugins that have refused the pod or a node, or would refuse one that a table has closed.
func (c *Claims) RefusedBy() sets.Set[string] {
	by := c.refusedBy.Clone()
	for q := range c.Inquiries {
		if !q.Table.Open().Covers(c.plugins.cluster.Existing()) {
			for _, f := range q.filters {
				by.Insert(f.Name())
			}
		}
	}
	return by
}

// RefreshAttachments looks up again which claims are in use, after pods have come or gone.
func (c *Claims) RefreshAttachments(ctx context.Context) (status *fwk.Status) {
	c.attach, status = preFilter(ctx, c.state, c.pod, c.plugins.attachFilters)
	return c.note(status)
}

// StillAttaches repeats, for reserved claims, the filters that depend on which other pods are placed.
func (c *Claims) StillAttaches(ctx context.Context, info fwk.NodeInfo) bool {
	state := framework.NewCycleState()
	filters, status := preFilter(ctx, state, c.pod, c.plugins.attachFilters)
	return status == nil && filter(ctx, state, c.pod, info, filters) == nil
}

func (c *Claims) note(status *fwk.Status) *fwk.Status {
	if status != nil {
		c.refusedBy.Insert(status.Plugin())
	}
	return status
}

// Reserve holds what a node has offered. Each inquiry must have an offer from it that stands.
func (c *Claims) Reserve(ctx context.Context, n *cluster.Node) *fwk.Status {
	for q := range c.Inquiries {
		// Each of these plugins keeps its state under its name.
		for _, key := range []fwk.StateKey{names.VolumeBinding, names.DynamicResources} {
			if found, err := q.offers[n].state.Read(key); err == nil {
				c.state.Write(key, found)
			}
		}
	}
	if q := c.Volumes; q != nil && len(q.need.Volumes) > 0 {
		c.reserved = q.offers[n]
		c.plugins.inventory.Reserve(q.need, c.reserved.view, 1)
	}
	for q := range c.Inquiries {
		q.offers = nil
	}
	// From here on the plugins expect the pod to name its node.
	c.pod = c.pod.DeepCopy()
	c.pod.Spec.NodeName = n.Name
	status := c.plugins.framework.RunReservePluginsReserve(ctx, c.state, c.pod, n.Name)
	if status.IsSuccess() {
		return nil
	}
	c.Forget(ctx, n.Name)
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
	if o := c.reserved; o != nil {
		c.reserved = nil
		c.plugins.inventory.Reserve(o.inquiry.need, o.view, -1)
	}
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
func (c *Claims) MayRelease() bool { return c.plugins.releaseDevices != nil && len(c.refused) > 0 }

// Release gives up devices that tie the pod to nodes where it cannot run. It
// writes to the API server.
func (c *Claims) Release(ctx context.Context) error {
	for _, state := range c.refused {
		switch _, status := c.plugins.releaseDevices.PostFilter(ctx, state, c.pod, nil); {
		case status.Code() == fwk.Error:
			return status.AsError()
		case len(status.Reasons()) > 0: // It says what it has done.
			return nil
		}
	}
	return nil
}
