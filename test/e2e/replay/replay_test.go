// Package replay tests "stencil-sandbox replay".
package replay

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

func wantLines(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(`(?m)^` + pattern + `$`).MatchString(out) {
			t.Errorf("no line matches %s", pattern)
		}
	}
	t.Log(out)
}

// Whatever the order of placement, one pod of this trace waits for a model that
// no node has, and one for 96 CPUs. On whole GPUs two more wait for a T4.
func TestSharedGPUsHoldMoreOfASmallTraceThanWholeOnes(t *testing.T) {
	out := harness.Run(t, harness.SandboxCommand(t, "replay", "--nodes=testdata/nodes.csv", "--pods=testdata/pods.csv")).Must(t)
	wantLines(t, out,
		`Synthetic: the 3 zones, and 10 Deployments .*`,
		` +stencil +kube-scheduler`,
		`Pods placed +18 +16`,
		`Pods waiting +2 +4`,
		`GPUs are +shared +whole`,
		`GPUs allocated +91.7% +100.0%`,
		`Final check passed.*`,
	)
}

// The whole trace takes minutes, nearly all of them in the API server.
func TestAFifthOfAProductionTraceIsPlacedOnTheFastPath(t *testing.T) {
	out := harness.Run(t, harness.SandboxCommand(t, "replay", "--scheduler=stencil",
		"--nodes", everyFifthRow(t, "openb_node_list_all_node.csv"),
		"--pods", everyFifthRow(t, "openb_pod_list_gpuspec33.csv"))).Must(t)
	wantLines(t, out,
		`304 nodes with .*`,
		`1630 pods asking for .*`,
		`Pods waiting +[1-9]\d*`,
		`Decisions from a kept ranking +\d{4}`,
		` +by plugins on ranked nodes +0`,
		` +by a full pass of plugins +0`,
		`Final check passed.*`,
	)
}

func everyFifthRow(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../../../shared/traces", name))
	if err != nil {
		t.Skipf("Alibaba's cluster-trace-gpu-v2023 is not part of this repository: %v", err)
	}
	var sample []byte
	for rows := range slices.Chunk(slices.Collect(bytes.Lines(text)), 5) {
		sample = append(sample, rows[0]...) // The first is the header.
	}
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, sample, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAMalformedRowIsNamedBeforeAnyClusterStarts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pods.csv")
	if err := os.WriteFile(path, []byte("name,cpu_milli,memory_mib,num_gpu\na,1,1,0\nb,2 cores,1,0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got := harness.Run(t, harness.SandboxCommand(t, "replay", "--nodes=testdata/nodes.csv", "--pods", path))
	want := "error: " + path + ":3: cpu_milli: "
	if got.ExitCode != 1 || got.Stdout != "" || !strings.HasPrefix(got.Stderr, want) || strings.Count(got.Stderr, "\n") != 1 {
		t.Errorf("got %+v, want exit code 1 and one line that starts with %q", got, want)
	}
}
