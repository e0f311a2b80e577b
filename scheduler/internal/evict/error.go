package evict

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Error says what is left of a plan that the Evictor has given up.
type Error struct {
	// NotEvicted are the victims that keep running. If a dry run failed, that is all of them.
	NotEvicted []*v1.Pod
	// Refused are those of NotEvicted whose deletion a webhook or a policy has
	// refused, and so is likely to refuse again.
	Refused []*v1.Pod

	first failure
}

// failure is why one victim is still there.
type failure struct {
	victim *v1.Pod
	err    error
}

func newError(notEvicted []*v1.Pod, failures []failure) *Error {
	e := &Error{NotEvicted: notEvicted, first: failures[0]}
	for _, f := range failures {
		if isRefusal(f.err) {
			e.Refused = append(e.Refused, f.victim)
		}
	}
	return e
}

func (e *Error) Error() string {
	return fmt.Sprintf("preempting pod %s/%s: %v", e.first.victim.Namespace, e.first.victim.Name, e.first.err)
}

func (e *Error) Unwrap() error { return e.first.err }

// isRefusal tells the verdict of admission from a fault that may pass.
func isRefusal(err error) bool {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	// A webhook chooses its own code, and one that fails closed is reported as a server error.
	return strings.Contains(answer.ErrStatus.Message, "webhook") ||
		answer.ErrStatus.Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err) && !apierrors.IsUnauthorized(err)
}
