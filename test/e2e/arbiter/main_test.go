// Package arbiter has Stencil share nodes with the real kube-scheduler. The
// kubelets fail a pod that is bound to room which another has.
package arbiter

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestMain(m *testing.M) {
	harness.Main(m, sandbox.Options{Scheduler: sandbox.Kube, SkipPolicies: true})
}

// aWhile is how long a test watches for something that must not happen.
const aWhile = 2 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runStencil gives each process a log of its own, which AwaitArbitration reads.
func runStencil(t *testing.T, args ...string) *sandbox.Process {
	sb := harness.Shared(t)
	return sb.RunStencil(t, sandbox.StencilOptions{Name: fmt.Sprint(sandbox.StencilName, "-", len(sb.Processes())), Args: args})
}

// stage is a namespace with a node of 4 CPUs that only its own pods select. Both have one name.
type stage struct {
	*harness.Sandbox
	t    *testing.T
	name string
}

func newStage(t *testing.T) *stage {
	sb := harness.Shared(t)
	s := &stage{Sandbox: sb, t: t, name: sb.Namespace(t, nil)}
	sb.MustAddNodes(t, fixture.Node(s.name))
	return s
}

func by(scheduler string) fixture.PodOption {
	return func(pod *v1.Pod) { pod.Spec.SchedulerName = scheduler }
}

var byKube = by(v1.DefaultSchedulerName)

func slowToStop(pod *v1.Pod) { pod.Finalizers = []string{"example.com/slow-to-stop"} }

// add creates a pod for Stencil, with its name as the label "app".
func (s *stage) add(name, cpu string, options ...fixture.PodOption) *v1.Pod {
	s.t.Helper()
	pod := fixture.Pod(s.name, name, append(options, fixture.CPU(cpu), fixture.Label("app", name), fixture.Selects(v1.LabelHostname, s.name))...)
	return s.MustCreatePod(s.t, pod)
}

// addWorkload applies a Deployment of one pod, or a DaemonSet, for kube-scheduler.
func (s *stage) addWorkload(kind, name, cpu string) {
	s.t.Helper()
	s.MustApply(s.t, s.name, fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata: {name: %[2]s}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      nodeSelector: {kubernetes.io/hostname: %[3]s}
      containers: [{name: main, image: app, resources: {requests: {cpu: %[4]q}}}]`, kind, name, s.name, cpu))
}

// await waits for one pod of an app to be in a state.
func (s *stage) await(app string, condition func(*v1.Pod) bool) *v1.Pod {
	s.t.Helper()
	return s.WaitForPods(s.t, s.name, "app="+app, 1, condition)[0]
}

func (s *stage) delete(name string) {
	s.t.Helper()
	must(s.t, s.Client.CoreV1().Pods(s.name).Delete(s.t.Context(), name, metav1.DeleteOptions{}))
}

// stop lets a pod that is slowToStop go.
func (s *stage) stop(name string) {
	s.t.Helper()
	_, err := s.Client.CoreV1().Pods(s.name).Patch(s.t.Context(), name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
	must(s.t, err)
}

// priority creates a PriorityClass, and returns its name and the option that uses it.
func (s *stage) priority(value int32) (string, fixture.PodOption) {
	s.t.Helper()
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(s.name, "-", value)}, Value: value}
	_, err := s.Client.SchedulingV1().PriorityClasses().Create(s.t.Context(), class, metav1.CreateOptions{})
	must(s.t, err)
	option := func(pod *v1.Pod) { pod.Spec.PriorityClassName = class.Name }
	harness.Eventually(s.t, "admission knows the PriorityClass", func(ctx context.Context) error {
		_, err := s.Client.CoreV1().Pods(s.name).Create(ctx, fixture.Pod(s.name, "dry-run", option), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	return class.Name, option
}

// wantNo fails the test if any pod is in a state, now or for a while.
func (s *stage) wantNo(what string, condition func(*v1.Pod) bool) {
	s.t.Helper()
	harness.Consistently(s.t, "no pod is "+what, aWhile, func(ctx context.Context) error {
		list, err := s.Client.CoreV1().Pods(s.name).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(list.Items, func(pod v1.Pod) bool { return condition(&pod) }); i >= 0 {
			return fmt.Errorf("%s is: %s", list.Items[i].Name, list.Items[i].Status.Message)
		}
		return nil
	})
}

func rejected(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodFailed }

func terminating(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil }

func reviews(t *testing.T, p *sandbox.Process, labels ...string) float64 {
	t.Helper()
	metrics, err := p.Metrics(t.Context())
	must(t, err)
	return metrics.Sum("stencil_binding_reviews_total", labels...)
}
