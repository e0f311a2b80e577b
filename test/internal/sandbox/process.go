package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// stopTimeout is Kubernetes' default grace period for a pod.
const stopTimeout = 30 * time.Second

// Command is exec.CommandContext for a child that does not outlive this process
// on Linux, and that the terminal's Ctrl-C does not reach.
func Command(ctx context.Context, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.SysProcAttr = childAttributes()
	return cmd
}

// Process is one child process of a cluster. Once stopped it can be started
// again, with the same arguments, addresses and log.
type Process struct {
	Name    string
	LogPath string

	command []string
	env     []string
	ready   func(context.Context) error // Nil if there is nothing to wait for.
	metrics *endpoint
	crashed chan<- error

	mu     sync.Mutex
	latest *run
}

// run is one life of a Process.
type run struct {
	process   *os.Process
	signalled atomic.Bool
	done      chan struct{}
	err       error // Set before done is closed.
}

// Start starts the process and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	r, err := p.spawn(context.WithoutCancel(ctx))
	if err != nil || p.ready == nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-r.done:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := poll(ctx, p.ready); err != nil {
		if !p.Running() {
			return p.failure(r)
		}
		return fmt.Errorf("%s did not become ready (see %s): %w", p.Name, p.LogPath, err)
	}
	return nil
}

func (p *Process) spawn(ctx context.Context) (*run, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest.alive() {
		return nil, fmt.Errorf("%s is running already", p.Name)
	}
	log, err := os.OpenFile(p.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := Command(ctx, p.command[0], p.command[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(cmd.Environ(), p.env...)
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", p.Name, err)
	}
	r := &run{process: cmd.Process, done: make(chan struct{})}
	p.latest = r
	go func() {
		r.err = cmd.Wait()
		close(r.done)
		if !r.signalled.Load() {
			select {
			case p.crashed <- p.failure(r):
			default:
			}
		}
	}()
	return r, nil
}

func (p *Process) failure(r *run) error {
	how := "exit status 0"
	if r.err != nil {
		how = r.err.Error()
	}
	return fmt.Errorf("%s ended (%s); %s ends with:\n%s", p.Name, how, p.LogPath, p.LogTail(3))
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

func (r *run) alive() bool {
	if r == nil {
		return false
	}
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

// Running reports whether the process has been started and has not ended.
func (p *Process) Running() bool { return p.current().alive() }

// PID returns the process ID of the latest start, or 0.
func (p *Process) PID() int {
	if r := p.current(); r != nil {
		return r.process.Pid
	}
	return 0
}

// Signal sends a signal. The process's end no longer counts as a crash after it.
func (p *Process) Signal(signal os.Signal) error {
	r := p.current()
	if r == nil {
		return os.ErrProcessDone
	}
	r.signalled.Store(true)
	return r.process.Signal(signal)
}

// Wait waits for the process to end, and returns what exec.Cmd.Wait does.
func (p *Process) Wait(ctx context.Context) error {
	r := p.current()
	if r == nil {
		return nil
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return fmt.Errorf("%s is still running: %w", p.Name, context.Cause(ctx))
	}
}

// Stop ends the process as a kubelet would: SIGTERM, then SIGKILL if need be. It
// returns an error unless the process exits with status 0.
func (p *Process) Stop(ctx context.Context) error {
	defer p.Kill()
	if err := p.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	return p.Wait(ctx)
}

// Kill sends SIGKILL and waits for the process to end.
func (p *Process) Kill() {
	if r := p.current(); r.alive() {
		_ = p.Signal(os.Kill) // It fails only if the process has just ended.
		<-r.done
	}
}

// Restart kills the process and starts it again. etcd keeps its data.
func (p *Process) Restart(ctx context.Context) error {
	p.Kill()
	return p.Start(ctx)
}

// Log returns all that the process has printed, over all its starts.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.LogPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LogTail returns the last lines of the log.
func (p *Process) LogTail(lines int) string {
	all := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
