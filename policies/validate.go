package policies

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/internal/kinds"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
	"github.com/stencil-scheduler/stencil/policies/internal/rules"
)

const (
	// maxRules bounds the operator's validations, and likewise the mutations.
	maxRules = 64
	// maxLifetime keeps a CA's lifetime, which is a multiple, within a time.Duration.
	maxLifetime = 10 * 365 * 24 * time.Hour
)

var variableName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9]*$`)

// validate reports every fault in cfg, one to a line.
func validate(cfg configv1alpha1.Admission, builtIn []rules.Rule) error {
	root := field.NewPath("admission")
	v := validator{names: map[string]bool{}}
	for _, rule := range builtIn {
		if rule.Mutation != nil {
			v.names[rule.Mutation.Name] = true
		} else {
			v.names[rule.Validation.Name] = true
		}
	}
	oneOf(&v, root.Child("mode"), cfg.Mode, configv1alpha1.ModeAuto, configv1alpha1.ModePolicy, configv1alpha1.ModeWebhook)
	oneOf(&v, root.Child("guards"), cfg.Guards, actions...)
	v.webhook(root.Child("webhook"), cfg.Webhook)
	if len(cfg.Mutations) > maxRules || len(cfg.Validations) > maxRules {
		return fmt.Errorf("%s: at most %d mutations and %[2]d validations", root, maxRules)
	}
	for i, rule := range cfg.Mutations {
		v.mutation(root.Child("mutations").Index(i), rule)
	}
	for i, rule := range cfg.Validations {
		v.validation(root.Child("validations").Index(i), rule)
	}
	return errors.Join(v.faults...)
}

type validator struct {
	names  map[string]bool
	rule   string // the rule being checked
	faults []error
}

func (v *validator) failf(path *field.Path, format string, args ...any) {
	v.report(path, fmt.Errorf(format, args...))
}

func (v *validator) report(path *field.Path, err error) {
	switch {
	case err == nil:
	case v.rule == "":
		v.faults = append(v.faults, fmt.Errorf("%s: %w", path, err))
	default:
		v.faults = append(v.faults, fmt.Errorf("rule %q: %s: %w", v.rule, path, err))
	}
}

func oneOf[T ~string](v *validator, path *field.Path, value T, valid ...T) {
	if !slices.Contains(valid, value) {
		v.failf(path, "%q is not one of %q", value, valid)
	}
}

func (v *validator) webhook(path *field.Path, cfg configv1alpha1.Webhook) {
	oneOf(v, path.Child("certificates"), cfg.Certificates, configv1alpha1.CertificatesBuiltIn, configv1alpha1.CertificatesCertManager)
	shortest := 10 * time.Second
	if cfg.Certificates == configv1alpha1.CertificatesCertManager {
		shortest = time.Hour // cert-manager's own limit
	}
	if lifetime := cfg.CertificateLifetime.Duration; lifetime < shortest || lifetime > maxLifetime {
		v.failf(path.Child("certificateLifetime"), "%s is not between %s and %s", lifetime, shortest, maxLifetime)
	}
	if u, err := url.Parse(cfg.URL); cfg.URL != "" && (err != nil || u.Hostname() == "" || strings.TrimSuffix(cfg.URL, "/") != "https://"+u.Host) {
		v.failf(path.Child("url"), "%q is not of the form https://host:port", cfg.URL)
	}
	if _, err := net.ResolveTCPAddr("tcp", portOnly(cfg.Address)); cfg.Address != "" && err != nil {
		v.failf(path.Child("address"), "%q is not of the form host:port", cfg.Address)
	}
}

// portOnly drops the host from an address, so that checking it looks up no name.
func portOnly(address string) string {
	if _, port, err := net.SplitHostPort(address); err == nil {
		return ":" + port
	}
	return address
}

// begin starts on a rule.
func (v *validator) begin(path *field.Path, name string, variables []configv1alpha1.Variable) {
	v.rule = name
	switch {
	case len(validation.IsDNS1035Label(name)) > 0:
		v.failf(path.Child("name"), "must be 1 to 63 lower-case letters, digits and dashes, and start with a letter")
	case v.names[name]:
		v.failf(path.Child("name"), "another rule has this name")
	}
	v.names[name] = true

	taken := map[string]bool{render.PodTemplateVariable: true}
	for i, variable := range variables {
		if !variableName.MatchString(variable.Name) || taken[variable.Name] || reserved(variable.Name) {
			v.failf(path.Child("variables").Index(i).Child("name"), "%q must be letters and digits, start with a letter, and not be in use", variable.Name)
		}
		taken[variable.Name] = true
	}
}

// reserved reports whether CEL keeps the word for itself.
func reserved(word string) bool {
	return slices.Contains(strings.Fields(`true false null in as break const continue else for function
		if import let loop package namespace return var void while`), word)
}

func (v *validator) declare(path *field.Path, scope *expr.Scope, variables []configv1alpha1.Variable) {
	for i, variable := range variables {
		v.report(path.Child("variables").Index(i).Child("expression"), scope.Declare(variable.Name, variable.Expression))
	}
}

func (v *validator) mutation(path *field.Path, rule configv1alpha1.Mutation) {
	v.begin(path, rule.Name, rule.Variables)
	if len(rule.Labels) == 0 && len(rule.Annotations) == 0 && rule.Patch == "" {
		v.failf(path, "needs labels, annotations or a patch")
	}
	scope, err := expr.MutationScope()
	if err != nil {
		v.report(path, err)
		return
	}
	v.declare(path, scope, rule.Variables)
	if rule.When != "" {
		v.report(path.Child("when"), scope.Bool(rule.When))
	}
	v.metadata(path.Child("labels"), scope, rule.Labels)
	v.metadata(path.Child("annotations"), scope, rule.Annotations)
	if rule.Patch != "" {
		v.report(path.Child("patch"), scope.Patch(rule.Patch))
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

func (v *validator) validation(path *field.Path, rule configv1alpha1.Validation) {
	before := len(v.faults)
	v.begin(path, rule.Name, rule.Variables)
	if len(rule.Kinds) == 0 || len(rule.Checks) == 0 {
		v.failf(path, "needs kinds and checks")
	}
	for i, name := range rule.Kinds {
		oneOf(v, path.Child("kinds").Index(i), name, kinds.Names()...)
	}
	for i, operation := range rule.Operations {
		oneOf(v, path.Child("operations").Index(i), operation, registrationv1.Create, registrationv1.Update)
	}
	if len(sets.New(rule.Kinds...)) < len(rule.Kinds) || len(sets.New(rule.Operations...)) < len(rule.Operations) {
		v.failf(path, "names a kind or an operation twice")
	}
	if rule.Action != "" {
		oneOf(v, path.Child("action"), rule.Action, actions...)
	}
	for i, check := range rule.Checks {
		if strings.TrimSpace(check.Message+check.MessageExpression) == "" || strings.ContainsAny(strings.TrimSpace(check.Message), "\r\n") {
			v.failf(path.Child("checks").Index(i), "needs a message of one line, or a messageExpression")
		}
	}
	// Most faults would repeat for each kind, so stop at the first that has any.
	for _, name := range rule.Kinds {
		if len(v.faults) == before {
			kind, _ := kinds.Named(name)
			v.checks(path, rule, kind)
		}
	}
}

func (v *validator) checks(path *field.Path, rule configv1alpha1.Validation, kind kinds.Kind) {
	scope, err := expr.ValidationScope(kind)
	if err == nil && !kind.ClusterScoped {
		err = scope.Declare(render.PodTemplateVariable, "object"+kind.PodTemplate)
	}
	if err != nil {
		v.report(path, err)
		return
	}
	before := len(v.faults)
	if expr.Reads(rule.When, "namespaceObject") {
		v.failf(path.Child("when"), "cannot read namespaceObject; move that part into the checks")
	} else if rule.When != "" {
		v.report(path.Child("when"), scope.Bool(rule.When))
	}
	v.declare(path, scope, rule.Variables)
	for i, check := range rule.Checks {
		at := path.Child("checks").Index(i)
		v.report(at.Child("expression"), scope.Bool(check.Expression))
		if check.MessageExpression != "" {
			v.report(at.Child("messageExpression"), scope.Text(check.MessageExpression))
		}
	}
	for i := before; i < len(v.faults); i++ {
		v.faults[i] = fmt.Errorf("%w (for a %s)", v.faults[i], kind.Name())
	}
}
