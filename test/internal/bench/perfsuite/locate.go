package perfsuite

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
)

const (
	module = "k8s.io/kubernetes"
	folder = "test/integration/scheduler_perf"
)

// Locate returns the suite's folder in Go's module cache, at the version of
// Kubernetes that this program was built from. It downloads nothing.
func Locate(ctx context.Context) (string, error) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range info.Deps {
			if dependency.Path == module {
				return locate(ctx, module+"@"+dependency.Version)
			}
		}
	}
	return "", fmt.Errorf("this program does not record its version of %s", module)
}

func locate(ctx context.Context, release string) (string, error) {
	cache, err := exec.CommandContext(ctx, "go", "env", "GOMODCACHE").Output()
	if err != nil {
		return "", fmt.Errorf("cannot ask Go where it keeps %s: %w", release, err)
	}
	dir := filepath.Join(strings.TrimSpace(string(cache)), release, folder)
	if _, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf(`%w; "go mod download %s" fetches it`, err, release)
	}
	return dir, nil
}
