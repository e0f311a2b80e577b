package scheduling

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const configHeader = `apiVersion: config.stencil.sh/v1alpha1
kind: Configuration
scheduler:
`

// runStencil starts a Stencil for the pool alone, and returns the option that
// hands it a pod.
func (p *pool) runStencil(config string) (*sandbox.Process, fixture.PodOption) {
	p.t.Helper()
	process := p.RunStencil(p.t, sandbox.StencilOptions{
		Name:       sandbox.StencilName + "-" + p.namespace,
		Config:     configHeader + config,
		Kubeconfig: p.Kubeconfig,
		Args:       []string{"--scheduler-name=" + p.namespace, "--components=scheduler"},
	})
	return process, func(pod *v1.Pod) { pod.Spec.SchedulerName = p.namespace }
}

func TestAProfileFromTheConfigFileDecidesOnTheFastPath(t *testing.T) {
	p := newPool(t)
	p.addNode("roomy", roomy)
	p.addNode("smallest", fixture.Has(v1.ResourceCPU, "2"), fixture.NodeLabel("reserved", "true"))
	tight := p.addNode("tight")
	stencil, routed := p.runStencil(`
  profile:
    plugins:
      score:
        disabled: [{name: NodeResourcesBalancedAllocation}]
    pluginConfig:
    - name: NodeResourcesFit
      args:
        scoringStrategy:
          type: MostAllocated
    - name: NodeAffinity
      args:
        addedAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions: [{key: reserved, operator: DoesNotExist}]
`)

	// The default would take the roomy node, and packing alone the smallest.
	const pods = 8
	for i := range pods {
		p.awaitNode(p.addPod(fmt.Sprint("web-", i), routed, fixture.CPU("500m")), tight)
	}
	metrics, err := stencil.Metrics(t.Context())
	p.must(err)
	if reused := metrics.Sum("stencil_decisions_total", "path", "reuse", "result", "placed"); reused < pods-2 {
		t.Errorf("%v of %d pods were placed from a kept ranking, want all from the third on", reused, pods)
	}
}

func TestTheSelfCheckFindsLiveDecisionsRight(t *testing.T) {
	p := newPool(t)
	for i, cpu := range []string{"4", "8", "16"} {
		p.addNode(fmt.Sprint(i), fixture.Has(v1.ResourceCPU, cpu), fixture.Zone(fmt.Sprint(i%2)))
	}
	stencil, routed := p.runStencil("  selfCheckOneIn: 1\n")

	// One at a time, since a check may be dropped while another is running.
	for i := range 10 {
		p.addPod(fmt.Sprint("web-", i), routed, fixture.CPU("1"))
		harness.Eventually(t, "the decision is checked", func(ctx context.Context) error {
			metrics, err := stencil.Metrics(ctx)
			if err != nil {
				return err
			}
			if wrong := metrics.Sum("stencil_self_checks_total", "result", "mismatch"); wrong > 0 {
				t.Fatalf("the self-check counts %v mismatches", wrong)
			}
			if right := metrics.Sum("stencil_self_checks_total", "result", "match"); right <= float64(i) {
				return fmt.Errorf("%v matches after %d pods", right, i+1)
			}
			return nil
		})
	}
}

func TestABadConfigFileStopsTheStart(t *testing.T) {
	t.Parallel()
	sb := harness.Shared(t)
	tests := map[string]struct{ scheduler, field, reason string }{
		"an unknown field":    {"  maxRanking: 5", "scheduler.maxRanking", "unknown field"},
		"a wrong type":        {"  maxRankings: many", "scheduler.maxRankings", "whole number"},
		"an impossible value": {"  maxBindsInFlight: 0", "scheduler.maxBindsInFlight", "must be"},
		"an extender":         {"  extenders: [{filterVerb: filter}]", "scheduler.extenders", "unknown field"},
		"a plugin that is not built in": {
			"  profile: {plugins: {filter: {enabled: [{name: Coscheduling}]}}}", "scheduler.profile", `there is no plugin "Coscheduling"`,
		},
		"an unknown argument of a plugin": {
			"  profile: {pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategi: {}}}]}", "scoringStrategi", "unknown field",
		},
		"an impossible argument of a plugin": {
			"  profile: {pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: Fullest}}}]}", "scoringStrategy.type", "Fullest",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "stencil.yaml")
			if err := os.WriteFile(file, []byte(configHeader+test.scheduler+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			// A Stencil that accepted the file would run for ever.
			ctx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
			defer cancel()
			result := harness.Run(t, sb.StencilCommand(ctx, "run", "--config", file, "--scheduler-name", "misconfigured"))
			if result.ExitCode <= 0 {
				t.Errorf("the exit code is %d, want a refusal", result.ExitCode)
			}
			wantContains(t, result.Stderr, file, test.field, test.reason)
		})
	}
}
