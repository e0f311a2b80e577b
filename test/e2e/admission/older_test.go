package admission_test

import (
	"context"
	"errors"
	"flag"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

var olderAPIServer = flag.String("apiserver", "", "path of a kube-apiserver of Kubernetes 1.34 or 1.35")

func TestTheMainJobOnAnOlderKubernetes(t *testing.T) {
	if *olderAPIServer == "" {
		t.Skip(`needs -apiserver; "make test-1.34" fetches one`)
	}
	sb := harness.Start(t, sandbox.Options{Nodes: 6, APIServerBinary: *olderAPIServer, SkipPolicies: true})
	t.Log("Kubernetes", must(sb.Client.Discovery().ServerVersion())(t))

	wantResult(t, sb.Stencil(t, "policies", "enable", "--mode=policy"), 1, "use webhook mode")
	wantResult(t, sb.Stencil(t, "policies", "enable"), 0, "enabled in webhook mode")
	namespace := sb.Namespace(t, nil)
	sb.Stencil(t, "namespace", "enable", namespace).Must(t)
	harness.Eventually(t, "pods are stamped", func(ctx context.Context) error { return stamps(ctx, sb, namespace) })
	events := harness.Background(t, sb.StencilCommand(t.Context(), "events", "-n", namespace))

	sb.MustApply(t, namespace, workload("Deployment", "web", "web", "replicas: 100,")+
		workload("Job", "job", "job", "parallelism: 50,")+
		workload("StatefulSet", strings.Repeat("s", 52), "set", "replicas: 3,"))
	sb.WaitForPods(t, namespace, "", 153, func(pod *corev1.Pod) bool {
		return harness.Running(pod) && stamped(pod) && pod.Spec.SchedulerName == v1alpha1.DefaultSchedulerName
	})
	harness.Eventually(t, "the placements are shown", func(context.Context) error {
		if !strings.Contains(events.Stdout(), "placed") {
			return errors.New(events.Stdout() + events.Stderr())
		}
		return nil
	})
	wantResult(t, sb.Stencil(t, "policies", "status"), 0, "Mode: webhook", "Drift: none", "Probe: stamped")

	// Its own binds are not reviewed, and its probes, which reach it, are few.
	stencil := sb.Process(sandbox.StencilName)
	harness.AwaitArbitration(t, stencil)
	if reviews := must(stencil.Metrics(t.Context()))(t).Sum("stencil_binding_reviews_total"); reviews > 20 {
		t.Errorf("the arbiter got %v reviews", reviews)
	}
	checkTheInstallsGuards(t, sb)

	p := newParity(t, sb, corpusSize)
	enable(t, sb, p.rules("-f")...)
	p.agreesWithCheck(t)(t, sb)

	// A laptop's user is told at once what is missing.
	sb.Kubectl(t, "delete", "service", "-n", v1alpha1.SystemNamespace, v1alpha1.WebhookName).Must(t)
	wantResult(t, sb.Stencil(t, "policies", "enable", "--webhook-url="), 1, "no mutating policies", "--webhook-url")
}
