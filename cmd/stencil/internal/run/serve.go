package run

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
)

// serve runs the manager until ctx ends or something fails.
func serve(ctx context.Context, mgr manager.Manager, lock *election.Lock) error {
	// Runnables start once the caches are in sync.
	synced := make(chan struct{})
	err := errors.Join(
		mgr.Add(onEveryReplica(func(ctx context.Context) error {
			close(synced)
			logProgress(ctx, mgr, lock)
			return nil
		})),
		mgr.AddReadyzCheck("caches", func(*http.Request) error {
			if !closed(synced) {
				return errors.New("the caches are not in sync yet")
			}
			return nil
		}),
		mgr.AddHealthzCheck("lease", func(*http.Request) error { return checkNotStuck(lock) }),
	)
	if err != nil {
		return err
	}

	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	if !closed(synced) {
		// Nothing is open yet, and the manager would wait for its caches for ever.
		return nil
	}
	return <-done
}

func logProgress(ctx context.Context, mgr manager.Manager, lock *election.Lock) {
	log := mgr.GetLogger()
	log.Info("Caches are in sync")
	if lock == nil {
		return
	}
	log = log.WithValues("lease", lock.Describe(), "identity", lock.Identity())
	for standby := time.After(2 * election.RetryPeriod); ; {
		select {
		case <-standby:
			log.Info("Standing by until the Lease is free")
		case <-mgr.Elected():
			log.Info("Leading")
			return
		case <-ctx.Done():
			return
		}
	}
}

// checkNotStuck fails in a leader that neither renews its Lease nor exits.
func checkNotStuck(lock *election.Lock) error {
	if lock == nil {
		return nil
	}
	if deadline := lock.Deadline(); !deadline.IsZero() && time.Since(deadline) > 2*election.Duration {
		return fmt.Errorf("the Lease ran out at %s, and the process has not stopped", deadline.Format(time.RFC3339))
	}
	return nil
}

// onEveryReplica is a runnable that does not wait for the election.
type onEveryReplica func(context.Context) error

func (f onEveryReplica) Start(ctx context.Context) error { return f(ctx) }
func (onEveryReplica) NeedLeaderElection() bool          { return false }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
