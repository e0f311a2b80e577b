package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/webhook/internal/certs"
	"github.com/stencil-scheduler/stencil/webhook/internal/review"
)

const (
	retryInterval = time.Second
	// syncTimeout bounds the API calls of one pass.
	syncTimeout = 15 * time.Second
	// maxSleep makes up for timers, which stand still while a machine is suspended.
	maxSleep = time.Minute
)

var errNotSynced = errors.New("not read yet")

// supervisor keeps the mutation, the certificate and the server in step with
// the webhook's configuration. None of its troubles stops the process: pods are
// admitted without it, and the scheduler has work to do.
type supervisor struct {
	client  kubernetes.Interface
	clock   clock.Clock
	log     logr.Logger
	address string
	handler *review.Handler
	patcher *patcher
	issuer  certs.Issuer
	chooser certs.Chooser
	wake    chan struct{}
	// readiness is the check that applies at present.
	readiness atomic.Pointer[healthz.Checker]

	// The rest belongs to the goroutine of Start.
	running       sync.WaitGroup
	configuration *watched[*registrationv1.MutatingWebhookConfiguration]
	secret        *watched[*corev1.Secret]
	server        *server
	announced     string // the address last logged
	lastTrouble   string
}

// NeedLeaderElection is false, since a standby serves too.
func (*supervisor) NeedLeaderElection() bool { return false }

func (s *supervisor) ready(r *http.Request) error {
	if check := s.readiness.Load(); check != nil {
		return (*check)(r)
	}
	return errors.New("the webhook may be installed, and is not being served yet")
}

func (s *supervisor) setReadiness(check healthz.Checker) { s.readiness.Store(&check) }

func (s *supervisor) changed() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Start implements manager.Runnable.
func (s *supervisor) Start(ctx context.Context) (err error) {
	defer s.running.Wait()
	s.configuration, err = watch(ctx, &s.running, s.client.AdmissionregistrationV1().RESTClient(),
		"mutatingwebhookconfigurations", "", &registrationv1.MutatingWebhookConfiguration{}, s.changed)
	for err == nil && ctx.Err() == nil {
		s.sleep(ctx, s.pass(ctx))
	}
	return err
}

// pass does what is due, and returns how soon it should run again.
func (s *supervisor) pass(ctx context.Context) time.Duration {
	configuration, err := s.configuration.get()
	switch {
	case apierrors.IsForbidden(err):
		s.setReadiness(healthz.Ping)
		if s.isNew(err) {
			s.log.Info("Not serving the webhook, for lack of the right to watch its configuration")
		}
		return maxSleep
	case err != nil:
		s.report(err)
		return maxSleep
	case configuration == nil:
		s.stopServer()
		s.setReadiness(healthz.Ping)
		return maxSleep
	}
	listening := s.server != nil
	wait, err := s.serve(ctx, configuration)
	if err != nil {
		s.report(err)
		return retryInterval
	}
	if listening {
		s.lastTrouble = ""
	}
	return wait
}

func (s *supervisor) serve(ctx context.Context, configuration *registrationv1.MutatingWebhookConfiguration) (time.Duration, error) {
	endpoint, err := certs.EndpointOf(configuration)
	if err != nil {
		return 0, err
	}
	secret, err := s.currentSecret(ctx)
	if err != nil {
		return 0, err
	}
	calls, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	// A failure of either leaves the last good state in service.
	loadErr := s.patcher.load(calls, configuration)
	untilRenewal, issueErr := s.issuer.Sync(calls, configuration, secret, s.clock.Now())
	untilSwitch := s.chooser.Offer(secret, endpoint, s.clock.Now())

	var serveErr error
	if _, err := s.chooser.GetCertificate(nil); err == nil && s.patcher.mutator.Load() != nil {
		serveErr = s.listen(ctx, cmp.Or(s.address, listenAddress(endpoint)))
	}
	return min(cmp.Or(untilRenewal, maxSleep), cmp.Or(untilSwitch, maxSleep), maxSleep), cmp.Or(loadErr, issueErr, serveErr)
}

// currentSecret starts to watch the Secret when it is first needed.
func (s *supervisor) currentSecret(ctx context.Context) (_ *corev1.Secret, err error) {
	if s.secret == nil {
		s.secret, err = watch(ctx, &s.running, s.client.CoreV1().RESTClient(), "secrets", v1alpha1.SystemNamespace, &corev1.Secret{}, s.changed)
		if err != nil {
			return nil, err
		}
	}
	return s.secret.get()
}

func (s *supervisor) listen(ctx context.Context, address string) (err error) {
	if s.server != nil && s.server.address == address {
		return nil
	}
	s.stopServer()
	if s.server, err = startServer(ctx, &s.running, address, s.handler, &s.chooser); err != nil {
		return err
	}
	if address != s.announced {
		s.log.Info("Starting the webhook", "address", address)
		s.announced = address
	}
	s.setReadiness(s.server.StartedChecker())
	return nil
}

func (s *supervisor) stopServer() {
	if s.server != nil {
		s.server.stop()
		s.server = nil
	}
}

// sleep returns when something has changed, or after the duration.
func (s *supervisor) sleep(ctx context.Context, duration time.Duration) {
	var ended <-chan error
	if s.server != nil {
		ended = s.server.ended
	}
	timer := s.clock.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-s.wake:
	case <-timer.C():
	case err := <-ended:
		// Most likely another Stencil on this machine has the port, and is serving.
		s.stopServer()
		s.setReadiness(healthz.Ping)
		if ctx.Err() == nil {
			s.report(fmt.Errorf("cannot listen: %w", err))
			s.sleep(ctx, retryInterval)
		}
	}
}

// report logs an error, unless it repeats the last or comes of a race that a retry settles.
func (s *supervisor) report(err error) {
	if !errors.Is(err, errNotSynced) && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && s.isNew(err) {
		s.log.Error(err, "The webhook is held up, and will keep trying")
	}
}

func (s *supervisor) isNew(err error) bool {
	last := s.lastTrouble
	s.lastTrouble = err.Error()
	return last != s.lastTrouble
}
