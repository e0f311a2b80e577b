package admission_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

const cronJob = `---
apiVersion: batch/v1
kind: CronJob
metadata: {name: cron}
spec:
  schedule: "@every 1s"
  concurrencyPolicy: Forbid
  jobTemplate: {spec: {parallelism: 2, template: {metadata: {labels: {app: cron}}, spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}
`

func TestEveryControllersPodsAreStamped(t *testing.T) {
	inBothModes(t, nil, func(t *testing.T, sb *harness.Sandbox) {
		namespace := enabledNamespace(t, sb, map[string]string{v1alpha1.SchedulerLabel: "batch", v1alpha1.QueueLabel: "research"})
		longName := strings.Repeat("s", 52)
		sb.MustApply(t, namespace, cronJob+
			workload("Deployment", "web", "web", "replicas: 2,")+
			workload("Job", "job", "job", "parallelism: 2,")+
			workload("ReplicationController", "old", "old", "replicas: 2,")+
			workload("StatefulSet", longName, "set", "replicas: 2, podManagementPolicy: Parallel, updateStrategy: {type: OnDelete},")+
			workload("DaemonSet", "agent", "agent", ""))

		for _, pod := range sb.WaitForPods(t, namespace, "app!=agent", 10, anyPod) {
			want := string(metav1.GetControllerOf(pod).UID)
			if revision := pod.Labels[appsv1.ControllerRevisionHashLabelKey]; pod.Labels["app"] == "set" {
				want += strings.TrimPrefix(revision, longName)
			}
			if pod.Labels[v1alpha1.TemplateUIDLabel] != want || pod.Labels[v1alpha1.QueueLabel] != "research" || pod.Spec.SchedulerName != "batch" {
				t.Errorf("pod %s has scheduler %q and labels %v, want the stamp %s", pod.Name, pod.Spec.SchedulerName, pod.Labels, want)
			}
		}
		for _, pod := range sb.WaitForPods(t, namespace, "app=agent", 3, anyPod) {
			if stamped(pod) || pod.Labels[v1alpha1.QueueLabel] != "" || pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
				t.Errorf("the DaemonSet's pod has scheduler %q and labels %v", pod.Spec.SchedulerName, pod.Labels)
			}
		}

		// A second revision of the StatefulSet is another template.
		first := sb.WaitForPods(t, namespace, "app=set", 2, stamped)[0].Labels[v1alpha1.TemplateUIDLabel]
		sb.Kubectl(t, "-n", namespace, "patch", "statefulset", longName,
			"-p", `{"spec":{"replicas":3,"template":{"spec":{"containers":[{"name":"main","image":"app:2"}]}}}}`).Must(t)
		sb.WaitForPods(t, namespace, "app=set,"+v1alpha1.TemplateUIDLabel+"!="+first, 1, stamped)
	})
}

func stamped(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.TemplateUIDLabel] != "" }

func TestEnablingRestartsNothingAndARolloutMakesOneReplicaSet(t *testing.T) {
	sb := harness.Shared(t)
	disable(t, sb)
	namespace := sb.Namespace(t, nil)
	sb.MustApply(t, namespace, workload("Deployment", "web", "web", "replicas: 3, strategy: {type: Recreate},"))
	before := sb.WaitForPods(t, namespace, "", 3, anyPod)

	enable(t, sb)
	enableNamespace(t, sb, namespace)
	for _, was := range before {
		if now := must(sb.Client.CoreV1().Pods(namespace).Get(t.Context(), was.Name, metav1.GetOptions{}))(t); now.ResourceVersion != was.ResourceVersion {
			t.Errorf("pod %s was changed", was.Name)
		}
	}

	sb.Kubectl(t, "-n", namespace, "set", "image", "deployment/web", "main=app:2").Must(t)
	sb.WaitForPods(t, namespace, "", 3, stamped)
	harness.Eventually(t, "the rollout is through", func(ctx context.Context) error {
		web, err := sb.Client.AppsV1().Deployments(namespace).Get(ctx, "web", metav1.GetOptions{})
		if err == nil && (web.Status.UpdatedReplicas != 3 || web.Status.Replicas != 3 || web.Status.CollisionCount != nil) {
			err = fmt.Errorf("the status is %+v", web.Status)
		}
		return err
	})
	if sets := must(sb.Client.AppsV1().ReplicaSets(namespace).List(t.Context(), metav1.ListOptions{}))(t).Items; len(sets) != 2 {
		t.Errorf("there are %d ReplicaSets, want the old one and one new", len(sets))
	}
}

func TestOrphaningAdoptionAndRestoreWork(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb)
	namespace := enabledNamespace(t, sb, map[string]string{v1alpha1.QueueLabel: "research"})
	pods := sb.Client.CoreV1().Pods(namespace)
	owned := func(pod *corev1.Pod) bool { return metav1.GetControllerOf(pod) != nil }
	sb.MustApply(t, namespace, workload("ReplicaSet", "web", "web", "replicas: 1,"))
	original := sb.WaitForPods(t, namespace, "", 1, stamped)[0]

	sb.Kubectl(t, "-n", namespace, "delete", "replicaset", "web", "--cascade=orphan").Must(t)
	sb.WaitForPods(t, namespace, "", 1, func(pod *corev1.Pod) bool { return !owned(pod) })

	// A backup tool restores a pod with its labels but without its owners, and then the workload.
	must(pods.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "restored", Labels: original.Labels}, Spec: original.Spec,
	}, metav1.CreateOptions{}))(t)
	sb.MustApply(t, namespace, workload("ReplicaSet", "web", "web", "replicas: 2,"))
	for _, pod := range sb.WaitForPods(t, namespace, "", 2, owned) {
		if pod.UID != original.UID && pod.Name != "restored" {
			t.Errorf("the ReplicaSet made pod %s instead of adopting", pod.Name)
		}
	}
}
