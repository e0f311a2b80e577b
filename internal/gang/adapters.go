package gang

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	native "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/deviceclass"
	"github.com/stencil-scheduler/stencil/internal/gang/coscheduling"
)

// GroupOf converts a PodGroup of any API.
func GroupOf(obj runtime.Object) (*Group, bool) {
	switch obj := obj.(type) {
	case *v1alpha1.PodGroup:
		return fromStencil(obj), true
	case *volcano.PodGroup:
		return fromVolcano(obj), true
	case *coscheduling.PodGroup:
		return fromCoscheduling(obj), true
	case *native.PodGroup:
		return fromNative(obj), true
	}
	return nil, false
}

func newGroup(api API, obj metav1.Object, minMember int32) *Group {
	unpreemptible, _ := Unpreemptible(obj)
	preemptible, _ := Preemptible(obj)
	return &Group{
		Unpreemptible: unpreemptible, Preemptible: preemptible,
		Key: Key{api, obj.GetNamespace(), obj.GetName()}, UID: obj.GetUID(),
		MinMember: max(int(minMember), 1), Invalid: obj.GetAnnotations()[invalidAnnotation],
	}
}

func fromStencil(pg *v1alpha1.PodGroup) *Group {
	g := newGroup(Stencil, pg, pg.Spec.MinMember)
	g.MinResources, g.Expected = plain(pg.Spec.MinResources), int(pg.Spec.ExpectedMembers)
	g.Queue, g.PriorityClassName, g.Restarts = pg.Spec.Queue, pg.Spec.PriorityClassName, pg.Spec.ShortfallPolicy == v1alpha1.ShortfallRestart
	g.Topology = v1alpha1.Topology{Required: cmp.Or(pg.Spec.Topology.Required, pg.Spec.TopologyKey), Preferred: pg.Spec.Topology.Preferred}
	var roles []Role
	for _, role := range pg.Spec.Roles {
		roles = append(roles, roleOf(role))
	}
	g.setRoles(roles)
	g.Started, g.RecordsStart = pg.Status.Phase != "" && pg.Status.Phase != v1alpha1.PodGroupPending, true
	return g
}

func fromCoscheduling(pg *coscheduling.PodGroup) *Group {
	g := newGroup(Coscheduling, pg, pg.Spec.MinMember)
	g.MinResources = plain(pg.Spec.MinResources)
	g.Started = slices.Contains([]string{"Running", "Finished", "Failed"}, pg.Status.Phase)
	g.Unhonoured = those(map[string]bool{"spec.scheduleTimeoutSeconds": pg.Spec.ScheduleTimeoutSeconds != 0})
	return g
}

func fromNative(pg *native.PodGroup) *Group {
	spec := &pg.Spec
	g := newGroup(Native, pg, ptr.Deref(spec.SchedulingPolicy.Gang, native.GangSchedulingPolicy{}).MinCount)
	g.PriorityClassName, g.Priority = spec.PriorityClassName, spec.Priority
	g.NeverPreempts = ptr.Deref(spec.PreemptionPolicy, "") == native.PreemptNever
	if c := spec.SchedulingConstraints; c != nil && len(c.Topology) > 0 {
		g.Topology.Required = c.Topology[0].Key
	}
	g.Started, g.RecordsStart = meta.IsStatusConditionTrue(pg.Status.Conditions, native.PodGroupInitiallyScheduled), true
	g.Unhonoured = those(map[string]bool{
		"spec.disruptionMode.all":          spec.DisruptionMode != nil && spec.DisruptionMode.All != nil,
		"spec.parentCompositePodGroupName": spec.ParentCompositePodGroupName != nil,
		"spec.resourceClaims":              len(spec.ResourceClaims) > 0,
	})
	return g
}

// plain keeps the resources that pods request. Operators give minResources in
// the terms of a ResourceQuota, which adds limits, pod counts and a second
// spelling of each request.
func plain(resources v1.ResourceList) v1.ResourceList {
	var kept v1.ResourceList
	for key, amount := range resources {
		name, isRequest := strings.CutPrefix(string(key), v1.DefaultResourceRequestsPrefix)
		if _, twice := resources[v1.ResourceName(name)]; isRequest && twice || amount.Sign() <= 0 ||
			key == v1.ResourcePods || strings.HasPrefix(name, "limits.") || strings.HasPrefix(name, "count/") {
			continue
		}
		if kept == nil {
			kept = v1.ResourceList{}
		}
		kept[deviceclass.Canonical(v1.ResourceName(name))] = amount
	}
	return kept
}

// those returns the fields that are set, in order.
func those(fields map[string]bool) []string {
	var set []string
	for field, isSet := range fields {
		if isSet {
			set = append(set, field)
		}
	}
	slices.Sort(set)
	return set
}

// Unhonoured lists the fields of a group, queue or pod that are set and have no effect in Stencil.
func Unhonoured(obj runtime.Object) []string {
	switch obj := obj.(type) {
	case *volcano.Queue:
		return unhonouredInQueue(obj)
	case *v1.Pod:
		return unhonouredOnPod(obj)
	}
	if group, ok := GroupOf(obj); ok {
		return group.Unhonoured
	}
	return nil
}
