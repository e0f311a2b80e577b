package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/webhook/internal/certs"
	"github.com/stencil-scheduler/stencil/webhook/internal/https"
	"github.com/stencil-scheduler/stencil/webhook/internal/review"
)

const (
	noRoom        = "no room"
	bindingReview = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
	"uid": "r1", "operation": "CREATE", "namespace": "team", "resource": {"version": "v1", "resource": "pods"}, "subResource": "binding",
	"object": {"metadata": {"name": "web"}, "target": {"name": "n"}}}}`
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// replica is an arbiter behind a Service, whose Judge refuses everything while it leads.
type replica struct {
	*arbiter
	site    *https.Site
	chooser certs.Chooser
	// hung has the Judge give no answer until the test ends.
	hung           <-chan struct{}
	asked, retired atomic.Int32
}

func (r *replica) Review(context.Context, *corev1.Binding, bool) (string, bool) {
	r.asked.Add(1)
	if r.hung != nil {
		<-r.hung
	}
	return noRoom, r.leading.Load()
}

func (*replica) InDoubt() bool { return false }

func (r *replica) Withdrawn() { r.retired.Add(1) }

func newCluster() client.Client {
	return fake.NewClientBuilder().WithObjects(&registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "arbiter", Annotations: map[string]string{v1alpha1.CertificateLifetimeAnnotation: "1h"}},
		Webhooks: []registrationv1.ValidatingWebhook{{ClientConfig: registrationv1.WebhookClientConfig{
			Service: &registrationv1.ServiceReference{Namespace: v1alpha1.SystemNamespace, Name: "arbiter"},
		}}},
	}).Build()
}

func configurationIn(t *testing.T, cluster client.Client) (client.Object, certs.Endpoint) {
	configuration := &registrationv1.ValidatingWebhookConfiguration{}
	must(t, cluster.Get(t.Context(), client.ObjectKey{Name: "arbiter"}, configuration))
	endpoint, err := certs.EndpointOf(configuration)
	must(t, err)
	return configuration, endpoint
}

// newReplica serves a certificate that the issuing cluster trusts.
func newReplica(t *testing.T, cluster, issuing client.Client) *replica {
	r := &replica{}
	r.arbiter = &arbiter{ArbiterOptions: ArbiterOptions{Judge: r}, client: cluster, clock: clocktesting.NewFakeClock(time.Now()), address: "127.0.0.1:0", reprobe: newSignal()}
	r.site = &https.Site{Server: &https.Server{}, Handler: review.NewBindingHandler(r.knowsPath, r.judge), GetCertificate: r.chooser.GetCertificate}
	t.Cleanup(func() { r.site.Close(t.Context()) })

	configuration, endpoint := configurationIn(t, issuing)
	_, err := (&certs.Issuer{Client: issuing}).Sync(t.Context(), configuration, nil, time.Now())
	must(t, err)
	secret := &corev1.Secret{}
	must(t, issuing.Get(t.Context(), client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: "arbiter"}, secret))
	r.chooser.Offer(secret, endpoint, time.Now())
	return r
}

func (r *replica) sync(t *testing.T, cluster client.Client) {
	configuration, endpoint := configurationIn(t, cluster)
	_, err := r.serve(t.Context(), configuration, endpoint, r.site)
	must(t, err)
}

func (r *replica) post(t *testing.T, path, body string) *httptest.ResponseRecorder {
	request, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	r.site.Handler.ServeHTTP(w, request)
	return w
}

func TestAStandbyAllowsUnlessTheLeaderRefuses(t *testing.T) {
	for name, tc := range map[string]struct {
		impostor, hung, dead, deposed bool
		wantAllowed                   bool
		mostAsked                     int32
	}{
		"the leader's refusal is passed on":           {mostAsked: 1},
		"a leader that is gone holds nothing up":      {dead: true, wantAllowed: true},
		"nor does one that hangs":                     {hung: true, wantAllowed: true, mostAsked: 1},
		"a former leader does not forward it back":    {deposed: true, wantAllowed: true, mostAsked: 1},
		"a stranger at its address is not even asked": {impostor: true, wantAllowed: true},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster()
			issuing := cluster
			if tc.impostor {
				issuing = newCluster()
			}
			standby, leader := newReplica(t, cluster, cluster), newReplica(t, cluster, issuing)
			timeout := "1m"
			if tc.hung {
				leader.hung, timeout = t.Context().Done(), "1s"
			}
			lead := func(r *replica) {
				r.leading.Store(true)
				r.sync(t, cluster)
			}
			lead(leader)
			standby.sync(t, cluster)
			if tc.dead {
				leader.site.Close(t.Context())
			}
			if tc.deposed { // Each takes the other for the leader.
				stale := standby.route.Load()
				leader.leading.Store(false)
				lead(standby)
				leader.sync(t, cluster)
				standby.leading.Store(false)
				standby.route.Store(stale)
			}

			_, endpoint := configurationIn(t, cluster)
			var answer admissionv1.AdmissionReview
			must(t, json.Unmarshal(standby.post(t, endpoint.Path+"?timeout="+timeout, bindingReview).Body.Bytes(), &answer))
			if r := answer.Response; r.UID != "r1" || r.Allowed != tc.wantAllowed || !r.Allowed && r.Result.Message != noRoom {
				t.Errorf("the answer is %v", r)
			}
			if here, there := standby.asked.Load(), leader.asked.Load(); here != 1 || there > tc.mostAsked {
				t.Errorf("the standby was asked %d times, and the leader %d", here, there)
			}
		})
	}
}

func TestTwoWhoThinkTheyLeadDoNotRaceForTheAnnotation(t *testing.T) {
	cluster := newCluster()
	former, successor := newReplica(t, cluster, cluster), newReplica(t, cluster, cluster)
	for _, r := range []*replica{successor, former} {
		r.leading.Store(true)
		r.sync(t, cluster)
	}
	configuration, endpoint := configurationIn(t, cluster)
	if _, err := successor.serve(t.Context(), configuration, endpoint, successor.site); !errors.Is(err, errNotYet) {
		t.Errorf("at once: got %v", err)
	}
	successor.clock.Sleep(retryInterval)
	successor.sync(t, cluster)
	if configuration, _ := configurationIn(t, cluster); leaderIn(configuration) != successor.site.Addresses()[0] {
		t.Errorf("a while later the leader is %s", leaderIn(configuration))
	}
}

func TestABadOrForgedReviewIsNotJudged(t *testing.T) {
	cluster := newCluster()
	r := newReplica(t, cluster, cluster)
	r.leading.Store(true)
	r.sync(t, cluster)
	_, endpoint := configurationIn(t, cluster)
	with := func(from, to string) string { return strings.Replace(bindingReview, from, to, 1) }
	for name, tc := range map[string]struct {
		path, body string
		want       int
	}{
		"no path":          {"/", bindingReview, http.StatusNotFound},
		"most of the path": {endpoint.Path[:len(endpoint.Path)-1], bindingReview, http.StatusNotFound},
		"half a review":    {endpoint.Path, bindingReview[:150], http.StatusBadRequest},
		"too much":         {endpoint.Path, bindingReview + strings.Repeat(" ", 4<<20), http.StatusRequestEntityTooLarge},
		"another resource": {endpoint.Path, with(`"binding"`, `"eviction"`), http.StatusBadRequest},
		"no object":        {endpoint.Path, with(`"object"`, `"other"`), http.StatusBadRequest},
		"a target of 7":    {endpoint.Path, with(`{"name": "n"}`, "7"), http.StatusBadRequest},
		"no node":          {endpoint.Path, with(`"n"`, `""`), http.StatusBadRequest},
		"no pod":           {endpoint.Path, with(`"web"`, `""`), http.StatusBadRequest},
	} {
		if w := r.post(t, tc.path, tc.body); w.Code != tc.want || r.asked.Load() > 0 {
			t.Errorf("%s: got %d %s, want %d", name, w.Code, w.Body, tc.want)
		}
	}

	r.withdraw()
	if w := r.post(t, endpoint.Path, bindingReview); w.Code != http.StatusNotFound || r.retired.Load() == 0 {
		t.Errorf("once withdrawn: got %d, and the Judge was told %d times", w.Code, r.retired.Load())
	}
}
