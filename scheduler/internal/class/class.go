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
	Judge      *upstream.Judge
	// NodeKey is the same for classes whose Judges agree on every node object.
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
	// LastCohort is that of the pod placed last, and most likely of the next.
	LastCohort *cluster.Cohort

	template        template
	key, stamp      string
	defaultSelector string
	refreshed       uint64

	members   int
	idle      *list.Element
	idleSince time.Time
}

func newClass(ctx context.Context, plugins *upstream.Plugins, pod *v1.Pod, t template) *Class {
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
		Judge:      plugins.NewJudge(ctx, pod, t.pod),
		NodeKey:    t.nodeKey(),
		template:   t,
	}
	var err error
	c.Spread, err = ownSpread(plugins.Profile, t.pod)
	switch {
	case c.Judge.Refusal != nil:
		c.Refusal = c.Judge.Refusal
	case err != nil:
		c.Refusal = fwk.AsStatus(err)
	case c.Terms.Err != nil:
		c.Refusal = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "parsing pod: "+c.Terms.Err.Error())
	}
	return c
}

// refresh works out the fields that depend on other objects.
func (c *Class) refresh(plugins *upstream.Plugins, selectors *selectors) {
	fit := newFit(plugins, c.Request)
	if c.Revision == 0 || !slices.Equal(fit.scalars, c.Fit.scalars) {
		c.Fit = fit
		c.Revision++
	}
	c.HasClaims = c.template.hasClaims || slices.ContainsFunc(c.Request.Scalars, func(s cluster.Scalar) bool {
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
