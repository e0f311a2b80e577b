package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// OldPrefix starts the names of generated variables that describe the old object.
const OldPrefix = "old_"

// GuardPrefix, before a validation's name, names its policy and its binding.
const GuardPrefix = "stencil-guard-"

// Guard is a validation whose kinds are known, and whose settings have become literals.
type Guard struct {
	configv1alpha1.Validation
	// Judges are its kinds.
	Judges []kinds.Kind
	// Joined lets it share a policy for new pods: see Enforce.
	Joined bool

	// among, if set, picks the pod templates to judge.
	among string
}

// NewGuard prepares a validation.
func NewGuard(rule configv1alpha1.Validation, custom kinds.Set, aliases []string) Guard {
	settings := literals(rule.Settings, aliases)
	g := Guard{Validation: rewritten(rule, func(source string) string { return expr.Replace(source, settings) })}
	if len(g.Operations) == 0 {
		g.Operations = []registrationv1.OperationType{registrationv1.Create, registrationv1.Update}
	}
	for _, name := range rule.Kinds {
		g.Judges = append(g.Judges, KindIn(rule, name, custom))
	}
	return g
}

// KindIn returns one of a rule's kinds, with the pod templates that the rule gives it.
func KindIn(rule configv1alpha1.Validation, name string, custom kinds.Set) kinds.Kind {
	kind, _ := custom.Named(name)
	if len(rule.PodTemplates) > 0 && !kinds.Scheme.Recognizes(kind.GroupVersionKind()) {
		kind.PodTemplates = nil
		for _, path := range rule.PodTemplates {
			kind.PodTemplates = append(kind.PodTemplates, kinds.Path(path))
		}
	}
	return kind
}

func rewritten(rule configv1alpha1.Validation, rewrite func(source string) string) configv1alpha1.Validation {
	rule.When, rule.Variables, rule.Checks = rewrite(rule.When), slices.Clone(rule.Variables), slices.Clone(rule.Checks)
	for i, v := range rule.Variables {
		rule.Variables[i].Expression = rewrite(v.Expression)
	}
	for i, c := range rule.Checks {
		rule.Checks[i].Expression, rule.Checks[i].MessageExpression = rewrite(c.Expression), rewrite(c.MessageExpression)
	}
	return rule
}

// Policy returns the guard's policy.
func (g Guard) Policy() *registrationv1.ValidatingAdmissionPolicy {
	rule := g.prepare()
	ratchet := slices.Contains(g.Operations, registrationv1.Update) && !Reads(rule.Validation, "oldObject")

	policy := validatingPolicy(GuardPrefix+rule.Name, constraints(g.Judges, g.Operations...))
	if rule.IncludeStatus {
		for i := range policy.Spec.MatchConstraints.ResourceRules {
			r := &policy.Spec.MatchConstraints.ResourceRules[i]
			r.Resources = append(r.Resources, r.Resources[0]+"/status")
		}
	}
	if rule.When != "" {
		policy.Spec.MatchConditions = []registrationv1.MatchCondition{{Name: "when", Expression: matchCondition(rule.When, rule.predefined, ratchet)}}
	}
	for _, v := range slices.Concat(rule.predefined, rule.Variables) {
		policy.Spec.Variables = append(policy.Spec.Variables, registrationv1.Variable{Name: v.Name, Expression: now(v.Expression)})
		if ratchet {
			policy.Spec.Variables = append(policy.Spec.Variables, registrationv1.Variable{Name: OldPrefix + v.Name, Expression: before(v.Expression)})
		}
	}
	for i, check := range rule.Checks {
		policy.Spec.Validations = append(policy.Spec.Validations, validation(check, rule.faults[i], ratchet))
	}
	return policy
}

// Binding returns the binding that puts the guard's policy in force.
func (g Guard) Binding() *registrationv1.ValidatingAdmissionPolicyBinding {
	actions := map[configv1alpha1.GuardAction]registrationv1.ValidationAction{
		configv1alpha1.ActionDeny:  registrationv1.Deny,
		configv1alpha1.ActionWarn:  registrationv1.Warn,
		configv1alpha1.ActionAudit: registrationv1.Audit,
	}
	match := enabled()
	// With the selector, a rule on Namespaces would miss those that are not enabled.
	if !slices.ContainsFunc(g.Judges, func(k kinds.Kind) bool { return !k.ClusterScoped }) {
		match = everything()
	}
	match.ObjectSelector = cmp.Or(g.ObjectSelector, match.ObjectSelector)
	return validatingBinding(GuardPrefix+g.Name, actions[g.Action], match)
}

// matchCondition binds the predefined variables by itself, since it can read none.
func matchCondition(when string, predefined []configv1alpha1.Variable, ratchet bool) string {
	for _, v := range predefined {
		if name := "variables." + v.Name; expr.Reads(when, name) {
			when = fmt.Sprintf("[%s].all(%s_, %s)", v.Expression, v.Name, expr.Replace(when, map[string]string{name: v.Name + "_"}))
		}
	}
	if ratchet {
		return fmt.Sprintf("(%s) &&\n!(request.operation == 'UPDATE' && has(oldObject.metadata.deletionTimestamp))", when)
	}
	return "bool(" + when + ")"
}

func validation(check configv1alpha1.Check, faults string, ratchet bool) registrationv1.Validation {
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
	if faults != "" {
		sameFault = fmt.Sprintf("[%s].all(old_, [%s].all(new_, size(new_) <= size(old_) && new_.all(m_, m_ in old_)))", before(faults), now(faults))
	} else if check.MessageExpression != "" {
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

// Reads reports whether any of a rule's CEL reads a name.
func Reads(rule configv1alpha1.Validation, name string) bool {
	return slices.ContainsFunc(Sources(rule), func(source string) bool { return expr.Reads(source, name) })
}

// Sources returns all of a rule's CEL.
func Sources(rule configv1alpha1.Validation) []string {
	sources := []string{rule.When}
	for _, v := range rule.Variables {
		sources = append(sources, v.Expression)
	}
	for _, c := range rule.Checks {
		sources = append(sources, c.Expression, c.MessageExpression)
	}
	return sources
}
