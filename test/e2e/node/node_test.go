package node

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const (
	deployDir = "../../../deploy"
	system    = v1alpha1.SystemNamespace
)

func TestOnARealNode(t *testing.T) {
	c := startCluster(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a simulated kubelet rejects a pod as the real one does", c.compareRejections},
		{"the last release upgrades to this one", c.upgradeTheRelease},
		{"the chart installs", c.install},
		{"a Deployment runs", c.runDeployment},
		{"a gang runs whole or not at all", c.runGang},
		{"a freed slot goes to one scheduler", c.contestSlots},
		{"an upgrade on a full node evicts nobody", c.upgradeWhenFull},
		{"the chart uninstalls", c.uninstall},
	} {
		if !t.Run(step.name, step.run) {
			return // Each step begins where the last one ended.
		}
	}
}

func (c cluster) compareRejections(t *testing.T) {
	ns := c.Namespace(t, nil)
	c.ExpectRejections(ns)
	twin := fixture.Node("simulated", fixture.Has(v1.ResourceCPU, c.node(t).Status.Allocatable.Cpu().String()))
	c.MustAddNodes(t, twin)
	rejected := func(node string) v1.PodStatus {
		c.MustCreatePod(t, idlePod(ns, node, fixture.CPU("10000"), func(pod *v1.Pod) { pod.Spec.SchedulerName = "none" }))
		// Only a Binding gives a pod the condition PodScheduled.
		binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: node}, Target: v1.ObjectReference{Name: node}}
		must(t, c.Client.CoreV1().Pods(ns).Bind(t.Context(), binding, metav1.CreateOptions{}))
		return c.WaitForPods(t, ns, "name="+node, 1, func(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodFailed })[0].Status
	}
	bothSet := cmp.Comparer(func(a, b *metav1.Time) bool { return (a == nil) == (b == nil) })
	if diff := cmp.Diff(rejected(nodeName), rejected(twin.Name), bothSet); diff != "" {
		t.Errorf("(-real +simulated):\n%s", diff)
	}
}

func (c cluster) upgradeTheRelease(t *testing.T) {
	c.helm(t, "install", "stencil", filepath.Join(*released, "deploy", "chart"), "--create-namespace", image(releasedTag))
	ns := c.routedNamespace(t)
	c.MustCreatePod(t, idlePod(ns, "before"))
	c.WaitForPods(t, ns, "", 1, harness.Running)

	c.Kubectl(t, "apply", "--server-side", "--force-conflicts", "-f", deployDir+"/crds").Must(t)
	c.helm(t, "upgrade", "stencil", deployDir+"/chart", image(currentTag))
	c.awaitReplicas(t)
	c.MustCreatePod(t, idlePod(ns, "after"))
	c.WaitForPods(t, ns, "", 2, runsByStencil)
	c.uninstall(t)
}

func (c cluster) install(t *testing.T) {
	c.helm(t, "install", "stencil", deployDir+"/chart", image(currentTag))
	c.awaitReplicas(t)
	c.Stencil(t, "policies", "status").Must(t)
}

func (c cluster) runDeployment(t *testing.T) {
	ns := c.routedNamespace(t)
	c.Kubectl(t, "create", "deployment", "-n", ns, "web", "--replicas=3", "--image="+idleImage).Must(t)
	c.WaitForPods(t, ns, "", 3, runsByStencil)
}

