package policies

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
	"github.com/stencil-scheduler/stencil/policies/internal/rules"
)

// Facts are what the live rules need to know of a cluster. A policy could look
// them up as parameters, but a lookup that stalls holds up the request. So they
// are written into the policy as literals, again whenever they change.
type Facts struct {
	// Queues are by name. While it is nil, nothing is known of them.
	Queues queuetree.Queues
	// SharesGPUs is set if any node does.
	SharesGPUs bool
}

// Learn takes a node or a queue of either API, and ignores any other object.
func (f *Facts) Learn(object runtime.Object) {
	if node, ok := object.(*corev1.Node); ok {
		f.SharesGPUs = f.SharesGPUs || hami.SharesCards(node)
	}
	if _, ok := queuetree.QueueOf(object); ok && f.Queues == nil {
		f.Queues = queuetree.Queues{}
	}
	f.Queues.Add(object)
}

// guard gives a live rule its settings. It reports false if the facts leave the rule nothing to do.
func (f *Facts) guard(rule configv1alpha1.Validation, aliases []string) (_ render.Guard, on bool) {
	var use configv1alpha1.Use
	switch rule.Name {
	case "gpu-cards":
		on = f.SharesGPUs
	case "usable-queue":
		on, use.Settings = f.Queues != nil, f.queueSettings()
	}
	return render.NewGuard(*adjusted(configv1alpha1.RuleFile{Validation: &rule}, use).Validation, nil, aliases), on
}

func (f *Facts) queueSettings() map[string]runtime.RawExtension {
	selectors, closed := map[string][]term{}, []string{}
	for _, name := range slices.Sorted(maps.Keys(f.Queues)) {
		inherited := f.Queues.Lineage(name).Terms()
		if selectors[name] = termsOf(&inherited.Namespaces); inherited.ClosedBy != "" {
			closed = append(closed, name)
		}
	}
	return map[string]runtime.RawExtension{"queues": rawJSON(selectors), "closed": rawJSON(closed)}
}

// term is a requirement of a selector, as [[key, operator], values]. Lists are shorter in CEL than maps.
type term [2][]string

func termsOf(selector *metav1.LabelSelector) []term {
	terms := []term{}
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		return []term{{{"", string(metav1.LabelSelectorOpExists)}, {}}} // It selects no namespace.
	}
	for _, r := range selector.MatchExpressions {
		terms = append(terms, term{{r.Key, string(r.Operator)}, append([]string{}, r.Values...)})
	}
	return terms
}

func rawJSON[T map[string][]term | []string](value T) runtime.RawExtension {
	text, _ := json.Marshal(value) // Strings always encode.
	return runtime.RawExtension{Raw: text}
}

// liveOptions is the content of v1alpha1.LiveRuleAnnotation.
type liveOptions struct {
	Exceptions []configv1alpha1.Exception `json:"exceptions,omitempty"`
	Aliases    []string                   `json:"aliases,omitempty"`
}

// liveBinding is all that is installed of a live rule. It has no effect until its policy is there.
func liveBinding(rule configv1alpha1.Validation, aliases []string) (*registrationv1.ValidatingAdmissionPolicyBinding, error) {
	options, err := render.ReadableJSON(liveOptions{rule.Exceptions, aliases})
	binding := render.NewGuard(rule, nil, aliases).Binding()
	binding.Annotations = map[string]string{v1alpha1.LiveRuleAnnotation: options}
	return binding, err
}

// LiveNames returns the names of the live rules' bindings, which are also those of their policies.
func LiveNames() (names []string) {
	for _, rule := range rules.Live() {
		names = append(names, render.GuardPrefix+rule.RuleName())
	}
	return names
}

// LivePolicy returns the policy that a live rule's binding needs now, or nil if it needs none.
func LivePolicy(binding *registrationv1.ValidatingAdmissionPolicyBinding, facts Facts) (*registrationv1.ValidatingAdmissionPolicy, error) {
	name, _ := GuardOf(binding.Name)
	rule, known := rules.Named(name, rules.Live())
	var options liveOptions
	if err := json.Unmarshal([]byte(binding.Annotations[v1alpha1.LiveRuleAnnotation]), &options); err != nil || !known {
		return nil, fmt.Errorf("%s is not the binding of a live rule, as \"stencil policies enable\" writes it", binding.Name)
	}
	guard, on := facts.guard(*adjusted(rule, configv1alpha1.Use{Exceptions: options.Exceptions}).Validation, options.Aliases)
	if !on {
		return nil, nil
	}
	if err := fits(guard); err != nil {
		return nil, err
	}
	policy := guard.Policy()
	policy.Labels[v1alpha1.AdmissionLabel] = v1alpha1.AdmissionLive
	return policy, nil
}

func fits(guard render.Guard) error {
	for _, v := range guard.Variables {
		if n := utf8.RuneCountInString(v.Expression); n > render.MaxExpression {
			return fmt.Errorf("rule %s is off, since the %s take %d characters of CEL and the limit is %d", guard.Name, v.Name, n, render.MaxExpression)
		}
	}
	return nil
}
