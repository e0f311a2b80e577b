package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// Enforce returns the policies and bindings of the guards.
//
// Each policy that matches a new pod costs the API server more than a short when
// does. So the guards that are Joined judge new pods in one policy for each action,
// where a message starts with its rule's name, and all else in their own.
func Enforce(guards []Guard) (objects []runtime.Object) {
	byAction := map[configv1alpha1.GuardAction][]Guard{}
	for _, g := range guards {
		policy := g.Policy()
		if i := slices.IndexFunc(g.Judges, kinds.Kind.IsPod); i >= 0 && g.Joined {
			byAction[g.Action] = append(byAction[g.Action], g)
			policy.Spec.MatchConstraints.ResourceRules[i].Operations = []registrationv1.OperationType{registrationv1.Update}
		}
		objects = append(objects, policy, g.Binding())
	}
	for _, action := range slices.Sorted(maps.Keys(byAction)) {
		joined := join(byAction[action])
		policy, binding := joined.Policy(), joined.Binding()
		policy.Name = "stencil-new-pods-" + string(action)
		binding.Name, binding.Spec.PolicyName = policy.Name, policy.Name
		objects = append(objects, policy, binding)
	}
	return objects
}

// join takes guards that have a when, and that judge both the creation and the update of pods.
func join(guards []Guard) Guard {
	joined := Guard{Judges: []kinds.Kind{kinds.Pod}}
	joined.Action, joined.Operations = guards[0].Action, []registrationv1.OperationType{registrationv1.Create}
	var whens []string
	for _, g := range guards {
		g.When = unless(g.When, g.Exceptions, inGuard(joined.Judges))
		whens = append(whens, "("+expr.Replace(g.When, map[string]string{"variables." + PodTemplateVariable: "object"})+")")
		rule := rewritten(g.Validation, func(source string) string {
			return expr.Rewrite(source, func(name string) string {
				if name == "variables."+PodTemplateVariable {
					return "dyn(object)"
				}
				return strings.Replace(name, "variables.", "variables."+variablePrefix(g.Name), 1)
			})
		})
		for _, v := range rule.Variables {
			joined.Variables = append(joined.Variables, configv1alpha1.Variable{Name: variablePrefix(g.Name) + v.Name, Expression: v.Expression})
		}
		for _, c := range rule.Checks {
			c.Expression = fmt.Sprintf("!(%s) || (%s)", rule.When, c.Expression)
			c.Message = "rule " + g.Name + ": " + cmp.Or(c.Message, "a check fails")
			if c.MessageExpression != "" {
				c.MessageExpression = fmt.Sprintf("%s + (%s)", expr.Quote("rule "+g.Name+": "), c.MessageExpression)
			}
			joined.Checks = append(joined.Checks, c)
		}
	}
	joined.When = strings.Join(whens, " || ")
	return joined
}
