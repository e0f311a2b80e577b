package run

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
)

// component is a part of the control plane that --components turns on or off.
type component struct {
	name string
	// roles hold the rights that it needs. They are roles of deploy/install.yaml.
	roles []string
	// leads says that it acts only while the process holds the scheduler's Lease.
	leads bool
	add   func(context.Context, manager.Manager, process) error
}

// process is what the components of one process share.
type process struct {
	options
	config configv1alpha1.Configuration
	// deadline is until when the process surely holds its Lease.
	deadline func() time.Time
	metrics  prometheus.Registerer
}

var components = []component{}
