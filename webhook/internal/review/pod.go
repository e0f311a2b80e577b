package review

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	admissionv1 "k8s.io/api/admission/v1"
)

// PatchFunc returns the JSON patch for a new pod, or nil.
type PatchFunc func(context.Context, *admissionv1.AdmissionRequest) ([]byte, error)

// NewPodHandler returns a handler that admits every pod, with a patch where one
// can be computed. It logs the errors of patch.
func NewPodHandler(patch PatchFunc, log logr.Logger) *Handler {
	h := newHandler("stencil_admission_reviews_total",
		"Reviews sent to the webhook, by result: patched, unchanged, failed (admitted without its patch) or invalid.",
		"patched", "unchanged", "failed")
	logRate := rate.Sometimes{Interval: 10 * time.Second}
	h.respond = func(r *http.Request, request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, string, error) {
		response := &admissionv1.AdmissionResponse{Allowed: true}
		if !creates(request, "pods", "") {
			return response, "unchanged", nil
		}
		if !bytes.HasPrefix(request.Object.Raw, []byte("{")) {
			return nil, "", errors.New("request.object is not an object")
		}
		switch changes, err := patch(r.Context(), request); {
		case err != nil:
			logRate.Do(func() {
				log.Error(err, "Admitted a pod without routing or stamping it", "namespace", request.Namespace)
			})
			return response, "failed", nil //nolint:nilerr // The pod goes in as it is.
		case changes != nil:
			response.Patch, response.PatchType = changes, new(admissionv1.PatchTypeJSONPatch)
			return response, "patched", nil
		}
		return response, "unchanged", nil
	}
	return h
}
