// Package gpus follows pods with shared GPUs through the node lock to the device plugin.
package gpus

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/test/internal/deviceplugin"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// Each test runs its own Stencil, and none beside another: a lock controller sees all nodes.
func TestMain(m *testing.M) { harness.Main(m, sandbox.Options{Scheduler: sandbox.None}) }

const (
	cardMemory = 16000
	// patient never gives up on a lock, however busy the machine is.
	patient   = "scheduler: {gpuLockTimeout: 1h}"
	impatient = "scheduler: {gpuLockTimeout: 2s}"
)

// team is one test's part of the sandbox: a routed namespace, and nodes that only its pods select.
type team struct {
	*testing.T
	sb        *harness.Sandbox
	namespace string
	stencil   *sandbox.Process
}

func newTeam(t *testing.T) *team {
	sb := harness.Shared(t)
	return &team{T: t, sb: sb, namespace: sb.RoutedNamespace(t)}
}

func (t *team) run(config string) {
	t.stencil = t.sb.RunStencil(t, sandbox.StencilOptions{Config: config})
}

func (t *team) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// addNode makes a node whose cards have 20 slots. The annotations are key, value, key, value.
func (t *team) addNode(name string, cards int, annotations ...string) string {
	node := fixture.Node(t.namespace+"-"+name, fixture.NodeLabel("pool", t.namespace), fixture.NodeLabel("name", name))
	deviceplugin.Register(node, cards, 20, cardMemory)
	deviceplugin.Advertise(node)
	for i := 0; i < len(annotations); i += 2 {
		node.Annotations[annotations[i]] = annotations[i+1]
	}
	t.sb.MustAddNodes(t, node)
	return node.Name
}

// annotate removes the annotation if value is empty.
func (t *team) annotate(node, key, value string) {
	t.Helper()
	patch := deviceplugin.AnnotationPatch("", key, &value)
	if value == "" {
		patch = deviceplugin.AnnotationPatch("", key, nil)
	}
	_, err := t.sb.Client.CoreV1().Nodes().Patch(t.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{})
	t.must(err)
}

func (t *team) lockOf(node string) string {
	t.Helper()
	n, err := t.sb.Client.CoreV1().Nodes().Get(t.Context(), node, metav1.GetOptions{})
	t.must(err)
	return n.Annotations[deviceplugin.LockAnnotation]
}

func (t *team) lockFor(pod string, at time.Time) string {
	return fmt.Sprintf("%s,%s,%s", at.UTC().Format(time.RFC3339), t.namespace, pod)
}

// container has limits such as "gpumem: 1000, gpucores: 30".
func container(name, limits string) string {
	return fmt.Sprintf("{name: %s, image: app, resources: {limits: {%s}}}", name, strings.ReplaceAll(limits, "gpu", "nvidia.com/gpu"))
}

// asks is a spec of one container.
func asks(limits string) string { return "containers: [" + container("main", limits) + "]" }

// pod applies a pod that goes to the node of that short name, or with "" to any of the team's.
func (t *team) pod(name, node, spec string) {
	t.Helper()
	if node != "" {
		node = ", name: " + node
	}
	t.sb.MustApply(t, t.namespace, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {app: %[1]s}}
spec: {nodeSelector: {pool: %s%s}, %s}`, name, t.namespace, node, spec))
}

// job applies a Job that never replaces a pod. It is a gang of minMember.
func (t *team) job(name string, pods, minMember int, spec string) {
	t.Helper()
	gang := ""
	if minMember > 1 {
		gang = fmt.Sprintf("stencil.sh/min-member: '%d'", minMember)
	}
	t.sb.MustApply(t, t.namespace, fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: %s, annotations: {%s}}
spec:
  completions: %d
  parallelism: %[3]d
  backoffLimit: 0
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {restartPolicy: Never, nodeSelector: {pool: %[4]s}, %s}`, name, gang, pods, t.namespace, spec))
}

func (t *team) delete(pod string) {
	t.Helper()
	t.must(t.sb.Client.CoreV1().Pods(t.namespace).Delete(t.Context(), pod, *metav1.NewDeleteOptions(0)))
}

func (t *team) await(app string, n int, condition func(*v1.Pod) bool) []*v1.Pod {
	t.Helper()
	return t.sb.WaitForPods(t, t.namespace, "app="+app, n, func(pod *v1.Pod) bool {
		if pod.Status.Reason == "UnexpectedAdmissionError" && !condition(pod) {
			t.Fatalf("%s: %s", pod.Name, pod.Status.Message)
		}
		return condition(pod)
	})
}

// started is a condition: the pod runs, with cards from the device plugin.
func started(pod *v1.Pod) bool {
	return harness.Running(pod) && pod.Annotations[deviceplugin.PhaseAnnotation] == "success"
}

func exists(*v1.Pod) bool { return true }

func (t *team) metric(name string, labels ...string) float64 {
	t.Helper()
	metrics, err := t.stencil.Metrics(t.Context())
	t.must(err)
	return metrics.Sum(name, labels...)
}

func (t *team) awaitMetric(want float64, name string, labels ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s%v is %v", name, labels, want), func(context.Context) error {
		if got := t.metric(name, labels...); got != want {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
}

func (t *team) wantLockWritesFor(pods int) {
	t.Helper()
	if writes := t.metric("stencil_api_writes_total", "kind", "lock"); writes < float64(pods) || writes > 1.1*float64(pods) {
		t.Errorf("%v lock writes for %d pods", writes, pods)
	}
}

func (t *team) awaitEvent(node, reason, text string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s has a %s event with %q", node, reason, text), func(ctx context.Context) error {
		events, err := t.sb.Client.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + node + ",reason=" + reason})
		if err != nil {
			return err
		}
		var seen []string
		for _, event := range events.Items {
			if seen = append(seen, event.Message); strings.Contains(event.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("it has %q", seen)
	})
}

// memoryByCard adds up the MiB in the pods' annotations.
func memoryByCard(pods ...*v1.Pod) map[string]int {
	used := map[string]int{}
	for _, pod := range pods {
		for _, entry := range strings.FieldsFunc(pod.Annotations[deviceplugin.AllocatedAnnotation], func(r rune) bool { return r == ';' || r == ':' }) {
			fields := strings.Split(entry, ",")
			memory, _ := strconv.Atoi(fields[2])
			used[fields[0]] += memory
		}
	}
	return used
}

// wantFull checks that the pods use all the memory of that many cards, and no more.
func (t *team) wantFull(cards int, pods ...*v1.Pod) {
	t.Helper()
	used := memoryByCard(pods...)
	full := maps.Clone(used)
	maps.DeleteFunc(full, func(_ string, memory int) bool { return memory != cardMemory })
	if len(used) != cards || len(full) != cards {
		t.Errorf("want %d full cards, got %v", cards, used)
	}
}
