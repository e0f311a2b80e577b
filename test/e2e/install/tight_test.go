package install

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

const stencilPods = "app.kubernetes.io/instance=stencil"

func serving(pod *v1.Pod) bool { return harness.Running(pod) && pod.DeletionTimestamp == nil }

// fillCluster takes all CPUs that Stencil's pods leave. It returns a check that nobody has been evicted.
func fillCluster(t *testing.T, sb *harness.Sandbox) (checkSpared func()) {
	nodes, err := sb.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	namespace, own := sb.Namespace(t, nil), sb.WaitForPods(t, system, stencilPods, 2, serving)
	for _, node := range nodes.Items {
		free := node.Status.Allocatable.Cpu().MilliValue()
		for _, pod := range own {
			if pod.Spec.NodeName == node.Name {
				free -= pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
			}
		}
		filler := fixture.Pod(namespace, node.Name, fixture.On(node.Name), fixture.CPU(fmt.Sprint(free, "m")))
		sb.MustCreatePod(t, filler)
	}
	checkSpared = func() {
		t.Helper()
		sb.WaitForPods(t, namespace, "", len(nodes.Items), serving)
	}
	checkSpared()
	return checkSpared
}

// upgradeSlowly has the old pods take their time to stop, as real ones do.
func upgradeSlowly(t *testing.T, sb *harness.Sandbox, upgrade func()) {
	old := sb.WaitForPods(t, system, stencilPods, 2, serving)
	setFinalizers := func(list string) {
		sb.Kubectl(t, "patch", "-n", system, "pod", old[0].Name, old[1].Name, "--type=merge", "-p", `{"metadata": {"finalizers": `+list+`}}`).Must(t)
	}
	setFinalizers(`["example.com/slow-to-stop"]`)
	defer setFinalizers("null")
	upgrade()
	sb.WaitForPods(t, system, stencilPods, 1, harness.Waiting)
	sb.WaitForPods(t, system, stencilPods, 1, serving)
}
