package review

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies"
)

// The pod and the request have fields that no Go type knows.
const goodReview = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
	"uid": "r1", "operation": "CREATE", "namespace": "team-a", "fromTheFuture": 1,
	"resource": {"group": "", "version": "v1", "resource": "pods"},
	"object": {"apiVersion": "v1", "kind": "Pod",
		"metadata": {"labels": {"app": "web"}, "ownerReferences": [{"kind": "ReplicaSet", "uid": "u1", "controller": true}]},
		"spec": {"schedulerName": "default-scheduler", "fromTheFuture": {"a": [1]}, "containers": [{"name": "main", "alsoNew": true}]}}}}`

// catalogueHandler runs the built-in rules and the given ones, as the webhook does.
func catalogueHandler(t testing.TB, mutations ...configv1alpha1.Mutation) *Handler {
	t.Helper()
	catalogue, err := policies.New(policies.Config{Admission: configv1alpha1.Admission{Mutations: mutations}})
	if err != nil {
		t.Fatal(err)
	}
	objects, err := catalogue.Objects(configv1alpha1.ModeWebhook)
	if err != nil {
		t.Fatal(err)
	}
	mutator, err := policies.NewMutator(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Annotations: objects[1].GetAnnotations()}})
	if err != nil {
		t.Fatal(err)
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1", Labels: map[string]string{"stencil.sh/scheduling": "enabled"}}}
	return NewPodHandler(func(ctx context.Context, request *admissionv1.AdmissionRequest) ([]byte, error) {
		return mutator.Patch(ctx, request, namespace)
	}, logr.Discard())
}

func post(ctx context.Context, body io.Reader) *http.Request {
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", body)
	r.Header.Set("Content-Type", "application/json")
	return r
}

func serve(h *Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

// admitted returns the patch in an answer that must admit the pod.
func admitted(t *testing.T, w *httptest.ResponseRecorder) string {
	t.Helper()
	var answer admissionv1.AdmissionReview
	err := json.Unmarshal(w.Body.Bytes(), &answer)
	if r := answer.Response; err != nil || answer.TypeMeta != Type || r == nil || !r.Allowed || r.UID == "" || (r.Patch == nil) != (r.PatchType == nil) {
		t.Fatalf("got %d %s", w.Code, w.Body)
	}
	return string(answer.Response.Patch)
}

func TestTheAnswerHoldsOnlyTheIntendedPatch(t *testing.T) {
	const builtIn = `[{"op":"replace","path":"/spec/schedulerName","value":"stencil"},{"op":"add","path":"/metadata/labels/stencil.sh~1template-uid","value":"u1"}`
	own := configv1alpha1.Mutation{Name: "own", Labels: map[string]string{"a": "'b'"}}
	for name, tc := range map[string]struct {
		handler    *Handler
		body, want string
	}{
		"fields newer than our types are not touched": {catalogueHandler(t), goodReview, builtIn + "]"},
		"nor do they upset the operator's rules":      {catalogueHandler(t, own), goodReview, builtIn + `,{"op":"add","path":"/metadata/labels/a","value":"b"}]`},
		"another scheduler's pod gets no patch":       {catalogueHandler(t), strings.Replace(goodReview, "default-scheduler", "volcano", 1), ""},
		"an update gets no patch":                     {catalogueHandler(t), strings.Replace(goodReview, "CREATE", "UPDATE", 1), ""},
		"a pod that the rules cannot read goes in":    {catalogueHandler(t), strings.Replace(goodReview, `"spec"`, `"other"`, 1), ""},
		"a failure sends no half of a patch": {NewPodHandler(func(context.Context, *admissionv1.AdmissionRequest) ([]byte, error) {
			return []byte("["), errors.New("broken")
		}, logr.Discard()), goodReview, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := admitted(t, serve(tc.handler, post(t.Context(), strings.NewReader(tc.body)))); got != tc.want {
				t.Errorf("got patch %s, want %s", got, tc.want)
			}
		})
	}
}

func TestABadRequestGetsAClientError(t *testing.T) {
	h := catalogueHandler(t)
	huge := goodReview + strings.Repeat(" ", maxBody)
	for name, tc := range map[string]struct {
		body   string
		change func(*http.Request)
		want   int
	}{
		"no body":                {want: http.StatusBadRequest},
		"half a review":          {body: goodReview[:200], want: http.StatusBadRequest},
		"no request":             {body: `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}`, want: http.StatusBadRequest},
		"another version":        {body: strings.Replace(goodReview, "k8s.io/v1", "k8s.io/v1beta1", 1), want: http.StatusBadRequest},
		"no object":              {body: strings.Replace(goodReview, `"object"`, `"other"`, 1), want: http.StatusBadRequest},
		"an object that is none": {body: strings.Replace(goodReview, `"object":`, `"object": 7, "other":`, 1), want: http.StatusBadRequest},
		"endless nesting":        {body: `{"request": {"object": {"a": ` + strings.Repeat("[", 1<<20), want: http.StatusBadRequest},
		"a GET":                  {body: goodReview, change: func(r *http.Request) { r.Method = http.MethodGet }, want: http.StatusMethodNotAllowed},
		"YAML":                   {body: goodReview, change: func(r *http.Request) { r.Header.Set("Content-Type", "application/yaml") }, want: http.StatusUnsupportedMediaType},
		"too much":               {body: huge, want: http.StatusRequestEntityTooLarge},
		"too much, unannounced":  {body: huge, change: func(r *http.Request) { r.ContentLength = -1 }, want: http.StatusRequestEntityTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			r := post(t.Context(), strings.NewReader(tc.body))
			if tc.change != nil {
				tc.change(r)
			}
			if w := serve(h, r); w.Code != tc.want {
				t.Errorf("got %d %s, want %d", w.Code, w.Body, tc.want)
			}
		})
	}
}

func TestReviewsInProgressAreBounded(t *testing.T) {
	h := catalogueHandler(t)
	var running sync.WaitGroup
	var senders []*io.PipeWriter
	for range maxInFlight / maxBody {
		body, sender := io.Pipe()
		senders = append(senders, sender)
		running.Go(func() { serve(h, post(t.Context(), body)) })
		_, _ = sender.Write([]byte("{")) // Returns once the handler is reading.
	}
	if w := serve(h, post(t.Context(), strings.NewReader(goodReview))); w.Code != http.StatusTooManyRequests {
		t.Errorf("at the limit, got %d", w.Code)
	}
	for _, sender := range senders {
		_ = sender.Close()
	}
	running.Wait()
	admitted(t, serve(h, post(t.Context(), strings.NewReader(goodReview))))
}

func FuzzHandler(f *testing.F) {
	f.Add(goodReview)
	for _, field := range []string{`"request":`, `"object":`, `"metadata":`, `"labels":`, `"ownerReferences":`, `"uid":`, `"controller":`, `"schedulerName":`} {
		for _, value := range []string{"null", "7", `"\""`, "[null]", "{}"} {
			f.Add(strings.ReplaceAll(goodReview, field, field+value+`, "other":`))
		}
	}
	handlers := []*Handler{catalogueHandler(f), catalogueHandler(f, configv1alpha1.Mutation{Name: "own", Annotations: map[string]string{"a": "request.userInfo.username"}})}
	f.Fuzz(func(t *testing.T, body string) {
		for _, h := range handlers {
			w := serve(h, post(t.Context(), strings.NewReader(body)))
			if w.Code/100 == 4 {
				continue
			}
			if patch := admitted(t, w); patch != "" && !json.Valid([]byte(patch)) {
				t.Errorf("the patch is %s", patch)
			}
		}
	})
}

func BenchmarkReview(b *testing.B) {
	h := catalogueHandler(b)
	b.ReportAllocs()
	for b.Loop() {
		serve(h, post(b.Context(), strings.NewReader(goodReview)))
	}
}
