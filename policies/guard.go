package policies

import (
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/policies/internal/render"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// guard is a policy and its binding, compiled as the API server compiles them.
type guard struct {
	render.Guard
	namespaces, objects labels.Selector
	validator           validating.Validator
}

func compileGuard(rule render.Guard) (*guard, error) {
	spec := rule.Policy().Spec
	withAuthorizer := plugincel.OptionalVariableDeclarations{HasAuthorizer: true}
	compiler, err := newCompiler(spec.Variables, withAuthorizer)
	if err != nil {
		return nil, err
	}
	var faults []error
	compile := func(expressions []plugincel.ExpressionAccessor, declarations plugincel.OptionalVariableDeclarations) plugincel.ConditionEvaluator {
		compiled := compiler.CompileCondition(expressions, declarations, environment.NewExpressions)
		faults = append(faults, compiled.CompilationErrors()...)
		return metered{compiled}
	}
	conditions := make([]plugincel.ExpressionAccessor, len(spec.Validations))
	messages := make([]plugincel.ExpressionAccessor, len(spec.Validations))
	for i, v := range spec.Validations {
		conditions[i] = &validating.ValidationCondition{Expression: v.Expression, Message: v.Message}
		if v.MessageExpression != "" {
			messages[i] = &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}
		}
	}
	var matcher matchconditions.Matcher
	for _, c := range spec.MatchConditions { // one at most
		when := compile([]plugincel.ExpressionAccessor{new(matchconditions.MatchCondition(c))}, withAuthorizer)
		matcher = matchconditions.NewMatcher(when, spec.FailurePolicy, "policy", "validate", rule.Name)
	}
	g := &guard{Guard: rule, validator: validating.NewValidator(compile(conditions, withAuthorizer), matcher,
		plugincel.NewCondition(nil), compile(messages, plugincel.OptionalVariableDeclarations{}), spec.FailurePolicy, nil)}

	match := rule.Binding().Spec.MatchResources
	var namespacesErr, objectsErr error
	g.namespaces, namespacesErr = metav1.LabelSelectorAsSelector(match.NamespaceSelector)
	g.objects, objectsErr = metav1.LabelSelectorAsSelector(match.ObjectSelector)
	return g, errors.Join(append(faults, namespacesErr, objectsErr)...)
}

// matches does the API server's work before any CEL runs.
func (g *guard) matches(r *review) bool {
	if !slices.ContainsFunc(g.Judges, func(k kinds.Kind) bool { return k.GroupKind() == r.kind.GroupKind() }) ||
		!slices.Contains(g.Operations, registrationv1.OperationType(r.operation())) {
		return false
	}
	selects := func(o client.Object) bool { return o != nil && g.objects.Matches(labels.Set(o.GetLabels())) }
	return (r.namespaceLabels == nil || g.namespaces.Matches(r.namespaceLabels)) && (selects(r.Object) || selects(r.OldObject))
}

func (g *guard) judge(ctx context.Context, r *review, attributes *admission.VersionedAttributes) []Finding {
	if !g.matches(r) {
		return nil
	}
	var findings []Finding
	verdict := g.validator.Validate(ctx, attributes.GetResource(), attributes, nil, r.Namespace, celconfig.RuntimeCELCostBudget, r.authorizer())
	for i, decision := range verdict.Decisions {
		if decision.Action != validating.ActionDeny {
			continue
		}
		finding := Finding{Rule: g.Name, Action: g.Action, Message: decision.Message, check: i}
		if decision.Evaluation == validating.EvalError {
			finding.Message, finding.check = "the rule cannot be evaluated: "+cause(decision.Message).Error(), -1
		}
		findings = append(findings, finding)
	}
	return findings
}

// metered adds what an evaluator spends to the counter in its context.
type metered struct{ plugincel.ConditionEvaluator }

type costKey struct{}

func (m metered) ForInput(ctx context.Context, attributes *admission.VersionedAttributes, request *admissionv1.AdmissionRequest,
	bindings plugincel.OptionalVariableBindings, namespace *corev1.Namespace, budget int64,
) ([]plugincel.EvaluationResult, int64, error) {
	results, left, err := m.ConditionEvaluator.ForInput(ctx, attributes, request, bindings, namespace, budget)
	if cost, ok := ctx.Value(costKey{}).(*int64); ok {
		*cost += budget - max(left, 0)
	}
	return results, left, err
}
