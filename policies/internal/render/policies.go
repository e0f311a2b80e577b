// Package render turns rules into the objects that enforce them. It takes the
// rules to be valid.
//
// Every field that the API server would default is spelt out, so that an
// installed object can be compared with a rendered one.
//
// Each mechanism also answers a probe pod in Stencil's own namespace. That shows
// which of them is in force, and at which revision, while no namespace is
// enabled yet or two mechanisms overlap.
package render

import (
	"encoding/json"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

const (
	mutationName = "stencil-pods"
	probeName    = "stencil-probe"
)

// MutatingPolicy returns the program as a policy with its bindings.
func MutatingPolicy(program Program, revision string) []runtime.Object {
	policy := &registrationv1.MutatingAdmissionPolicy{
		TypeMeta:   registrationType("MutatingAdmissionPolicy"),
		ObjectMeta: objectMeta(mutationName),
		Spec: registrationv1.MutatingAdmissionPolicySpec{
			MatchConstraints: podCreation(),
			MatchConditions:  schedulable(),
			Variables:        program.Variables,
			Mutations: []registrationv1.Mutation{{
				PatchType: registrationv1.PatchTypeJSONPatch,
				JSONPatch: &registrationv1.JSONPatch{Expression: program.Patch},
			}},
			FailurePolicy:      new(registrationv1.Ignore),
			ReinvocationPolicy: registrationv1.NeverReinvocationPolicy,
		},
	}
	binding := func(name string, match *registrationv1.MatchResources) runtime.Object {
		return &registrationv1.MutatingAdmissionPolicyBinding{
			TypeMeta:   registrationType("MutatingAdmissionPolicyBinding"),
			ObjectMeta: objectMeta(name),
			Spec:       registrationv1.MutatingAdmissionPolicyBindingSpec{PolicyName: mutationName, MatchResources: match},
		}
	}
	return []runtime.Object{policy, binding(mutationName, enabled()), binding(probeName, probes(v1alpha1.PolicyProbeLabel, revision))}
}

// GuardsProbe returns a policy that answers its probe with a warning that names
// the probe's label. Bound after the guards, it shows that they are loaded.
// It is there in every mode, so it also carries the record of the rules.
func GuardsProbe(revision, record string) (_, binding runtime.Object) {
	policy := validatingPolicy(probeName, podCreation())
	policy.Annotations = map[string]string{v1alpha1.AdmissionConfigAnnotation: record}
	policy.Spec.Validations = []registrationv1.Validation{{Expression: "false", Message: v1alpha1.GuardsProbeLabel + " answered"}}
	return policy, validatingBinding(probeName, registrationv1.Warn, probes(v1alpha1.GuardsProbeLabel, revision))
}

func validatingPolicy(name string, match *registrationv1.MatchResources) *registrationv1.ValidatingAdmissionPolicy {
	return &registrationv1.ValidatingAdmissionPolicy{
		TypeMeta:   registrationType("ValidatingAdmissionPolicy"),
		ObjectMeta: objectMeta(name),
		Spec:       registrationv1.ValidatingAdmissionPolicySpec{MatchConstraints: match, FailurePolicy: new(registrationv1.Fail)},
	}
}

func validatingBinding(name string, action registrationv1.ValidationAction, match *registrationv1.MatchResources) *registrationv1.ValidatingAdmissionPolicyBinding {
	return &registrationv1.ValidatingAdmissionPolicyBinding{
		TypeMeta:   registrationType("ValidatingAdmissionPolicyBinding"),
		ObjectMeta: objectMeta(name),
		Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName:        name,
			MatchResources:    match,
			ValidationActions: []registrationv1.ValidationAction{action},
		},
	}
}

func registrationType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: registrationv1.SchemeGroupVersion.String(), Kind: kind}
}

func objectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.AdmissionLabel: "true"}}
}

// ReadableJSON leaves CEL's operators unescaped.
func ReadableJSON[T any](value T) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSpace(out.String()), err
}
