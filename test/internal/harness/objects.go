package harness

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// Namespace creates a namespace that is deleted, in the background, after the test.
func (sb *Sandbox) Namespace(t testing.TB, labels map[string]string) string {
	t.Helper()
	name := fmt.Sprintf("%.40s-%s", notInNames.ReplaceAllString(strings.ToLower(t.Name()), "-"), rand.String(5))
	if err := sb.AddNamespace(t.Context(), name, labels); err != nil {
		t.Fatalf("creating a namespace: %v", err)
	}
	t.Cleanup(func() {
		deleted(t, sb.Client.CoreV1().Namespaces().Delete(context.Background(), name, metav1.DeleteOptions{}))
	})
	return name
}

// RoutedNamespace is Namespace with the label that routes its pods to Stencil.
func (sb *Sandbox) RoutedNamespace(t testing.TB) string {
	t.Helper()
	return sb.Namespace(t, map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled})
}

// MustAddNodes creates nodes, waits until they take pods, and deletes them after the test.
func (sb *Sandbox) MustAddNodes(t testing.TB, nodes ...*v1.Node) {
	t.Helper()
	t.Cleanup(func() {
		for _, node := range nodes {
			deleted(t, sb.Client.CoreV1().Nodes().Delete(context.Background(), node.Name, metav1.DeleteOptions{}))
		}
	})
	if err := sb.AddNodes(t.Context(), nodes); err != nil {
		t.Fatal(err)
	}
}

// MustCreatePod creates a pod in its own namespace, and returns it as it was stored.
func (sb *Sandbox) MustCreatePod(t testing.TB, pod *v1.Pod) *v1.Pod {
	t.Helper()
	stored, err := sb.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func deleted(t testing.TB, err error) {
	if err != nil && !apierrors.IsNotFound(err) {
		t.Logf("cleaning up: %v", err)
	}
}

// MustApply applies YAML manifests; see sandbox.Cluster.Apply.
func (sb *Sandbox) MustApply(t testing.TB, namespace, manifests string) {
	t.Helper()
	if err := sb.Apply(t.Context(), namespace, []byte(manifests)); err != nil {
		t.Fatal(err)
	}
}

// WaitForPods waits until exactly n pods that match the label selector satisfy
// the condition, and returns them.
func (sb *Sandbox) WaitForPods(t testing.TB, namespace, selector string, n int, condition func(*v1.Pod) bool) []*v1.Pod {
	t.Helper()
	var pods []*v1.Pod
	Eventually(t, fmt.Sprintf("%d pods (%q) are as expected", n, selector), func(ctx context.Context) error {
		list, err := sb.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		pods = nil
		example := ""
		for i := range list.Items {
			if pod := &list.Items[i]; condition(pod) {
				pods = append(pods, pod)
			} else {
				example = fmt.Sprintf("; not so %s: scheduler %s, node %q, phase %s, conditions %v",
					pod.Name, pod.Spec.SchedulerName, pod.Spec.NodeName, pod.Status.Phase, pod.Status.Conditions)
			}
		}
		if len(pods) != n {
			return fmt.Errorf("%d of %d are%s", len(pods), len(list.Items), example)
		}
		return nil
	})
	return pods
}

// Bound is a condition for WaitForPods.
func Bound(pod *v1.Pod) bool { return pod.Spec.NodeName != "" }

// Running is a condition for WaitForPods.
func Running(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodRunning }

// Waiting is a condition for WaitForPods: the pod's PodScheduled condition is False.
func Waiting(pod *v1.Pod) bool { return sandbox.Waiting(pod) }
