package webhook

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"

	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/stencil-scheduler/stencil/webhook/internal/certs"
)

// defaultAddress has the port that the Service in deploy/ points to.
const defaultAddress = ":9443"

// listenAddress is where calls to the endpoint arrive, unless configured otherwise.
func listenAddress(endpoint certs.Endpoint) string {
	if endpoint.Host == "localhost" || net.ParseIP(endpoint.Host).IsLoopback() {
		return net.JoinHostPort(endpoint.Host, endpoint.Port)
	}
	return defaultAddress
}

// server is one run of the HTTPS server.
type server struct {
	ctrlwebhook.Server
	address string
	// stop lets open reviews finish.
	stop context.CancelFunc
	// ended receives the result of the run.
	ended chan error
}

func startServer(ctx context.Context, running *sync.WaitGroup, address string, handler http.Handler, chooser *certs.Chooser) (*server, error) {
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", service)
	if err != nil {
		return nil, err
	}
	s := &server{address: address, ended: make(chan error, 1)}
	// The server's own Register would add metrics that repeat the handler's.
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	s.Server = ctrlwebhook.NewServer(ctrlwebhook.Options{Host: host, Port: port, WebhookMux: mux, TLSOpts: []func(*tls.Config){
		func(config *tls.Config) {
			config.GetCertificate, config.MinVersion = chooser.GetCertificate, tls.VersionTLS13
		},
	}})
	ctx, s.stop = context.WithCancel(ctx)
	running.Go(func() { s.ended <- s.Start(ctx) })
	return s, nil
}
