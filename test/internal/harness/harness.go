// Package harness runs end-to-end tests against the sandbox: a real control
// plane, and the real stencil program under the ServiceAccount that it ships with.
//
// The tests of a package share one sandbox, and keep apart by namespace:
//
//	func TestMain(m *testing.M) { harness.Main(m, sandbox.Options{Nodes: 3}) }
//
//	func TestSomething(t *testing.T) {
//		sb := harness.Shared(t)
//		ns := sb.RoutedNamespace(t)
//		sb.MustApply(t, ns, manifest)
//		harness.Eventually(t, "the pod is bound", func(ctx context.Context) error { ... })
//		out := sb.Stencil(t, "why", "-n", ns, "web").Must(t)
//	}
//
// A test that breaks its cluster, or needs other options, calls Start for one of
// its own. A Sandbox is also a sandbox.Cluster, which has the clients, the
// processes and their metrics.
//
// Both programs are built on first use, into bin/test. Under "make test" or -race,
// stencil has the race detector, and a race in its log fails the test. So does a
// pod that a kubelet rejects, unless the test has called ExpectRejections. A
// failed test prints the ends of the logs.
package harness

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// Sandbox is a running cluster, with helpers for tests.
type Sandbox struct {
	*sandbox.Cluster

	mu            sync.Mutex
	faults        map[string]int // By log, how many faults have been reported.
	mayBeRejected []string       // Namespaces.
}

var shared struct {
	start   func() (*Sandbox, error)
	sandbox *Sandbox
}

// Main runs a package's tests. The first to call Shared starts a sandbox with
// these options; the harness fills in the directory and the binaries.
func Main(m *testing.M, opts sandbox.Options) {
	shared.start = sync.OnceValues(func() (sb *Sandbox, err error) {
		if opts.Dir, err = os.MkdirTemp("", "stencil-e2e-"); err != nil {
			return nil, err
		}
		shared.sandbox, err = start(context.Background(), opts)
		return shared.sandbox, err
	})
	code := m.Run()
	if sb := shared.sandbox; sb != nil {
		missed := missedWakeUps(sb.Processes()...)
		sb.Stop()
		for _, fault := range append(missed, sb.newFaults()...) {
			fmt.Println("FAIL:", fault)
			code = 1
		}
		if code == 0 {
			_ = os.RemoveAll(sb.Dir)
		} else {
			fmt.Println("The sandbox's logs are in", sb.Dir)
		}
	}
	os.Exit(code)
}

// Shared returns the package's sandbox.
func Shared(t testing.TB) *Sandbox {
	t.Helper()
	skipIfShort(t)
	if shared.start == nil {
		t.Fatal("harness.Shared needs a TestMain that calls harness.Main")
	}
	sb, err := shared.start()
	if err != nil {
		t.Fatalf("starting the sandbox: %v", err)
	}
	t.Cleanup(func() { sb.review(t) })
	return sb
}

// Start starts a sandbox for this test alone.
func Start(t testing.TB, opts sandbox.Options) *Sandbox {
	t.Helper()
	skipIfShort(t)
	opts.Dir = t.TempDir()
	sb, err := start(t.Context(), opts)
	if err != nil {
		t.Fatalf("starting the sandbox: %v", err)
	}
	t.Cleanup(func() {
		checkWakeUps(t, sb.Processes()...)
		sb.Stop()
		sb.review(t)
	})
	return sb
}

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("end-to-end tests do not run with -short")
	}
}

func start(ctx context.Context, opts sandbox.Options) (*Sandbox, error) {
	programs, err := build()
	if err != nil {
		return nil, err
	}
	opts.SandboxBinary, opts.StencilBinary = programs.Sandbox, programs.Stencil
	opts.Stencil.Env = append(opts.Stencil.Env, stencilEnv()...)
	c, err := sandbox.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &Sandbox{Cluster: c, faults: map[string]int{}}, nil
}

// RunStencil starts another "stencil run", which ends with the test.
func (sb *Sandbox) RunStencil(t testing.TB, opts sandbox.StencilOptions) *sandbox.Process {
	t.Helper()
	opts.Env = append(opts.Env, stencilEnv()...)
	p, err := sb.StartStencil(t.Context(), opts)
	if p != nil {
		// A clean stop gives the Lease back, so the next test need not wait for it.
		t.Cleanup(func() {
			checkWakeUps(t, p)
			_ = p.Stop(context.Background())
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func stencilEnv() []string {
	if !raced() {
		return nil
	}
	return []string{"KUBE_CACHE_MUTATION_DETECTOR=true"}
}

// review fails the test for faults in the logs, and explains a failed test.
func (sb *Sandbox) review(t testing.TB) {
	t.Helper()
	for _, fault := range sb.newFaults() {
		t.Error(fault)
	}
	if !t.Failed() {
		return
	}
	for _, p := range sb.Processes() {
		lines := 5
		if strings.HasPrefix(p.Name, sandbox.StencilName) {
			lines = 40
		}
		t.Logf("end of %s:\n%s", p.LogPath, tail(p.Log(), lines))
	}
}

// tail leaves out the notice that each informer logs, which would fill it.
func tail(log string, lines int) string {
	all := slices.DeleteFunc(strings.Split(strings.TrimSpace(log), "\n"), func(line string) bool {
		return strings.Contains(line, "Mutation detector is enabled")
	})
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

// newFaults returns the races, panics and rejected pods in the logs that it has
// not returned before. The cache mutation detector reports by panicking.
func (sb *Sandbox) newFaults() []string {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	var faults []string
	for _, p := range sb.Processes() {
		log := p.Log()
		all := faultsIn(log)
		if p.Name == sandbox.KubeletsName {
			all = append(rejectionsIn(log, sb.mayBeRejected), all...)
		}
		for _, fault := range all[min(sb.faults[p.LogPath], len(all)):] {
			faults = append(faults, fmt.Sprintf("in the log of %s: %s", p.Name, fault))
		}
		sb.faults[p.LogPath] = len(all)
	}
	return faults
}

// faultsIn returns each report of a race or a crash, with the lines that follow.
func faultsIn(output string) []string {
	var faults []string
	lines := strings.Split(output, "\n")
	for i, line := range lines {
		if line == "WARNING: DATA RACE" || strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			faults = append(faults, strings.Join(lines[i:min(i+60, len(lines))], "\n"))
		}
	}
	return faults
}
