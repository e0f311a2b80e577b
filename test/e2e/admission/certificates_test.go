package admission_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestBuiltInCertificatesAreRenewedUnderLoad(t *testing.T) {
	sb := harness.Shared(t)
	disable(t, sb)
	r := startReplicas(t, sb)
	enable(t, sb, "--mode=webhook", "--webhook-url="+r.url, "--config="+writeFile(t, "config.yaml", "admission: {webhook: {certificateLifetime: 30s}}"))
	r.renewUnderLoad(t, func() {}) // It is due after 20 seconds.

	disable(t, sb)
	harness.Eventually(t, "nothing is left", func(context.Context) error {
		if left := installed(t, sb); left != "" {
			return errors.New(left)
		}
		return nil
	})
}

func TestCertManagersCertificatesAreRenewedUnderLoad(t *testing.T) {
	sb := harness.Shared(t)
	disable(t, sb)
	r := startReplicas(t, sb)
	args := []string{"--mode=webhook", "--webhook-url=" + r.url, "--certificates=cert-manager"}
	certManager := must(sb.StartCertManager(t.Context()))(t)
	t.Cleanup(func() { _ = certManager.Stop(context.Background()) })
	enable(t, sb, args...)
	wantResult(t, sb.Stencil(t, "policies", "status"), 0, "certificate/stencil-webhook current", "issuer/stencil-webhook-ca current")

	kubectl := func(args ...string) { sb.Kubectl(t, append(args, "-n", v1alpha1.SystemNamespace)...).Must(t) }
	r.renewUnderLoad(t, func() {
		for _, name := range []string{v1alpha1.WebhookName + "-ca", v1alpha1.WebhookName} {
			// This is how cert-manager's own command line asks for a renewal.
			kubectl("patch", "certificate", name, "--subresource=status", "--type=json", "-p", fmt.Sprintf(
				`[{"op":"add","path":"/status/conditions/-","value":{"type":%q,"status":"True","reason":"ManuallyTriggered"}}]`,
				certmanagerv1.CertificateConditionIssuing))
			kubectl("wait", "certificate", name, "--for=jsonpath={.status.revision}=2", "--timeout=2m")
		}
	})

	disable(t, sb)
	if left := installed(t, sb) + sb.Kubectl(t, "get", "certificates,issuers", "-A", "-o", "name").Must(t); left != "" {
		t.Errorf("disable left:\n%s", left)
	}
}

// replicas are two webhooks behind one address, as behind a Service.
type replicas struct {
	sb        *harness.Sandbox
	url       string
	addresses []string
	processes []*sandbox.Process
}

func startReplicas(t *testing.T, sb *harness.Sandbox) *replicas {
	front := must(new(net.ListenConfig).Listen(t.Context(), "tcp", must(sb.ReserveAddress())(t).String()))(t)
	t.Cleanup(func() { _ = front.Close() })
	r := &replicas{sb: sb, url: "https://" + front.Addr().String()}
	for range 2 {
		address := must(sb.ReserveAddress())(t).String()
		r.addresses = append(r.addresses, address)
		r.processes = append(r.processes, runWebhook(t, sb, fmt.Sprintf("admission: {webhook: {address: %q}}", address)))
	}
	go func() {
		for turn := 0; ; turn++ {
			conn, err := front.Accept()
			if err != nil {
				return
			}
			go forward(t.Context(), conn, r.addresses[turn%2])
		}
	}()
	return r
}

func forward(ctx context.Context, from net.Conn, address string) {
	defer from.Close()
	to, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}()
	_, _ = io.Copy(from, to)
}

// chains returns each replica's certificate and CA, as a new client sees them
// that trusts what the API server trusts.
func (r *replicas) chains(ctx context.Context) ([][]*x509.Certificate, error) {
	configuration, err := r.sb.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, v1alpha1.WebhookName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS13}}
	dialer.Config.RootCAs.AppendCertsFromPEM(configuration.Webhooks[0].ClientConfig.CABundle)
	var chains [][]*x509.Certificate
	for _, address := range r.addresses {
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		chains = append(chains, conn.(*tls.Conn).ConnectionState().VerifiedChains[0])
		_ = conn.Close()
	}
	return chains, nil
}

// renewUnderLoad holds that no pod and no handshake fails, from before the
// renewal until both replicas serve a new certificate and a new CA is trusted.
func (r *replicas) renewUnderLoad(t *testing.T, renew func()) {
	namespace := enabledNamespace(t, r.sb, nil)
	var before [][]*x509.Certificate
	harness.Eventually(t, "both replicas serve", func(ctx context.Context) (err error) {
		before, err = r.chains(ctx)
		return err
	})
	stopPods := steadily(t, "every pod is stamped", func(ctx context.Context) error { return stamps(ctx, r.sb, namespace) })
	// The API server keeps its connections, so on its own it might miss a bad moment.
	stopHandshakes := steadily(t, "both replicas are trusted", func(ctx context.Context) error {
		_, err := r.chains(ctx)
		return err
	})

	renew()
	harness.Eventually(t, "both replicas serve a new certificate", func(ctx context.Context) error {
		now, err := r.chains(ctx)
		for i := range now {
			if now[i][0].Equal(before[i][0]) {
				return fmt.Errorf("replica %d has the old one", i)
			}
		}
		return err
	})
	stopPods()
	stopHandshakes()

	configuration := must(r.sb.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(t.Context(), v1alpha1.WebhookName, metav1.GetOptions{}))(t)
	cas := must(cert.ParseCertsPEM(configuration.Webhooks[0].ClientConfig.CABundle))(t)
	if len(cas) < 2 || !slices.ContainsFunc(cas, before[0][1].Equal) {
		t.Errorf("the bundle has %d CAs, want the old one and a new one", len(cas))
	}
	for _, p := range r.processes {
		if !p.Running() {
			t.Errorf("%s has stopped", p.Name)
		}
	}
}
