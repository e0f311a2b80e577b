package admission_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/deploy"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestPodsAreAdmittedAndScheduledWhileTheWebhookIsDown(t *testing.T) {
	sb := harness.Shared(t)
	webhook := runWebhook(t, sb, "")
	enable(t, sb, "--mode=webhook")
	namespace := enabledNamespace(t, sb, nil)
	webhook.Kill()
	wantResult(t, sb.Stencil(t, "policies", "status"), 3, "Drift: none", "Probe: not stamped")

	// Stencil's own pods, from the Deployment that it ships with.
	for _, o := range must(deploy.Objects())(t) {
		if o.GetKind() == "Deployment" {
			sb.MustApply(t, v1alpha1.SystemNamespace, string(must(o.MarshalJSON())(t)))
		}
	}
	sb.WaitForPods(t, v1alpha1.SystemNamespace, "", 2, anyPod)
	sb.Kubectl(t, "-n", v1alpha1.SystemNamespace, "delete", "deployment", "stencil").Must(t)

	sb.RunStencil(t, sandbox.StencilOptions{Args: []string{"--components=-webhook"}})
	sb.MustApply(t, namespace, workload("Deployment", "plain", "plain", "replicas: 2,")+
		strings.Replace(workload("Deployment", "named", "named", "replicas: 2,"), "restartPolicy", "schedulerName: stencil, restartPolicy", 1))
	sb.WaitForPods(t, namespace, "app=plain", 2, func(pod *corev1.Pod) bool { return pod.Spec.SchedulerName == corev1.DefaultSchedulerName })
	sb.WaitForPods(t, namespace, "app=named", 2, func(pod *corev1.Pod) bool { return harness.Bound(pod) && !stamped(pod) })
}

func TestTheWebhookIsDormantUnlessInstalled(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb, "--mode=policy")
	address := must(sb.ReserveAddress())(t).String()
	runWebhook(t, sb, fmt.Sprintf("admission: {webhook: {address: %q}}", address))
	if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address); err == nil {
		_ = conn.Close()
		t.Error("it listens")
	}
	if objects := installed(t, sb); strings.Contains(objects, "Secret") {
		t.Errorf("it has a certificate:\n%s", objects)
	}

	// Nor does it hold up a process that lacks its rights.
	nobody := must(sb.ServiceAccountKubeconfig(t.Context(), "default", "default"))(t)
	sb.MustApply(t, "", `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: metrics-only}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "stencil:metrics-server"}
subjects: [{kind: ServiceAccount, namespace: default, name: default}]`)
	p := sb.RunStencil(t, sandbox.StencilOptions{Name: "stencil-without-rights", Kubeconfig: nobody, Args: []string{"--components=webhook"}})
	if log := p.Log(); strings.Contains(log, "level=ERROR") || !strings.Contains(log, "Not serving the webhook") {
		t.Errorf("its log is:\n%s", log)
	}
}

func TestABurstOfJobsIsAdmittedWithNoAPICall(t *testing.T) {
	const jobs, pods = 20, 100
	sb := harness.Shared(t)
	disable(t, sb) // No Secret of an earlier test is left to be replaced in the middle.
	webhook := runWebhook(t, sb, "")
	enable(t, sb, "--mode=webhook")
	namespace := enabledNamespace(t, sb, nil)
	var manifests strings.Builder
	for i := range jobs {
		manifests.WriteString(workload("Job", fmt.Sprint("job-", i), "job", fmt.Sprintf("parallelism: %d,", pods)))
	}

	counts := func() (calls, patched, timedOut float64) {
		own := must(webhook.Metrics(t.Context()))(t)
		server := must(sb.Process(sandbox.APIServerName).Metrics(t.Context()))(t)
		// A scrape costs the process reviews of the scraper, which are POSTs.
		return own.Sum("rest_client_requests_total") - own.Sum("rest_client_requests_total", "method", "POST"),
			own.Sum("stencil_admission_reviews_total", "result", "patched"),
			server.Sum("apiserver_admission_webhook_fail_open_count")
	}
	calls, patched, timedOut := counts()
	if calls == 0 {
		t.Fatal("the webhook's API calls are not being counted")
	}
	sb.MustApply(t, namespace, manifests.String())
	harness.Eventually(t, "the webhook has seen the burst", func(context.Context) error {
		if _, p, o := counts(); p-patched+o-timedOut < jobs*pods {
			return fmt.Errorf("it has patched %v pods", p-patched)
		}
		return nil
	})
	unstamped := len(slices.DeleteFunc(sb.WaitForPods(t, namespace, "", jobs*pods, anyPod), stamped))

	callsAfter, _, timedOutAfter := counts()
	if callsAfter != calls {
		t.Errorf("the webhook made %v API calls", callsAfter-calls)
	}
	// On a starved machine a call may time out, and its pod then goes in unstamped.
	if float64(unstamped) > timedOutAfter-timedOut || unstamped > jobs*pods/2 {
		t.Errorf("%d pods are unstamped, and %v calls timed out", unstamped, timedOutAfter-timedOut)
	}
}
