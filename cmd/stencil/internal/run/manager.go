package run

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// newManager returns a manager with no election of its own. Its clients speak
// protobuf for the built-in kinds and JSON for others.
func newManager(ctx context.Context, config *rest.Config, o options) (manager.Manager, error) {
	config = forControlPlane(config)
	watches, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	log := logr.FromContextOrDiscard(ctx)
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), gang.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	opts := manager.Options{
		Scheme:      scheme,
		Logger:      ctrllog.Log,
		BaseContext: func() context.Context { return context.WithoutCancel(ctx) },
		Cache: cache.Options{
			HTTPClient:       watches,
			DefaultTransform: scheduler.NewTransform(),
			SyncPeriod:       ptr.To(time.Duration(0)), // at rest, nothing happens
		},
		Metrics:                 metricsOptions(o.metricsAddress),
		HealthProbeBindAddress:  o.healthAddress,
		PprofBindAddress:        o.pprofAddress,
		GracefulShutdownTimeout: ptr.To(election.ShutdownTimeout),
	}
	mgr, err := manager.New(config, opts)
	if err != nil {
		return nil, err
	}
	return managerWithLogger{mgr, log}, nil
}

// forControlPlane adapts a command's client config to a long-running process.
func forControlPlane(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Timeout = 0          // it would cut the watches
	config.WarningHandler = nil // into the log
	// Compression costs the API server CPU, which is what limits the bind rate.
	config.DisableCompression = true
	// With a dialer of its own, each client gets its own HTTP/2 connection. A
	// flood of watch events then delays no bind, and neither delays the Lease.
	config.Dial = (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	return config
}

// managerWithLogger gives components the real logger, while the manager's own
// notes stay at libraryVerbosity.
type managerWithLogger struct {
	manager.Manager
	log logr.Logger
}

func (m managerWithLogger) GetLogger() logr.Logger { return m.log }
