package bind

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
)

// DoubtError is the outcome of a Binding that may have been stored, or may yet
// be, when its Pool stops. The pod must keep its room until Failed says otherwise.
type DoubtError struct {
	// error is that of the last try.
	error

	pool         *Pool
	job          job
	binding      *v1.Binding
	mayLandUntil time.Time
}

func (e *DoubtError) Unwrap() error { return e.error }

func inDoubt(err error) bool {
	_, ok := errors.AsType[*DoubtError](err)
	return ok
}

// Failed reads the pod until the outcome is known, and reports whether the
// Binding is sure never to land. It is false if ctx ends first. It writes
// nothing, so it may outlast the term.
func (e *DoubtError) Failed(ctx context.Context) bool {
	for pause := firstRetry; ; pause = min(2*pause, maxRetry) {
		switch e.pool.outcomeOf(ctx, e.binding, e.mayLandUntil) {
		case landed:
			return false
		case void:
			if claims := e.job.Claims; claims != nil {
				claims.Forget(ctx, e.job.Node)
			}
			return true
		case unknown:
		}
		if e.pool.Lease.Sleep(ctx, pause) != nil {
			return false
		}
	}
}
