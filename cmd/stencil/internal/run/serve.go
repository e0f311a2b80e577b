package run

import (
	"context"
	"errors"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// serve runs the manager until ctx ends or something fails.
func serve(ctx context.Context, mgr manager.Manager) error {
	// Runnables start once the caches are in sync.
	synced := make(chan struct{})
	err := errors.Join(
		mgr.Add(manager.RunnableFunc(func(context.Context) error {
			close(synced)
			mgr.GetLogger().Info("Caches are in sync")
			return nil
		})),
		mgr.AddReadyzCheck("caches", func(*http.Request) error {
			if !closed(synced) {
				return errors.New("the caches are not in sync yet")
			}
			return nil
		}),
		mgr.AddHealthzCheck("ping", healthz.Ping),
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

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
