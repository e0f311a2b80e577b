// Package webhook answers the API server's admission reviews. The mutation routes
// and stamps pods where there are no mutating policies. The arbiter puts other
// schedulers' Bindings to the leader.
//
// Each is dormant, with no port and no certificate, until its configuration is
// installed. That object says where the API server will call and who issues the
// certificate, and the webhook follows it from then on.
package webhook

import (
	"log/slog"
	"net"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/webhook/internal/certs"
	"github.com/stencil-scheduler/stencil/webhook/internal/https"
	"github.com/stencil-scheduler/stencil/webhook/internal/review"
)

// defaultAddress has the port that the Services in deploy/ point to.
const defaultAddress = ":9443"

// Options configure a Server. The zero value works.
type Options struct {
	// Address is the host:port to listen on. Default: that of the
	// configuration's URL if its host is a loopback address, else ":9443".
	Address string
	// Metrics receives the webhooks' metrics, if set.
	Metrics prometheus.Registerer
}

// Server is what the webhooks of one process share.
type Server struct {
	opts      Options
	clientset kubernetes.Interface
	client    client.Client
	https     https.Server
}

// NewServer returns a Server with no webhook yet.
func NewServer(mgr manager.Manager, opts Options) (*Server, error) {
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	uncached, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, err
	}
	s := &Server{opts: opts, clientset: clientset, client: uncached}
	// Anyone who reaches the port can fail a handshake.
	s.https.ErrorLog = slog.NewLogLogger(logr.ToSlogHandler(mgr.GetLogger().WithName("webhook").V(1)), slog.LevelInfo)
	return s, nil
}

// add has every replica keep a webhook in step with its configuration, and adds a readiness check.
func (s *Server) add(mgr manager.Manager, component string, sup *supervisor, handler *review.Handler) error {
	sup.clientset, sup.issuer.Client = s.clientset, s.client
	sup.clock, sup.log = clock.RealClock{}, mgr.GetLogger().WithName(component)
	sup.site = &https.Site{Server: &s.https, Handler: handler, GetCertificate: sup.chooser.GetCertificate}
	if s.opts.Metrics != nil {
		if err := s.opts.Metrics.Register(handler.Metrics()); err != nil {
			return err
		}
	}
	if err := mgr.AddReadyzCheck(component, sup.ready); err != nil {
		return err
	}
	return mgr.Add(sup)
}

// listenAddress is where calls to the endpoint arrive, unless configured otherwise.
func listenAddress(endpoint certs.Endpoint) string {
	if onLoopback(endpoint) {
		return net.JoinHostPort(endpoint.Host, endpoint.Port)
	}
	return defaultAddress
}

func onLoopback(endpoint certs.Endpoint) bool {
	return endpoint.Host == "localhost" || net.ParseIP(endpoint.Host).IsLoopback()
}

// signal wakes whoever waits on it, now or next.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
