package sandbox

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// pod is a manifest, with further fields for its metadata and its spec.
func pod(name, metadata, spec string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {name: %[1]s}, %s}
spec: {containers: [{name: c, image: pause}], %s}
`, name, metadata, spec)
}

func anyPod(*v1.Pod) bool { return true }

func inPhase(phase v1.PodPhase) func(*v1.Pod) bool {
	return func(pod *v1.Pod) bool { return pod.Status.Phase == phase }
}

func TestAUsersNodeGetsAKubeletAndKeepsItsCapacity(t *testing.T) {
	sb := harness.Shared(t)
	ns := sb.Namespace(t, nil)
	sb.MustApply(t, ns, pod("early", "", "nodeName: "+ns)+pod("scheduled", "", "nodeSelector: {kubernetes.io/hostname: "+ns+"}")+`---
apiVersion: v1
kind: Node
metadata: {name: `+ns+`}
status: {capacity: {cpu: "3", example.com/widget: "7"}}`)
	sb.WaitForPods(t, ns, "", 2, harness.Running)
	const want = `{"cpu":"3","example.com/widget":"7","pods":"110"}`
	if got := sb.Kubectl(t, "get", "node", ns, "-o=jsonpath={.status.allocatable}").Must(t); got != want {
		t.Errorf("allocatable is %s, want %s", got, want)
	}
}

func TestAKubeletRejectsWhatARealOneWould(t *testing.T) {
	sb := harness.Shared(t)
	ns := sb.Namespace(t, nil)
	sb.ExpectRejections(ns)
	hostPort := func(pod *v1.Pod) {
		pod.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	}
	elsewhere := func(pod *v1.Pod) { pod.Spec.NodeSelector = map[string]string{"pool": "other"} }
	for name, tc := range map[string]struct {
		maxPods string
		asks    fixture.PodOption
		want    string
	}{
		"cpu":      {"9", fixture.CPU("1001m"), "OutOfcpu: Pod was rejected: Node didn't have enough resource: cpu, requested: 1001, used: 3000, capacity: 4000"},
		"pods":     {"1", fixture.CPU("1"), "OutOfpods: "},
		"port":     {"9", hostPort, "NodePorts: "},
		"selector": {"9", elsewhere, "NodeAffinity: "},
	} {
		node := fixture.Node(ns+"-"+name, fixture.Has(v1.ResourceCPU, "4"), fixture.Has(v1.ResourcePods, tc.maxPods))
		node.Spec.Unschedulable = true // Which keeps other tests' pods away, and means nothing to a kubelet.
		sb.MustAddNodes(t, node)
		sb.MustCreatePod(t, fixture.Pod(ns, name+"-holder", fixture.Label("holds", name), fixture.On(node.Name), fixture.CPU("3"), hostPort))
		sb.WaitForPods(t, ns, "holds="+name, 1, harness.Running)
		sb.MustCreatePod(t, fixture.Pod(ns, name, fixture.Label("name", name), fixture.On(node.Name), tc.asks))
		status := sb.WaitForPods(t, ns, "name="+name, 1, inPhase(v1.PodFailed))[0].Status
		if got := status.Reason + ": " + status.Message; !strings.HasPrefix(got, tc.want) || status.StartTime == nil {
			t.Errorf("%s: got %q with the start time %v, want %q and a time", name, got, status.StartTime, tc.want)
		}
	}
}

func TestOfPodsThatArriveAtOnceAKubeletAdmitsAsManyAsFit(t *testing.T) {
	sb := harness.Shared(t)
	ns := sb.Namespace(t, nil)
	sb.ExpectRejections(ns)
	for i := range 20 {
		sb.MustCreatePod(t, fixture.Pod(ns, fmt.Sprint("p", i), fixture.On(ns), fixture.CPU("1")))
	}
	node := fixture.Node(ns, fixture.Has(v1.ResourceCPU, "4"))
	node.Spec.Unschedulable = true
	sb.MustAddNodes(t, node)
	sb.WaitForPods(t, ns, "", 16, inPhase(v1.PodFailed))
	ended := sb.WaitForPods(t, ns, "", 4, harness.Running)[0]

	// Neither a rejected pod nor one that has ended holds room.
	sb.Kubectl(t, "annotate", "-n", ns, "pod", ended.Name, "sandbox.stencil.sh/run-for=0s").Must(t)
	sb.WaitForPods(t, ns, "", 1, inPhase(v1.PodSucceeded))
	sb.MustCreatePod(t, fixture.Pod(ns, "next", fixture.On(ns), fixture.CPU("1")))
	sb.WaitForPods(t, ns, "", 4, harness.Running)
}

// bystander is a test whose end can be acted out, and which keeps its errors.
type bystander struct {
	testing.TB
	end    func()
	errors string
}

func (b *bystander) Cleanup(end func()) { b.end = end }
func (b *bystander) Error(args ...any)  { b.errors += fmt.Sprint(args...) }

func TestARejectionThatWasNotExpectedFailsTheTest(t *testing.T) {
	test := &bystander{TB: t}
	sb := harness.Shared(test)
	ns := sb.Namespace(t, nil)
	sb.MustCreatePod(t, fixture.Pod(ns, "vast", fixture.On("node-00000"), fixture.CPU("1000")))
	harness.Eventually(t, "the harness reports the pod", func(context.Context) error {
		test.end()
		if !strings.Contains(test.errors, ns+"/vast") {
			return fmt.Errorf("it has reported %q", test.errors)
		}
		return nil
	})
}

func TestAPodCostsOneStatusWriteAndIsThenLeftAlone(t *testing.T) {
	sb := harness.Shared(t)
	ns := sb.Namespace(t, nil)
	updates := func(ctx context.Context) float64 {
		metrics, err := sb.Process(sandbox.APIServerName).Metrics(ctx)
		if err != nil {
			t.Fatal(err)
		}
		return metrics.Sum("apiserver_request_total", "resource", "pods", "subresource", "status", "verb", "PUT", "code", "200")
	}
	before := updates(t.Context())
	sb.MustApply(t, ns, pod("p", "", "initContainers: [{name: init, image: pause}, {name: sidecar, image: pause, restartPolicy: Always}]"))
	sb.WaitForPods(t, ns, "", 1, harness.Running)
	sb.Kubectl(t, "patch", "-n", ns, "pod/p", "--subresource=status", `-p={"status":{"conditions":[{"type":"Ready","status":"False"}]}}`).Must(t)
	once := func(ctx context.Context) error {
		if n := updates(ctx) - before; n != 1 {
			return fmt.Errorf("it wrote %v times", n)
		}
		return nil
	}
	harness.Eventually(t, "the write is counted", once) // The watch may show it first.
	harness.Consistently(t, "the kubelet writes no more", time.Second, once)
}

func TestAPodRunsForAsLongAsItsAnnotationSays(t *testing.T) {
	sb := harness.Shared(t)
	ns := sb.Namespace(t, nil)
	runFor := func(name, value string) string {
		return pod(name, "annotations: {sandbox.stencil.sh/run-for: "+value+"}", "")
	}
	began := time.Now()
	sb.MustApply(t, ns, runFor("long", "1h")+runFor("instant", "0s")+runFor("typo", "soon")+runFor("short", "1500ms"))
	sb.WaitForPods(t, ns, "name in (instant, short)", 2, inPhase(v1.PodSucceeded))
	if took := time.Since(began); took < 1500*time.Millisecond {
		t.Errorf("the pod succeeded after only %v", took)
	}
	sb.WaitForPods(t, ns, "name=long", 1, harness.Running)
	sb.WaitForPods(t, ns, "name=typo", 1, func(pod *v1.Pod) bool {
		statuses := pod.Status.ContainerStatuses
		return len(statuses) == 1 && statuses[0].State.Waiting != nil && strings.Contains(statuses[0].State.Waiting.Message, `"soon" is not a duration`)
	})
}

func TestADeletedPodGoesAwayUnlessAFinalizerHoldsIt(t *testing.T) {
	sb := harness.Shared(t)
	ns := sb.Namespace(t, nil)
	const patient = "terminationGracePeriodSeconds: 3600"
	sb.MustApply(t, ns, pod("free", "", patient)+pod("held", "finalizers: [example.com/hold]", patient))
	sb.Kubectl(t, "create", "job", "-n", ns, "job", "--image=pause").Must(t)
	pods := sb.WaitForPods(t, ns, "", 3, harness.Running)
	for _, pod := range pods {
		if err := sb.Client.CoreV1().Pods(ns).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	held := sb.WaitForPods(t, ns, "", 1, func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil })[0]
	if held.Name != "held" || !harness.Running(held) {
		t.Errorf("pod %s is left, in phase %s", held.Name, held.Status.Phase)
	}
	sb.Kubectl(t, "patch", "-n", ns, "pod/held", `-p={"metadata":{"finalizers":null}}`).Must(t)
	sb.WaitForPods(t, ns, "name", 0, anyPod)
}
