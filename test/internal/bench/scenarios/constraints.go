package scenarios

import (
	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

func constraints(s bench.Settings) []bench.Scenario {
	var scenarios []bench.Scenario
	for _, c := range []struct {
		name, title string
		constraint  synthetic.Constraint
	}{
		{"spread", "Hard zone spread", synthetic.ZoneSpread},
		{"anti-affinity", "Hostname anti-affinity", synthetic.HostAntiAffinity},
		{"affinity", "Required zone affinity", synthetic.ZoneAffinity},
		{"preferred-affinity", "Preferred hostname affinity", synthetic.PreferredHostAffinity},
	} {
		spec := plain(s)
		spec.Constraint = c.constraint
		scenarios = append(scenarios,
			decide(s, c.name, c.title, spec, atLeast(100, offline.Rate, kube)),
			drain(s, c.name, c.title, online.Backlog{Spec: spec}, atLeast(0.7, online.Rate, bindOnly), shown(online.Rate, kube)))
	}
	return scenarios
}
