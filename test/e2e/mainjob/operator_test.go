package mainjob

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestThreeCommandsPutANamespacesPodsInStencilsHands(t *testing.T) {
	sb := harness.Start(t, sandbox.Options{Nodes: 6, SkipPolicies: true})
	ns, other := sb.Namespace(t, nil), sb.Namespace(t, nil)
	sb.Stencil(t, "policies", "enable").Must(t)
	sb.Stencil(t, "namespace", "enable", ns).Must(t)
	events := harness.Background(t, sb.StencilCommand(t.Context(), "events", "--pods", "-n", ns))

	// Once the stream has shown this wait, it misses nothing that follows.
	sb.MustApply(t, ns, deployment("huge", 1, podSpec("", "1000")))
	huge := sb.WaitForPods(t, ns, "app=huge", 1, harness.Waiting)[0]
	waitForLine(t, events, huge.Name, "cpu")

	workloads := deployment("web", 6, podSpec("", "1")) + job("render", 4, "1h", podSpec("", "2"))
	sb.MustApply(t, other, workloads)
	sb.MustApply(t, ns, workloads)

	webNodes := sets.New[string]()
	for _, pod := range sb.WaitForPods(t, ns, "app in (web, render)", 10, harness.Running) {
		if got := pod.Spec.SchedulerName; got != v1alpha1.DefaultSchedulerName {
			t.Errorf("%s names scheduler %q", pod.Name, got)
		}
		if got, want := pod.Labels[v1alpha1.TemplateUIDLabel], metav1.GetControllerOf(pod).UID; got != string(want) {
			t.Errorf("%s is stamped %q, want its owner's UID %s", pod.Name, got, want)
		}
		if pod.Labels["app"] == "web" {
			webNodes.Insert(pod.Spec.NodeName)
		}
		waitForEvent(t, sb, pod, "Scheduled", pod.Spec.NodeName)
		waitForLine(t, events, pod.Name, pod.Spec.NodeName)
	}
	if webNodes.Len() != 6 {
		t.Errorf("the Deployment's 6 pods are on %v, want them spread over all 6 nodes", sets.List(webNodes))
	}
	sb.WaitForPods(t, other, "!"+v1alpha1.TemplateUIDLabel, 10, func(pod *v1.Pod) bool {
		return pod.Spec.SchedulerName == v1.DefaultSchedulerName && !harness.Bound(pod) && !harness.Waiting(pod)
	})
}

func waitForLine(t *testing.T, job *harness.Job, words ...string) {
	t.Helper()
	line := regexp.MustCompile("(?i)" + strings.Join(words, ".*"))
	harness.Eventually(t, "a line matches "+line.String(), func(context.Context) error {
		if !line.MatchString(job.Stdout()) {
			return fmt.Errorf("%s printed:\n%s%s", job.Cmd, job.Stdout(), job.Stderr())
		}
		return nil
	})
}
