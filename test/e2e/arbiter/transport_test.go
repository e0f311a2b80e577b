package arbiter

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestReviewsReachTheLeader(t *testing.T) {
	sb := harness.Shared(t)
	standby, leader := startBehindAStandby(t, sb)

	t.Run("Stencil's own binds are not reviewed", func(t *testing.T) {
		s := newStage(t)
		before := calls(t, sb)
		for i := range 10 {
			s.add(fmt.Sprint("own-", i), "100m")
		}
		s.WaitForPods(t, s.name, "", 10, harness.Running)
		if n := calls(t, sb) - before; n > 1 { // The last probe may be counted late.
			t.Errorf("the API server sent %v reviews", n)
		}
	})

	t.Run("a standby passes the leader's refusal on", func(t *testing.T) {
		s := newStage(t)
		late := s.add("late", "4", by("by-hand"))
		s.add("own", "4")
		s.await("own", harness.Running)
		binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: late.Name}, Target: v1.ObjectReference{Name: s.name}}
		for _, path := range []string{"pods/late/binding", "bindings"} {
			// On a starved machine a review may time out, which a dry run survives.
			harness.Eventually(t, path+" is refused", func(ctx context.Context) error {
				err := sb.Client.CoreV1().RESTClient().Post().AbsPath("/api/v1/namespaces", s.name, path).Param("dryRun", metav1.DryRunAll).Body(binding).Do(ctx).Error()
				if !apierrors.IsConflict(err) || !strings.Contains(err.Error(), "has just given the room") {
					return fmt.Errorf("the answer is %w", err)
				}
				return nil
			})
		}
		if forwarded, refused := reviews(t, standby, "result", "forwarded"), reviews(t, leader, "result", "refused"); forwarded < 2 || refused < 2 {
			t.Errorf("the standby forwarded %v reviews, and the leader refused %v", forwarded, refused)
		}
	})

	t.Run("a bad review gets a client error and reaches no leader", func(t *testing.T) {
		secret, client := endpoint(t, sb)
		const good = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "operation": "CREATE", "dryRun": true,
			"resource": {"version": "v1", "resource": "bindings"}, "namespace": "default", "object": {"metadata": {"name": "p"}, "target": {"name": "n"}}}}`
		before := reviews(t, leader)
		for _, tc := range []struct {
			path, body string
			want       int
		}{
			{"/", good, http.StatusNotFound},
			{secret.Path, good[:100], http.StatusBadRequest},
		} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+secret.Host+tc.path, strings.NewReader(tc.body))
			must(t, err)
			request.Header.Set("Content-Type", "application/json")
			response, err := client.Do(request)
			must(t, err)
			must(t, response.Body.Close())
			if response.StatusCode != tc.want {
				t.Errorf("got %s, want %d", response.Status, tc.want)
			}
		}
		if n := reviews(t, leader) - before; n != 0 {
			t.Errorf("the leader got %v reviews", n)
		}
	})

	t.Run("the rules come and go without it", func(t *testing.T) {
		sb.Stencil(t, "policies", "enable", "--mode=webhook").Must(t)
		sb.Stencil(t, "policies", "disable").Must(t)
		s, before := newStage(t), reviews(t, leader, "result", "allowed")
		s.add("theirs", "1", byKube)
		s.await("theirs", harness.Running)
		harness.Eventually(t, "the leader is asked", func(context.Context) error {
			if reviews(t, leader, "result", "allowed") == before {
				return errors.New("it has allowed nothing")
			}
			return nil
		})
	})
}

// startBehindAStandby has the replica that holds the API server's port lose the Lease to another.
func startBehindAStandby(t *testing.T, sb *harness.Sandbox) (standby, leader *sandbox.Process) {
	standby = runStencil(t)
	harness.AwaitArbitration(t, standby)
	leader = runStencil(t)
	must(t, standby.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = standby.Signal(syscall.SIGCONT) }) // It could not stop otherwise.
	sb.Kubectl(t, "patch", "-n", v1alpha1.SystemNamespace, "lease", v1alpha1.DefaultSchedulerName, "-p", `{"spec": {"holderIdentity": ""}}`).Must(t)
	awaitLog(t, leader, "msg=Leading")
	must(t, standby.Signal(syscall.SIGCONT))
	awaitLog(t, standby, "Stopped leading")
	harness.AwaitArbitration(t, leader)
	return standby, leader
}

func awaitLog(t *testing.T, p *sandbox.Process, words string) {
	harness.Eventually(t, p.Name+" says "+words, func(context.Context) error {
		if !strings.Contains(p.Log(), words) {
			return errors.New("it has not")
		}
		return nil
	})
}

// calls counts the reviews that the API server has sent.
func calls(t *testing.T, sb *harness.Sandbox) float64 {
	metrics, err := sb.Process(sandbox.APIServerName).Metrics(t.Context())
	must(t, err)
	n := metrics.Sum("apiserver_admission_webhook_request_total", "name", "arbiter.stencil.sh")
	if n == 0 {
		t.Fatal("not even the leader's probe is counted")
	}
	return n
}

// endpoint returns where the API server calls the arbiter, and a client that trusts what it trusts.
func endpoint(t *testing.T, sb *harness.Sandbox) (*url.URL, *http.Client) {
	name := v1alpha1.ArbiterName(v1alpha1.DefaultSchedulerName)
	configuration, err := sb.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	config := configuration.Webhooks[0].ClientConfig
	address, err := url.Parse(*config.URL)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.CABundle)
	return address, &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13}}}
}
