// Package bench_test checks that the benchmarks run, not how fast.
package bench_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestATinyRunPlacesEveryPodAndReachesVerdicts(t *testing.T) {
	programs, dir := harness.Build(t), t.TempDir()
	command := sandbox.Command(t.Context(), programs.Sandbox, "bench", "--out", dir,
		"--scenarios", "decide-spread,backlog-templates", "--nodes", "30", "--pods", "60", "--repeats", "1", "--window", "0")
	command.Env = append(command.Environ(), "PATH="+filepath.Dir(programs.Stencil))
	harness.Run(t, command).Must(t)

	data, err := os.ReadFile(filepath.Join(dir, "results.json"))
	if err != nil {
		t.Fatal(err)
	}
	var report results.Report
	if err := json.Unmarshal(data, &report); err != nil {
		t.Fatal(err)
	}
	if len(report.Scenarios) != 2 {
		t.Fatalf("got %d scenarios, want 2", len(report.Scenarios))
	}
	for _, scenario := range report.Scenarios {
		for _, series := range scenario.Series {
			if sample := series.Samples[0]; sample["pods_placed"]+sample["pods_bound"] != 60 {
				t.Errorf("%s: %s did not place 60 pods: %v", scenario.Name, series.Contender, sample)
			}
		}
		if verdict := scenario.Verdicts[0]; verdict.Result == results.NotJudged {
			t.Errorf("%s has no verdict: %+v", scenario.Name, verdict)
		}
	}
}
