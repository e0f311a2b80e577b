package class

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Spread is how a class's pods are to be spread.
type Spread struct {
	Hard, Soft []Constraint
	// Lenient is set if the soft constraints also score nodes that lack a topology key,
	// as only kube-scheduler's built-in defaults do.
	Lenient bool
}

// Constraint is a topology spread constraint with its defaults filled in.
type Constraint struct {
	Key                 string
	Selector            labels.Selector
	MaxSkew, MinDomains int32
	// HonorAffinity and HonorTaints leave out the nodes that the pod cannot use for those reasons.
	HonorAffinity, HonorTaints bool
}

// builtInConstraints are kube-scheduler's, which it does not export.
var builtInConstraints = []v1.TopologySpreadConstraint{
	{TopologyKey: v1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: v1.ScheduleAnyway},
	{TopologyKey: v1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: v1.ScheduleAnyway},
}

// Counts reports whether a constraint of the class counts a label group's pods.
func (c *Class) Counts(constraint *Constraint, labelGroup *cluster.LabelGroup) bool {
	return !labelGroup.Terminating && labelGroup.Namespace == c.Pod.Namespace &&
		!constraint.Selector.Empty() && constraint.Selector.Matches(labelGroup.Labels)
}

func (s *Spread) add(profile *upstream.Profile, given *v1.TopologySpreadConstraint, selector labels.Selector) {
	c := Constraint{
		Key:           given.TopologyKey,
		Selector:      selector,
		MaxSkew:       given.MaxSkew,
		MinDomains:    ptr.Deref(given.MinDomains, 1),
		HonorAffinity: ptr.Deref(given.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyHonor,
		HonorTaints:   ptr.Deref(given.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor,
	}
	switch {
	case given.WhenUnsatisfiable == v1.DoNotSchedule && profile.Filters.Spread:
		s.Hard = append(s.Hard, c)
	case given.WhenUnsatisfiable == v1.ScheduleAnyway && profile.Weights.Spread > 0:
		s.Soft = append(s.Soft, c)
	}
}

func ownSpread(profile *upstream.Profile, pod *v1.Pod) (Spread, error) {
	var s Spread
	for i := range pod.Spec.TopologySpreadConstraints {
		given := &pod.Spec.TopologySpreadConstraints[i]
		selector, err := metav1.LabelSelectorAsSelector(given.LabelSelector)
		if err != nil {
			return Spread{}, fmt.Errorf("topology spread constraint on %s: %w", given.TopologyKey, err)
		}
		same := labels.Set{}
		for _, key := range given.MatchLabelKeys {
			if value, ok := pod.Labels[key]; ok {
				same[key] = value
			}
		}
		requirements, _ := same.AsSelector().Requirements()
		s.add(profile, given, selector.Add(requirements...))
	}
	return s, nil
}

func defaultSpread(profile *upstream.Profile, selector labels.Selector) Spread {
	var s Spread
	if selector.Empty() {
		return s
	}
	constraints := profile.Spread.DefaultConstraints
	if profile.Spread.DefaultingType == config.SystemDefaulting {
		constraints, s.Lenient = builtInConstraints, true
	}
	for i := range constraints {
		s.add(profile, &constraints[i], selector)
	}
	return s
}
