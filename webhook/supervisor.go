package webhook

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/webhook/internal/certs"
	"github.com/stencil-scheduler/stencil/webhook/internal/https"
)

const (
	retryInterval = time.Second
	// syncTimeout bounds the API calls of one pass.
	syncTimeout = 15 * time.Second
	// maxSleep makes up for timers, which stand still while a machine is suspended.
	maxSleep = time.Minute
)

var (
	errNotSynced = errors.New("not read yet")
	// errNotYet asks for another pass soon, and is no trouble.
	errNotYet = errors.New("not yet")
)

// hook is what sets one webhook apart from another.
type hook interface {
	// serve takes up the configuration, which it may update, and has the site listen. It
	// reports whether it has got that far, since a port that is taken must not keep a replica unready.
	serve(ctx context.Context, configuration client.Object, endpoint certs.Endpoint, site *https.Site) (ready bool, err error)
	// withdraw is called while there is no configuration.
	withdraw()
}

// supervisor keeps one webhook, its certificate and its ports in step with its
// configuration. None of its troubles stops the process: the API server goes on
// without the webhook, and the scheduler has work to do.
type supervisor struct {
	// name is that of the configuration and of the Secret.
	name     string
	resource string
	example  client.Object
	hook     hook
	wake     signal

	clientset kubernetes.Interface
	clock     clock.Clock
	log       logr.Logger
	site      *https.Site
	issuer    certs.Issuer
	chooser   certs.Chooser
	isReady   atomic.Bool

	// The rest belongs to the goroutine of Start.
	running       sync.WaitGroup
	configuration *watched[client.Object]
	secret        *watched[*corev1.Secret]
	serving       bool
	lastTrouble   string
}

// NeedLeaderElection is false, since a standby serves too.
func (*supervisor) NeedLeaderElection() bool { return false }

func (s *supervisor) ready(*http.Request) error {
	if !s.isReady.Load() {
		return errors.New("the webhook may be installed, and is not being served yet")
	}
	return nil
}

// Start implements manager.Runnable.
func (s *supervisor) Start(ctx context.Context) (err error) {
	defer s.running.Wait()
	defer s.site.Close(ctx)
	s.configuration, err = watch(ctx, &s.running, s.clientset.AdmissionregistrationV1().RESTClient(),
		s.resource, client.ObjectKey{Name: s.name}, s.example, s.wake.raise)
	for err == nil && ctx.Err() == nil {
		sleep(ctx, s.clock, s.pass(ctx), s.wake)
	}
	return err
}

// pass does what is due, and returns how soon it should run again.
func (s *supervisor) pass(ctx context.Context) time.Duration {
	configuration, err := s.configuration.get()
	switch {
	case apierrors.IsForbidden(err):
		s.isReady.Store(true)
		if s.isNew(err) {
			s.log.Info("Not serving the webhook, for lack of the right to watch its configuration", "configuration", s.name)
		}
		return maxSleep
	case err != nil:
		s.report(err)
		return maxSleep
	case configuration == nil:
		s.site.Close(ctx)
		s.hook.withdraw()
		s.serving = false
		s.isReady.Store(true)
		return maxSleep
	}
	// Each update brings this copy up to date for the next.
	wait, err := s.serve(ctx, configuration.DeepCopyObject().(client.Object))
	if err != nil {
		s.report(err)
		return retryInterval
	}
	s.lastTrouble = ""
	return wait
}

func (s *supervisor) serve(ctx context.Context, configuration client.Object) (time.Duration, error) {
	secret, err := s.currentSecret(ctx)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	// A failure leaves the last good certificate in service.
	untilRenewal, issueErr := s.issuer.Sync(ctx, configuration, secret, s.clock.Now())
	endpoint, err := certs.EndpointOf(configuration)
	if err != nil {
		return 0, err
	}
	untilSwitch := s.chooser.Offer(secret, endpoint, s.clock.Now())
	wait := min(cmp.Or(untilRenewal, maxSleep), cmp.Or(untilSwitch, maxSleep), maxSleep)
	if !s.chooser.HasCertificate() {
		return wait, issueErr
	}
	ready, serveErr := s.hook.serve(ctx, configuration, endpoint, s.site)
	if ready && !s.serving {
		s.log.Info("Starting the webhook", "configuration", s.name, "addresses", s.site.Addresses())
		s.serving = true
		s.isReady.Store(true)
	}
	return wait, cmp.Or(issueErr, serveErr)
}

// currentSecret starts to watch the Secret when it is first needed.
func (s *supervisor) currentSecret(ctx context.Context) (_ *corev1.Secret, err error) {
	if s.secret == nil {
		key := client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: s.name}
		if s.secret, err = watch(ctx, &s.running, s.clientset.CoreV1().RESTClient(), "secrets", key, &corev1.Secret{}, s.wake.raise); err != nil {
			return nil, err
		}
	}
	return s.secret.get()
}

// report logs an error, unless it repeats the last or comes of a race that a retry settles.
func (s *supervisor) report(err error) {
	passing := errors.Is(err, errNotSynced) || errors.Is(err, errNotYet) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	if !passing && s.isNew(err) {
		s.log.Error(err, "The webhook is held up, and will keep trying", "configuration", s.name)
	}
}

func (s *supervisor) isNew(err error) bool {
	last := s.lastTrouble
	s.lastTrouble = err.Error()
	return last != s.lastTrouble
}

// sleep returns after the duration, or sooner if ctx ends. It reports whether it was woken.
func sleep(ctx context.Context, clock clock.Clock, duration time.Duration, wake signal) (woken bool) {
	timer := clock.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-wake:
		return true
	case <-ctx.Done():
	case <-timer.C():
	}
	return false
}
