package policies

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/strict"
	"github.com/stencil-scheduler/stencil/policies/internal/rules"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// CostLimit is the most that the API server lets one expression cost.
const CostLimit = celconfig.PerCallLimit

// Trial is what came of a rule's examples.
type Trial struct {
	Rule     string    `json:"rule"`
	Examples []Outcome `json:"examples"`
	// Unreached are the checks that no example breaks, such as "checks[1]", or "the change" of a mutation.
	Unreached []string `json:"unreached,omitempty"`
	// Cost is the most that an example took, in CEL's units.
	Cost int64 `json:"cost"`
}

// Outcome is what came of one example.
type Outcome struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Want and Got, for one that failed, are a validation's messages or a mutation's pod in YAML.
	Want string `json:"want,omitempty"`
	Got  string `json:"got,omitempty"`
}

// Try runs the examples of a rule file. A mutation runs alone, and a validation
// after the built-in mutations. The error joins a [Fault] for each thing that is wrong.
func Try(ctx context.Context, file configv1alpha1.RuleFile, aliases []string, now time.Time, finders ...kinds.Finder) (Trial, error) {
	cfg := Config{Aliases: aliases}
	cfg.SetRules([]configv1alpha1.RuleFile{file})
	cfg.SetDefaults()
	if _, builtIn := rules.Named(file.RuleName(), rules.Fixed()); builtIn {
		finders = []kinds.Finder{kinds.Set{}.WithOperators().Find}
	}
	cfg, err := cfg.Resolve(finders...)
	if err == nil {
		err = validate(cfg, nil)
	}
	if err != nil {
		return Trial{}, err
	}
	t := &trial{validator: validator{cfg: cfg}, rule: cfg.Rules()[0], now: now, reached: map[int]bool{}}
	if file.Use != nil {
		shipped, _ := rules.Named(file.Use.Name, rules.All())
		t.rule = adjusted(shipped, *file.Use)
	}
	t.Rule, t.Examples = file.RuleName(), []Outcome{}
	for i, example := range file.Examples {
		t.item = Fault{Section: Examples, Index: i, Rule: t.Rule}
		t.run(ctx, example)
	}
	switch {
	case file.Mutation != nil && !t.reached[0]:
		t.Unreached = []string{"the change"}
	case file.Validation != nil:
		for i := range file.Validation.Checks {
			if !t.reached[i] {
				t.Unreached = append(t.Unreached, fmt.Sprintf("checks[%d]", i))
			}
		}
	}
	return t.Trial, t.err()
}

type trial struct {
	Trial
	validator
	rule configv1alpha1.RuleFile
	now  time.Time
	// reached has the checks that were broken, or 0 once a mutation has changed a pod.
	reached map[int]bool
	// usual is for the examples that have no settings.
	usual *Reviewer
}

func (t *trial) run(ctx context.Context, example configv1alpha1.Example) {
	before := len(t.faults)
	t.overrides(t.rule, example.Settings)
	request, changed := t.request(example)
	if len(t.faults) > before {
		return
	}
	reviewer, err := t.reviewer(example)
	if err != nil {
		t.report(nil, err)
		return
	}
	result := reviewer.Review(ctx, request)
	outcome := Outcome{Name: example.Name}
	if t.rule.Validation != nil {
		var messages []string
		for _, f := range result.Findings {
			messages, t.reached[f.check] = append(messages, f.Message), true
		}
		outcome.Want, outcome.Got, t.Cost = strings.TrimSpace(example.Message), strings.Join(messages, "\n"), max(t.Cost, result.guardCost)
	} else {
		request.Object, request.Namespace = changed, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: request.Namespace.Name}} // There no rule applies.
		outcome.Want, outcome.Got, t.Cost = podText(reviewer.Review(ctx, request)), podText(result), max(t.Cost, result.mutationCost)
		t.reached[0] = t.reached[0] || result.Patch != nil
	}
	if outcome.Passed = outcome.Want == outcome.Got; outcome.Passed {
		outcome.Want, outcome.Got = "", ""
	}
	t.Examples = append(t.Examples, outcome)
}

// podText sorts the tolerations, so that an example need not list the API server's own before those that its rule appends.
func podText(result Result) string {
	if result.MutationError != nil {
		return "the mutation fails: " + result.MutationError.Error()
	}
	pod := result.Object.(*corev1.Pod)
	slices.SortFunc(pod.Spec.Tolerations, func(a, b corev1.Toleration) int { return strings.Compare(a.String(), b.String()) })
	text, err := yaml.Marshal(pod)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(text))
}

