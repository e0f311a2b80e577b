package scenarios

import (
	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/live"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/workload"
)

func constraints(s bench.Settings) []bench.Scenario {
	var scenarios []bench.Scenario
	for _, c := range []struct {
		name, title string
		constraint  workload.Constraint
	}{
		{"spread", "Hard zone spread", workload.ZoneSpread},
		{"anti-affinity", "Hostname anti-affinity", workload.HostAntiAffinity},
		{"affinity", "Required zone affinity", workload.ZoneAffinity},
		{"preferred-affinity", "Preferred hostname affinity", workload.PreferredHostAffinity},
	} {
		spec := plain(s)
		spec.Constraint = c.constraint
		scenarios = append(scenarios,
			decide(s, c.name, c.title, spec, atLeast(100, offline.Rate, kube)),
			drain(s, c.name, c.title, live.Backlog{Spec: spec}, atLeast(0.7, live.Rate, bindOnly), shown(live.Rate, kube)))
	}
	return scenarios
}
