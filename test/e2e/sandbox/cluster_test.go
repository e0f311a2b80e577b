package sandbox

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestAServiceAccountHasOnlyItsOwnRights(t *testing.T) {
	sb := harness.Shared(t)
	path, err := sb.ServiceAccountKubeconfig(t.Context(), sb.Namespace(t, nil), "default")
	if err != nil {
		t.Fatal(err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing nodes: got %v, want Forbidden", err)
	}
}

func TestTheAPIServerCallsAWebhookOnLoopback(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "not today"}}
		if err := json.NewEncoder(w).Encode(review); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	sb := harness.Shared(t)
	ns := sb.Namespace(t, nil)
	sb.MustApply(t, "", fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %s}
webhooks:
- name: test.sandbox.stencil.sh
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]
  sideEffects: None
  admissionReviewVersions: [v1]`, ns, server.URL, base64.StdEncoding.EncodeToString(ca)))

	harness.Eventually(t, "the webhook refuses", func(ctx context.Context) error {
		secret := &v1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}}
		_, err := sb.Client.CoreV1().Secrets(ns).Create(ctx, secret, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil || !strings.Contains(err.Error(), "not today") {
			return fmt.Errorf("creating a Secret: %w", err)
		}
		return nil
	})
}

func TestTheClusterSurvivesRestarts(t *testing.T) {
	sb := harness.Start(t, sandbox.Options{Nodes: 1, Scheduler: sandbox.Kube, SkipInstall: true})
	ns := sb.Namespace(t, nil)
	for i, name := range []string{sandbox.EtcdName, sandbox.APIServerName} {
		p := sb.Process(name)
		before := p.PID()
		if err := p.Restart(t.Context()); err != nil || p.PID() == before {
			t.Fatalf("restarting %s: error %v, process %d before and %d after", name, err, before, p.PID())
		}
		harness.Eventually(t, "a pod can be created", func(ctx context.Context) error {
			return sb.Apply(ctx, ns, []byte(pod(name, "", "")))
		})
		sb.WaitForPods(t, ns, "", i+1, harness.Running)
	}
	select {
	case err := <-sb.Crashed():
		t.Errorf("a restart was taken for a crash: %v", err)
	default:
	}
}
