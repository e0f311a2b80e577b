package admission_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestAPodKeepsItsStampGroupAndQueue(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb)
	namespace := enabledNamespace(t, sb, map[string]string{v1alpha1.QueueLabel: "research"})
	pod := must(sb.Client.CoreV1().Pods(namespace).Create(t.Context(), ownedPod(), metav1.CreateOptions{}))(t)
	label := func(change string) harness.Result {
		return sb.Kubectl(t, "-n", namespace, "label", "--overwrite", "pod", pod.Name, change)
	}
	wantResult(t, label(v1alpha1.TemplateUIDLabel+"=other"), 1, "label stencil.sh/template-uid cannot be changed")
	wantResult(t, label(v1alpha1.PodGroupLabel+"=train"), 1, "label stencil.sh/pod-group cannot be changed")
	wantResult(t, label(v1alpha1.QueueLabel+"-"), 1, "label stencil.sh/queue cannot be changed")
	wantResult(t, label("app=other"), 0)
}

func TestGuardsDenyWarnOrAudit(t *testing.T) {
	sb := harness.Shared(t)
	namespace := enabledNamespace(t, sb, nil)
	job := writeFile(t, "job.yaml", strings.Replace(workload("Job", "job", "job", ""),
		"{name: job}", "{name: job, annotations: {stencil.sh/min-member: all}}", 1))
	const complaint = `annotation stencil.sh/min-member is "all" but must be a positive integer`

	for _, tc := range []struct {
		action string
		code   int
		told   bool
	}{{"audit", 0, false}, {"warn", 0, true}, {"deny", 1, true}} {
		enable(t, sb, "--guards="+tc.action)
		counted := func() float64 {
			return must(sb.Process(sandbox.APIServerName).Metrics(t.Context()))(t).
				Sum("apiserver_validating_admission_policy_check_total", "policy", "stencil-guard-min-member", "enforcement_action", tc.action)
		}
		before := counted()
		result := sb.Kubectl(t, "-n", namespace, "create", "--dry-run=server", "-f", job)
		if result.ExitCode != tc.code || strings.Contains(result.Stderr, complaint) != tc.told || counted() != before+1 {
			t.Errorf("with %s: exit code %d, counted %v times, and told: %s", tc.action, result.ExitCode, counted()-before, result.Stderr)
		}
	}
}

func TestObjectsOlderThanTheRulesCanBeEditedAndDeleted(t *testing.T) {
	sb := harness.Shared(t)
	disable(t, sb)
	namespace := enabledNamespace(t, sb, nil)
	// It breaks two built-in rules and one of the operator's.
	sb.MustApply(t, namespace, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: old, annotations: {stencil.sh/min-member: all}, finalizers: [example.com/keep]}
spec:
  selector: {matchLabels: {app: old}}
  template:
    metadata: {labels: {app: old, stencil.sh/template-uid: copied}}
    spec: {containers: [{name: main, image: "app:latest"}]}`)
	sb.WaitForPods(t, namespace, "", 1, anyPod)
	enable(t, sb, "--config=testdata/rules.yaml")

	patch := func(change string) harness.Result {
		return sb.Kubectl(t, "-n", namespace, "patch", "deployment", "old", "--type=merge", "-p", change)
	}
	wantResult(t, patch(`{"metadata":{"labels":{"owner":"me"}},"spec":{"replicas":0}}`), 0)
	wantResult(t, patch(`{"metadata":{"annotations":{"stencil.sh/min-member":"most"}}}`), 1, `is "most"`)

	sb.Kubectl(t, "delete", "namespace", namespace, "--wait=false").Must(t)
	harness.Eventually(t, "only the finalizer holds the Deployment", func(ctx context.Context) error {
		old, err := sb.Client.AppsV1().Deployments(namespace).Get(ctx, "old", metav1.GetOptions{})
		if err == nil && old.DeletionTimestamp == nil {
			err = fmt.Errorf("%s is not being deleted", old.Name)
		}
		return err
	})
	wantResult(t, patch(`{"metadata":{"finalizers":null}}`), 0)
	harness.Eventually(t, "the namespace is gone", func(ctx context.Context) error {
		if left, err := sb.Client.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("status %+v, error %v", left.Status, err) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

func TestAnEditorCannotRewriteWhatABindingRecorded(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb)
	namespace := enabledNamespace(t, sb, nil)
	kubectl := func(args ...string) harness.Result {
		return sb.Kubectl(t, append([]string{"-n", namespace}, args...)...)
	}
	kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor").Must(t)
	sb.MustApply(t, namespace, `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: absent, containers: [{name: main, image: app}]}}`)
	harness.Eventually(t, "the editor may annotate the pod", func(context.Context) error {
		if result := kubectl("--as=editor", "annotate", "pod", "p", "note=hello"); result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
	wantResult(t, kubectl("--as=editor", "annotate", "pod", "p", v1alpha1.ChargedQueueAnnotation+"=other"), 1, "cannot be changed once a pod exists")
	wantResult(t, kubectl("--as=editor", "annotate", "pod", "p", "hami.io/vgpu-devices-to-allocate=GPU-1,NVIDIA,1,0:;"), 1, "belongs to its scheduler")
	wantResult(t, kubectl("annotate", "pod", "p", "hami.io/bind-phase=success"), 0)
}
