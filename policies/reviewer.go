package policies

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/kinds"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
)

// Reviewer does to an object what the API server would do with a catalogue
// installed, for a user who has every right. It is safe for concurrent use.
type Reviewer struct {
	enabled     labels.Selector
	schedulable matchconditions.Matcher
	mutator     *Mutator
	guards      []guard
	authorizer  authorizer.AuthorizerFunc
}

type guard struct {
	rule       configv1alpha1.Validation
	operations []registrationv1.OperationType
	validator  validating.Validator
}

// Request is the creation or update of an object. Objects need their API
// defaults, and are never changed.
type Request struct {
	Object *unstructured.Unstructured
	// OldObject makes the request an update.
	OldObject *unstructured.Unstructured
	// Namespace is the object's. It is nil for a cluster-scoped one.
	Namespace *corev1.Namespace
}

// Result is what the rules make of a request.
type Result struct {
	// Object is the object after mutation.
	Object *unstructured.Unstructured
	// Patch is the JSON patch that was applied, if any.
	Patch []byte
	// MutationError says why a pod that was due a patch goes in without one.
	MutationError error
	// Findings are the checks that failed.
	Findings []Finding
}

// Finding is a failed check.
type Finding struct {
	Rule    string                     `json:"rule"`
	Action  configv1alpha1.GuardAction `json:"action"`
	Message string                     `json:"message"`
}

// Refused reports whether the API server would turn the request down.
func (r Result) Refused() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Action == configv1alpha1.ActionDeny })
}

// Reviewer compiles the catalogue.
func (c *Catalogue) Reviewer() (*Reviewer, error) {
	enabled, err := metav1.LabelSelectorAsSelector(render.EnabledNamespaces())
	if err != nil {
		return nil, err
	}
	mutator, err := compileProgram(c.program)
	if err != nil {
		return nil, fmt.Errorf("compiling the mutations: %w", err)
	}
	condition := mutator.compiler.CompileCondition([]plugincel.ExpressionAccessor{&matchconditions.MatchCondition{Expression: render.Schedulable}},
		plugincel.OptionalVariableDeclarations{}, environment.NewExpressions)
	r := &Reviewer{
		enabled:     enabled,
		schedulable: matchconditions.NewMatcher(condition, new(registrationv1.Ignore), "policy", "mutate", "schedulable"),
		mutator:     mutator,
		authorizer:  allowAll,
	}
	for _, rule := range c.guards {
		g, err := compileGuard(rule)
		if err != nil {
			return nil, fmt.Errorf("compiling rule %q: %w", rule.Name, err)
		}
		r.guards = append(r.guards, g)
	}
	return r, nil
}

func compileGuard(rule configv1alpha1.Validation) (guard, error) {
	spec := render.Guard(rule).Spec
	withAuthorizer := plugincel.OptionalVariableDeclarations{HasAuthorizer: true}
	compiler, err := newCompiler(spec.Variables, withAuthorizer)
	if err != nil {
		return guard{}, err
	}
	conditions := make([]plugincel.ExpressionAccessor, len(spec.Validations))
	messages := make([]plugincel.ExpressionAccessor, len(spec.Validations))
	for i, v := range spec.Validations {
		conditions[i] = &validating.ValidationCondition{Expression: v.Expression, Message: v.Message}
		if v.MessageExpression != "" {
			messages[i] = &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}
		}
	}
	check := compiler.CompileCondition(conditions, withAuthorizer, environment.NewExpressions)
	explain := compiler.CompileCondition(messages, plugincel.OptionalVariableDeclarations{}, environment.NewExpressions)
	faults := append(check.CompilationErrors(), explain.CompilationErrors()...)
	var matcher matchconditions.Matcher
	for _, c := range spec.MatchConditions { // one at most
		when := compiler.CompileCondition([]plugincel.ExpressionAccessor{new(matchconditions.MatchCondition(c))}, withAuthorizer, environment.NewExpressions)
		matcher, faults = matchconditions.NewMatcher(when, spec.FailurePolicy, "policy", "validate", rule.Name), append(faults, when.CompilationErrors()...)
	}
	return guard{
		rule:       rule,
		operations: spec.MatchConstraints.ResourceRules[0].Operations,
		validator:  validating.NewValidator(check, matcher, plugincel.NewCondition(nil), explain, spec.FailurePolicy, nil),
	}, errors.Join(faults...)
}

