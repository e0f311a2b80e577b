// Package class sorts pods into classes: sets of pods that every filter and
// score treats alike, so that what is worked out for one holds for all.
package class

import (
	"container/list"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fault"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Class is what its pods ask of a node.
type Class struct {
	// Pod is an exemplar with only the fields that matter.
	Pod        *v1.Pod
	Priority   int32
	MayPreempt bool
	Request    *cluster.Request
	Terms      *cluster.Terms
	Plugins    *upstream.Prepared
	// NodeKey is the same for classes with the same node selectors, tolerations and required features.
	NodeKey string
	// Refusal is set if the pods can go nowhere, whatever the cluster holds.
	Refusal *fwk.Status

	// These also depend on Services, owners and device classes. Revision changes when they do.
	Fit       Fit
	Spread    Spread
	HasClaims bool
	Revision  int

	// Pods counts the pods that have ever joined.
	Pods int
	// LastLabelGroup is that of the pod placed last. The next pod most likely has the same, which saves a lookup.
	LastLabelGroup *cluster.LabelGroup

	selfAvoidedKeys []string
	empty           *cluster.Usage // scratch, shared by all classes
	template        template
	key, stamp      string
	defaultSelector string
	refreshed       uint64

	members   int
	idle      *list.Element
	idleSince time.Time
}

func newClass(ctx context.Context, plugins *upstream.Plugins, pod *v1.Pod, t template) (c *Class) {
	if err := checkLimits(t.pod); err != nil {
		return refusing(ctx, plugins, t, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error()))
	}
	if err := fault.Catch(ctx, func() { c = build(ctx, plugins, pod, t) }); err != nil {
		return refusing(ctx, plugins, t, fwk.AsStatus(err))
	}
	return c
}

func build(ctx context.Context, plugins *upstream.Plugins, pod *v1.Pod, t template) *Class {
	policy := ptr.Deref(pod.Spec.PreemptionPolicy, v1.PreemptLowerPriority)
	request := cluster.RequestOf(t.pod)
	if request.GPUs != nil {
		pod = hami.WithoutSlices(pod)
	}
	c := &Class{
		Pod:        t.pod,
		Priority:   corev1helpers.PodPriority(pod),
		MayPreempt: plugins.Profile.Preemption != nil && policy != v1.PreemptNever,
		Request:    request,
		Terms:      cluster.TermsOf(t.pod),
		Plugins:    plugins.Prepare(ctx, pod, t.pod),
		NodeKey:    t.nodeKey(),
		template:   t,
	}
	if plugins.Profile.Filters.PodAffinity {
		c.selfAvoidedKeys = selfAvoidedKeys(c.Pod, c.Terms)
	}
	var err error
	c.Spread, err = ownSpread(plugins.Profile, t.pod)
	switch {
	case c.Plugins.Refusal != nil:
		c.Refusal = c.Plugins.Refusal
	case err != nil:
		c.Refusal = fwk.AsStatus(err)
	case c.Terms.Err != nil:
		c.Refusal = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "parsing pod: "+c.Terms.Err.Error())
	}
	return c
}

// refusing returns a class that refuses every node. It is built from an empty pod, since the real one cannot be judged.
func refusing(ctx context.Context, plugins *upstream.Plugins, t template, refusal *fwk.Status) *Class {
	empty := &v1.Pod{ObjectMeta: t.pod.ObjectMeta, Spec: v1.PodSpec{Priority: t.pod.Spec.Priority}}
	c := build(ctx, plugins, empty, template{pod: empty})
	c.template, c.Refusal = t, refusal
	return c
}

// refresh works out the fields that depend on other objects.
func (c *Class) refresh(plugins *upstream.Plugins, selectors *selectors) {
	fit := newFit(plugins, c.Request)
	if c.Revision == 0 || !slices.Equal(fit.scalars, c.Fit.scalars) {
		c.Fit = fit
		c.Revision++
	}
	c.HasClaims = c.template.hasClaims || slices.ContainsFunc(c.Request.Scalars, func(s resources.Scalar) bool {
		return plugins.BackedByDevices(s.Name.Value())
	})
	if len(c.Pod.Spec.TopologySpreadConstraints) > 0 {
		return
	}
	if selector := selectors.defaultFor(c.Pod); selector.String() != c.defaultSelector {
		c.defaultSelector = selector.String()
		c.Spread = defaultSpread(plugins.Profile, selector)
		c.Revision++
	}
}
