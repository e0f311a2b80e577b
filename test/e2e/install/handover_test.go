package install

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

var released = flag.String("released", "", "folder of the last release's source, with its program in bin/")

// Every pod asks for 2 CPUs. The cluster has room for 48, and the queue "batch" for 20.
const (
	handoverNodes, batchCapInPods = 3, 20
	// A wave is a Job of lone pods in the queue "web", and gangs in "batch".
	lonePods, gangs, gangSize = 150, 20, 4
	podsInAWave               = lonePods + gangs*gangSize
)

// Neither queue may be reclaimed from, so no eviction has an excuse.
var handoverQueues = fmt.Sprintf(`---
{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: web}, spec: {reclaimable: false, guarantee: {cpu: 32}}}
---
{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: batch}, spec: {reclaimable: false, weight: 3, capability: {cpu: %d}}}`, 2*batchCapInPods)

func TestTheLastReleaseHandsOverUnderLoad(t *testing.T) {
	if *released == "" {
		t.Skip(`needs -released; "make test-upgrade" builds it`)
	}
	sb := harness.Start(t, sandbox.Options{Nodes: handoverNodes, Scheduler: sandbox.None, SkipInstall: true})
	oldProgram := filepath.Join(*released, "bin", "stencil")
	applyInstall(t, sb, filepath.Join(*released, "deploy"))
	old := sb.RunStencil(t, sandbox.StencilOptions{Name: sandbox.StencilName + "-old", Binary: oldProgram})
	harness.Run(t, sandbox.Command(t.Context(), oldProgram, "policies", "enable", "--kubeconfig", sb.Kubeconfig)).Must(t)
	namespace := sb.RoutedNamespace(t)
	awaitRouting(t, sb, namespace, v1alpha1.DefaultSchedulerName)
	sb.MustApply(t, "", handoverQueues)
	startStandingGangs(t, sb, namespace)
	watchForHarm(t, sb, namespace)

	sb.MustApply(t, namespace, wave(1))
	applyInstall(t, sb, deployDir)
	// With so short a timeout, a gang that is taken for half started is evicted before the test ends.
	current := sb.RunStencil(t, sandbox.StencilOptions{Name: sandbox.StencilName + "-new", Config: "scheduler: {gangTimeout: 5s}"})
	sb.MustApply(t, namespace, wave(2))
	harness.Eventually(t, "the old scheduler is amid the second wave", func(ctx context.Context) error {
		return somePod(ctx, sb, namespace, "wave=2", harness.Bound)
	})
	placedByOld := placements(t, old)
	must(t, old.Stop(t.Context()))
	if err := somePod(t.Context(), sb, namespace, "wave=2", func(pod *v1.Pod) bool { return !harness.Bound(pod) }); err != nil {
		t.Fatalf("no backlog was left to hand over: %v", err)
	}
	sb.Stencil(t, "policies", "enable").Must(t)
	sb.MustApply(t, namespace, wave(3))

	for number := 1; number <= 3; number++ {
		sb.WaitForPods(t, namespace, fmt.Sprint("wave=", number), podsInAWave, func(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodSucceeded })
	}
	sb.WaitForPods(t, namespace, v1alpha1.PodGroupLabel+"=short", gangSize-1, harness.Running)
	sb.WaitForPods(t, namespace, v1alpha1.PodGroupLabel+"=vast", batchCapInPods+1, harness.Waiting)
	t.Logf("the old scheduler placed at least %v pods, and the new one %v", placedByOld, placements(t, current))
}

// applyInstall applies a folder's CRDs and then its install.yaml, as the upgrade
// steps say. The Deployment is left out, since the test runs the programs.
func applyInstall(t *testing.T, sb *harness.Sandbox, dir string) {
	sb.Kubectl(t, "apply", "--server-side", "--force-conflicts", "-f", dir+"/crds").Must(t)
	sb.Kubectl(t, "wait", "--for=condition=Established", "--timeout="+harness.Timeout.String(), "-f", dir+"/crds").Must(t)
	text, err := os.ReadFile(filepath.Join(dir, "install.yaml"))
	must(t, err)
	documents := slices.DeleteFunc(strings.Split(string(text), "\n---\n"), func(document string) bool {
		return strings.Contains(document, "\nkind: Deployment\n")
	})
	sb.MustApply(t, system, strings.Join(documents, "\n---\n"))
}

