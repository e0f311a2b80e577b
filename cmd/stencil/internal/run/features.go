package run

import (
	"slices"
	"strings"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
)

// feature reports whether the config has something on. A nil one is always on.
type feature func(configv1alpha1.Configuration) bool

func (f feature) isOff(config configv1alpha1.Configuration) bool { return f != nil && !f(config) }

func sharesGPUs(c configv1alpha1.Configuration) bool { return *c.Scheduler.SharedGPUs }

func hasShards(c configv1alpha1.Configuration) bool { return *c.Shards.Enabled }

func hasLiveRules(c configv1alpha1.Configuration) bool { return *c.Admission.LiveRules }

const (
	nodesRole         = "stencil:nodes"
	volcanoStatusRole = "stencil:volcano-status"
	volcanoShardsRole = "stencil:volcano-shards"
)

// optionalRoles are bound by the chart, and needed, only for their features.
var optionalRoles = map[string]feature{
	nodesRole:         func(c configv1alpha1.Configuration) bool { return sharesGPUs(c) || hasShards(c) },
	volcanoStatusRole: func(c configv1alpha1.Configuration) bool { return c.Gangs.WriteVolcanoStatus },
	volcanoShardsRole: func(c configv1alpha1.Configuration) bool { return len(c.Shards.VolcanoSchedulers) > 0 },
}

// wantedBy leaves out the components whose features are off.
func wantedBy(config configv1alpha1.Configuration, chosen []component) ([]component, error) {
	wanted := slices.DeleteFunc(slices.Clone(chosen), func(c component) bool { return c.wanted.isOff(config) })
	if len(wanted) == 0 {
		return nil, cli.Usagef("--components leaves nothing to run: the config file turns %s off", strings.Join(namesOf(chosen), ", "))
	}
	return wanted, nil
}
