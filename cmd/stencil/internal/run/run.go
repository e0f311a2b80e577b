package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/config"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/lease"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/version"
)

// electionLost is the text of controller-runtime's error, which has no type.
const electionLost = "leader election lost"

func run(ctx context.Context, env *cli.Env, o options) error {
	chosen, err := choose(components, o.components)
	if err != nil {
		return err
	}
	file, err := config.Load(o.configFile, o.schedulerName)
	if err != nil {
		return err
	}
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	if err := checkRights(ctx, conn, chosen, o); err != nil {
		return err
	}

	log := setUpLogging(env.ErrOut, o.logFormat, o.verbosity)
	running, fail := context.WithCancelCause(logr.NewContext(ctx, log))
	defer fail(nil)
	var lock *lease.Lock
	p := process{options: o, config: file.Configuration, metrics: registry()}
	if anyLeads(chosen) {
		if lock, err = newLock(running, conn, o, chosen, fail); err != nil {
			return err
		}
		p.deadline = lock.Deadline
	}
	mgr, err := newManager(running, conn.Config, o, lock)
	if err != nil {
		return err
	}
	if err := addComponents(running, mgr, p, chosen, lock); err != nil {
		return err
	}

	log.Info("Starting", "version", version.Get().Version, "schedulerName", o.schedulerName,
		"components", namesOf(chosen), "cluster", conn.Config.Host, "kubernetes", conn.Version.GitVersion)
	for _, note := range file.NoEffect {
		log.Info("A config field has no effect", "file", o.configFile, "field", note.Field, "reason", note.Reason)
	}
	err = serve(running, mgr, lock)
	if err != nil && err.Error() == electionLost {
		fail(fmt.Errorf("lost the Lease %s: it could not be renewed for %s", lock.Describe(), lease.RenewDeadline))
	}
	if ctx.Err() == nil {
		return cmp.Or(context.Cause(running), err)
	}
	log.Info("Stopped")
	return err
}

// serve runs the manager until ctx ends or something fails.
func serve(ctx context.Context, mgr manager.Manager, lock *lease.Lock) error {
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

func logProgress(ctx context.Context, mgr manager.Manager, lock *lease.Lock) {
	log := mgr.GetLogger()
	log.Info("Caches are in sync")
	if lock == nil {
		return
	}
	log = log.WithValues("lease", lock.Describe(), "identity", lock.Identity())
	for standby := time.After(2 * lease.RetryPeriod); ; {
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
func checkNotStuck(lock *lease.Lock) error {
	if lock == nil {
		return nil
	}
	if deadline := lock.Deadline(); !deadline.IsZero() && time.Since(deadline) > 2*lease.Duration {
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
