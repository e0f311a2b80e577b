package online

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"

	"github.com/spf13/cobra"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// The trivial policy and the trivial webhook are the least that any mutation
// costs. Each sets a new pod's scheduler, and does nothing else.
const (
	trivialName       = "trivial.example.com"
	trivialScheduler  = "trivial"
	trivialExpression = `[JSONPatch{op: "replace", path: "/spec/schedulerName", value: "` + trivialScheduler + `"}]`
	trivialPatch      = `[{"op":"replace","path":"/spec/schedulerName","value":"` + trivialScheduler + `"}]`

	trivialWebhookCommand = "trivial-webhook"
)

var (
	enabledNamespaces = &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled}}
	podCreation       = registrationv1.RuleWithOperations{
		Operations: []registrationv1.OperationType{registrationv1.Create},
		Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
	}
)

func (l *lab) installTrivialPolicy(ctx context.Context) error {
	api, meta := l.Client.AdmissionregistrationV1(), metav1.ObjectMeta{Name: trivialName}
	_, err := api.MutatingAdmissionPolicies().Create(ctx, &registrationv1.MutatingAdmissionPolicy{
		ObjectMeta: meta,
		Spec: registrationv1.MutatingAdmissionPolicySpec{
			MatchConstraints: &registrationv1.MatchResources{
				NamespaceSelector: enabledNamespaces,
				ResourceRules:     []registrationv1.NamedRuleWithOperations{{RuleWithOperations: podCreation}},
			},
			Mutations:          []registrationv1.Mutation{{PatchType: registrationv1.PatchTypeJSONPatch, JSONPatch: &registrationv1.JSONPatch{Expression: trivialExpression}}},
			ReinvocationPolicy: registrationv1.NeverReinvocationPolicy,
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	_, err = api.MutatingAdmissionPolicyBindings().Create(ctx, &registrationv1.MutatingAdmissionPolicyBinding{
		ObjectMeta: meta,
		Spec:       registrationv1.MutatingAdmissionPolicyBindingSpec{PolicyName: trivialName},
	}, metav1.CreateOptions{})
	return err
}

func (l *lab) installTrivialWebhook(ctx context.Context, server registrationv1.WebhookClientConfig) error {
	_, err := l.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: trivialName},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name:                    trivialName,
			ClientConfig:            server,
			Rules:                   []registrationv1.RuleWithOperations{podCreation},
			NamespaceSelector:       enabledNamespaces,
			FailurePolicy:           new(registrationv1.Ignore),
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	return err
}

// TrivialWebhookCommand serves the trivial webhook on loopback and prints how to
// reach it. It belongs at the root of the program, which runs it as a child
// process so that its CPU time is its own.
func TrivialWebhookCommand() *cobra.Command {
	return &cobra.Command{
		Use:    trivialWebhookCommand,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server := httptest.NewUnstartedServer(http.HandlerFunc(reviewTrivially))
			server.EnableHTTP2 = true // As in Stencil's. Without it, a busy API server keeps reconnecting.
			server.StartTLS()
			defer server.Close()
			err := json.NewEncoder(cmd.OutOrStdout()).Encode(registrationv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			})
			if err == nil {
				<-cmd.Context().Done()
			}
			return err
		},
	}
}

func reviewTrivially(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	// A pod whose answer is lost stays unchanged, and that fails the run.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, Patch: []byte(trivialPatch), PatchType: new(admissionv1.PatchTypeJSONPatch),
	}})
}

// trivialWebhook is the running child process.
type trivialWebhook struct {
	child  *exec.Cmd
	server registrationv1.WebhookClientConfig
}

func startTrivialWebhook(ctx context.Context) (*trivialWebhook, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	t := &trivialWebhook{child: sandbox.Command(ctx, self, trivialWebhookCommand)}
	output, err := t.child.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := t.child.Start(); err != nil {
		return nil, err
	}
	if err := json.NewDecoder(output).Decode(&t.server); err != nil {
		t.stop()
		return nil, fmt.Errorf("starting the trivial webhook: %w", err)
	}
	return t, nil
}

func (t *trivialWebhook) stop() {
	_ = t.child.Process.Kill() // It may have ended with the context.
	_ = t.child.Wait()
}
