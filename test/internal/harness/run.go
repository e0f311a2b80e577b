package harness

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"sync"
	"testing"
)

// Result is how a command ended.
type Result struct {
	Command        string
	Stdout, Stderr string
	ExitCode       int
}

// Must fails the test unless the command succeeded, and returns its output.
func (r Result) Must(t testing.TB) string {
	t.Helper()
	if r.ExitCode != 0 {
		t.Fatalf("%s: exit status %d\n%s%s", r.Command, r.ExitCode, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Stencil runs a brief command as the administrator, without the race detector,
// which would make it six times as slow. The scripts in test/e2e/cli run each
// command with it.
func (sb *Sandbox) Stencil(t testing.TB, args ...string) Result {
	t.Helper()
	return runBriefly(t, func(ctx context.Context, args ...string) *exec.Cmd {
		cmd := sb.StencilCommand(ctx, args...)
		cmd.Path = Build(t).plainStencil
		return cmd
	}, args)
}

// Kubectl runs kubectl as the administrator.
func (sb *Sandbox) Kubectl(t testing.TB, args ...string) Result {
	t.Helper()
	return runBriefly(t, sb.KubectlCommand, args)
}

func runBriefly(t testing.TB, command func(context.Context, ...string) *exec.Cmd, args []string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), Timeout) // Clean-ups run commands too.
	defer cancel()
	result := Run(t, command(ctx, args...))
	if ctx.Err() != nil {
		t.Fatalf("%s did not end in %v:\n%s%s", result.Command, Timeout, result.Stdout, result.Stderr)
	}
	return result
}

// Run runs a command to its end. Any exit code is left to the caller to judge.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	return Background(t, cmd).Wait(t)
}

// Job is a command that runs beside the test, such as "stencil events".
type Job struct {
	Cmd *exec.Cmd

	stdout, stderr buffer
	wait           func() error
}

// Background starts a command, and kills it when the test ends.
func Background(t testing.TB, cmd *exec.Cmd) *Job {
	t.Helper()
	job := &Job{Cmd: cmd, wait: sync.OnceValue(cmd.Wait)}
	cmd.Stdout, cmd.Stderr = &job.stdout, &job.stderr
	if err := cmd.Start(); err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It has often ended already.
		_ = job.wait()
		for _, fault := range faultsIn(job.Stderr()) {
			t.Errorf("%s: %s", cmd, fault)
		}
	})
	return job
}

// Stdout returns the standard output so far.
func (j *Job) Stdout() string { return j.stdout.String() }

// Stderr returns the standard error so far.
func (j *Job) Stderr() string { return j.stderr.String() }

// Wait waits for the command to end.
func (j *Job) Wait(t testing.TB) Result {
	t.Helper()
	var exit *exec.ExitError
	if err := j.wait(); err != nil && !errors.As(err, &exit) {
		t.Fatalf("%s: %v", j.Cmd, err)
	}
	return Result{Command: j.Cmd.String(), Stdout: j.Stdout(), Stderr: j.Stderr(), ExitCode: j.Cmd.ProcessState.ExitCode()}
}

// buffer can be read while a command writes to it.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
