// Package cli tests the stencil program as a user would: each file in testdata
// is a script of commands, run against the sandbox.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// quickExit spares each of many short commands the race detector's last second.
const quickExit = "atexit_sleep_ms=0"

func TestMain(m *testing.M) { harness.Main(m, sandbox.Options{Nodes: 3}) }

func TestScripts(t *testing.T) {
	runScripts(t, harness.Shared(t), "testdata")
}

func TestScriptsWithNothingInstalled(t *testing.T) {
	runScripts(t, harness.Start(t, sandbox.Options{Nodes: 1, Scheduler: sandbox.None, SkipInstall: true}), "testdata/bare")
}

// TestScriptsOfAnOrganisation has a cluster to itself, since guarantees bear on all queues.
func TestScriptsOfAnOrganisation(t *testing.T) {
	runScripts(t, harness.Start(t, sandbox.Options{Nodes: 1}), "testdata/organisation")
}

func runScripts(t *testing.T, sb *harness.Sandbox, dir string) {
	bin := installPrograms(t)
	manual, err := filepath.Abs("../../../docs/command-line.md")
	must(t, err)
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Deadline:            time.Now().Add(2 * harness.Timeout),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("KUBECONFIG", sb.Kubeconfig)
			env.Setenv("GORACE", quickExit)
			env.Setenv("MANUAL", manual)
			env.Setenv("HOME", env.WorkDir)
			env.Values[jobs{}] = map[string]*exec.Cmd{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "retry": retry, "await": await, "interrupt": interrupt,
			"start": func(ts *testscript.TestScript, _ bool, args []string) { start(ts, bin, args) },
		},
	})
}

// installPrograms returns a folder that holds stencil, also as a plugin, and kubectl.
func installPrograms(t *testing.T) string {
	programs, bin := harness.Build(t), t.TempDir()
	if err := errors.Join(
		os.Symlink(programs.Stencil, filepath.Join(bin, "stencil")),
		os.Symlink(programs.Stencil, filepath.Join(bin, "kubectl-stencil")),
		os.WriteFile(filepath.Join(bin, "kubectl"), fmt.Appendf(nil, "#!/bin/sh\nexec '%s' kubectl \"$@\"\n", programs.Sandbox), 0o700),
	); err != nil {
		t.Fatal(err)
	}
	return bin
}

// exits CODE PROGRAM ARGS... runs a command that must fail with that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// retry PATTERN PROGRAM ARGS... runs a command until it succeeds with that output.
func retry(ts *testscript.TestScript, _ bool, args []string) {
	poll(ts, args[0], func() string {
		if ts.Exec(args[1], args[2:]...) != nil {
			return ""
		}
		return ts.ReadFile("stdout")
	})
}

// await PATTERN FILE waits until the file has a match.
func await(ts *testscript.TestScript, _ bool, args []string) {
	poll(ts, args[0], func() string { return ts.ReadFile(args[1]) })
}

func poll(ts *testscript.TestScript, pattern string, read func() string) {
	want, err := regexp.Compile("(?m)" + pattern)
	ts.Check(err)
	for deadline := time.Now().Add(harness.Timeout); ; time.Sleep(200 * time.Millisecond) {
		if text := read(); want.MatchString(text) {
			return
		} else if time.Now().After(deadline) {
			ts.Fatalf("no match for %s in\n%s", pattern, text)
		}
	}
}

type jobs struct{}

// start NAME PROGRAM ARGS... runs a command in the background, writing to NAME.out and NAME.err.
func start(ts *testscript.TestScript, bin string, args []string) {
	create := func(name string) *os.File {
		f, err := os.Create(ts.MkAbs(name))
		ts.Check(err)
		ts.Defer(func() { _ = f.Close() })
		return f
	}
	ctx, kill := context.WithCancel(context.Background())
	ts.Defer(kill)
	cmd := sandbox.Command(ctx, filepath.Join(bin, args[1]), args[2:]...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), []string{"KUBECONFIG=" + ts.Getenv("KUBECONFIG")}
	cmd.Stdout, cmd.Stderr = create(args[0]+".out"), create(args[0]+".err")
	ts.Check(cmd.Start())
	ts.Value(jobs{}).(map[string]*exec.Cmd)[args[0]] = cmd
}

// interrupt NAME... presses Ctrl-C on commands, which must then succeed.
func interrupt(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		cmd := ts.Value(jobs{}).(map[string]*exec.Cmd)[name]
		if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
			ts.Fatalf("%s: %v\n%s", name, err, ts.ReadFile(name+".err"))
		}
	}
}
