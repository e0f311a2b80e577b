// Package sandbox starts a throwaway Kubernetes cluster on loopback: etcd,
// kube-apiserver, kube-controller-manager, simulated kubelets and a scheduler,
// each as a child process of its own.
//
// The components are subcommands of the stencil-sandbox binary. This package
// does not link them, so it is cheap to import, under the race detector too.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// The names of a cluster's processes. Each logs to <name>.log in Options.Dir.
const (
	EtcdName              = "etcd"
	APIServerName         = "kube-apiserver"
	ControllerManagerName = "kube-controller-manager"
	KubeletsName          = "kubelets"
	KubeSchedulerName     = "kube-scheduler"
	StencilName           = "stencil"
)

// Cluster is a running sandbox. Its methods are safe for concurrent use.
type Cluster struct {
	// Dir holds the kubeconfig and the logs.
	Dir string
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string
	// Client acts as the administrator, with no limit on its rate.
	Client kubernetes.Interface

	opts    Options
	config  *rest.Config
	etcdURL string
	release string // Of the API server, such as "1.37".
	crashed chan error
	backend atomic.Pointer[netip.AddrPort]

	mu        sync.Mutex
	processes []*Process
	held      []io.Closer // The directory's lock and the ports' reservations.
}

// Start brings a cluster up and returns once it is ready for pods. ctx bounds
// only the start: the cluster runs until Stop, or until this process dies.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	if err := opts.complete(); err != nil {
		return nil, err
	}
	lock, err := claimDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		Dir:        opts.Dir,
		Kubeconfig: filepath.Join(opts.Dir, kubeconfigFile),
		opts:       opts,
		crashed:    make(chan error, 1),
		held:       []io.Closer{lock},
	}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	// A crash ends whichever wait is in progress, and is the error to report.
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() {
		select {
		case err := <-c.crashed:
			cancel(err)
		case <-ctx.Done():
		}
	})
	for _, step := range []func(context.Context) error{
		c.startControlPlane,
		c.install,
		func(ctx context.Context) error { return c.AddNodes(ctx, Nodes(c.opts.Nodes)) },
		c.startSchedulers,
		c.enablePolicies,
	} {
		if err := step(ctx); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Stop ends every process and deletes the cluster's data. The logs stay.
func (c *Cluster) Stop() {
	for _, p := range slices.Backward(c.Processes()) {
		p.Kill()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return // The directory may be another sandbox's by now.
	}
	_ = clearDir(c.Dir) // What stays behind is cleared by the next Start.
	for _, h := range c.held {
		_ = h.Close()
	}
	c.held = nil
}

// Crashed delivers the error of the first process that ends without having
// been stopped, killed or signalled through its Process.
func (c *Cluster) Crashed() <-chan error { return c.crashed }

// Config returns the administrator's client configuration, with no limit on its
// rate. It authenticates by bearer token.
func (c *Cluster) Config() *rest.Config {
	config := rest.CopyConfig(c.config)
	config.QPS = -1
	return config
}

// Unthrottled returns a copy of config for busy clients of built-in kinds: it
// speaks protobuf and has no limit on its rate.
func Unthrottled(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.DisableCompression = true
	return config
}

// Process returns the latest process of that name, or nil.
func (c *Cluster) Process(name string) *Process {
	for _, p := range slices.Backward(c.Processes()) {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Processes returns the processes in the order they were first started, stopped
// ones included.
func (c *Cluster) Processes() []*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.processes)
}

// launch adds p to the cluster, starts it and waits until it is ready.
func (c *Cluster) launch(ctx context.Context, p *Process) error {
	p.LogPath = filepath.Join(c.Dir, p.Name+".log")
	p.crashed = c.crashed
	if earlier := c.Process(p.Name); earlier == nil {
		if err := os.Remove(p.LogPath); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	} else if earlier.Running() {
		return fmt.Errorf("a process named %s is running already", p.Name)
	}
	c.mu.Lock()
	c.processes = append(c.processes, p)
	c.mu.Unlock()
	return p.Start(ctx)
}
