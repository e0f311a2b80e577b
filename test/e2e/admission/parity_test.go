package admission_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

const corpusSize = 600

// outcome is what became of one object.
type outcome struct {
	// Refusals and Warnings read as "rule: message".
	Refusals, Warnings []string
	// The rest is set for a pod that was admitted.
	Scheduler                         string
	Labels, Annotations, NodeSelector map[string]string
	// Cards has each container's nvidia.com/gpu. The corpus never asks for 1 itself.
	Cards []int64
}

func (o *outcome) admitted(pod *corev1.Pod) {
	o.Scheduler, o.Labels, o.Annotations, o.NodeSelector = pod.Spec.SchedulerName, pod.Labels, pod.Annotations, pod.Spec.NodeSelector
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		o.Cards = append(o.Cards, c.Resources.Limits.Name("nvidia.com/gpu", "").Value())
	}
}

func TestPolicyWebhookAndCheckAgree(t *testing.T) {
	inBothModes(t, []string{"--config=testdata/rules.yaml"}, agreesWithCheck(t, harness.Shared(t)))
}

// agreesWithCheck has "check" judge the corpus, and returns a test that the API
// server does the same with testdata/rules.yaml enabled.
func agreesWithCheck(t *testing.T, sb *harness.Sandbox) func(*testing.T, *harness.Sandbox) {
	enabled := []string{
		enabledNamespace(t, sb, nil),
		enabledNamespace(t, sb, map[string]string{v1alpha1.SchedulerLabel: "agents", v1alpha1.QueueLabel: "research"}),
		enabledNamespace(t, sb, map[string]string{v1alpha1.SchedulerLabel: "", v1alpha1.QueueLabel: "", "team": "a"}),
		enabledNamespace(t, sb, map[string]string{v1alpha1.QueueLabel: "research", "team": "b"}),
	}
	exempt := []string{sb.Namespace(t, map[string]string{v1alpha1.SchedulingLabel: "disabled", v1alpha1.SchedulerLabel: "agents"}), metav1.NamespaceSystem}
	sb.Kubectl(t, "label", "namespace", metav1.NamespaceSystem, v1alpha1.SchedulingLabel+"="+v1alpha1.SchedulingEnabled).Must(t)
	objects := newCorpus(1, corpusSize, slices.Concat(enabled, enabled, exempt))
	offline := checked(t, sb, objects)

	// Agreement would be worth little if the corpus missed a rule.
	all := string(must(json.Marshal(offline))(t))
	for _, sign := range []string{
		"min-member:", "ordered-gang:", "gang-size:", "selectable-pods:", "pinned-images:", "stamped-pods:",
		"gpu-amounts: nvidia.com/gpumem is", "gpu-amounts: nvidia.com/gpumem-percentage is", `"Cards":[1`,
		ownerUID + "-7d9c6b8f45", `"Scheduler":"agents"`, `"research"`, `"pool":"batch"`, "example.com/team", `"disk":"ssd","note"`,
	} {
		if !strings.Contains(all, sign) {
			t.Errorf("no outcome has %s", sign)
		}
	}

	return func(t *testing.T, sb *harness.Sandbox) {
		for i, o := range objects {
			want, got := offline[i], submitted(t, sb, o)
			// The API server names only one of several refusals.
			if len(got.Refusals) == 1 && slices.Contains(want.Refusals, got.Refusals[0]) {
				got.Refusals = want.Refusals
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
				t.Errorf("%s\n(-check +API server):\n%s", must(json.Marshal(o))(t), diff)
			}
		}
	}
}

var verdictText = regexp.MustCompile(`(?s)with binding 'stencil-guard-([a-z-]+)'(?: denied request)?: (.*)`)

// submitted has the API server judge an object in a dry run.
func submitted(t *testing.T, sb *harness.Sandbox, o *unstructured.Unstructured) outcome {
	t.Helper()
	prefix := "/apis/"
	if o.GetAPIVersion() == "v1" {
		prefix = "/api/"
	}
	result := sb.Client.CoreV1().RESTClient().Post().
		AbsPath(prefix+o.GetAPIVersion(), "namespaces", o.GetNamespace(), strings.ToLower(o.GetKind())+"s").
		Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", runtime.ContentTypeJSON).WarningHandler(rest.NoWarnings{}).
		Body(must(json.Marshal(o))(t)).Do(t.Context())

	var got outcome
	for _, warning := range result.Warnings() {
		if match := verdictText.FindStringSubmatch(warning.Text); match != nil {
			got.Warnings = append(got.Warnings, match[1]+": "+match[2])
		}
	}
	created, err := result.Get()
	if err != nil {
		match := verdictText.FindStringSubmatch(result.Error().Error())
		if match == nil {
			t.Fatalf("%s: %v", must(json.Marshal(o))(t), result.Error())
		}
		got.Refusals = []string{match[1] + ": " + match[2]}
	} else if pod, ok := created.(*corev1.Pod); ok {
		got.admitted(pod)
	}
	return got
}

// checked has "stencil policies check" judge the objects, beside the cluster's namespaces.
func checked(t *testing.T, sb *harness.Sandbox, objects []*unstructured.Unstructured) []outcome {
	t.Helper()
	namespaces := writeFile(t, "namespaces.yaml", sb.Kubectl(t, "get", "namespaces", "-o", "yaml").Must(t))
	list := writeFile(t, "corpus.json", string(must(json.Marshal(object{"apiVersion": "v1", "kind": "List", "items": objects}))(t)))
	result := sb.Stencil(t, "policies", "check", "--config=testdata/rules.yaml", "-f", namespaces, "-f", list, "-o", "json")
	var report struct {
		Objects []struct {
			Patch    jsonpatch.Patch
			Findings []struct{ Rule, Action, Message string }
		}
	}
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.ExitCode != 1 || len(report.Objects) != len(objects) {
		t.Fatalf("exit code %d, %d verdicts, %v: %s", result.ExitCode, len(report.Objects), err, result.Stderr)
	}

	outcomes := make([]outcome, len(objects))
	for i, verdict := range report.Objects {
		for _, f := range verdict.Findings {
			if f.Action == "deny" {
				outcomes[i].Refusals = append(outcomes[i].Refusals, f.Rule+": "+f.Message)
			} else {
				outcomes[i].Warnings = append(outcomes[i].Warnings, f.Rule+": "+f.Message)
			}
		}
		if objects[i].GetKind() == "Pod" && outcomes[i].Refusals == nil {
			outcomes[i].admitted(patched(t, objects[i], verdict.Patch))
		}
	}
	return outcomes
}

func patched(t *testing.T, o *unstructured.Unstructured, patch jsonpatch.Patch) *corev1.Pod {
	t.Helper()
	before, after := &corev1.Pod{Spec: corev1.PodSpec{SchedulerName: corev1.DefaultSchedulerName}}, &corev1.Pod{}
	if err := json.Unmarshal(must(json.Marshal(o))(t), before); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(must(patch.Apply(must(json.Marshal(before))(t)))(t), after); err != nil {
		t.Fatal(err)
	}
	return after
}
