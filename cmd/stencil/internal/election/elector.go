// Package election elects one leader for each scheduler name, through a Lease.
//
// A process leads for a term, which ends when a renewal is late, another process
// takes the Lease, or a health check fails. The process then stops its
// leader-only work and stands for election again, as a new candidate.
package election

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/peers"
)

const (
	// stopTimeout is how long a leader that resigns keeps the Lease for its work to
	// stop. It outlasts the scheduler's drain, so only what is stuck takes longer.
	stopTimeout = 5 * time.Second
	// hungAfter is how long a term's work may take to stop before that is unhealthy.
	hungAfter = 30 * time.Second

	// ShutdownTimeout is enough for an Elector to end its term and release the Lease.
	ShutdownTimeout = stopTimeout + RequestTimeout
)

// Options configure an Elector.
type Options struct {
	Client coordinationclient.LeasesGetter
	// SchedulerName names the Lease. It is empty in a process that runs only controllers.
	SchedulerName string
	// Aliases are written on the Lease, where other instances and the command line learn of them.
	Aliases []string
	// Host begins each of the process's identities.
	Host  string
	Clock clock.Clock
	// LibraryLog takes client-go's commentary.
	LibraryLog logr.Logger
}

// Elector runs a process's leader-only work once in each term.
type Elector struct {
	Options

	runnables []manager.Runnable
	checks    []healthz.Checker

	current atomic.Pointer[term]
	hung    atomic.Bool
}

// term is one candidacy, and the time in office that may follow it.
type term struct {
	lock    *lock
	elector *leaderelection.LeaderElector
	elected chan struct{}
	// stopped is closed when the term's runnables have returned, and nil if they never started.
	stopped chan struct{}
	failure error
}

// New returns an Elector with nothing to run yet.
func New(opts Options) *Elector { return &Elector{Options: opts} }

// Add has r started in each term, with a context that ends with the term. An
// error from it ends Start. Add must be called before Start.
func (e *Elector) Add(r manager.Runnable) { e.runnables = append(e.runnables, r) }

// Require keeps the process from leading while a check fails. It must be called before Start.
func (e *Elector) Require(check healthz.Checker) { e.checks = append(e.checks, check) }

// Deadline returns the time until which no other process can lead. It is in the
// past while this one does not. Any goroutine may call it.
func (e *Elector) Deadline() time.Time {
	if t := e.current.Load(); t != nil {
		return t.lock.deadline()
	}
	return time.Time{}
}

// Identity returns the name under which the process leads or stands for election now.
func (e *Elector) Identity() string {
	if t := e.current.Load(); t != nil {
		return t.lock.Identity()
	}
	return ""
}

// Healthy fails if the work of a past term does not stop, since no new term can begin.
func (e *Elector) Healthy(*http.Request) error {
	if e.hung.Load() {
		return fmt.Errorf("the last term ended over %s ago, and its work has not stopped", hungAfter)
	}
	return nil
}

// NeedLeaderElection is false, since the manager's own election ends with the first term.
func (*Elector) NeedLeaderElection() bool { return false }

// Start stands for election, term after term, until ctx ends.
func (e *Elector) Start(ctx context.Context) error {
	var last *term
	for {
		// This comes first because it sets leader_election_master_status to 0.
		t, err := e.newTerm()
		if err != nil {
			return err
		}
		if last != nil {
			if err := e.awaitStopped(ctx, last); err != nil {
				return err
			}
			t.lock.succeed(last.lock)
		}
		if !e.awaitHealthy(ctx) {
			return nil
		}
		e.current.Store(t)
		e.run(ctx, t)
		last = t
	}
}

