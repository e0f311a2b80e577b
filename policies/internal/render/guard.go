package render

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/internal/kinds"
)

// PodTemplateVariable is predefined in validations.
const PodTemplateVariable = "podTemplate"

// OldPrefix starts the names of generated variables that describe the old object.
const OldPrefix = "old_"

// Guard returns the policy for a validation.
func Guard(rule configv1alpha1.Validation) *registrationv1.ValidatingAdmissionPolicy {
	operations := rule.Operations
	if len(operations) == 0 {
		operations = []registrationv1.OperationType{registrationv1.Create, registrationv1.Update}
	}
	variables := rule.Variables
	if reads(rule, "variables."+PodTemplateVariable) {
		variables = slices.Concat([]configv1alpha1.Variable{{Name: PodTemplateVariable, Expression: podTemplate(rule.Kinds)}}, variables)
	}
	ratchet := slices.Contains(operations, registrationv1.Update) && !reads(rule, "oldObject")

	policy := validatingPolicy(GuardName(rule.Name), constraints(rule.Kinds, operations...))
	if rule.IncludeStatus {
		for i := range policy.Spec.MatchConstraints.ResourceRules {
			r := &policy.Spec.MatchConstraints.ResourceRules[i]
			r.Resources = append(r.Resources, r.Resources[0]+"/status")
		}
	}
	if rule.When != "" {
		policy.Spec.MatchConditions = []registrationv1.MatchCondition{{Name: "when", Expression: matchCondition(rule, ratchet)}}
	}
	for _, v := range variables {
		policy.Spec.Variables = append(policy.Spec.Variables, registrationv1.Variable{Name: v.Name, Expression: now(v.Expression)})
		if ratchet {
			policy.Spec.Variables = append(policy.Spec.Variables, registrationv1.Variable{Name: OldPrefix + v.Name, Expression: before(v.Expression)})
		}
	}
	for _, check := range rule.Checks {
		policy.Spec.Validations = append(policy.Spec.Validations, validation(check, ratchet))
	}
	return policy
}

// GuardName is the name of a validation's policy and binding.
func GuardName(rule string) string { return "stencil-guard-" + rule }

// matchCondition spells out the pod template, since it can have no variables.
func matchCondition(rule configv1alpha1.Validation, ratchet bool) string {
	when := expr.Rewrite(rule.When, func(name string) string {
		if name == "variables."+PodTemplateVariable {
			return "(" + podTemplate(rule.Kinds) + ")"
		}
		return name
	})
	if ratchet {
		return fmt.Sprintf("(%s) &&\n!(request.operation == 'UPDATE' && has(oldObject.metadata.deletionTimestamp))", when)
	}
	return "bool(" + when + ")"
}

func validation(check configv1alpha1.Check, ratchet bool) registrationv1.Validation {
	// The API server wants expressions whose type it knows without a schema.
	v := registrationv1.Validation{Expression: "bool(" + now(check.Expression) + ")", Message: check.Message}
	if check.MessageExpression != "" {
		v.MessageExpression = "string(" + now(check.MessageExpression) + ")"
	}
	if !ratchet {
		return v
	}
	// A message names the offending value, so the same message means the same
	// fault. An object on its way out passes even if the rule fails to evaluate.
	sameFault := "!(" + before(check.Expression) + ")"
	if check.MessageExpression != "" {
		sameFault += fmt.Sprintf(" && (%s) == (%s)", before(check.MessageExpression), now(check.MessageExpression))
	}
	v.Expression = fmt.Sprintf("(%s) ||\nrequest.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || %s)", now(check.Expression), sameFault)
	return v
}

// now tidies an expression.
func now(source string) string {
	return expr.Rewrite(source, func(name string) string { return name })
}

// before turns an expression about the object into one about the old object.
func before(source string) string {
	return expr.Rewrite(source, func(name string) string {
		if name == "object" {
			return "oldObject"
		}
		return strings.Replace(name, "variables.", "variables."+OldPrefix, 1)
	})
}

func reads(rule configv1alpha1.Validation, name string) bool {
	return expr.Reads(rule.When, name) || slices.ContainsFunc(rule.Variables, func(v configv1alpha1.Variable) bool {
		return expr.Reads(v.Expression, name)
	}) || slices.ContainsFunc(rule.Checks, func(c configv1alpha1.Check) bool {
		return expr.Reads(c.Expression, name) || expr.Reads(c.MessageExpression, name)
	})
}

// podTemplate gives the pod template of an object of any of the kinds.
func podTemplate(names []string) string {
	first, _ := kinds.Named(names[0])
	source := "dyn(object)" + first.PodTemplate
	for _, name := range names[1:] {
		if kind, _ := kinds.Named(name); kind.PodTemplate != first.PodTemplate {
			source = fmt.Sprintf("request.kind.kind == %s ? dyn(object)%s : %s", expr.Quote(name), kind.PodTemplate, source)
		}
	}
	return source
}