// startStandingGangs leaves one gang that has started and then lost a member, and one that never fits its queue.
func startStandingGangs(t *testing.T, sb *harness.Sandbox, namespace string) {
	for name, size := range map[string]int{"short": gangSize, "vast": batchCapInPods + 1} {
		sb.MustApply(t, namespace, fmt.Sprintf("{apiVersion: stencil.sh/v1alpha1, kind: PodGroup, metadata: {name: %s}, spec: {minMember: %d}}", name, size))
		for i := range size {
			pod := fixture.Pod(namespace, fmt.Sprint(name, "-", i), fixture.CPU("2"), fixture.Label(v1alpha1.PodGroupLabel, name), fixture.Label(v1alpha1.QueueLabel, "batch"))
			sb.MustCreatePod(t, pod)
		}
	}
	sb.Kubectl(t, "wait", "-n", namespace, "podgroups.stencil.sh/short", "--for=jsonpath={.status.phase}=Running", "--timeout="+harness.Timeout.String()).Must(t)
	sb.Kubectl(t, "delete", "-n", namespace, "pod/short-0").Must(t)
}

func wave(number int) string {
	job := func(name, queue string, pods int, annotations string) string {
		return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: %s-%d, annotations: {%s}}
spec:
  parallelism: %d
  completions: %[4]d
  backoffLimit: 0
  template:
    metadata: {labels: {wave: "%[2]d", stencil.sh/queue: %[5]s}, annotations: {sandbox.stencil.sh/run-for: 2s}}
    spec: {restartPolicy: Never, containers: [{name: c, image: app, resources: {requests: {cpu: 2}}}]}
`, name, number, annotations, pods, queue)
	}
	manifests := job("lone", "web", lonePods, "")
	for i := range gangs {
		manifests += job(fmt.Sprint("gang-", i), "batch", gangSize, fmt.Sprintf("%s: '%d'", v1alpha1.MinMemberAnnotation, gangSize))
	}
	return manifests
}

// watchForHarm fails the test if a pod is evicted, or "batch" is ever over its
// cap. The kubelets see to a node that is booked twice.
func watchForHarm(t *testing.T, sb *harness.Sandbox, namespace string) {
	inBatch := sets.New[types.UID]()
	count := func(pod *v1.Pod) {
		inBatch.Delete(pod.UID)
		if pod.Labels[v1alpha1.QueueLabel] == "batch" && harness.Bound(pod) && pod.Status.Phase != v1.PodSucceeded {
			inBatch.Insert(pod.UID)
		}
		if len(inBatch) > batchCapInPods {
			t.Errorf("with %s, the queue batch has %d pods", pod.Name, len(inBatch))
		}
	}
	informer := coreinformers.NewPodInformer(sb.Client, namespace, 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { count(obj.(*v1.Pod)) },
		UpdateFunc: func(_, obj any) { count(obj.(*v1.Pod)) },
		DeleteFunc: func(obj any) {
			name, _ := cache.DeletionHandlingObjectToName(obj) // A pod has one.
			t.Errorf("%s was deleted", name)
		},
	})
	must(t, err)
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() { informer.RunWithContext(t.Context()) })
}

func somePod(ctx context.Context, sb *harness.Sandbox, namespace, selector string, condition func(*v1.Pod) bool) error {
	pods, err := sb.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err == nil && !slices.ContainsFunc(pods.Items, func(pod v1.Pod) bool { return condition(&pod) }) {
		err = fmt.Errorf("none of %d pods is as expected", len(pods.Items))
	}
	return err
}

func placements(t *testing.T, stencil *sandbox.Process) float64 {
	metrics, err := stencil.Metrics(t.Context())
	must(t, err)
	return metrics.Sum("stencil_decisions_total", "result", "placed")
}
