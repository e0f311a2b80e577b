// Package review answers the API server's admission reviews of new pods.
package review

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const (
	// maxBody is above the largest request that the API server takes, 3 MiB.
	maxBody = 4 << 20
	// The reviews in progress share maxInFlight bytes, each taking at least minShare.
	maxInFlight = 64 << 20
	minShare    = 32 << 10
	// readTimeout keeps a slow sender from holding its share.
	readTimeout = 5 * time.Second
)

var reviewType = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

// PatchFunc returns the JSON patch for a new pod, or nil.
type PatchFunc func(context.Context, *admissionv1.AdmissionRequest) ([]byte, error)

// Handler admits every pod, with a patch where one can be computed. It differs
// from controller-runtime's in giving a bad review an HTTP error, and in
// bounding the memory that reviews take.
type Handler struct {
	patch    PatchFunc
	log      logr.Logger
	logRate  rate.Sometimes
	inFlight *semaphore.Weighted
	results  *prometheus.CounterVec
}

// NewHandler returns a handler that logs the errors of patch.
func NewHandler(patch PatchFunc, log logr.Logger) *Handler {
	h := &Handler{
		patch:    patch,
		log:      log,
		logRate:  rate.Sometimes{Interval: 10 * time.Second},
		inFlight: semaphore.NewWeighted(maxInFlight),
		results: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "stencil_admission_reviews_total",
			Help: "Reviews sent to the webhook, by result: patched, unchanged, failed (admitted without its patch) or invalid.",
		}, []string{"result"}),
	}
	for _, result := range []string{"patched", "unchanged", "failed", "invalid"} {
		h.results.WithLabelValues(result) // a rate needs a zero to start from
	}
	return h
}

// Metrics returns the handler's metrics.
func (h *Handler) Metrics() prometheus.Collector { return h.results }

type httpError struct {
	error
	status int
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if failure := h.serve(w, r); failure != nil {
		h.results.WithLabelValues("invalid").Inc()
		http.Error(w, failure.Error(), failure.status)
	}
}

var errTooLarge = &httpError{fmt.Errorf("the review is larger than %d MiB", maxBody>>20), http.StatusRequestEntityTooLarge}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) *httpError {
	size := r.ContentLength
	if size < 0 {
		size = maxBody
	}
	switch mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return &httpError{errors.New("the method must be POST"), http.StatusMethodNotAllowed}
	case mediaType != "application/json":
		return &httpError{errors.New("the content type must be application/json"), http.StatusUnsupportedMediaType}
	case size > maxBody:
		return errTooLarge
	case !h.inFlight.TryAcquire(max(size, minShare)):
		return &httpError{errors.New("too many reviews are in progress"), http.StatusTooManyRequests}
	}
	defer h.inFlight.Release(max(size, minShare))

	req, failure := read(w, r)
	if failure != nil {
		return failure
	}
	w.Header().Set("Content-Type", "application/json")
	// If this fails the API server has given up, and admits the pod as it is.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: reviewType, Response: h.respond(r.Context(), req)})
	return nil
}

func read(w http.ResponseWriter, r *http.Request) (*admissionv1.AdmissionRequest, *httpError) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout)) // Not every writer has deadlines.
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxBody)); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return nil, errTooLarge
		}
		return nil, &httpError{fmt.Errorf("reading the review: %w", err), http.StatusBadRequest}
	}
	var review admissionv1.AdmissionReview
	err := utiljson.Unmarshal(body.Bytes(), &review)
	switch {
	case err != nil:
	case review.TypeMeta != reviewType:
		err = fmt.Errorf("want kind %s of %s", reviewType.Kind, reviewType.APIVersion)
	case review.Request == nil || review.Request.UID == "":
		err = errors.New("request.uid is missing")
	case createsPod(review.Request) && !bytes.HasPrefix(review.Request.Object.Raw, []byte("{")):
		err = errors.New("request.object is not an object")
	default:
		return review.Request, nil
	}
	return nil, &httpError{fmt.Errorf("malformed review: %w", err), http.StatusBadRequest}
}

func createsPod(r *admissionv1.AdmissionRequest) bool {
	return r.Operation == admissionv1.Create && r.SubResource == "" &&
		r.Resource == metav1.GroupVersionResource(corev1.SchemeGroupVersion.WithResource("pods"))
}

func (h *Handler) respond(ctx context.Context, req *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	response := &admissionv1.AdmissionResponse{UID: req.UID, Allowed: true}
	var err error
	if createsPod(req) {
		response.Patch, err = h.patch(ctx, req)
	}
	result := "unchanged"
	switch {
	case err != nil:
		result, response.Patch = "failed", nil
		h.logRate.Do(func() { h.log.Error(err, "Admitted a pod without routing or stamping it", "namespace", req.Namespace) })
	case response.Patch != nil:
		result, response.PatchType = "patched", new(admissionv1.PatchTypeJSONPatch)
	}
	h.results.WithLabelValues(result).Inc()
	return response
}