// Applies reports whether the rules apply in the namespace.
func (r *Reviewer) Applies(namespace *corev1.Namespace) bool {
	return namespace != nil && r.enabled.Matches(labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name}))
}

// Review mutates and then judges the request's object. Objects of other kinds
// than the rules can name, or in other namespaces, pass unchanged.
func (r *Reviewer) Review(ctx context.Context, request Request) Result {
	result := Result{Object: request.Object}
	kind, known := kinds.Named(request.Object.GetKind())
	if !known || kind.GroupVersionKind() != request.Object.GroupVersionKind() || !kind.ClusterScoped && !r.Applies(request.Namespace) {
		return result
	}
	attributes := request.attributes(kind)
	if kind == kinds.Pod && request.OldObject == nil && r.schedulable.Match(ctx, attributes, nil, nil).Matches {
		result = r.mutate(ctx, admissionRequest(attributes), request)
		attributes.UpdateObject(result.Object)
	}
	for _, g := range r.guards {
		if slices.Contains(g.rule.Kinds, kind.Name()) && slices.Contains(g.operations, registrationv1.OperationType(attributes.GetOperation())) {
			result.Findings = append(result.Findings, g.judge(ctx, attributes, request.Namespace, r.authorizer)...)
		}
	}
	return result
}

func (r *Reviewer) mutate(ctx context.Context, about *admissionv1.AdmissionRequest, request Request) Result {
	encoded, err := r.mutator.evaluate(ctx, about, request.Object, request.Namespace)
	if encoded == nil {
		return Result{Object: request.Object, MutationError: err}
	}
	patched, err := applyPatch(request.Object, encoded)
	if err != nil {
		return Result{Object: request.Object, MutationError: err}
	}
	return Result{Object: patched, Patch: encoded}
}

var allowAll = authorizer.AuthorizerFunc(func(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
	return authorizer.DecisionAllow, "", nil
})

func (g guard) judge(ctx context.Context, attributes *admission.VersionedAttributes, namespace *corev1.Namespace, rights authorizer.AuthorizerFunc) []Finding {
	var findings []Finding
	verdict := g.validator.Validate(ctx, attributes.GetResource(), attributes, nil, namespace, celconfig.RuntimeCELCostBudget, rights)
	for _, decision := range verdict.Decisions {
		if decision.Action != validating.ActionDeny {
			continue
		}
		if decision.Evaluation == validating.EvalError {
			decision.Message = "the rule cannot be evaluated: " + cause(decision.Message).Error()
		}
		findings = append(findings, Finding{Rule: g.rule.Name, Action: g.rule.Action, Message: decision.Message})
	}
	return findings
}

func (r Request) attributes(kind kinds.Kind) *admission.VersionedAttributes {
	operation, old, namespace := admission.Create, runtime.Object(nil), ""
	if r.OldObject != nil {
		operation, old = admission.Update, r.OldObject
	}
	if r.Namespace != nil {
		namespace = r.Namespace.Name
	}
	return &admission.VersionedAttributes{
		Attributes: admission.NewAttributesRecord(r.Object, old, kind.GroupVersionKind(), namespace, r.Object.GetName(), kind.Resource, "",
			operation, nil, true, &user.DefaultInfo{Name: "stencil:reviewer", Groups: []string{user.AllAuthenticated}}),
		VersionedKind:      kind.GroupVersionKind(),
		VersionedObject:    admission.NewLazyObject(r.Object),
		VersionedOldObject: admission.NewLazyObject(old),
	}
}

func admissionRequest(a *admission.VersionedAttributes) *admissionv1.AdmissionRequest {
	return plugincel.CreateAdmissionRequest(a, metav1.GroupVersionResource(a.GetResource()), metav1.GroupVersionKind(a.VersionedKind))
}

// cause drops the generated expression that the API server's evaluator quotes in
// full at the start of an error.
func cause(message string) error {
	if _, after, found := strings.Cut(message, "' resulted in error: "); found {
		message = after
	}
	return errors.New(message)
}
