package install

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

func TestTheChartsWebhookRoutesPods(t *testing.T) {
	for _, certificates := range []string{"built-in", "cert-manager"} {
		t.Run(certificates, func(t *testing.T) {
			sb := harness.Shared(t)
			if certificates == "cert-manager" {
				certManager, err := sb.StartCertManager(t.Context())
				must(t, err)
				t.Cleanup(func() { _ = certManager.Stop(context.Background()) })
			}
			harness.Run(t, helm(t, sb.Kubeconfig, "install", "stencil", chart, "-n", system, "--create-namespace", "--set",
				"admission.mode=webhook,webhook.certificates="+certificates)).Must(t)
			stencil := runDeployment(t, sb, certificates)

			checkMainJob(t, sb)
			if certificates == "built-in" {
				wantRights(t, sb, "nodes", "arbiter", "arbiter-secret", "mutation", "new-secrets", "live-rules")
			} else {
				wantRights(t, sb, "nodes", "arbiter", "live-rules")
				// Helm refuses an upgrade that would take over a Secret which is not marked as its own.
				harness.Run(t, helm(t, sb.Kubeconfig, "upgrade", "stencil", chart, "-n", system, "--dry-run=server", "--set", "admission.mode=webhook")).Must(t)
			}
			metrics, err := stencil.Metrics(t.Context())
			must(t, err)
			if metrics.Sum("stencil_admission_reviews_total") == 0 {
				t.Error("the pod was routed, but not by the webhook")
			}
			secret, err := sb.Client.CoreV1().Secrets(system).Get(t.Context(), v1alpha1.WebhookName, metav1.GetOptions{})
			must(t, err)
			if _, issued := secret.Annotations["cert-manager.io/certificate-name"]; issued != (certificates == "cert-manager") {
				t.Errorf("the certificate's Secret has the annotations %v", secret.Annotations)
			}

			uninstall(t, sb, "stencil")
			kill(t, sb, stencil)
			checkNothingIsLeft(t, sb)
		})
	}
}
