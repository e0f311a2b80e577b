package bind

import (
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// failure is what the error of a Binding tells of its write.
type failure int

const (
	// throttled: it was not stored, and another try may be.
	throttled failure = iota
	// refused: it was not stored.
	refused
	// ended: it may have been stored, but will not be later.
	ended
	// unresolved: it may have been stored, or may yet be.
	unresolved
)

func failureOf(err error) failure {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return unresolved
	}
	switch status := answer.ErrStatus; {
	case apierrors.IsTooManyRequests(err):
		return throttled
	case apierrors.IsConflict(err) && status.Details != nil && status.Details.Kind == "pods/binding":
		// Besides a pod that is bound or being deleted, the API server reports
		// every error of etcd this way, even a connection that broke mid-write.
		if saysTooLarge(status.Message) {
			return refused
		}
		return unresolved
	case status.Code < http.StatusInternalServerError:
		return refused
	case status.Code == http.StatusInternalServerError && !apierrors.IsServerTimeout(err) && !apierrors.IsUnexpectedServerError(err):
		return ended
	default:
		// A timeout, or a proxy that has lost the API server.
		return unresolved
	}
}

// saysTooLarge recognises etcd's refusal of an object that is too large. Unlike its
// other errors that one never passes, so retrying would occupy a worker for good.
func saysTooLarge(message string) bool {
	return strings.Contains(message, "request is too large") || strings.Contains(message, "message larger than max")
}
