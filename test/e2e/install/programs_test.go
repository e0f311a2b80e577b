package install

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const (
	checkout  = "../../.."
	moduleOrg = "github.com/stencil-scheduler"
	module    = moduleOrg + "/stencil"
)

func TestGoInstallFromAGitURLGivesAWorkingProgram(t *testing.T) {
	sb := harness.Shared(t)
	repository, commit := commitTheTree(t)
	bin := t.TempDir()
	t.Cleanup(func() { forgetModule(t, commit) })

	// The build cache is of use only with the module cache that filled it.
	run(t, bin, []string{
		"GOBIN=" + bin, "GOPRIVATE=" + moduleOrg, "GOPROXY=off", "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", "-ldflags=-w", module+"/cmd/stencil@"+commit)

	program := filepath.Join(bin, "stencil")
	if got, want := versionOf(t, program).Version, "v0.0.0-20260101000000-"+commit[:12]; got != want {
		t.Errorf("it says that it is %s, want %s", got, want)
	}
	checkFromALaptop(t, sb, program)
}

func TestAnUnpackedArchiveGivesAWorkingProgram(t *testing.T) {
	sb := harness.Shared(t)
	dist, unpacked := t.TempDir(), t.TempDir()

	flags := "GOFLAGS=" + os.Getenv("GOFLAGS") + " -buildvcs=true"
	run(t, checkout, []string{flags}, "go", "run", "-buildvcs=false", "./deploy/internal/release", "-version=v1.2.3", "-trial", "-dist="+dist, "release")
	run(t, unpacked, nil, "tar", "-xzf", filepath.Join(dist, "release", "stencil_v1.2.3_"+runtime.GOOS+"_"+runtime.GOARCH+".tar.gz"))

	program := filepath.Join(unpacked, "stencil")
	got := versionOf(t, program)
	// Go records no commit of an export, or of a linked work tree.
	if git, err := os.Stat(filepath.Join(checkout, ".git")); err == nil && git.IsDir() {
		if head := run(t, checkout, nil, "git", "rev-parse", "HEAD"); got.Commit != head {
			t.Errorf("it says that it is of commit %q, want %s", got.Commit, head)
		}
	}
	if got.Version != "v1.2.3" {
		t.Errorf("it says that it is %s, want v1.2.3", got.Version)
	}
	checkFromALaptop(t, sb, program)
}

func TestABuildThatKnowsNoVersionClaimsNone(t *testing.T) {
	kubernetes := run(t, checkout, nil, "go", "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
	if got, want := versionOf(t, harness.Build(t).Stencil), (version{Version: "devel", Kubernetes: kubernetes}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

type version struct{ Version, Commit, Kubernetes string }

func versionOf(t *testing.T, program string) (v version) {
	must(t, json.Unmarshal([]byte(run(t, t.TempDir(), nil, program, "version", "-o", "json")), &v))
	return v
}

// checkFromALaptop does the main job with nothing but a program and a kubeconfig.
func checkFromALaptop(t *testing.T, sb *harness.Sandbox, program string) {
	home := t.TempDir()
	stencil := func(args ...string) *exec.Cmd {
		cmd := sandbox.Command(t.Context(), program, args...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "KUBECONFIG=" + sb.Kubeconfig}
		return cmd
	}
	scheduler, namespace := harness.Background(t, stencil("run", "--components=-webhook")), sb.Namespace(t, nil)
	harness.Eventually(t, "it leads", func(context.Context) error { return mentions(scheduler.Stderr(), "Leading") })
	harness.Run(t, stencil("policies", "enable")).Must(t)
	harness.Run(t, stencil("namespace", "enable", namespace)).Must(t)

	pod := checkMainJobIn(t, sb, namespace)

	must(t, mentions(harness.Run(t, stencil("events", "--pods", "--watch=false", "--since=1h", "-n", namespace)).Must(t), pod.Spec.NodeName))
	harness.Run(t, stencil("policies", "disable")).Must(t)
	must(t, scheduler.Cmd.Process.Signal(syscall.SIGTERM))
	scheduler.Wait(t).Must(t)
}

func mentions(text, word string) error {
	if !strings.Contains(text, word) {
		return fmt.Errorf("no %q in:\n%s", word, text)
	}
	return nil
}

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := sandbox.Command(context.WithoutCancel(t.Context()), program, args...) // Clean-ups run commands too.
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	return strings.TrimSpace(harness.Run(t, cmd).Must(t))
}

// commitTheTree makes a repository of the checkout's files as they are now. The
// same files give the same commit, so that a second run compiles nothing.
func commitTheTree(t *testing.T) (repository, commit string) {
	repository = t.TempDir()
	env := []string{"GIT_DIR=" + repository, "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		env = append(env, "GIT_"+role+"_NAME=test", "GIT_"+role+"_EMAIL=test@example.com", "GIT_"+role+"_DATE=2026-01-01T00:00:00Z")
	}
	run(t, checkout, env, "git", "init", "--bare")
	run(t, checkout, env, "git", "--work-tree=.", "add", "--all")
	run(t, checkout, env, "git", "--work-tree=.", "commit", "--message=Test")
	return repository, run(t, checkout, env, "git", "rev-parse", "HEAD")
}

// forgetModule takes what "go install" has fetched out of the module cache.
func forgetModule(t *testing.T, commit string) {
	cache := run(t, checkout, nil, "go", "env", "GOMODCACHE")
	glob := func(pattern string) []string {
		paths, err := filepath.Glob(filepath.Join(cache, pattern))
		must(t, err)
		return paths
	}
	paths := append(glob(module+"@*-"+commit[:12]), glob("cache/download/"+module+"/@v/*-"+commit[:12]+".*")...)
	for _, info := range glob("cache/vcs/*.info") {
		if origin, err := os.ReadFile(info); err == nil && strings.HasSuffix(string(origin), module) {
			clone := strings.TrimSuffix(info, ".info")
			paths = append(paths, info, clone, clone+".lock")
		}
	}
	for _, path := range paths {
		must(t, filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				err = os.Chmod(path, 0o700)
			}
			return err
		}))
		must(t, os.RemoveAll(path))
	}
}
