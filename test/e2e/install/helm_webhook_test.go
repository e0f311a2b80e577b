package install

import (
	"context"
	"fmt"
	"net/netip"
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
			address, err := sb.ReserveAddress()
			must(t, err)

			harness.Run(t, helm(t, sb.Kubeconfig, "install", "stencil", chart, "-n", system, "--create-namespace", "--set",
				"admission.mode=webhook,webhook.certificates="+certificates+",config.admission.webhook.address="+address.String())).Must(t)
			pointServiceAt(t, sb, address)
			stencil := runDeployment(t, sb, certificates)

			checkMainJob(t, sb)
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

// pointServiceAt stands in for the cluster's network. The API server still calls
// the chart's Service by name, and checks the certificate against that name.
func pointServiceAt(t *testing.T, sb *harness.Sandbox, address netip.AddrPort) {
	sb.Kubectl(t, "patch", "-n", system, "service", v1alpha1.WebhookName, "--type=merge", "-p",
		fmt.Sprintf(`{"spec": {"type": "ExternalName", "externalName": %q}}`, address.Addr())).Must(t)
	api := sb.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	harness.Eventually(t, "the webhook has a port that is free here", func(ctx context.Context) error {
		configuration, err := api.Get(ctx, v1alpha1.WebhookName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, webhook := range configuration.Webhooks {
			*webhook.ClientConfig.Service.Port = int32(address.Port())
		}
		_, err = api.Update(ctx, configuration, metav1.UpdateOptions{})
		return err
	})
}
