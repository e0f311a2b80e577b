// Package mainjob follows ordinary pods from kubectl apply to their nodes.
package mainjob

import (
	"context"
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// Each test brings its own nodes, in a pool that is named after its namespace.
func TestMain(m *testing.M) { harness.Main(m, sandbox.Options{}) }

func poolNode(pool, name, cpu string) *v1.Node {
	node := sandbox.Nodes(1)[0]
	node.Name = pool + "-" + name
	node.Labels["pool"] = pool
	node.Status.Capacity[v1.ResourceCPU] = resource.MustParse(cpu)
	return node
}

// podSpec asks for that much CPU, in the pool if one is named.
func podSpec(pool, cpu string) string {
	selector := ""
	if pool != "" {
		selector = "pool: " + pool
	}
	return fmt.Sprintf(`nodeSelector: {%s}, containers: [{name: c, image: pause, resources: {requests: {cpu: %q}}}]`, selector, cpu)
}

func deployment(name string, replicas int, spec string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[1]s}}
  template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s}}
`, name, replicas, spec)
}

// job runs its pods at once, each for the given time.
func job(name string, pods int, runFor, spec string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec:
  completions: %d
  parallelism: %[2]d
  template:
    metadata: {labels: {app: %[1]s}, annotations: {sandbox.stencil.sh/run-for: %[3]s}}
    spec: {restartPolicy: Never, %[4]s}
`, name, pods, runFor, spec)
}

func waitForEvent(t *testing.T, sb *harness.Sandbox, pod *v1.Pod, reason, text string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s has a %s event with %q", pod.Name, reason, text), func(ctx context.Context) error {
		events, err := sb.Client.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)})
		if err != nil {
			return err
		}
		var seen []string
		for _, event := range events.Items {
			if event.Reason == reason && strings.Contains(event.Message, text) {
				return nil
			}
			seen = append(seen, event.Reason+": "+event.Message)
		}
		return fmt.Errorf("it has %q", seen)
	})
}

func scheduledCondition(pod *v1.Pod) v1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == v1.PodScheduled {
			return condition
		}
	}
	return v1.PodCondition{}
}
