// Package admission_test runs the admission rules on a real API server. The tests
// share a cluster with no scheduler, and each enables what it needs.
package admission_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestMain(m *testing.M) {
	harness.Main(m, sandbox.Options{Nodes: 3, Scheduler: sandbox.None, SkipPolicies: true})
}

const ownerUID = "11111111-2222-3333-4444-555555555555"

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

// enable installs just what args say, whatever an earlier test has left.
func enable(t *testing.T, sb *harness.Sandbox, args ...string) string {
	t.Helper()
	afresh := []string{"policies", "enable", "--timeout=" + harness.Timeout.String(), "--prune", "--config=testdata/defaults.yaml", "--webhook-url="}
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--mode") }) {
		afresh = append(afresh, "--mode=auto")
	}
	return sb.Stencil(t, append(afresh, args...)...).Must(t)
}

func disable(t *testing.T, sb *harness.Sandbox) {
	t.Helper()
	sb.Stencil(t, "policies", "disable").Must(t)
}

// runWebhook starts a Stencil that only serves the webhook.
func runWebhook(t *testing.T, sb *harness.Sandbox, config string) *sandbox.Process {
	t.Helper()
	name := fmt.Sprintf("%s-%d", v1alpha1.WebhookName, len(sb.Processes()))
	return sb.RunStencil(t, sandbox.StencilOptions{Name: name, Config: config, Args: []string{"--components=webhook"}})
}

// inBothModes runs a test with the rules enabled as a policy, and then as a webhook.
func inBothModes(t *testing.T, args []string, test func(*testing.T, *harness.Sandbox)) {
	for _, mode := range []string{"policy", "webhook"} {
		t.Run(mode, func(t *testing.T) {
			sb := harness.Shared(t)
			if mode == "webhook" {
				runWebhook(t, sb, "")
			}
			enable(t, sb, append([]string{"--mode=" + mode}, args...)...)
			test(t, sb)
		})
	}
}

// enabledNamespace creates a namespace that is enabled for Stencil, and has the labels too.
func enabledNamespace(t *testing.T, sb *harness.Sandbox, labels map[string]string) string {
	t.Helper()
	all := map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled}
	maps.Copy(all, labels)
	return sb.Namespace(t, all)
}

// enableNamespace labels a namespace, and waits until that has an effect.
func enableNamespace(t *testing.T, sb *harness.Sandbox, namespace string) {
	t.Helper()
	sb.Kubectl(t, "label", "namespace", namespace, v1alpha1.SchedulingLabel+"="+v1alpha1.SchedulingEnabled).Must(t)
	harness.Eventually(t, "pods are stamped", func(ctx context.Context) error { return stamps(ctx, sb, namespace) })
}

func ownedPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName:    "pod-",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Anything", Name: "owner", UID: ownerUID, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app"}}},
	}
}

// stamps returns nil if a dry-run pod comes back routed and stamped.
func stamps(ctx context.Context, sb *harness.Sandbox, namespace string) error {
	pod, err := sb.Client.CoreV1().Pods(namespace).Create(ctx, ownedPod(), dryRun)
	if err == nil && (pod.Spec.SchedulerName != v1alpha1.DefaultSchedulerName || pod.Labels[v1alpha1.TemplateUIDLabel] != ownerUID) {
		err = fmt.Errorf("a pod has scheduler %q and labels %v", pod.Spec.SchedulerName, pod.Labels)
	}
	return err
}

// steadily repeats a check in the background. The function that it returns stops
// it, and fails the test if any check failed.
func steadily(t *testing.T, what string, check func(context.Context) error) (stop func()) {
	var running sync.WaitGroup
	var failures []error
	done, checks := make(chan struct{}), 0
	running.Go(func() {
		for ; ; checks++ {
			if err := check(context.WithoutCancel(t.Context())); err != nil {
				failures = append(failures, err)
			}
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		running.Wait()
		if len(failures) > 0 {
			t.Errorf("expected that %s, but %d of %d checks failed, the first with: %v", what, len(failures), checks+1, failures[0])
		}
	})
	t.Cleanup(stop)
	return stop
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// wantResult checks a command's exit code, and that its output has each of the texts.
func wantResult(t *testing.T, result harness.Result, code int, texts ...string) {
	t.Helper()
	output := strings.Join(strings.Fields(result.Stdout+" "+result.Stderr), " ")
	if result.ExitCode != code {
		t.Errorf("%s: exit code %d, want %d: %s", result.Command, result.ExitCode, code, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("%s: no %q in: %s", result.Command, text, output)
		}
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func anyPod(*corev1.Pod) bool { return true }

// workload is the manifest of a workload whose pods have the label app=<app>.
// The text of spec goes into the workload's spec, and may end in a comma.
func workload(kind, name, app, spec string) string {
	apiVersion, selector, restart := "apps/v1", "selector: {matchLabels: {app: "+app+"}},", "Always"
	switch kind {
	case "Job":
		apiVersion, selector, restart = "batch/v1", "", "Never"
	case "ReplicationController":
		apiVersion, selector = "v1", ""
	}
	return fmt.Sprintf(`---
apiVersion: %s
kind: %s
metadata: {name: %s}
spec: {%s %s template: {metadata: {labels: {app: %s}}, spec: {restartPolicy: %s, containers: [{name: main, image: app}]}}}
`, apiVersion, kind, name, spec, selector, app, restart)
}
