package simulate

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/apis/core"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/core/validation"
)

// This file checks the rules of placement. The scheduler trusts the API server
// to have done so: to it, a rule with a misspelt word is no rule at all.

// lenient allows what some supported cluster does.
var lenient = validation.PodValidationOptions{
	AllowMatchLabelKeysInPodTopologySpread:              true,
	AllowMatchLabelKeysInPodTopologySpreadSelectorMerge: true,
	AllowTaintTolerationComparisonOperators:             true,
	AllowInvalidLabelValueInSelector:                    true,
	AllowInvalidLabelValueInRequiredNodeAffinity:        true,
	AllowInvalidTopologySpreadConstraintLabelSelector:   true,
}

// validateRules uses the API server's own checks, which are exported only for a whole spec.
func validateRules(path *field.Path, spec *v1.PodSpec) field.ErrorList {
	if spec.Affinity == nil && len(spec.Tolerations)+len(spec.TopologySpreadConstraints) == 0 {
		return nil
	}
	var rules core.PodSpec
	given := v1.PodSpec{Affinity: spec.Affinity, Tolerations: spec.Tolerations, TopologySpreadConstraints: spec.TopologySpreadConstraints}
	if err := corev1.Convert_v1_PodSpec_To_core_PodSpec(&given, &rules, nil); err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	return slices.DeleteFunc(validation.ValidatePodSpec(&rules, &metav1.ObjectMeta{}, path, lenient), func(err *field.Error) bool {
		return !slices.ContainsFunc([]string{"affinity", "tolerations", "topologySpreadConstraints"}, func(name string) bool {
			return strings.HasPrefix(err.Field, path.Child(name).String())
		})
	})
}

func validateTaints(path *field.Path, taints []v1.Taint) (errs field.ErrorList) {
	effects := []v1.TaintEffect{v1.TaintEffectNoSchedule, v1.TaintEffectPreferNoSchedule, v1.TaintEffectNoExecute}
	for i, taint := range taints {
		if !slices.Contains(effects, taint.Effect) {
			errs = append(errs, field.NotSupported(path.Index(i).Child("effect"), taint.Effect, effects))
		}
	}
	return errs
}
