package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Scheduler says which schedulers a cluster starts with. It is a pflag.Value.
type Scheduler string

// The choices of Scheduler.
const (
	Stencil Scheduler = "stencil"
	Kube    Scheduler = "kube"
	Both    Scheduler = "both"
	None    Scheduler = "none"
)

// Set parses a flag's value.
func (s *Scheduler) Set(value string) error {
	switch Scheduler(value) {
	case Stencil, Kube, Both, None:
		*s = Scheduler(value)
		return nil
	}
	return errors.New("want stencil, kube, both or none")
}

func (s *Scheduler) String() string { return string(*s) }

// Type names the value in a flag's help.
func (*Scheduler) Type() string { return "name" }

// MaxNodes bounds the nodes of a sandbox.
const MaxNodes = 50_000

// Options describe a cluster. Only Dir is required.
type Options struct {
	// Dir takes the kubeconfig, the logs and the cluster's data.
	Dir string
	// Nodes is the number of nodes to create; see the function Nodes.
	Nodes int
	// Scheduler defaults to Stencil. More can be started at any time.
	Scheduler Scheduler
	// Stencil configures the Stencil that the cluster starts with.
	Stencil StencilOptions
	// KubeScheduler configures the kube-scheduler that the cluster starts with.
	KubeScheduler KubeSchedulerOptions

	// SkipInstall leaves out deploy/install.yaml, and with it the policies.
	SkipInstall bool
	// SkipPolicies leaves out "stencil policies enable".
	SkipPolicies bool
	// SkipKubelets leaves nodes and bound pods as they are written.
	SkipKubelets bool
	// Webhook enables webhook mode even if the API server has mutating policies.
	Webhook bool
	// ProxyServices lets the API server reach a webhook behind a Service; see RouteServicesTo.
	ProxyServices bool

	// FeatureGates, such as "A=true,B=false", go to all Kubernetes components.
	FeatureGates string
	// APIServerArgs follow the sandbox's own arguments.
	APIServerArgs []string
	// Controllers, if set, are the only ones to run. They must include that for ServiceAccounts.
	Controllers []string
	// APIServerEnv is added to its environment.
	APIServerEnv []string
	// ControllerManagerArgs follow the sandbox's own arguments.
	ControllerManagerArgs []string

	// SandboxBinary is the path of stencil-sandbox. Default: this program.
	SandboxBinary string
	// StencilBinary is the path of stencil. Default: beside SandboxBinary, else on PATH.
	StencilBinary string
	// APIServerBinary is a kube-apiserver to run in place of the built-in one.
	APIServerBinary string
}

func (o *Options) complete() (err error) {
	if o.Dir == "" {
		return errors.New("the sandbox needs a directory")
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	if o.Nodes < 0 || o.Nodes > MaxNodes {
		return fmt.Errorf("cannot make %d nodes: want 0 to %d", o.Nodes, MaxNodes)
	}
	if o.Scheduler == "" {
		o.Scheduler = Stencil
	}
	o.SkipPolicies = o.SkipPolicies || o.SkipInstall
	if o.SandboxBinary == "" {
		if o.SandboxBinary, err = os.Executable(); err != nil {
			return err
		}
	}
	if o.APIServerBinary != "" {
		if _, err := exec.LookPath(o.APIServerBinary); err != nil {
			return fmt.Errorf("API server binary: %w", err)
		}
	}
	if !o.SkipPolicies || o.Scheduler == Stencil || o.Scheduler == Both {
		_, err = o.stencilBinary() // Say so now, not after the control plane is up.
	}
	return err
}

func (o *Options) stencilBinary() (string, error) {
	if o.StencilBinary != "" {
		return exec.LookPath(o.StencilBinary)
	}
	dir := filepath.Dir(o.SandboxBinary)
	for _, candidate := range []string{filepath.Join(dir, StencilName), StencilName} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf(`the stencil program is neither in %s nor on PATH: "make build" builds it`, dir)
}
