package harness

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// Programs holds the paths of the two programs, built from the current source.
type Programs struct {
	Sandbox, Stencil string
}

// Build returns the programs, for tests that run them without a Sandbox.
func Build(t testing.TB) Programs {
	t.Helper()
	skipIfShort(t)
	programs, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return programs
}

// SandboxCommand prepares a run of stencil-sandbox itself, with stencil on its PATH.
func SandboxCommand(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	programs := Build(t)
	cmd := sandbox.Command(t.Context(), programs.Sandbox, args...)
	cmd.Env = append(cmd.Environ(), "PATH="+filepath.Dir(programs.Stencil))
	if raceEnabled {
		cmd.Env = append(cmd.Env, "GORACE=halt_on_error=1") // Nobody reads that Stencil's log.
	}
	return cmd
}

// Helm returns the path of the Helm that go.mod pins.
func Helm(t testing.TB) string {
	t.Helper()
	path, err := buildHelm()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildHelm = sync.OnceValues(func() (string, error) { return goBuild("helm.sh/helm/v4/cmd/helm", "helm", false) })

var build = sync.OnceValues(func() (programs Programs, err error) {
	programs.Stencil, err = goBuild("./cmd/stencil", filepath.Join("race-"+strconv.FormatBool(raceEnabled), "stencil"), raceEnabled)
	if err == nil {
		programs.Sandbox, err = goBuild("./test/stencil-sandbox", "stencil-sandbox", false)
	}
	return programs, err
})

// goBuild builds a main package as name under bin/test, and returns the path.
func goBuild(pkg, name string, race bool) (string, error) {
	root, err := sourceRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "bin", "test")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}

	// Packages are tested at once: one builds, and the rest find it up to date.
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	program := filepath.Join(dir, name)
	cmd := sandbox.Command(context.Background(), "go", "build", "-race="+strconv.FormatBool(race),
		"-buildvcs=false", "-ldflags=-w", "-o", program, pkg)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return program, nil
}

// sourceRoot returns the module's directory, and makes the test depend on it.
var sourceRoot = sync.OnceValues(func() (string, error) {
	out, err := sandbox.Command(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(out)))
	return root, dependOnSource(root)
})

// dependOnSource keeps "go test" from reusing a result after the programs'
// source has changed: it tracks the directories that a test reads.
func dependOnSource(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name() == "bin" || strings.HasPrefix(entry.Name(), ".")) {
			return filepath.SkipDir
		}
		return err
	})
}