func (e *Elector) newTerm() (_ *term, err error) {
	name, labels := e.SchedulerName, map[string]string{v1alpha1.SchedulerLabel: e.SchedulerName}
	if name == "" {
		name, labels = peers.ControllersLease, nil
	}
	t := &term{elected: make(chan struct{}), lock: &lock{clock: e.Clock, Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: name}, Labels: labels,
		Client: announcer{e.Client.Leases(v1alpha1.SystemNamespace), e.Aliases},
		// A cluster-wide job belongs to an identity, so a new one inherits none from the last term.
		LockConfig: resourcelock.ResourceLockConfig{Identity: e.Host + "_" + string(uuid.NewUUID())},
	}}}
	t.elector, err = leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name: name, Lock: t.lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(t.elected) },
			OnStoppedLeading: func() {}, // The lock knows sooner.
		},
	})
	return t, err
}

// run returns once the Lease is no longer held or sought. The term's work may still be stopping.
func (e *Elector) run(ctx context.Context, t *term) {
	log := logr.FromContextOrDiscard(ctx).WithValues("lease", t.lock.Describe(), "identity", t.lock.Identity())
	// The Lease is renewed past the end of ctx, while the open binds finish.
	electing, stopElecting := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), e.LibraryLog))
	var elector sync.WaitGroup
	elector.Go(func() { t.elector.Run(electing) })

	if e.awaitElection(ctx, log, t) {
		log.Info("Leading")
		if err := e.lead(ctx, t); err != nil {
			log.Error(err, "Stopped leading")
		}
	}

	stopElecting()
	elector.Wait()
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), RequestTimeout)
	defer cancel()
	if err := t.lock.release(releasing); err != nil {
		log.Error(err, "Could not release the Lease; it will expire")
	}
}

// awaitElection reports false if the process stops or becomes unhealthy first.
func (e *Elector) awaitElection(ctx context.Context, log logr.Logger, t *term) bool {
	for standby := e.Clock.After(2 * retryPeriod); e.check() == nil; {
		select {
		case <-t.elected:
			return e.check() == nil
		case <-standby:
			log.Info("Standing by until the Lease is free")
		case <-e.Clock.After(retryPeriod):
		case <-ctx.Done():
			return false
		}
	}
	return false
}

// lead runs the term's work, and returns why it ended. That is nil if the process is stopping.
func (e *Elector) lead(ctx context.Context, t *term) (cause error) {
	ctx, end := context.WithCancel(ctx)
	work, ctx := errgroup.WithContext(ctx)
	for _, r := range e.runnables {
		work.Go(func() error {
			if err := r.Start(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	work.Go(func() error { <-ctx.Done(); return nil }) // The term goes on if all its work is done.
	t.stopped = make(chan struct{})
	go func() {
		defer close(t.stopped)
		t.failure = work.Wait()
	}()

	for cause == nil && e.pause(ctx) {
		cause = cmp.Or(t.lock.lost(), e.check())
	}
	end()
	if t.lock.lost() == nil {
		select {
		case <-t.stopped:
		case <-e.Clock.After(stopTimeout):
		}
	}
	return cause
}

// awaitStopped keeps the work of one term out of the next. It returns that work's error, if any.
func (e *Elector) awaitStopped(ctx context.Context, t *term) error {
	if t.stopped == nil {
		return nil
	}
	defer e.hung.Store(false)
	for overdue := e.Clock.After(hungAfter); ; {
		select {
		case <-t.stopped:
			return t.failure
		case <-overdue:
			e.hung.Store(true)
		case <-ctx.Done():
			return nil
		}
	}
}

// awaitHealthy reports false if ctx has ended.
func (e *Elector) awaitHealthy(ctx context.Context) bool {
	for ctx.Err() == nil && e.check() != nil {
		e.pause(ctx)
	}
	return ctx.Err() == nil
}

func (e *Elector) check() error {
	for _, check := range e.checks {
		if err := check(nil); err != nil {
			return err
		}
	}
	return nil
}

// pause waits until it is time to look at the lock and the checks again, and reports false if ctx ends first.
func (e *Elector) pause(ctx context.Context) bool {
	select {
	case <-e.Clock.After(retryPeriod):
		return true
	case <-ctx.Done():
		return false
	}
}
