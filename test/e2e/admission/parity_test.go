package admission_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	kubecorev1 "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const corpusSize = 600

// outcome is what became of one object.
type outcome struct {
	// Refusals and Warnings read as "rule: message".
	Refusals, Warnings []string
	// Pod is set for a pod that was admitted. It has all that a mutation could change.
	Pod *corev1.PodTemplateSpec
	// later are the findings on what a workload would create.
	later []string
}

var tokenVolume = regexp.MustCompile(`kube-api-access-\w+`)

func (o *outcome) admitted(t *testing.T, pod *corev1.Pod) {
	o.Pod = &corev1.PodTemplateSpec{}
	kept := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
	if err := json.Unmarshal(tokenVolume.ReplaceAll(must(json.Marshal(kept))(t), []byte("token")), o.Pod); err != nil {
		t.Fatal(err)
	}
}

// parity is a corpus, and rules of every sort for it: own ones, the whole pack, exceptions, and one on a custom kind.
type parity struct {
	sb         *harness.Sandbox
	objects    []*unstructured.Unstructured
	pack       string
	notEnabled string
}

func newParity(t *testing.T, sb *harness.Sandbox, size int) *parity {
	sb.Kubectl(t, "apply", "-f", "testdata/training.yaml", "-f", "testdata/classes.yaml").Must(t)
	sb.Kubectl(t, "wait", "--for=condition=Established", "-f", "testdata/training.yaml").Must(t)
	enabled := []string{
		enabledNamespace(t, sb, nil),
		enabledNamespace(t, sb, map[string]string{v1alpha1.SchedulerLabel: "agents", v1alpha1.QueueLabel: "research"}),
		enabledNamespace(t, sb, map[string]string{v1alpha1.SchedulerLabel: "", v1alpha1.QueueLabel: "", "team": "a"}),
		enabledNamespace(t, sb, map[string]string{v1alpha1.QueueLabel: "research", "team": "b"}),
	}
	exempt := []string{sb.Namespace(t, map[string]string{v1alpha1.SchedulingLabel: "disabled", v1alpha1.SchedulerLabel: "agents"}), metav1.NamespaceSystem}
	sb.Kubectl(t, "label", "namespace", metav1.NamespaceSystem, v1alpha1.SchedulingLabel+"="+v1alpha1.SchedulingEnabled).Must(t)
	pack := strings.NewReplacer("FIRST", enabled[0], "SECOND", enabled[1], "THIRD", enabled[2]).Replace(string(must(os.ReadFile("testdata/pack.yaml"))(t)))
	p := &parity{sb: sb, objects: newCorpus(1, size, slices.Concat(enabled, enabled, exempt)), pack: writeFile(t, "pack.yaml", pack), notEnabled: exempt[0]}
	harness.Eventually(t, "the custom kind's schema is published", func(context.Context) error {
		if result := sb.Stencil(t, "policies", "test", p.pack); result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
	return p
}

func (p *parity) rules(filesFlag string, more ...string) []string {
	return append([]string{"--config=testdata/rules.yaml", filesFlag, p.pack}, more...)
}

func TestPolicyWebhookAndCheckAgree(t *testing.T) {
	p := newParity(t, harness.Shared(t), corpusSize)
	inBothModes(t, p.rules("-f"), p.agreesWithCheck(t))
}

// agreesWithCheck has "check" judge the corpus, and returns a test that the API
// server does the same with the rules enabled.
func (p *parity) agreesWithCheck(t *testing.T) func(*testing.T, *harness.Sandbox) {
	offline, report := p.checked(t)

	// Agreement would be worth little if the corpus missed a rule.
	all := string(must(json.Marshal(offline))(t)) + strings.Join(strings.Fields(report), " ")
	for _, sign := range []string{
		"min-member:", "ordered-gang:", "gang-size:", "selectable-pods:", "pinned-images:", "stamped-pods:", "gpu-amounts: a privileged", "workload-keys:",
		"gpu-amounts: nvidia.com/gpumem is", "gpu-amounts: nvidia.com/gpumem-percentage is", `"nvidia.com/gpu":"1"`,
		ownerUID + "-7d9c6b8f45", `"schedulerName":"agents"`, `"research"`, `"pool":"batch"`, "example.com/team", `"disk":"ssd","note"`,
		"deadline-required: work", "deadline-required: active", "gpu-access:", "largest-gang:", "no-queue-escape: nodeName", "no-queue-escape: the scheduler",
		"pool-tolerations:", "priority-classes:", "requests-required:", `"activeDeadlineSeconds":777`, "CUDA_TASK_PRIORITY", `"value":"none"`,
		`"runtimeClassName":"nvidia"`, `"example.com/pool":"a"`, "nvidia.com/gpu.present", "pinned-training:", "modest-training:",
		`"reason": "by namespace"`, `"reason": "by label"`, `"reason": "for a mutation"`, `"reason": "for a custom kind"`,
	} {
		if !strings.Contains(all, sign) {
			t.Errorf("no outcome has %s", sign)
		}
	}

	return func(t *testing.T, sb *harness.Sandbox) {
		wantNoTypeErrors(t, sb)
		for i, o := range p.objects {
			want, got := offline[i], submitted(t, sb, o, metav1.DryRunAll)
			// Where a Stencil runs, the API server knows the queues. The check is given none.
			got.Warnings = slices.DeleteFunc(got.Warnings, func(text string) bool { return strings.HasPrefix(text, "usable-queue: ") })
			// The API server names only one of several refusals.
			if len(got.Refusals) == 1 && slices.Contains(want.Refusals, got.Refusals[0]) {
				got.Refusals = want.Refusals
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare), cmpopts.IgnoreUnexported(got)); diff != "" {
				t.Errorf("%s\n(-check +API server):\n%s", must(json.Marshal(o))(t), diff)
			}
		}
	}
}

// With guards that only warn, the whole corpus is stored. With no controllers, nothing is added to it.
func TestTheAuditFindsWhatTheAPIServerWarnedOf(t *testing.T) {
	sb := harness.Start(t, sandbox.Options{Scheduler: sandbox.None, SkipPolicies: true, SkipKubelets: true, Controllers: []string{"serviceaccount-controller"}})
	p := newParity(t, sb, corpusSize/2)
	offline, _ := p.checked(t, "--guards=warn")
	enable(t, sb, p.rules("-f", "--guards=warn")...)
	want := map[string]sets.Set[string]{}
	for i, o := range p.objects {
		if findings := slices.Concat(submitted(t, sb, o).Warnings, offline[i].later); len(findings) > 0 {
			want[o.GetName()] = sets.New(findings...)
		}
	}

	result := sb.Stencil(t, "policies", "audit", "-o", "json")
	var report struct {
		Violations []struct {
			Workload     struct{ Name string }
			Rule, Action string
			Messages     []string
		}
		Exceptions []struct{ Reason, State string }
	}
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.ExitCode != 3 {
		t.Fatalf("exit code %d, %v: %s", result.ExitCode, err, result.Stderr)
	}
	got, states := map[string]sets.Set[string]{}, map[string]string{}
	for _, v := range report.Violations {
		// No Stencil runs, so the API server lacks the live rule.
		for _, message := range v.Messages {
			if v.Action != "" && v.Rule != "usable-queue" {
				got[v.Workload.Name] = sets.New(v.Rule + ": " + message).Union(got[v.Workload.Name])
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-API server +audit):\n%s", diff)
	}
	for _, e := range report.Exceptions {
		states[e.Reason] = e.State
	}
	if diff := cmp.Diff(map[string]string{
		"by namespace": "used", "by label": "used", "for a mutation": "used", "for a custom kind": "used", "ended": "expired", "for nobody": "unused", "by user": "unknown",
	}, states); diff != "" {
		t.Errorf("exceptions (-want +got):\n%s", diff)
	}
}

var verdictText = regexp.MustCompile(`(?s)with binding 'stencil-(?:guard-|new-pods-\w+'(?: denied request)?: rule )([a-z-]+)(?:'(?: denied request)?)?: (.*)`)

// submitted has the API server judge an object.
func submitted(t *testing.T, sb *harness.Sandbox, o *unstructured.Unstructured, dryRun ...string) outcome {
	t.Helper()
	result := post(t, sb, o, dryRun...)
	var got outcome
	for _, warning := range result.Warnings() {
		if match := verdictText.FindStringSubmatch(warning.Text); match != nil {
			got.Warnings = append(got.Warnings, match[1]+": "+match[2])
		}
	}
	if err := result.Error(); err != nil {
		match := verdictText.FindStringSubmatch(err.Error())
		if match == nil {
			t.Fatalf("%s: %v", must(json.Marshal(o))(t), err)
		}
		got.Refusals = []string{match[1] + ": " + match[2]}
	} else if o.GetKind() == "Pod" {
		got.admitted(t, must(result.Get())(t).(*corev1.Pod))
	}
	return got
}

func post(t *testing.T, sb *harness.Sandbox, o *unstructured.Unstructured, dryRun ...string) rest.Result {
	prefix := "/apis/"
	if o.GetAPIVersion() == "v1" {
		prefix = "/api/"
	}
	request := sb.Client.CoreV1().RESTClient().Post().AbsPath(prefix+o.GetAPIVersion(), "namespaces", o.GetNamespace(), strings.ToLower(o.GetKind())+"s")
	for _, value := range dryRun {
		request.Param("dryRun", value)
	}
	return request.SetHeader("Content-Type", runtime.ContentTypeJSON).WarningHandler(rest.NoWarnings{}).Body(must(json.Marshal(o))(t)).Do(t.Context())
}

type finding struct{ Rule, Action, Message string }

// checked has "stencil policies check" judge the objects, beside the cluster's namespaces and a CRD file.
func (p *parity) checked(t *testing.T, flags ...string) (outcomes []outcome, printed string) {
	t.Helper()
	namespaces := writeFile(t, "namespaces.yaml", p.sb.Kubectl(t, "get", "namespaces", "-o", "yaml").Must(t))
	list := writeFile(t, "corpus.json", string(must(json.Marshal(object{"apiVersion": "v1", "kind": "List", "items": p.objects}))(t)))
	result := p.sb.Stencil(t, slices.Concat([]string{"policies", "check", "--kubeconfig=/dev/null", "-o", "json"}, p.rules("--rules", flags...),
		[]string{"-f", namespaces, "-f", "testdata/training.yaml", "-f", "testdata/classes.yaml", "-f", list})...)
	var report struct {
		Objects []struct {
			Patch    jsonpatch.Patch
			Findings []finding
			Created  []struct{ Findings []finding }
		}
	}
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || len(report.Objects) != len(p.objects) {
		t.Fatalf("exit code %d, %d verdicts, %v: %s", result.ExitCode, len(report.Objects), err, result.Stderr)
	}

	outcomes = make([]outcome, len(p.objects))
	for i, verdict := range report.Objects {
		for _, f := range verdict.Findings {
			if f.Action == "deny" {
				outcomes[i].Refusals = append(outcomes[i].Refusals, f.Rule+": "+f.Message)
			} else {
				outcomes[i].Warnings = append(outcomes[i].Warnings, f.Rule+": "+f.Message)
			}
		}
		for _, created := range verdict.Created {
			for _, f := range created.Findings {
				outcomes[i].later = append(outcomes[i].later, f.Rule+": "+f.Message)
			}
		}
		if p.objects[i].GetKind() == "Pod" && outcomes[i].Refusals == nil {
			outcomes[i].admitted(t, p.patched(t, p.objects[i], verdict.Patch))
		}
	}
	return outcomes, result.Stdout
}

// patched applies a patch to the pod as the API server's own plugins leave it, and fills in the defaults again.
func (p *parity) patched(t *testing.T, o *unstructured.Unstructured, patch jsonpatch.Patch) *corev1.Pod {
	t.Helper()
	elsewhere, after := o.DeepCopy(), &corev1.Pod{}
	elsewhere.SetNamespace(p.notEnabled)
	before := must(post(t, p.sb, elsewhere, metav1.DryRunAll).Get())(t)
	if err := json.Unmarshal(must(patch.Apply(must(json.Marshal(before))(t)))(t), after); err != nil {
		t.Fatal(err)
	}
	kubecorev1.SetObjectDefaults_Pod(after)
	return after
}
