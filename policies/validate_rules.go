package policies

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
	"github.com/stencil-scheduler/stencil/policies/internal/rules"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

var variableName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9]*$`)

func (v *validator) name(name string) {
	switch path := field.NewPath("name"); {
	case len(validation.IsDNS1035Label(name)) > 0:
		v.failf(path, "must be 1 to 63 lower-case letters, digits and dashes, and start with a letter")
	case v.names[name]:
		v.failf(path, "another rule has this name")
	}
	v.names[name] = true
}

// identifier checks the name of a variable or a setting, and adds it to those taken.
func (v *validator) identifier(path *field.Path, name string, taken sets.Set[string]) {
	if !variableName.MatchString(name) || taken.Has(name) || reserved(name) {
		v.failf(path.Child("name"), "%q must be letters and digits, start with a letter, and not be in use", name)
	}
	taken.Insert(name)
}

// reserved reports whether CEL keeps the word for itself.
func reserved(word string) bool {
	return slices.Contains(strings.Fields(`true false null in as break const continue else for function
		if import let loop package namespace return var void while`), word)
}

// declarations checks all about a rule's variables and settings but the variables' CEL.
func (v *validator) declarations(variables []configv1alpha1.Variable, settings []configv1alpha1.Setting) {
	taken := sets.New(render.PodTemplateVariable)
	for i, variable := range variables {
		v.identifier(field.NewPath("variables").Index(i), variable.Name, taken)
	}
	taken = sets.New(render.AliasesSetting)
	for i, setting := range settings {
		path := field.NewPath("settings").Index(i)
		v.identifier(path, setting.Name, taken)
		if _, known := settingTypes[setting.Type]; known {
			v.setting(path.Child("value"), setting)
		} else {
			oneOf(v, path.Child("type"), setting.Type, slices.Sorted(maps.Keys(settingTypes))[1:]...)
		}
	}
}

func (v *validator) provide(scope *expr.Scope, settings []configv1alpha1.Setting) {
	v.report(nil, scope.Provide("settings."+render.AliasesSetting, cel.ListType(cel.StringType)))
	for _, setting := range settings {
		v.report(nil, scope.Provide("settings."+setting.Name, celTypeOf(setting)))
	}
}

func (v *validator) declare(scope *expr.Scope, variables []configv1alpha1.Variable) {
	for i, variable := range variables {
		v.report(field.NewPath("variables").Index(i).Child("expression"), scope.Declare(variable.Name, variable.Expression))
	}
}

func (v *validator) use(use configv1alpha1.Use) {
	before := len(v.faults)
	rule, shipped := rules.Named(use.Name, rules.All())
	_, inPack := rules.Named(use.Name, rules.Pack())
	switch {
	case !shipped:
		v.failf(field.NewPath("name"), "is no built-in guard, and the pack has only %s", strings.Join(Usable(), ", "))
		return
	case !inPack && rule.Validation == nil:
		v.failf(field.NewPath("name"), "a built-in mutation takes no exceptions or settings")
		return
	}
	v.name(use.Name)
	if !inPack && len(use.Settings) > 0 {
		v.failf(field.NewPath("settings"), "a built-in guard takes none")
	}
	v.overrides(rule, use.Settings)
	v.exceptions(use.Exceptions, rule.Validation != nil)
	switch path := field.NewPath("action"); {
	case use.Action == "":
	case rule.Validation == nil:
		v.failf(path, "a mutation takes none")
	default:
		oneOf(v, path, use.Action, actions...)
	}
	if len(v.faults) == before {
		v.compiles(adjusted(rule, use))
	}
}

func (v *validator) mutation(rule configv1alpha1.Mutation) {
	before := len(v.faults)
	v.name(rule.Name)
	v.declarations(rule.Variables, rule.Settings)
	v.exceptions(rule.Exceptions, false)
	if len(rule.Labels) == 0 && len(rule.Annotations) == 0 && rule.Patch == "" {
		v.failf(nil, "needs labels, annotations or a patch")
	}
	scope, err := expr.MutationScope()
	if v.report(nil, err); len(v.faults) > before {
		return
	}
	v.provide(scope, rule.Settings)
	v.declare(scope, rule.Variables)
	if rule.When != "" {
		v.report(field.NewPath("when"), scope.Bool(rule.When))
	}
	v.metadata(field.NewPath("labels"), scope, rule.Labels)
	v.metadata(field.NewPath("annotations"), scope, rule.Annotations)
	if rule.Patch != "" {
		v.report(field.NewPath("patch"), scope.Patch(rule.Patch))
	}
	if len(v.faults) == before {
		v.compiles(configv1alpha1.RuleFile{Mutation: &rule})
	}
}

func (v *validator) metadata(path *field.Path, scope *expr.Scope, values map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if faults := validation.IsQualifiedName(key); len(faults) > 0 {
			v.failf(path, "key %q: %s", key, faults[0])
			continue
		}
		v.report(path.Key(key), scope.Text(values[key]))
	}
}

func (v *validator) validation(rule configv1alpha1.Validation) {
	before := len(v.faults)
	v.name(rule.Name)
	v.declarations(rule.Variables, rule.Settings)
	v.exceptions(rule.Exceptions, true)
	v.match(rule)
	if rule.Action != "" {
		oneOf(v, field.NewPath("action"), rule.Action, actions...)
	}
	for i, check := range rule.Checks {
		if strings.TrimSpace(check.Message+check.MessageExpression) == "" || strings.ContainsAny(strings.TrimSpace(check.Message), "\r\n") {
			v.failf(field.NewPath("checks").Index(i), "needs a message of one line, or a messageExpression")
		}
	}
	// Most faults would repeat for each kind, so stop at the first that has any.
	for _, name := range rule.Kinds {
		if len(v.faults) == before {
			v.checks(rule, render.KindIn(rule, name, v.cfg.Kinds))
		}
	}
	if len(v.faults) == before {
		v.compiles(configv1alpha1.RuleFile{Validation: &rule})
	}
}

// match checks what says which requests a validation judges.
func (v *validator) match(rule configv1alpha1.Validation) {
	if len(rule.Kinds) == 0 || len(rule.Checks) == 0 {
		v.failf(nil, "needs kinds and checks")
	}
	for i, name := range rule.Kinds {
		_, err := kinds.Resolve(name, v.cfg.Kinds.Find)
		v.report(field.NewPath("kinds").Index(i), err)
	}
	for i, operation := range rule.Operations {
		oneOf(v, field.NewPath("operations").Index(i), operation, registrationv1.Create, registrationv1.Update)
	}
	if len(sets.New(rule.Kinds...)) < len(rule.Kinds) || len(sets.New(rule.Operations...)) < len(rule.Operations) {
		v.failf(nil, "names a kind or an operation twice")
	}
	for i, path := range rule.PodTemplates {
		mayHave := func(name string) bool {
			kind, _ := v.cfg.Kinds.Named(name)
			return kind.MayHave(kinds.Path(path))
		}
		switch at := field.NewPath("podTemplates").Index(i); {
		case !kinds.Path(path).Valid():
			v.failf(at, "%q is not of the form spec.workers[*].template", path)
		case !slices.ContainsFunc(rule.Kinds, mayHave):
			v.failf(at, "none of the rule's custom kinds has %s", path)
		}
	}
	_, err := metav1.LabelSelectorAsSelector(rule.ObjectSelector)
	v.report(field.NewPath("objectSelector"), err)
}

func (v *validator) checks(rule configv1alpha1.Validation, kind kinds.Kind) {
	const template = "variables." + render.PodTemplateVariable
	scope, err := expr.ValidationScope(kind)
	switch {
	case err != nil || !render.Reads(rule, template):
	case len(kind.PodTemplates) == 0:
		err = fmt.Errorf("it reads %s, but no pod template is known in a %s; podTemplates can name those of a custom kind", template, kind.Kind)
	case kind.IsWorkload():
		err = scope.Declare(render.PodTemplateVariable, strings.TrimSuffix("object."+string(kind.PodTemplates[0]), "."))
	default:
		err = scope.ProvideTemplate(template)
	}
	if err != nil {
		v.report(nil, err)
		return
	}
	before := len(v.faults)
	v.provide(scope, rule.Settings)
	if path := field.NewPath("when"); expr.Reads(rule.When, "namespaceObject") {
		v.failf(path, "cannot read namespaceObject; move that part into the checks")
	} else if rule.When != "" {
		v.report(path, scope.Bool(rule.When))
	}
	v.declare(scope, rule.Variables)
	for i, check := range rule.Checks {
		at := field.NewPath("checks").Index(i)
		v.report(at.Child("expression"), scope.Bool(check.Expression))
		if check.MessageExpression != "" {
			v.report(at.Child("messageExpression"), scope.Text(check.MessageExpression))
		}
	}
	for _, fault := range v.faults[before:] {
		fault.Err = fmt.Errorf("%w (for a %s)", fault.Err, kind.Kind)
	}
}

// compiles tries the CEL that is generated for a rule, which may pass a limit that its parts kept.
func (v *validator) compiles(rule configv1alpha1.RuleFile) {
	var err error
	if rule.Mutation != nil {
		_, err = compileProgram(render.Join([]configv1alpha1.Mutation{*rule.Mutation}, v.cfg.Aliases))
	} else {
		_, err = compileGuard(render.NewGuard(*rule.Validation, v.cfg.Kinds.WithOperators(), v.cfg.Aliases))
	}
	if err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		v.failf(nil, "with its settings and exceptions written in, it does not compile: %.300s", firstLine)
	}
}
