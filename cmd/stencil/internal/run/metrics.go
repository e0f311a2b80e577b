package run

import (
	"crypto/tls"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// registry returns the registry that /metrics serves, with the process's own metrics in it.
func registry() prometheus.Registerer {
	// These fail only if controller-runtime has added them, as it does once a controller is linked.
	_ = metrics.Registry.Register(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	_ = metrics.Registry.Register(collectors.NewGoCollector())
	return metrics.Registry
}

func metricsOptions(address string) metricsserver.Options {
	if address == "" {
		return metricsserver.Options{BindAddress: "0"} // controller-runtime's word for off
	}
	// Made at the first scrape. controller-runtime would make it before it
	// listens, and so refuse connections after /readyz is green.
	certificate := sync.OnceValues(selfSigned)
	return metricsserver.Options{
		BindAddress:    address,
		SecureServing:  true,
		FilterProvider: filters.WithAuthenticationAndAuthorization,
		TLSOpts: []func(*tls.Config){func(c *tls.Config) {
			// Closing a scraper's HTTP/2 connection takes a second, which would delay the hand-over.
			c.NextProtos = []string{"http/1.1"}
			c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() }
		}},
	}
}

func selfSigned() (*tls.Certificate, error) {
	cert, key, err := certutil.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	return &pair, err
}
