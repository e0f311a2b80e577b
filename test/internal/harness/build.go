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

	// plainStencil never has the race detector.
	plainStencil string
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
	if raced() {
		cmd.Env = append(cmd.Env, "GORACE=halt_on_error=1") // Nobody reads that Stencil's log.
	}
	return cmd
}

// Helm returns the path of the Helm that the sandbox's go.mod pins.
func Helm(t testing.TB) string {
	t.Helper()
	path, err := buildHelm()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildHelm = sync.OnceValues(func() (string, error) {
	dir, err := binDir()
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, "helm")
	return program, goBuild("helm.sh/helm/v4/cmd/helm", program, false)
})

// prebuilt reports whether "make test" has just built the programs, and stencil
// with the race detector.
func prebuilt() bool { return os.Getenv("STENCIL_PREBUILT") != "" }

// raced reports whether stencil runs under the race detector.
func raced() bool { return raceEnabled || prebuilt() }

var build = sync.OnceValues(func() (Programs, error) {
	dir, err := binDir()
	if err != nil {
		return Programs{}, err
	}
	programs := Programs{
		Sandbox: filepath.Join(dir, "stencil-sandbox"),
		Stencil: filepath.Join(dir, "race-"+strconv.FormatBool(raced()), "stencil"),

		plainStencil: filepath.Join(dir, "race-false", "stencil"),
	}
	if prebuilt() {
		return programs, nil
	}
	err = goBuild("./cmd/stencil", programs.plainStencil, false)
	if err == nil && raced() {
		err = goBuild("./cmd/stencil", programs.Stencil, true)
	}
	if err == nil {
		err = goBuild("./test/stencil-sandbox", programs.Sandbox, false)
	}
	return programs, err
})

// binDir returns the directory of the programs under test.
func binDir() (string, error) {
	root, err := sourceRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "bin", "test")
	return dir, os.MkdirAll(dir, 0o750)
}

// goBuild builds a main package into the file program.
func goBuild(pkg, program string, race bool) error {
	root, err := sourceRoot()
	if err != nil {
		return err
	}

	// Packages are tested at once: one builds, and the rest find it up to date.
	lock := flock.New(filepath.Join(root, "bin", "test", "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	cmd := sandbox.Command(context.Background(), "go", "build", "-race="+strconv.FormatBool(race),
		"-buildvcs=false", "-ldflags=-w", "-o", program, pkg)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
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
