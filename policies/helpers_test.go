package policies

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/internal/apiserver"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

const wholePack = `use:
- {name: deadline-required}
- {name: default-deadline}
- {name: gpu-access}
- {name: hami-runtime, settings: {runtimeClass: nvidia, hideGPUs: true}}
- {name: largest-gang}
- {name: no-queue-escape}
- {name: node-pool, settings: {nodeSelector: {team-a: {pool: a}}, tolerations: &pools {team-a: [{key: pool, value: a}], team-b: [{key: pool, value: b}]}}}
- {name: pool-tolerations, settings: {tolerations: *pools}}
- {name: priority-classes}
- {name: requests-required}
- {name: spare-gpu-nodes}`

func parse[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// customKinds are those of testdata/crds.yaml.
func customKinds(t testing.TB) (set kinds.Set) {
	t.Helper()
	for text := range strings.SplitSeq(string(must(os.ReadFile("testdata/crds.yaml"))(t)), "\n---\n") {
		set = append(set, must(kinds.FromCRD(new(parse[apiextensionsv1.CustomResourceDefinition](t, text))))(t))
	}
	return set
}

func catalogueOf(t testing.TB, config string) (*Catalogue, error) {
	t.Helper()
	cfg, err := parse[Config](t, config).Resolve(customKinds(t).Find)
	if err != nil {
		return nil, err
	}
	return New(cfg)
}

func reviewerOf(t testing.TB, config string) *Reviewer {
	t.Helper()
	return must(must(catalogueOf(t, config))(t).Reviewer(Facts{}))(t)
}

// object completes a sketch in YAML, as that of an example is.
func object(t testing.TB, sketch string) client.Object {
	t.Helper()
	text := must(yaml.YAMLToJSON([]byte(sketch)))(t)
	var meta metav1.TypeMeta
	var example trial
	err := json.Unmarshal(text, &meta)
	decoded := example.decode("object", must(kinds.Resolve(meta.Kind, customKinds(t).Find))(t), text)
	return must(decoded, errors.Join(example.err(), err))(t)
}

func enabled(labels map[string]string) *corev1.Namespace { return EnabledNamespace("team-a", labels) }

// wantChanges compares what the rules changed in a pod with a merge patch in YAML.
func wantChanges(t *testing.T, pod client.Object, result Result, want string) {
	t.Helper()
	untouched := pod.DeepCopyObject().(*corev1.Pod)
	untouched.Namespace = result.Object.GetNamespace()
	(&apiserver.Plugins{}).Admit(untouched)
	apiserver.PrepareForCreate(untouched, result.Object.GetCreationTimestamp().Time)
	got := must(jsonpatch.CreateMergePatch(must(json.Marshal(untouched))(t), must(json.Marshal(result.Object))(t)))(t)
	if diff := cmp.Diff(parse[map[string]any](t, want), parse[map[string]any](t, string(got))); diff != "" {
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

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
