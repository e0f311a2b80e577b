// Package policies is Stencil's catalogue of admission rules.
//
// Rules are CEL. A [Catalogue] holds the built-in ones and the operator's own,
// and is the one source of everything that enforces them: the objects to install
// ([Catalogue.Objects]), the webhook's patch ([Mutator]) and the verdict on an
// object with no request ([Reviewer]). The last two run the very expressions
// that are installed, through the API server's own compiler.
package policies

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
	"github.com/stencil-scheduler/stencil/policies/internal/rules"
)

//go:generate go run ./internal/generate

// Catalogue is a set of valid rules, with the settings for enforcing them.
type Catalogue struct {
	// cfg has only the settings that shape the objects.
	cfg Config

	mutations []configv1alpha1.Mutation
	program   render.Program
	// guards and live have the action that is really taken. The latter await their settings.
	guards []render.Guard
	live   []configv1alpha1.Validation
	// revision is a digest of all the above.
	revision string
}

// New returns the built-in rules, those of the pack that cfg names, and its own.
// The error joins a [Fault] for each thing that is wrong.
func New(cfg Config) (*Catalogue, error) {
	cfg.SetDefaults()
	if err := validate(cfg, slices.Concat(rules.Fixed(), rules.Live())); err != nil {
		return nil, err
	}
	c := assemble(cfg, rules.All())
	digest := sha256.New()
	if err := json.NewEncoder(digest).Encode([]any{c.program, c.guards, c.live, c.cfg}); err != nil {
		return nil, err
	}
	c.revision = "r" + hex.EncodeToString(digest.Sum(nil)[:5])
	return c, nil
}

// assemble takes those of the shipped rules that are on, and then the operator's.
func assemble(cfg Config, shipped []configv1alpha1.RuleFile) *Catalogue {
	cfg.Mode, cfg.Webhook.Address, cfg.LiveRules = "", "", nil
	c := &Catalogue{cfg: cfg}
	for _, rule := range shipped {
		_, inPack := rules.Named(rule.RuleName(), rules.Pack())
		_, isLive := rules.Named(rule.RuleName(), rules.Live())
		i := slices.IndexFunc(cfg.Use, func(use configv1alpha1.Use) bool { return use.Name == rule.RuleName() })
		if i >= 0 {
			rule = adjusted(rule, cfg.Use[i])
		}
		switch {
		case isLive:
			c.live = append(c.live, c.softened(*rule.Validation))
		case i >= 0 || !inPack:
			c.add(rule, inPack)
		}
	}
	for _, rule := range cfg.Rules() {
		c.add(rule, false)
	}
	c.program = render.Join(c.mutations, cfg.Aliases)
	c.program.Custom = len(cfg.Mutations) > 0
	return c
}

func (c *Catalogue) add(rule configv1alpha1.RuleFile, inPack bool) {
	switch {
	case rule.Mutation != nil:
		c.mutations = append(c.mutations, *rule.Mutation)
	case rule.Validation != nil:
		guard := render.NewGuard(c.softened(*rule.Validation), c.cfg.Kinds.WithOperators(), c.cfg.Aliases)
		guard.Joined = inPack
		c.guards = append(c.guards, guard)
	}
}

func (c *Catalogue) softened(rule configv1alpha1.Validation) configv1alpha1.Validation {
	rule.Action = milder(cmp.Or(rule.Action, configv1alpha1.ActionDeny), c.cfg.Guards)
	return rule
}

// adjusted returns a copy of a rule with other settings, another action and further exceptions.
func adjusted(rule configv1alpha1.RuleFile, use configv1alpha1.Use) configv1alpha1.RuleFile {
	replaced := func(settings []configv1alpha1.Setting) []configv1alpha1.Setting {
		settings = slices.Clone(settings)
		for i, s := range settings {
			if value, given := use.Settings[s.Name]; given {
				settings[i].Value = value
			}
		}
		return settings
	}
	if rule.Mutation != nil {
		m := *rule.Mutation
		m.Settings, m.Exceptions = replaced(m.Settings), slices.Concat(m.Exceptions, use.Exceptions)
		return configv1alpha1.RuleFile{Mutation: &m}
	}
	v := *rule.Validation
	v.Settings, v.Exceptions, v.Action = replaced(v.Settings), slices.Concat(v.Exceptions, use.Exceptions), cmp.Or(use.Action, v.Action)
	return configv1alpha1.RuleFile{Validation: &v}
}

// WithoutUsers returns the catalogue less those of the operator's validations that ask who the user is, and their names.
func (c *Catalogue) WithoutUsers() (_ *Catalogue, left []string) {
	for _, rule := range c.cfg.Validations {
		if slices.ContainsFunc(render.Sources(rule), func(source string) bool { return expr.Selects(source, "userInfo") }) {
			left = append(left, rule.Name)
		}
	}
	rest := *c
	rest.guards = slices.DeleteFunc(slices.Clone(c.guards), func(g render.Guard) bool { return slices.Contains(left, g.Name) })
	return &rest, left
}

// Shipped returns the files of the rules that come with Stencil. Callers must not change them.
func Shipped() []configv1alpha1.RuleFile { return rules.All() }

// Usable returns the names that a [configv1alpha1.Use] can turn on.
func Usable() (names []string) {
	for _, rule := range rules.Pack() {
		names = append(names, rule.RuleName())
	}
	return names
}

// actions runs from the mildest to the strictest.
var actions = []configv1alpha1.GuardAction{configv1alpha1.ActionAudit, configv1alpha1.ActionWarn, configv1alpha1.ActionDeny}

func milder(a, b configv1alpha1.GuardAction) configv1alpha1.GuardAction {
	return actions[min(slices.Index(actions, a), slices.Index(actions, b))]
}

// Objects returns what to install, in order, for policy mode or webhook mode.
func (c *Catalogue) Objects(mode configv1alpha1.AdmissionMode) ([]*unstructured.Unstructured, error) {
	var objects []runtime.Object
	switch mode {
	case configv1alpha1.ModePolicy:
		objects = render.MutatingPolicy(c.program, c.revision)
	case configv1alpha1.ModeWebhook:
		var err error
		if objects, err = render.Webhook(c.program, c.revision, c.cfg.Webhook); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("mode %q is neither policy nor webhook", mode)
	}
	objects = append(objects, render.Enforce(c.guards)...)
	for _, rule := range c.live {
		binding, err := liveBinding(rule, c.cfg.Aliases)
		if err != nil {
			return nil, err
		}
		objects = append(objects, binding)
	}
	record, err := c.cfg.record()
	if err != nil {
		return nil, err
	}
	// The record goes first, so that no rule is ever installed that it lacks.
	probe, probeBinding := render.GuardsProbe(c.revision, record)
	objects = slices.Concat([]runtime.Object{probe}, objects, []runtime.Object{probeBinding})

	manifests := make([]*unstructured.Unstructured, len(objects))
	for i, object := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		manifests[i] = &unstructured.Unstructured{Object: content}
	}
	return manifests, nil
}
