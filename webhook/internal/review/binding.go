package review

import (
	"errors"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Reviewer says who has judged a Binding.
type Reviewer int

// The Reviewers.
const (
	Nobody Reviewer = iota
	ThisReplica
	Leader
)

// JudgeFunc answers for a Binding. An empty refusal allows it.
type JudgeFunc func(*http.Request, *admissionv1.AdmissionRequest, *corev1.Binding) (refusal string, by Reviewer)

// NewBindingHandler returns a handler for the reviews of Bindings. It reads
// nothing from a caller that is not known.
func NewBindingHandler(known func(*http.Request) bool, judge JudgeFunc) *Handler {
	h := newHandler("stencil_binding_reviews_total",
		"Reviews of other schedulers' Bindings, by result: allowed, refused, forwarded (to the leader), unjudged (allowed for want of a leader) or invalid.",
		"allowed", "refused", "forwarded", "unjudged")
	h.known = known
	h.respond = func(r *http.Request, request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, string, error) {
		binding, err := bindingIn(request)
		if err != nil {
			return nil, "", err
		}
		refusal, by := judge(r, request, binding)
		response, result := &admissionv1.AdmissionResponse{Allowed: true}, "allowed"
		if refusal != "" {
			status := &metav1.Status{Code: http.StatusConflict, Reason: metav1.StatusReasonConflict, Message: refusal}
			response, result = &admissionv1.AdmissionResponse{Result: status}, "refused"
		}
		switch by {
		case Nobody:
			result = "unjudged"
		case Leader:
			result = "forwarded"
		}
		return response, result, nil
	}
	return h
}

func bindingIn(request *admissionv1.AdmissionRequest) (*corev1.Binding, error) {
	if !creates(request, "pods", "binding") && !creates(request, "bindings", "") {
		return nil, errors.New("the request creates no Binding")
	}
	binding := &corev1.Binding{}
	if err := utiljson.Unmarshal(request.Object.Raw, binding); err != nil {
		return nil, fmt.Errorf("request.object is no Binding: %w", err)
	}
	if binding.Namespace = request.Namespace; binding.Namespace == "" || binding.Name == "" || binding.Target.Name == "" {
		return nil, errors.New("the Binding lacks its namespace, its pod or its node")
	}
	return binding, nil
}
