package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestUpLeavesNoProcessBehind(t *testing.T) {
	if _, err := procfs.Self(); err != nil {
		t.Skip("finding the sandbox's children needs /proc")
	}
	dir := t.TempDir() // Shared, so that each case also starts on what the last one left.
	for _, tc := range []struct {
		name     string
		end      func(sandbox *os.Process, children map[string]int) error
		wantCode int
		wantErr  string
	}{
		{
			name:     "after SIGKILL",
			end:      func(sandbox *os.Process, _ map[string]int) error { return sandbox.Kill() },
			wantCode: -1,
		},
		{
			name: "after Ctrl-C",
			end:  func(sandbox *os.Process, _ map[string]int) error { return sandbox.Signal(os.Interrupt) },
		},
		{
			name:     "after a component dies",
			end:      func(_ *os.Process, children map[string]int) error { return kill(children[sandbox.KubeletsName]) },
			wantCode: 1,
			wantErr:  "error: kubelets ended (signal: killed)",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			up := harness.Background(t, harness.SandboxCommand(t, "up", "--dir", dir, "--nodes", "0"))
			harness.Eventually(t, "the sandbox is ready", func(context.Context) error {
				if !strings.HasPrefix(up.Stdout(), "ready") {
					return errors.New(up.Stdout() + up.Stderr())
				}
				return nil
			})
			children := childrenOf(t, up.Cmd.Process.Pid)
			if len(children) != 5 {
				t.Fatalf("got children %v, want etcd, the API server, the controllers, the kubelets and Stencil", children)
			}
			if err := tc.end(up.Cmd.Process, children); err != nil {
				t.Fatal(err)
			}
			if got := up.Wait(t); got.ExitCode != tc.wantCode || !strings.HasPrefix(got.Stderr, tc.wantErr) {
				t.Errorf("got exit code %d and %q, want %d and %q", got.ExitCode, got.Stderr, tc.wantCode, tc.wantErr)
			}
			harness.Eventually(t, "the children have ended", func(context.Context) error { return allEnded(children) })
		})
	}
}

func kill(pid int) error {
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	return process.Kill()
}

// childrenOf returns process IDs by first argument.
func childrenOf(t *testing.T, parent int) map[string]int {
	t.Helper()
	procs, err := procfs.AllProcs()
	if err != nil {
		t.Fatal(err)
	}
	children := map[string]int{}
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil && stat.PPID == parent {
			if args, err := proc.CmdLine(); err == nil && len(args) > 1 {
				children[args[1]] = proc.PID
			}
		}
	}
	return children
}

func allEnded(pids map[string]int) error {
	for name, pid := range pids {
		if proc, err := procfs.NewProc(pid); err == nil {
			if stat, err := proc.Stat(); err == nil && stat.State != "Z" {
				return fmt.Errorf("%s (%d) is running", name, pid)
			}
		}
	}
	return nil
}

func TestBadInputEndsInOneClearMessage(t *testing.T) {
	up := func(args ...string) *exec.Cmd {
		return harness.SandboxCommand(t, append([]string{"up", "--dir", t.TempDir()}, args...)...)
	}
	withoutStencil := up()
	withoutStencil.Env = []string{"PATH=" + t.TempDir()}
	for name, tc := range map[string]struct {
		cmd  *exec.Cmd
		want string
	}{
		"an unknown command":       {harness.SandboxCommand(t, "down"), `unknown command "down"`},
		"no directory":             {harness.SandboxCommand(t, "up"), `"dir" not set`},
		"an unknown flag":          {up("--node=3"), "unknown flag: --node"},
		"an unknown scheduler":     {up("--scheduler=volcano"), "want stencil, kube, both or none"},
		"a negative size":          {up("--nodes=-1"), "cannot make -1 nodes"},
		"a missing config file":    {up("--config=nope.yaml"), "nope.yaml: no such file"},
		"a missing API server":     {up("--apiserver-binary=./nope"), "API server binary"},
		"a flag it does not know":  {up("--apiserver-arg=--nope"), "unknown flag: --nope"},
		"no stencil program":       {withoutStencil, `"make build" builds it`},
		"a running sandbox's home": {up("--dir", harness.Shared(t).Dir), "another sandbox is running"},
	} {
		t.Run(name, func(t *testing.T) {
			got := harness.Run(t, tc.cmd)
			if got.ExitCode != 1 || got.Stdout != "" || !strings.HasPrefix(got.Stderr, "error: ") || !strings.Contains(got.Stderr, tc.want) {
				t.Errorf("got %+v, want exit code 1 and an error with %s", got, tc.want)
			}
		})
	}
}

func TestUpDoesNotOverwriteSomebodysKubeconfig(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "kubeconfig")
	if err := os.WriteFile(path, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 { // A refusal must not mark the directory as a sandbox's.
		got := harness.Run(t, harness.SandboxCommand(t, "up", "--dir", dir))
		if text, _ := os.ReadFile(path); string(text) != "mine" || !strings.Contains(got.Stderr, "would be overwritten") {
			t.Fatalf("the file holds %q after %+v", text, got)
		}
	}
}

func TestKubectlSeesTheRealVersion(t *testing.T) {
	got := harness.Shared(t).Kubectl(t, "version")
	if !regexp.MustCompile(`(?m)^Server Version: v1\.\d+\.\d+$`).MatchString(got.Must(t)) || got.Stderr != "" {
		t.Errorf("got %+v, want a release's version and no warning", got)
	}
}
