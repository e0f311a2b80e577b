// Package class sorts pods into classes: sets of pods that every filter and
// score treats alike, so that what is worked out for one holds for all.
package class

import (
	"container/list"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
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
	Family     *Family
	// Refusal is set if the pods can go nowhere, whatever the cluster holds.
	Refusal *fwk.Status

	// These also depend on Services, owners and device classes. Revision changes when they do.
	Fit    Fit
	Spread Spread
	// Replicas selects the pods of the same ReplicaSet, StatefulSet or ReplicationController. It is nil for other pods.
	Replicas  labels.Selector
	HasClaims bool
	Revision  int

	// Pods counts the pods that have ever joined.
	Pods int
	// LastLabelGroup is that of the pod placed last. The next pod most likely has the same, which saves a lookup.
	LastLabelGroup *cluster.LabelGroup

	selfAvoidedKeys []string
	shape           string
	empty           *cluster.Usage // scratch, shared by all classes
	template        template
	key             key
	stamp           string
	defaultSelector string
	refreshed       uint64

	members   int
	idle      *list.Element
	idleSince time.Time
}

func (r *Registry) newClass(ctx context.Context, pod *v1.Pod, t template, family string) (c *Class) {
	if err := checkLimits(t.pod); err != nil {
		return r.refusing(ctx, t, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error()))
	}
	if err := fault.Catch(ctx, func() { c = r.build(ctx, pod, t, family) }); err != nil {
		return r.refusing(ctx, t, fwk.AsStatus(err))
	}
	return c
}

func (r *Registry) build(ctx context.Context, pod *v1.Pod, t template, family string) *Class {
	plugins, policy := r.plugins, ptr.Deref(pod.Spec.PreemptionPolicy, v1.PreemptLowerPriority)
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
		template:   t,
	}
	if plugins.Profile.Filters.PodAffinity {
		c.selfAvoidedKeys = selfAvoidedKeys(c.Pod, c.Terms)
	}
	var err error
	c.Spread, err = ownSpread(plugins.Profile, t.pod)
	switch foreign := slices.IndexFunc(request.Scalars, isForeign); {
	case foreign >= 0:
		c.Refusal = fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
			"the pod asks for "+string(request.Scalars[foreign].Name.Value())+", a shared device that Stencil cannot assign")
	case c.Plugins.Refusal != nil:
		c.Refusal = c.Plugins.Refusal
	case err != nil:
		c.Refusal = fwk.AsStatus(err)
	case c.Terms.Err != nil:
		c.Refusal = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "parsing pod: "+c.Terms.Err.Error())
	}
	c.Family = r.families.join(family, &t)
	return c
}

func isForeign(s resources.Scalar) bool { return hami.IsForeign(s.Name.Value()) }

// refusing returns a class that refuses every node. It is built from an empty pod, since the real one cannot be judged.
func (r *Registry) refusing(ctx context.Context, t template, refusal *fwk.Status) *Class {
	empty := &v1.Pod{ObjectMeta: t.pod.ObjectMeta, Spec: v1.PodSpec{Priority: t.pod.Spec.Priority}}
	blank := template{pod: empty}
	c := r.build(ctx, empty, blank, blank.familyKey())
	c.template, c.Refusal = t, refusal
	return c
}

// Refresh brings a class up to date with Services, owners and device classes.
func (r *Registry) Refresh(c *Class) {
	if c.refreshed == r.generation {
		return
	}
	c.refreshed = r.generation
	if fit := newFit(r.plugins, c.Request); c.Revision == 0 || !slices.Equal(fit.scalars, c.Fit.scalars) {
		c.Fit, c.shape = fit, ""
		c.Revision++
	}
	c.HasClaims = c.template.hasClaims || slices.ContainsFunc(c.Request.Scalars, func(s resources.Scalar) bool {
		return r.plugins.BackedByDevices(s.Name.Value())
	})
	f := c.Family
	if f.refreshed != r.generation {
		f.refresh(r, c.Pod)
	}
	if c.defaultSelector != f.defaultSelector {
		c.defaultSelector, c.Replicas = f.defaultSelector, f.replicas
		if len(c.Pod.Spec.TopologySpreadConstraints) == 0 {
			c.Spread = f.defaultSpread
		}
		c.Revision++
	}
}