func (t *trial) reviewer(example configv1alpha1.Example) (*Reviewer, error) {
	if t.usual != nil && len(example.Settings) == 0 {
		return t.usual, nil
	}
	cfg := t.cfg
	cfg.SetRules([]configv1alpha1.RuleFile{adjusted(t.rule, configv1alpha1.Use{Settings: example.Settings})})
	var beside []configv1alpha1.RuleFile
	for _, rule := range rules.Fixed() {
		if rule.Mutation != nil && t.rule.Validation != nil {
			beside = append(beside, rule)
		}
	}
	reviewer, err := assemble(cfg, beside).Reviewer(Facts{})
	if len(example.Settings) == 0 {
		t.usual = reviewer
	}
	return reviewer, err
}

// request also returns the object with the example's changes, if its rule is a mutation.
func (t *trial) request(example configv1alpha1.Example) (request Request, changed client.Object) {
	t.form(example)
	request = Request{User: example.User, Unprivileged: example.Unprivileged, Time: t.now}
	if example.Date != "" {
		var err error
		if request.Time, err = time.Parse(time.DateOnly, example.Date); err != nil {
			t.failf(field.NewPath("date"), "%.40q is not a date of the form 2027-03-31", example.Date)
		}
	}
	kind, ok := t.kindOf(example.Object.Raw)
	if !ok {
		return request, nil
	}
	request.Object = t.decode("object", kind, example.Object.Raw)
	if request.Object == nil {
		return request, nil
	}
	if example.OldObject.Raw != nil {
		request.OldObject = t.decode("oldObject", kind, example.OldObject.Raw)
	}
	if changed = request.Object; example.Changes.Raw != nil {
		changed = t.decode("changes", kind, example.Object.Raw, example.Changes.Raw)
	}
	if !kind.ClusterScoped {
		request.Namespace = EnabledNamespace(cmp.Or(example.Namespace, request.Object.GetNamespace(), "team-a"), example.NamespaceLabels)
	}
	return request, changed
}

func (t *trial) form(example configv1alpha1.Example) {
	switch {
	case strings.TrimSpace(example.Name) == "":
		t.failf(nil, "needs a name")
	case t.rule.Mutation != nil && (example.Message != "" || example.OldObject.Raw != nil):
		t.failf(nil, "a mutation gives no message and sees no update; say what it does in changes")
	case t.rule.Validation != nil && example.Changes.Raw != nil:
		t.failf(field.NewPath("changes"), "a validation changes nothing; give its message")
	}
}

// kindOf insists on one of the rule's kinds, since an example of any other could only pass.
func (t *trial) kindOf(sketch []byte) (kinds.Kind, bool) {
	names := []string{kinds.Pod.Kind}
	if t.rule.Validation != nil {
		names = t.rule.Validation.Kinds
	}
	var meta metav1.TypeMeta
	_ = json.Unmarshal(sketch, &meta) // What is no object has no kind.
	for _, name := range names {
		if kind, _ := t.cfg.Kinds.WithOperators().Named(name); kind.Is(meta.Kind) && (meta.APIVersion == "" || meta.GroupVersionKind().Group == kind.Group) {
			return kind, true
		}
	}
	t.failf(field.NewPath("object", "kind"), "%q is not one of the rule's kinds, %q", meta.Kind, names)
	return kinds.Kind{}, false
}

// decode lays merge patches over the least that an object of the kind must have.
func (t *trial) decode(path string, kind kinds.Kind, patches ...[]byte) client.Object {
	text := []byte(`{"spec": {}}`)
	if kind.IsWorkload() {
		text = []byte(`{"spec": {"containers": [{"name": "main"}]}}`)
		for _, name := range slices.Backward(kind.PodTemplates[0].Legs()[0]) {
			text = fmt.Appendf(nil, `{%q: %s}`, name, text)
		}
	} else if kind.Group != v1alpha1.GroupVersion.Group {
		text = []byte(`{}`)
	}
	var err error
	for _, patch := range slices.Concat([][]byte{[]byte(`{"metadata": {"name": "example"}}`)}, patches) {
		if text, err = jsonpatch.MergePatch(text, patch); err != nil {
			t.failf(field.NewPath(path), "must be a map")
			return nil
		}
	}
	object, err := kind.Decode(text)
	if err == nil {
		return object
	}
	if inner, ok := errors.AsType[*strict.FieldError](err); ok {
		path, err = path+"."+inner.Path, inner
	}
	t.report(field.NewPath(path), err)
	return nil
}

// EnabledNamespace returns a namespace in which the rules apply, unless its name or labels say otherwise.
func EnabledNamespace(name string, others map[string]string) *corev1.Namespace {
	enabled := labels.Set{corev1.LabelMetadataName: name, v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(enabled, others)}}
}
