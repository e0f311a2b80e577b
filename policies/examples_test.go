package policies

import (
	"context"
	"encoding/json"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"sigs.k8s.io/yaml"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/kinds"
	"github.com/stencil-scheduler/stencil/policies/internal/rules"
)

// Each rule is given alone, as if it were the operator's, so it also passes the type check.
func TestEachRuleDoesWhatItsExamplesSay(t *testing.T) {
	for _, rule := range rules.All() {
		var cfg configv1alpha1.Admission
		var name string
		if rule.Mutation != nil {
			name, cfg.Mutations = rule.Mutation.Name, []configv1alpha1.Mutation{*rule.Mutation}
		} else {
			name, cfg.Validations = rule.Validation.Name, []configv1alpha1.Validation{*rule.Validation}
			cfg.Mutations = []configv1alpha1.Mutation{{Name: "idle", When: "false", Labels: map[string]string{"a": "'b'"}}}
		}
		t.Run(name, func(t *testing.T) {
			reviewer := reviewerOfOnly(t, cfg)
			acts := map[bool]bool{}
			for _, example := range rule.Examples {
				acts[example.Message != "" || example.Changes.Raw != nil] = true
				t.Run(example.Name, func(t *testing.T) { checkExample(t, reviewer, example) })
			}
			if len(acts) != 2 {
				t.Error("a rule needs an example on which it acts, and one on which it does not")
			}
		})
	}
}

func reviewerOfOnly(t *testing.T, cfg configv1alpha1.Admission) *Reviewer {
	t.Helper()
	cfg.SetDefaults()
	if err := validate(cfg, nil); err != nil {
		t.Fatal(err)
	}
	return must(must(assemble(cfg, nil))(t).Reviewer())(t)
}

func checkExample(t *testing.T, reviewer *Reviewer, example rules.Example) {
	request := Request{Object: object(t, string(example.Object.Raw)), Namespace: enabled(example.NamespaceLabels)}
	if example.OldObject.Raw != nil {
		request.OldObject = object(t, string(example.OldObject.Raw))
	}
	if example.Unprivileged {
		reviewer = new(*reviewer)
		reviewer.authorizer = func(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
			return authorizer.DecisionNoOpinion, "", nil
		}
	}
	result := reviewer.Review(t.Context(), request)
	if result.MutationError != nil {
		t.Fatal(result.MutationError)
	}
	if diff := cmp.Diff(example.Message, messages(result)); diff != "" {
		t.Errorf("message (-want +got):\n%s", diff)
	}
	want := "{}"
	if example.Changes.Raw != nil {
		want = string(example.Changes.Raw)
	} else if result.Patch != nil {
		t.Errorf("needless patch %s", result.Patch)
	}
	wantChanges(t, request.Object, result, want)
}

// wantChanges compares what a review changed with a merge patch in YAML.
func wantChanges(t *testing.T, before *unstructured.Unstructured, result Result, want string) {
	t.Helper()
	got := must(jsonpatch.CreateMergePatch(must(json.Marshal(before))(t), must(json.Marshal(result.Object))(t)))(t)
	if diff := cmp.Diff(parse(t, want), parse(t, string(got))); diff != "" {
		t.Errorf("changes (-want +got):\n%s", diff)
	}
}

func messages(result Result) string {
	var all string
	for _, finding := range result.Findings {
		all += finding.Message
	}
	return all
}

// object completes a sketch in YAML with what the API server would always fill in.
func object(t testing.TB, sketch string) *unstructured.Unstructured {
	t.Helper()
	content := parse(t, sketch)
	kind, _ := kinds.Named(content["kind"].(string))
	spec := map[string]string{
		"Pod":         `{"schedulerName": "default-scheduler"}`,
		"CronJob":     `{"jobTemplate": {"spec": {"template": {}}}}`,
		"StatefulSet": `{"template": {}, "podManagementPolicy": "OrderedReady"}`,
		"Node":        `{}`,
	}[kind.Name()]
	if spec == "" {
		spec = `{"template": {}}`
	}
	base := `{"metadata": {"name": "example"}, "spec": ` + spec + `}`
	u := &unstructured.Unstructured{Object: parse(t, string(must(jsonpatch.MergePatch([]byte(base), must(json.Marshal(content))(t)))(t)))}
	u.SetGroupVersionKind(kind.GroupVersionKind())
	return u
}

func parse(t testing.TB, text string) map[string]any {
	t.Helper()
	var content map[string]any
	if err := utiljson.Unmarshal(must(yaml.YAMLToJSON([]byte(text)))(t), &content); err != nil {
		t.Fatal(err)
	}
	return content
}

func enabled(labels map[string]string) *corev1.Namespace {
	all := map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled}
	maps.Copy(all, labels)
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team-a", Labels: all}}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
