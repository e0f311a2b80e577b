package simulate

import (
	"maps"
	"regexp"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// These are as in the CRD of Queues.
const (
	maxPools         = 16
	maxQueueAmounts  = 32
	maxPooledAmounts = 8
)

var parentPattern = regexp.MustCompile(`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$`)

func validateQueue(path *field.Path, spec *v1alpha1.QueueSpec) field.ErrorList {
	errs := slices.Concat(validateBounds(path, spec.Capability, spec.Guarantee, maxQueueAmounts),
		validateLabelSelector(path.Child("namespaceSelector"), spec.NamespaceSelector), validatePools(path.Child("pools"), spec.Pools))
	if len(spec.Parent) > validation.DNS1123SubdomainMaxLength || !parentPattern.MatchString(spec.Parent) {
		errs = append(errs, field.Invalid(path.Child("parent"), spec.Parent, "must be the name of a Queue"))
	}
	if spec.Weight < 0 {
		errs = append(errs, field.Invalid(path.Child("weight"), spec.Weight, "must be at least 1"))
	}
	policies := []v1alpha1.ReclaimPolicy{v1alpha1.ReclaimNever, v1alpha1.ReclaimGuarantee, v1alpha1.ReclaimFairShare}
	if spec.ReclaimPolicy != "" && !slices.Contains(policies, spec.ReclaimPolicy) {
		errs = append(errs, field.NotSupported(path.Child("reclaimPolicy"), spec.ReclaimPolicy, policies))
	}
	if least := spec.MinRuntime; least != nil && least.Duration < 0 {
		errs = append(errs, field.Invalid(path.Child("minRuntime"), least.Duration.String(), "must not be negative"))
	}
	for i, class := range spec.PriorityClasses {
		if len(validation.IsDNS1123Subdomain(class)) > 0 {
			errs = append(errs, field.Invalid(path.Child("priorityClasses").Index(i), class, "must be the name of a PriorityClass"))
		}
	}
	return errs
}

func validatePools(path *field.Path, pools []v1alpha1.QueuePool) (errs field.ErrorList) {
	if len(pools) > maxPools {
		errs = append(errs, field.TooMany(path, len(pools), maxPools))
	}
	names := sets.New[string]()
	for i := range pools {
		pool, at := &pools[i], path.Index(i)
		switch {
		case pool.Name == "":
			errs = append(errs, field.Required(at.Child("name"), ""))
		case len(validation.IsValidLabelValue(pool.Name)) > 0:
			errs = append(errs, field.Invalid(at.Child("name"), pool.Name, "must have at most 63 letters, digits, '-', '_' or '.', and none of the last three at an end"))
		case names.Has(pool.Name):
			errs = append(errs, field.Duplicate(at.Child("name"), pool.Name))
		}
		if names.Insert(pool.Name); pool.NodeSelector == nil {
			errs = append(errs, field.Required(at.Child("nodeSelector"), ""))
		}
		errs = slices.Concat(errs, validateLabelSelector(at.Child("nodeSelector"), pool.NodeSelector), validateBounds(at, pool.Capability, pool.Guarantee, maxPooledAmounts))
	}
	return errs
}

func validateBounds(path *field.Path, capability, guarantee v1.ResourceList, most int) (errs field.ErrorList) {
	for i, list := range []v1.ResourceList{capability, guarantee} {
		at := path.Child([]string{"capability", "guarantee"}[i])
		if errs = append(errs, validateAmounts(at, list)...); len(list) > most {
			errs = append(errs, field.TooMany(at, len(list), most))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(guarantee)) {
		if limit, capped := capability[name]; capped && limit.Cmp(guarantee[name]) < 0 {
			errs = append(errs, field.Invalid(path.Child("guarantee"), string(name), "must not be above "+path.Child("capability").String()))
		}
	}
	return errs
}

func validateLabelSelector(path *field.Path, selector *metav1.LabelSelector) field.ErrorList {
	return metav1validation.ValidateLabelSelector(selector, metav1validation.LabelSelectorValidationOptions{}, path)
}
