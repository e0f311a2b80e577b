package install

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// release is a folder of what one commit stored and offered. Its files must never be edited.
type release struct {
	*harness.Sandbox
	dir string
}

func (r release) read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(r.dir, file))
	must(t, err)
	return string(text)
}

func TestWhatEachReleaseStoredAndOfferedStillWorks(t *testing.T) {
	sb := harness.Shared(t)
	sb.Kubectl(t, "apply", "--server-side", "--force-conflicts", "-f", deployDir+"/crds").Must(t)
	sb.Kubectl(t, "wait", "--for=condition=Established", "--timeout="+harness.Timeout.String(), "-f", deployDir+"/crds").Must(t)
	const releases = "testdata/released"
	dirs, err := os.ReadDir(releases)
	must(t, err)
	for _, dir := range dirs {
		r := release{sb, filepath.Join(releases, dir.Name())}
		t.Run(dir.Name(), func(t *testing.T) {
			t.Run("its objects and its config are whole and in force, with its metrics", r.checkObjectsAndConfig)
			t.Run("its snapshot is simulated whole", r.checkSnapshot)
			t.Run("its commands and flags exist", r.checkCommands)
		})
	}
}

// newFields are those that a later CRD fills in by default.
var newFields = cmp.FilterPath(func(path cmp.Path) bool {
	released, _ := path.Last().Values()
	_, isField := path.Last().(cmp.MapIndex)
	return isField && !released.IsValid()
}, cmp.Ignore())

// restoreObjects creates the objects for the length of the test, and reads them back.
func (r release) restoreObjects(t *testing.T, namespace string) {
	api, err := client.New(r.Config(), client.Options{FieldValidation: "Strict", Log: klog.Background()})
	must(t, err)
	var stored unstructured.UnstructuredList
	must(t, yaml.Unmarshal([]byte(r.read(t, "objects.yaml")), &stored))
	for _, want := range stored.Items {
		// The old metadata is left out: it names owners that the garbage collector would not find.
		obj := &unstructured.Unstructured{Object: map[string]any{"spec": want.DeepCopy().Object["spec"]}}
		obj.SetGroupVersionKind(want.GroupVersionKind())
		obj.SetName(want.GetName())
		if want.GetNamespace() != "" {
			obj.SetNamespace(namespace)
		}
		must(t, api.Create(t.Context(), obj))
		t.Cleanup(func() { must(t, api.Delete(context.Background(), obj)) })
		if status := want.DeepCopy().Object["status"]; status != nil {
			obj.Object["status"] = status
			must(t, api.Status().Update(t.Context(), obj))
		}
		must(t, api.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))

		got := obj.DeepCopy().Object
		got["metadata"] = want.Object["metadata"]
		if diff := cmp.Diff(want.Object, got, newFields); diff != "" {
			t.Errorf("%s %s (-released +now):\n%s", want.GetKind(), want.GetName(), diff)
		}
	}
}

func (r release) checkObjectsAndConfig(t *testing.T) {
	namespace := r.Namespace(t, map[string]string{v1alpha1.QueueLabel: "research"})
	r.restoreObjects(t, namespace)

	rules := r.Stencil(t, "policies", "print", "--config", filepath.Join(r.dir, "config.yaml")).Must(t)
	must(t, mentions(rules, "example.com/team"))
	must(t, mentions(rules, "1,000 replicas at most"))

	stencil := r.RunStencil(t, sandbox.StencilOptions{Name: sandbox.StencilName + "-released", Kubeconfig: r.Kubeconfig, Config: r.read(t, "config.yaml")})
	r.checkDecisions(t, namespace)
	harness.Eventually(t, "the metrics are served", func(ctx context.Context) error {
		metrics, err := stencil.Metrics(ctx)
		for name := range strings.FieldsSeq(r.read(t, "metrics.txt")) {
			if err == nil && metrics[name] == nil {
				return fmt.Errorf("%s is not", name)
			}
		}
		return err
	})
}

