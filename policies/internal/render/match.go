package render

import (
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// EnabledNamespaces selects the namespaces in which the rules apply.
func EnabledNamespaces() *metav1.LabelSelector {
	return &metav1.LabelSelector{
		MatchLabels: map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled},
		MatchExpressions: []metav1.LabelSelectorRequirement{{
			Key:      corev1.LabelMetadataName,
			Operator: metav1.LabelSelectorOpNotIn,
			Values:   []string{metav1.NamespaceSystem, v1alpha1.SystemNamespace},
		}},
	}
}

// enabled matches everything in the enabled namespaces.
func enabled() *registrationv1.MatchResources {
	match := everything()
	match.NamespaceSelector = EnabledNamespaces()
	return match
}

// probes matches the probe pod that asks one mechanism for one revision.
func probes(label, revision string) *registrationv1.MatchResources {
	match := everything()
	match.NamespaceSelector.MatchLabels = map[string]string{corev1.LabelMetadataName: v1alpha1.SystemNamespace}
	match.ObjectSelector.MatchLabels = map[string]string{label: revision}
	return match
}

func everything() *registrationv1.MatchResources {
	return &registrationv1.MatchResources{
		NamespaceSelector: &metav1.LabelSelector{},
		ObjectSelector:    &metav1.LabelSelector{},
		MatchPolicy:       new(registrationv1.Exact),
	}
}

func constraints(of []kinds.Kind, operations ...registrationv1.OperationType) *registrationv1.MatchResources {
	match := everything()
	for _, kind := range of {
		match.ResourceRules = append(match.ResourceRules, registrationv1.NamedRuleWithOperations{
			RuleWithOperations: resourceRule(kind, operations...),
		})
		// Workloads and the core group have one version, which spares each request a search for equivalents.
		if kind.Group != "" && !kind.IsWorkload() {
			match.MatchPolicy = new(registrationv1.Equivalent)
		}
	}
	return match
}

func resourceRule(kind kinds.Kind, operations ...registrationv1.OperationType) registrationv1.RuleWithOperations {
	return registrationv1.RuleWithOperations{
		Operations: operations,
		Rule: registrationv1.Rule{
			APIGroups:   []string{kind.Group},
			APIVersions: []string{kind.Version},
			Resources:   []string{kind.Resource},
			Scope:       new(registrationv1.AllScopes),
		},
	}
}

func podCreation() *registrationv1.MatchResources {
	return constraints([]kinds.Kind{kinds.Pod}, registrationv1.Create)
}

func schedulable() []registrationv1.MatchCondition {
	return []registrationv1.MatchCondition{{Name: "schedulable", Expression: Schedulable}}
}
