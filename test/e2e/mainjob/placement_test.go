package mainjob

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

func TestAWaitingPodSaysWhyAndBindsWhenRoomAppears(t *testing.T) {
	for name, makeRoom := range map[string]func(t *testing.T, sb *harness.Sandbox, holder *v1.Pod){
		"a node is added": func(t *testing.T, sb *harness.Sandbox, holder *v1.Pod) {
			sb.MustAddNodes(t, poolNode(holder.Namespace, "new", "4"))
		},
		"a pod is deleted": func(t *testing.T, sb *harness.Sandbox, holder *v1.Pod) {
			sb.Kubectl(t, "delete", "-n", holder.Namespace, "job/holder").Must(t)
		},
		"a pod succeeds": func(t *testing.T, sb *harness.Sandbox, holder *v1.Pod) {
			sb.Kubectl(t, "annotate", "-n", holder.Namespace, "pod", holder.Name, "--overwrite", "sandbox.stencil.sh/run-for=0s").Must(t)
		},
		"a node grows": func(t *testing.T, sb *harness.Sandbox, holder *v1.Pod) {
			sb.Kubectl(t, "patch", "node", holder.Spec.NodeName, "--subresource=status", `-p={"status":{"allocatable":{"cpu":"6"}}}`).Must(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			sb := harness.Shared(t)
			ns := sb.RoutedNamespace(t)
			sb.MustAddNodes(t, poolNode(ns, "only", "4"))
			sb.MustApply(t, ns, job("holder", 1, "1h", podSpec(ns, "3")))
			holder := sb.WaitForPods(t, ns, "app=holder", 1, harness.Running)[0]

			sb.MustApply(t, ns, deployment("late", 1, podSpec(ns, "3")))
			late := sb.WaitForPods(t, ns, "app=late", 1, harness.Waiting)[0]
			if c := scheduledCondition(late); c.Reason != v1.PodReasonUnschedulable || !strings.Contains(c.Message, "1 Insufficient cpu") {
				t.Errorf("the pod's condition is %+v", c)
			}
			waitForEvent(t, sb, late, "FailedScheduling", "1 Insufficient cpu")

			makeRoom(t, sb, holder)
			late = sb.WaitForPods(t, ns, "app=late", 1, harness.Running)[0]
			waitForEvent(t, sb, late, "Scheduled", late.Spec.NodeName)
		})
	}
}

func TestAForgedStampChangesNoPlacement(t *testing.T) {
	sb := harness.Shared(t)
	ns := sb.Namespace(t, nil) // Not routed, so no policy mends the stamps.
	x, y := ns+"-x", ns+"-y"
	sb.MustAddNodes(t, poolNode(x, "0", "8"), poolNode(y, "0", "8"))
	const stencil = "schedulerName: stencil, "
	sb.MustApply(t, ns, job("honest", 3, "1h", stencil+podSpec(x, "1")))
	owner := metav1.GetControllerOf(sb.WaitForPods(t, ns, "app=honest", 3, harness.Bound)[0])

	// Each pod claims the Job's stamp, in turn with pods that it would suit.
	for i, tc := range []struct{ pool, cpu, wantNode string }{
		{x, "1", x + "-0"},
		{x, "1", x + "-0"},
		{y, "1", y + "-0"},
		{x, "9", ""},
		{x, "1", x + "-0"},
	} {
		sb.MustApply(t, ns, fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: forged-%d, labels: {%s: %s}}\nspec: {%s}",
			i, v1alpha1.TemplateUIDLabel, owner.UID, stencil+podSpec(tc.pool, tc.cpu)))
		got := sb.WaitForPods(t, ns, "", 1, func(pod *v1.Pod) bool {
			return pod.Name == fmt.Sprint("forged-", i) && (harness.Bound(pod) || harness.Waiting(pod))
		})[0]
		if got.Spec.NodeName != tc.wantNode {
			t.Errorf("a pod asking for %s CPUs in pool %s got node %q, want %q", tc.cpu, tc.pool, got.Spec.NodeName, tc.wantNode)
		}
	}
}
