// Package install installs, upgrades and removes Stencil with the real Helm and
// kubectl. Simulated kubelets run no programs, so the tests run each container's
// command themselves, with the arguments, config and ServiceAccount of its pod.
package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const (
	deployDir = "../../../deploy"
	chart     = deployDir + "/chart"
	system    = v1alpha1.SystemNamespace
)

func TestMain(m *testing.M) {
	harness.Main(m, sandbox.Options{Nodes: 3, Scheduler: sandbox.Kube, SkipInstall: true, ProxyServices: true})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func helm(t *testing.T, kubeconfig string, args ...string) *exec.Cmd {
	cmd := sandbox.Command(t.Context(), harness.Helm(t), args...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + t.TempDir()}
	return cmd
}

// runDeployment waits for the Deployment's pods, starts what one of them would run, and
// waits until the API server reaches its arbiter, if that is on.
func runDeployment(t *testing.T, sb *harness.Sandbox, name string) *sandbox.Process {
	sb.Kubectl(t, "rollout", "status", "-n", system, "deployment/stencil", "--timeout="+harness.Timeout.String()).Must(t)
	deployment, err := sb.Client.AppsV1().Deployments(system).Get(t.Context(), "stencil", metav1.GetOptions{})
	must(t, err)
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]

	volume := t.TempDir()
	config, err := sb.Client.CoreV1().ConfigMaps(system).Get(t.Context(), pod.Volumes[0].ConfigMap.Name, metav1.GetOptions{})
	must(t, err)
	// The webhooks get a port that is free here.
	address, err := sb.ReserveAddress()
	must(t, err)
	sb.RouteServicesTo(address)
	for file, text := range config.Data {
		patched, err := jsonpatch.MergePatch(toJSON(t, text), toJSON(t, fmt.Sprintf("admission: {webhook: {address: %q}}", address)))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(volume, file), patched, 0o600))
	}
	if container.Args[0] != "run" {
		t.Fatalf("the container's arguments are %v", container.Args)
	}
	var args []string
	for _, arg := range container.Args[1:] {
		// The sandbox passes these two itself, with ports that are free here.
		if flag, _, _ := strings.Cut(arg, "="); !slices.Contains([]string{"--health-address", "--metrics-address"}, flag) {
			args = append(args, strings.Replace(arg, container.VolumeMounts[0].MountPath, volume, 1))
		}
	}
	stencil := sb.RunStencil(t, sandbox.StencilOptions{Name: sandbox.StencilName + "-" + name, Kubeconfig: kubeconfigOf(t, sb, pod), Args: args})
	if !strings.Contains(strings.Join(args, " "), "-arbiter") {
		harness.AwaitArbitration(t, stencil)
	}
	return stencil
}

func toJSON(t *testing.T, text string) []byte {
	converted, err := yaml.YAMLToJSON([]byte(text))
	must(t, err)
	return converted
}

func kubeconfigOf(t *testing.T, sb *harness.Sandbox, pod v1.PodSpec) string {
	kubeconfig, err := sb.ServiceAccountKubeconfig(t.Context(), system, pod.ServiceAccountName)
	must(t, err)
	return kubeconfig
}

func createPod(ctx context.Context, sb *harness.Sandbox, namespace string, dryRun ...string) (*v1.Pod, error) {
	return sb.Client.CoreV1().Pods(namespace).Create(ctx, &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-"},
		Spec:       v1.PodSpec{Containers: []v1.Container{{Name: "c", Image: "app"}}},
	}, metav1.CreateOptions{DryRun: dryRun})
}

// checkMainJob sees a pod routed to Stencil and placed by it.
func checkMainJob(t *testing.T, sb *harness.Sandbox) {
	t.Helper()
	checkMainJobIn(t, sb, sb.RoutedNamespace(t))
}

func checkMainJobIn(t *testing.T, sb *harness.Sandbox, namespace string) *v1.Pod {
	t.Helper()
	awaitRouting(t, sb, namespace, v1alpha1.DefaultSchedulerName)
	_, err := createPod(t.Context(), sb, namespace)
	must(t, err)
	return sb.WaitForPods(t, namespace, "", 1, harness.Bound)[0]
}

func awaitRouting(t *testing.T, sb *harness.Sandbox, namespace, scheduler string) {
	t.Helper()
	harness.Eventually(t, "new pods go to "+scheduler, func(ctx context.Context) error {
		pod, err := createPod(ctx, sb, namespace, metav1.DryRunAll)
		if err == nil && pod.Spec.SchedulerName != scheduler {
			err = fmt.Errorf("a pod goes to %s", pod.Spec.SchedulerName)
		}
		return err
	})
}

func checkNothingIsLeft(t *testing.T, sb *harness.Sandbox) {
	t.Helper()
	const kinds = "clusterroles,clusterrolebindings,priorityclasses,mutatingadmissionpolicies,mutatingadmissionpolicybindings," +
		"validatingadmissionpolicies,validatingadmissionpolicybindings,mutatingwebhookconfigurations,validatingwebhookconfigurations," +
		"deployments,roles,serviceaccounts,services,secrets"
	if names := sb.Kubectl(t, "get", kinds, "-n", system, "-o", "name").Must(t); strings.Contains(names, "stencil") {
		t.Errorf("left behind: %v", slices.DeleteFunc(strings.Fields(names), func(name string) bool { return !strings.Contains(name, "stencil") }))
	}
}
