// Package review answers the API server's admission reviews of new pods and of Bindings.
package review

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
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

// Type is that of a review and its answer.
var Type = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

// Handler answers the reviews of one webhook. It differs from controller-runtime's
// in giving a bad review an HTTP error, and in bounding the memory that reviews take.
type Handler struct {
	// known, if set, reports whether a caller may send reviews.
	known func(*http.Request) bool
	// respond also returns the result to count. Its error says how the review is malformed.
	respond  func(*http.Request, *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, string, error)
	inFlight *semaphore.Weighted
	results  *prometheus.CounterVec
}

func newHandler(metric, help string, results ...string) *Handler {
	h := &Handler{
		inFlight: semaphore.NewWeighted(maxInFlight),
		results:  prometheus.NewCounterVec(prometheus.CounterOpts{Name: metric, Help: help}, []string{"result"}),
	}
	for _, result := range append(results, "invalid") {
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
	case h.known != nil && !h.known(r):
		return &httpError{errors.New("no webhook has this path"), http.StatusNotFound}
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
	response, result, err := h.respond(r, req)
	if err != nil {
		return malformed(err)
	}
	response.UID = req.UID
	h.results.WithLabelValues(result).Inc()
	w.Header().Set("Content-Type", "application/json")
	// If this fails the API server has given up, and goes on without an answer.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: Type, Response: response})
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
	case review.TypeMeta != Type:
		err = fmt.Errorf("want kind %s of %s", Type.Kind, Type.APIVersion)
	case review.Request == nil || review.Request.UID == "":
		err = errors.New("request.uid is missing")
	default:
		return review.Request, nil
	}
	return nil, malformed(err)
}

func malformed(err error) *httpError {
	return &httpError{fmt.Errorf("malformed review: %w", err), http.StatusBadRequest}
}

func creates(r *admissionv1.AdmissionRequest, resource, subresource string) bool {
	return r.Operation == admissionv1.Create && r.SubResource == subresource &&
		r.Resource == metav1.GroupVersionResource(corev1.SchemeGroupVersion.WithResource(resource))
}