// checkDecisions sees that the restored objects and the config still mean what they did.
func (r release) checkDecisions(t *testing.T, namespace string) {
	r.MustApply(t, "", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: train}, value: 10}")
	r.MustAddNodes(t, fixture.Node("zoned", fixture.NodeLabel("zone", "a"), fixture.Has(v1.ResourceCPU, "64")))
	create := func(namespace, name string, options ...fixture.PodOption) {
		pod := fixture.Pod(namespace, name, append(options, fixture.Label("name", name))...)
		pod.Spec.SchedulerName = "volcano" // The config's alias.
		r.MustCreatePod(t, pod)
	}
	waits := func(namespace, name, reason string, options ...fixture.PodOption) {
		create(namespace, name, options...)
		r.WaitForPods(t, namespace, "name="+name, 1, func(pod *v1.Pod) bool { return harness.Waiting(pod) && pod.Status.Conditions[0].Reason == reason })
	}
	member := fixture.Label(v1alpha1.PodGroupLabel, "train")
	waits(namespace, "first", v1alpha1.ReasonGangIncomplete, member, fixture.CPU("2"))
	create(namespace, "second", member, fixture.CPU("2"))
	// Only that node has the group's topology key.
	r.WaitForPods(t, namespace, "", 2, func(pod *v1.Pod) bool { return harness.Running(pod) && pod.Spec.NodeName == "zoned" })

	waits(namespace, "past-the-cap", v1alpha1.ReasonQueueFull, fixture.CPU("37"))
	others := r.Namespace(t, nil)
	waits(others, "closed", v1alpha1.ReasonQueueClosed, fixture.Label(v1alpha1.QueueLabel, "old"))
	waits(others, "foreign", v1alpha1.ReasonQueueForbidden, fixture.Label(v1alpha1.QueueLabel, "research"))

	r.MustAddNodes(t, fixture.Node("agent", fixture.NodeLabel("pool", "agents")))
	r.Kubectl(t, "wait", "node/agent", "--timeout="+harness.Timeout.String(), `--for=jsonpath={.metadata.labels.stencil\.sh/shard}=agents`).Must(t)
}

func (r release) checkSnapshot(t *testing.T) {
	work := filepath.Join(t.TempDir(), "work.yaml")
	must(t, os.WriteFile(work, []byte("{apiVersion: v1, kind: Pod, metadata: {name: new}, spec: {schedulerName: stencil, containers: [{name: c, image: app}]}}"), 0o600))
	result := r.Stencil(t, "simulate", "-f", filepath.Join(r.dir, "snapshot.json"), "-f", work, "-o", "json")
	type report struct {
		Placed, Nodes int
		Requested     struct{ Pods string }
		Skipped       map[string]int
		Warnings      []string
	}
	var got report
	must(t, json.Unmarshal([]byte(result.Must(t)), &got))
	// Each object has a line of its own.
	count := func(kind string) int { return strings.Count(r.read(t, "snapshot.json"), "\n"+`{"kind":"`+kind+`"`) }
	want := report{Placed: 1, Nodes: count("Node")}
	want.Requested.Pods = strconv.Itoa(count("Pod") + 1)
	if diff := cmp.Diff(want, got); diff != "" || result.Stderr != "" {
		t.Errorf("(-want +got):\n%s%s", diff, result.Stderr)
	}
}

// flagInUsage matches a flag's line in a usage text, up to its description: "  -o, --output format".
var flagInUsage = regexp.MustCompile(`(?m)^(?:  -\w, |      )--[\w-]+(?: \S+)?`)

func (r release) checkCommands(t *testing.T) {
	everywhere := r.Stencil(t, "options").Must(t)
	for _, section := range strings.Split(r.read(t, "commands.md"), "\n## ")[1:] {
		command, _, _ := strings.Cut(section, "\n")
		help := r.Stencil(t, append(strings.Fields(command)[1:], "--help")...).Must(t)
		// Help for an unknown command may be that of its parent.
		if !strings.Contains(help, "Usage:\n  "+command) {
			t.Errorf("%s has the help of another command:\n%s", command, help)
		}
		for _, flag := range flagInUsage.FindAllString(section, -1) {
			if !strings.Contains(help+everywhere, strings.TrimSpace(flag)+" ") {
				t.Errorf("%s has lost %s", command, strings.TrimSpace(flag))
			}
		}
	}
}
