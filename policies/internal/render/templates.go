package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// PodTemplateVariable is predefined in validations.
const PodTemplateVariable = "podTemplate"

// Generated names have an underscore, which no rule's own variable has.
const (
	allTemplatesVariable = "pod_templates"
	eachTemplate         = "template_"
)

// MaxExpression is the longest that the API server's CEL parses, in characters.
const MaxExpression = 100_000

// prepared is a validation as it will run.
type prepared struct {
	configv1alpha1.Validation
	// predefined gives it its pod templates, if it reads any.
	predefined []configv1alpha1.Variable
	// faults has, for each check that goes template by template, the list of its messages.
	faults map[int]string
}

// byTemplate reports whether the guard judges each of an object's pod templates by itself.
func (g Guard) byTemplate() bool {
	return Reads(g.Validation, "variables."+PodTemplateVariable) && slices.ContainsFunc(g.Judges, func(k kinds.Kind) bool { return !k.IsWorkload() })
}

// prepare writes the pod templates and the exceptions into the rule.
func (g Guard) prepare() prepared {
	p, labelled := prepared{Validation: g.Validation}, inGuard(g.Judges)
	switch {
	case g.byTemplate():
		p, labelled = forEachTemplate(g.Validation, unless(g.among, g.Exceptions, inTemplate)), inObject
		p.predefined = []configv1alpha1.Variable{{Name: allTemplatesVariable, Expression: allTemplates(g.Judges)}}
	case Reads(g.Validation, "variables."+PodTemplateVariable):
		p.predefined = []configv1alpha1.Variable{{Name: PodTemplateVariable, Expression: byKind(g.Judges, func(k kinds.Kind) string {
			return strings.TrimSuffix("dyn(object)."+string(k.PodTemplates[0]), ".")
		})}}
	}
	p.When = unless(p.When, g.Exceptions, labelled)
	return p
}

// forEachTemplate has each check that reads the pod template hold for all that meet a
// condition, if there is one. Variables that depend on the template are written out
// where they are read, so that one is still evaluated only if it is needed.
func forEachTemplate(rule configv1alpha1.Validation, among string) prepared {
	written := map[string]string{"variables." + PodTemplateVariable: eachTemplate}
	var independent []configv1alpha1.Variable
	for _, v := range rule.Variables {
		if source := expr.Replace(v.Expression, written); expr.Reads(source, eachTemplate) {
			// Variables that double each other's length would fill the memory. One cut here is refused for its length.
			written["variables."+v.Name] = "(" + source[:min(len(source), 4*MaxExpression)] + ")"
		} else {
			independent = append(independent, v)
		}
	}
	rule.Variables = independent
	p := prepared{Validation: rewritten(rule, func(source string) string { return expr.Replace(source, written) }), faults: map[int]string{}}

	judged := "variables." + allTemplatesVariable
	if expr.Reads(p.When, eachTemplate) {
		judged = fmt.Sprintf("%s.filter(%s, %s)", judged, eachTemplate, p.When)
		p.When = "size(" + judged + ") > 0"
	}
	if among != "" {
		judged = fmt.Sprintf("%s.filter(%s, %s)", judged, eachTemplate, among)
	}
	for i, c := range p.Checks {
		if !expr.Reads(c.Expression, eachTemplate) && !expr.Reads(c.MessageExpression, eachTemplate) {
			continue
		}
		p.Checks[i].Expression = fmt.Sprintf("%s.all(%s, %s)", judged, eachTemplate, c.Expression)
		p.faults[i] = fmt.Sprintf("%s.map(%s, !(%s), string(%s))", judged, eachTemplate, c.Expression, cmp.Or(c.MessageExpression, "''"))
		if c.MessageExpression != "" {
			p.Checks[i].MessageExpression = p.faults[i] + ".min()" // A map's templates come in no fixed order.
		}
	}
	return p
}

// allTemplates gives the list of pod templates in an object of any of the kinds.
func allTemplates(of []kinds.Kind) string {
	return byKind(of, func(k kinds.Kind) string {
		if len(k.PodTemplates) == 0 {
			return "dyn([])"
		}
		lists := make([]string, len(k.PodTemplates))
		for i, path := range k.PodTemplates {
			lists[i] = templatesAt("dyn(object)", path.Legs())
		}
		return "dyn(" + strings.Join(lists, " + ") + ")"
	})
}

// templatesAt gives the list of what is found along a path, any part of which may be missing.
func templatesAt(from string, legs [][]string) string {
	found := "optional.of(" + from + ")"
	if len(legs[0]) > 0 {
		found = from + selection(legs[0])
	}
	if len(legs) == 1 {
		return "[" + found + "].map(o_, o_.hasValue(), o_.value())" // CEL's checker panics at the shorter [?x], if x is dyn.
	}
	key, item := fmt.Sprintf("key%d_", len(legs)), fmt.Sprintf("item%d_", len(legs))
	// The CEL of Kubernetes 1.34 cannot flatten a list of lists, but it can merge maps.
	return fmt.Sprintf("dyn(%s.orValue([])).transformMapEntry(%s, %s, %s.transformMapEntry(i_, t_, {string(%[2]s) + '/' + string(i_): t_})).transformList(k_, t_, t_)",
		found, key, item, templatesAt("dyn("+item+")", legs[1:]))
}

// selection selects fields that may be missing. An index takes any name, also one that CEL reserves.
func selection(fields []string) (source string) {
	for _, field := range fields {
		source += "[?" + expr.Quote(field) + "]"
	}
	return source
}

// byKind chooses among expressions by the request's kind. Pods are by far the
// most frequent, so they are tried first.
func byKind(of []kinds.Kind, sourceFor func(kinds.Kind) string) string {
	of = slices.Clone(of)
	if i := slices.IndexFunc(of, kinds.Kind.IsPod); i > 0 {
		of[0], of[i] = of[i], of[0]
	}
	last := sourceFor(of[len(of)-1])
	source := last
	for _, k := range slices.Backward(of) {
		if sourceFor(k) == last {
			continue
		}
		is := "request.kind.kind == " + expr.Quote(k.Kind)
		if slices.ContainsFunc(of, func(other kinds.Kind) bool { return other.Kind == k.Kind && other.Group != k.Group }) {
			is += " && request.kind.group == " + expr.Quote(k.Group)
		}
		source = fmt.Sprintf("%s ? %s : %s", is, sourceFor(k), source)
	}
	return source
}
