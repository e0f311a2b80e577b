package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/webhook/internal/certs"
	"github.com/stencil-scheduler/stencil/webhook/internal/https"
	"github.com/stencil-scheduler/stencil/webhook/internal/review"
)

// Judge is the scheduler, as the arbiter sees it. It must be safe for concurrent use.
type Judge interface {
	// Review answers for another scheduler's Binding. An empty refusal allows it.
	// Unless it is leading, it has judged nothing.
	Review(ctx context.Context, binding *corev1.Binding, dryRun bool) (refusal string, leading bool)
	// InDoubt reports whether it leads, and does not know that reviews reach it.
	InDoubt() bool
	// Withdrawn says that no more reviews will come.
	Withdrawn()
}

// ArbiterOptions configure the arbiter.
type ArbiterOptions struct {
	// SchedulerName says which instance's configuration to follow.
	SchedulerName string
	Judge         Judge
	// Host is how other replicas reach this one, if it listens on all of its addresses.
	Host string
}

// arbiter puts each review to the Judge, or forwards it to the leader's.
type arbiter struct {
	ArbiterOptions
	client client.Writer
	clock  clock.Clock
	// address is Options.Address.
	address string
	// resync has serve called again, and reprobe says that a probe may now fare better.
	resync, reprobe signal

	// announced is when serve last wrote this replica's address.
	announced time.Time
	leading   atomic.Bool
	// route is nil while no review can come.
	route atomic.Pointer[route]
}

// route is what a replica has made of one version of the configuration.
type route struct {
	version string
	// path is a secret. It tells the API server and the replicas from a pod that merely reaches the port.
	path string
	// listening is false while another replica on this machine gets the API server's calls.
	listening bool
	// leader is nil if that is this replica, or nobody.
	leader *leaderClient
}

// AddArbiter has every replica serve the arbiter while it is installed, and the
// leader find out whether the API server reaches it.
func (s *Server) AddArbiter(mgr manager.Manager, opts ArbiterOptions) error {
	a := &arbiter{ArbiterOptions: opts, client: s.client, clock: clock.RealClock{}, address: s.opts.Address, resync: newSignal(), reprobe: newSignal()}
	p := &prober{
		pods: s.clientset.CoreV1().Pods(v1alpha1.SystemNamespace), clock: a.clock, log: mgr.GetLogger().WithName("arbiter"),
		needed: func() bool { return a.route.Load() != nil && opts.Judge.InDoubt() }, retry: a.reprobe,
	}
	return errors.Join(
		s.add(mgr, "arbiter", &supervisor{
			name: v1alpha1.ArbiterName(opts.SchedulerName), resource: "validatingwebhookconfigurations",
			example: &registrationv1.ValidatingWebhookConfiguration{}, hook: a, wake: a.resync,
		}, review.NewBindingHandler(a.knowsPath, a.judge)),
		mgr.Add(manager.RunnableFunc(func(term context.Context) error {
			a.leading.Store(true)
			defer a.leading.Store(false)
			a.resync.raise()
			p.run(term)
			return nil
		})),
	)
}

func (a *arbiter) knowsPath(r *http.Request) bool {
	route := a.route.Load()
	return route != nil && subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(route.path)) == 1
}

func (a *arbiter) judge(r *http.Request, request *admissionv1.AdmissionRequest, binding *corev1.Binding) (refusal string, by review.Reviewer) {
	ctx, cancel := context.WithTimeout(r.Context(), patienceOf(r)*4/5) // The rest is for the answer's way back.
	defer cancel()
	if refusal, leading := a.Judge.Review(ctx, binding, ptr.Deref(request.DryRun, false)); leading {
		return refusal, review.ThisReplica
	}
	if route := a.route.Load(); route != nil && route.leader != nil && !isForwarded(r) {
		if refusal, err := route.leader.review(ctx, r.URL.RequestURI(), request); err == nil {
			return refusal, review.Leader
		}
	}
	return "", review.Nobody
}

// patienceOf returns how long the API server waits: the configuration's timeoutSeconds.
func patienceOf(r *http.Request) time.Duration {
	timeout, _ := time.ParseDuration(r.URL.Query().Get("timeout")) // Without one it is the least there can be.
	return max(timeout, time.Second)
}

func (a *arbiter) serve(ctx context.Context, configuration client.Object, endpoint certs.Endpoint, site *https.Site) (bool, error) {
	self, listenErr := a.listen(ctx, endpoint, site)
	path, leader := cmp.Or(endpoint.Path, "/"+strings.ToLower(rand.Text())), leaderIn(configuration)
	publishErr := a.publish(ctx, configuration, path, self)
	if publishErr == nil {
		leader = leaderIn(configuration)
	} else if endpoint.Path == "" {
		return false, publishErr
	}

	next := &route{version: configuration.GetResourceVersion(), path: path, listening: listenErr == nil}
	if leader != "" && leader != self {
		next.leader = newLeaderClient(leader, endpoint)
	}
	a.take(next)
	return true, cmp.Or(publishErr, listenErr)
}

// listen returns the address at which other replicas reach this one, if it has any.
func (a *arbiter) listen(ctx context.Context, endpoint certs.Endpoint, site *https.Site) (self string, err error) {
	own := cmp.Or(a.address, defaultAddress)
	if onLoopback(endpoint) {
		// All replicas are on the API server's machine, and whichever has its port plays the Service.
		own = net.JoinHostPort(endpoint.Host, "0")
		if err = site.Listen(ctx, endpoint.Host, own, listenAddress(endpoint)); errors.Is(err, syscall.EADDRINUSE) {
			err = errNotYet
		}
	} else {
		err = site.Listen(ctx, endpoint.Host, own)
	}
	port := site.Port(own)
	if port == 0 {
		return "", err
	}
	host, _, _ := net.SplitHostPort(own) // It has been listened on.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = a.Host
	}
	return net.JoinHostPort(host, strconv.Itoa(port)), err
}

// publish writes the fields that Stencil keeps beside the CA bundle. No manifest
// sets them, so applying one again leaves them as they are.
func (a *arbiter) publish(ctx context.Context, configuration client.Object, path, self string) error {
	announce := a.leading.Load() && self != "" && leaderIn(configuration) != self
	switch lackedPath := certs.SetPath(configuration, path); {
	case !announce && !lackedPath:
		return nil
	case !announce:
		return a.client.Update(ctx, configuration)
	case a.clock.Since(a.announced) < retryInterval:
		return errNotYet // A leader that is yet to learn of its successor must not race with it.
	}
	configuration.SetAnnotations(labels.Merge(configuration.GetAnnotations(), labels.Set{v1alpha1.ArbiterLeaderAnnotation: self}))
	if err := a.client.Update(ctx, configuration); err != nil {
		return err
	}
	a.announced = a.clock.Now()
	return nil
}

func leaderIn(configuration client.Object) string {
	return configuration.GetAnnotations()[v1alpha1.ArbiterLeaderAnnotation]
}

// take puts a route in service, unless it is no news.
func (a *arbiter) take(next *route) {
	last := a.route.Load()
	if last != nil && next != nil && last.version == next.version && last.listening == next.listening {
		return
	}
	a.route.Store(next)
	a.reprobe.raise()
	if last != nil && last.leader != nil {
		last.leader.close()
	}
}

func (a *arbiter) withdraw() {
	if a.route.Load() != nil {
		a.take(nil)
		a.Judge.Withdrawn()
	}
}
