// Package webhook mutates pods for API servers that have no mutating policies.
//
// It is dormant, with no port and no certificate, until "stencil policies
// enable" installs its MutatingWebhookConfiguration. That object says what CEL
// to run, where the API server will call and who issues the certificate, and the
// webhook follows it from then on.
package webhook

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/webhook/internal/certs"
	"github.com/stencil-scheduler/stencil/webhook/internal/review"
)

// Options configure the webhook. The zero value works.
type Options struct {
	// Address is the host:port to listen on. Default: that of the
	// configuration's URL if its host is a loopback address, else ":9443".
	Address string
	// Metrics receives the webhook's metrics, if set.
	Metrics prometheus.Registerer
}

// Add has every replica serve the webhook while it is installed. It reads
// namespaces from mgr's cache, and adds a readiness check.
func Add(mgr manager.Manager, opts Options) error {
	client, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	s := &supervisor{
		client:  client,
		clock:   clock.RealClock{},
		log:     mgr.GetLogger().WithName("webhook"),
		address: opts.Address,
		patcher: &patcher{namespaces: mgr.GetCache()},
		issuer:  certs.Issuer{Client: client},
		wake:    make(chan struct{}, 1),
	}
	s.handler = review.NewHandler(s.patcher.patch, s.log)
	if opts.Metrics != nil {
		if err := opts.Metrics.Register(s.handler.Metrics()); err != nil {
			return err
		}
	}
	if err := mgr.AddReadyzCheck("webhook", s.ready); err != nil {
		return err
	}
	return mgr.Add(s)
}