func (c cluster) runGang(t *testing.T) {
	ns := c.routedNamespace(t)
	third := resource.NewMilliQuantity(c.freeCPU(t).MilliValue()/3, resource.DecimalSI).String()
	c.MustCreatePod(t, idlePod(ns, "holder", fixture.CPU(third)))
	c.WaitForPods(t, ns, "", 1, harness.Running)
	c.MustApply(t, ns, fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: train, annotations: {stencil.sh/min-member: "3"}}
spec:
  parallelism: 3
  backoffLimit: 0
  template:
    spec: {restartPolicy: Never, containers: [{name: c, image: %s, resources: {requests: {cpu: %s}}}]}`, idleImage, third))
	c.WaitForPods(t, ns, "job-name", 3, func(pod *v1.Pod) bool {
		return harness.Waiting(pod) && pod.Status.Conditions[0].Reason == v1.PodReasonUnschedulable
	})

	c.Kubectl(t, "delete", "-n", ns, "pod/holder").Must(t)
	c.WaitForPods(t, ns, "job-name", 3, runsByStencil)
	c.Kubectl(t, "wait", "-n", ns, "podgroups.stencil.sh", "--all", "--for=jsonpath={.status.phase}=Running", "--timeout=1m").Must(t)
}

// contestSlots keeps a pod of each scheduler waiting for the node's one slot, and frees that again and again.
func (c cluster) contestSlots(t *testing.T) {
	const rounds = 20
	ours, theirs := c.routedNamespace(t), c.Namespace(t, nil)
	slot, contender := fixture.CPU(c.freeCPU(t).String()), fixture.Label("contender", "true")
	c.MustCreatePod(t, idlePod(theirs, "first", slot, contender))
	holder := c.WaitForPods(t, theirs, "", 1, harness.Running)[0]

	won := map[string]int{}
	lacking := []string{ours, theirs}
	for round := range rounds {
		for _, ns := range lacking {
			c.MustCreatePod(t, idlePod(ns, fmt.Sprint("pod-", round), slot, contender))
		}
		c.WaitForPods(t, "", "contender", 2, func(pod *v1.Pod) bool { return unrejected(t, pod) && harness.Waiting(pod) })
		c.Kubectl(t, "delete", "-n", holder.Namespace, "pod", holder.Name).Must(t)
		holder = c.WaitForPods(t, "", "contender", 1, func(pod *v1.Pod) bool { return unrejected(t, pod) && harness.Running(pod) })[0]
		won[holder.Spec.SchedulerName]++
		lacking = []string{holder.Namespace}
	}
	c.WaitForPods(t, "", "contender", 1, func(pod *v1.Pod) bool { return unrejected(t, pod) && !harness.Bound(pod) })
	if t.Logf("slots by scheduler: %v", won); len(won) != 2 {
		t.Error("one scheduler got them all")
	}
}

func (c cluster) upgradeWhenFull(t *testing.T) {
	ns := c.routedNamespace(t)
	c.MustCreatePod(t, idlePod(ns, "filler", fixture.CPU(c.freeCPU(t).String())))
	c.WaitForPods(t, ns, "", 1, harness.Running)

	c.helm(t, "upgrade", "stencil", deployDir+"/chart", image(currentTag), "--set=config.scheduler.gangTimeout=4m")
	c.awaitReplicas(t)
	c.MustCreatePod(t, idlePod(ns, "after"))
	c.WaitForPods(t, ns, "", 2, func(pod *v1.Pod) bool { return runsByStencil(pod) && pod.DeletionTimestamp == nil })
}

func (c cluster) uninstall(t *testing.T) {
	ns := c.routedNamespace(t)
	c.helm(t, "uninstall", "stencil")
	c.WaitForPods(t, system, "", 0, exists)
	c.MustCreatePod(t, idlePod(ns, "after"))
	c.WaitForPods(t, ns, "", 1, harness.Running)
}

func (c cluster) helm(t *testing.T, args ...string) {
	t.Helper()
	cmd := sandbox.Command(t.Context(), harness.Helm(t), append(args, "--namespace="+system, "--wait")...)
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + t.TempDir()}
	harness.Run(t, cmd).Must(t)
}

func image(tag string) string {
	return "--set=image.repository=" + stencilRepository + ",image.tag=" + tag
}

// awaitReplicas waits until the pods of the last rollout are all that is left, and have never crashed.
func (c cluster) awaitReplicas(t *testing.T) {
	c.Kubectl(t, "rollout", "status", "-n", system, "deployment/stencil").Must(t)
	for _, pod := range c.WaitForPods(t, system, "", 2, exists) {
		if status := pod.Status.ContainerStatuses[0]; !status.Ready || status.RestartCount > 0 {
			t.Errorf("%s has the status %+v", pod.Name, status)
		}
	}
}

// routedNamespace returns once the API server routes its pods to Stencil.
func (c cluster) routedNamespace(t *testing.T) string {
	ns := c.RoutedNamespace(t)
	harness.Eventually(t, "new pods go to Stencil", func(ctx context.Context) error {
		pod, err := c.Client.CoreV1().Pods(ns).Create(ctx, idlePod(ns, "probe"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && pod.Spec.SchedulerName != v1alpha1.DefaultSchedulerName {
			err = fmt.Errorf("a pod goes to %s", pod.Spec.SchedulerName)
		}
		return err
	})
	return ns
}

// freeCPU waits for the pods of earlier steps to go, and returns what Stencil's own leave of the node.
func (c cluster) freeCPU(t *testing.T) *resource.Quantity {
	c.WaitForPods(t, "", "", 0, func(pod *v1.Pod) bool { return pod.Namespace != system })
	free := c.node(t).Status.Allocatable.Cpu()
	for _, pod := range c.WaitForPods(t, system, "", 2, exists) {
		free.Sub(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[v1.ResourceCPU])
	}
	return free
}

// idlePod names no scheduler, as a user's would not.
func idlePod(namespace, name string, options ...fixture.PodOption) *v1.Pod {
	idle := func(pod *v1.Pod) { pod.Spec.SchedulerName, pod.Spec.Containers[0].Image = "", idleImage }
	return fixture.Pod(namespace, name, append([]fixture.PodOption{idle, fixture.Label("name", name)}, options...)...)
}

func exists(*v1.Pod) bool { return true }

func runsByStencil(pod *v1.Pod) bool {
	return harness.Running(pod) && pod.Spec.SchedulerName == v1alpha1.DefaultSchedulerName
}

// unrejected ends the test if the kubelet has rejected the pod.
func unrejected(t *testing.T, pod *v1.Pod) bool {
	t.Helper()
	if pod.Status.Reason != "" {
		t.Fatalf("%s of %s: %s: %s", pod.Name, pod.Spec.SchedulerName, pod.Status.Reason, pod.Status.Message)
	}
	return true
}
