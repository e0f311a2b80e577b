package sandbox

import (
	"cmp"
	"context"
	"os/exec"
	"slices"

	"k8s.io/client-go/rest"
	kubeschedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// stencilServiceAccount is the one that deploy/install.yaml makes.
const stencilServiceAccount = "stencil"

// StencilOptions describe one "stencil run" process.
type StencilOptions struct {
	// Name is the name of the process and of its log, not of the scheduler.
	// Default: StencilName.
	Name string
	// Binary is a stencil program to run in place of the cluster's.
	Binary string
	// Config is the text of the config file, if any.
	Config string
	// Kubeconfig defaults to one for the ServiceAccount of deploy/install.yaml.
	Kubeconfig string
	// Args follow the sandbox's own arguments.
	Args []string
	// Env is added to the environment, as "KEY=value".
	Env []string
}

// KubeSchedulerOptions describe one kube-scheduler process.
type KubeSchedulerOptions struct {
	// Name is the name of the process and of its log. Default: KubeSchedulerName.
	Name string
	// Config defaults to upstream's defaults. The sandbox fills in the client
	// connection, and turns leader election off unless Config asks for it.
	Config *kubeschedulerv1.KubeSchedulerConfiguration
	// Args follow the sandbox's own arguments.
	Args []string
	// Env is added to the environment, as "KEY=value".
	Env []string
}

func (c *Cluster) startSchedulers(ctx context.Context) (err error) {
	if s := c.opts.Scheduler; s == Kube || s == Both {
		_, err = c.StartKubeScheduler(ctx, c.opts.KubeScheduler)
	}
	if s := c.opts.Scheduler; err == nil && (s == Stencil || s == Both) {
		_, err = c.StartStencil(ctx, c.opts.Stencil)
	}
	return err
}

// StartStencil starts "stencil run" and returns once its /readyz is green.
func (c *Cluster) StartStencil(ctx context.Context, opts StencilOptions) (*Process, error) {
	binary, err := c.opts.stencilBinary()
	if err != nil {
		return nil, err
	}
	if opts.Kubeconfig == "" {
		if err := c.bindOptionalRoles(ctx, opts); err != nil {
			return nil, err
		}
		if opts.Kubeconfig, err = c.ServiceAccountKubeconfig(ctx, v1alpha1.SystemNamespace, stencilServiceAccount); err != nil {
			return nil, err
		}
	}
	health, err := c.ReserveAddress()
	if err != nil {
		return nil, err
	}
	metrics, err := c.ReserveAddress()
	if err != nil {
		return nil, err
	}
	selfSigned := c.Config()
	selfSigned.TLSClientConfig = rest.TLSClientConfig{Insecure: true}
	p := &Process{
		Name: cmp.Or(opts.Name, StencilName),
		command: slices.Concat([]string{
			cmp.Or(opts.Binary, binary), "run",
			"--kubeconfig=" + opts.Kubeconfig,
			"--health-address=" + health.String(),
			"--metrics-address=" + metrics.String(),
		}, opts.Args),
		env:     opts.Env,
		ready:   endpoint{url: "http://" + health.String(), config: &rest.Config{}}.ready,
		metrics: &endpoint{url: "https://" + metrics.String(), config: selfSigned},
	}
	if opts.Config != "" {
		path, err := c.writeState(p.Name+".yaml", []byte(opts.Config))
		if err != nil {
			return nil, err
		}
		p.command = append(p.command, "--config="+path)
	}
	return p, c.launch(ctx, p)
}

// StartKubeScheduler starts the real kube-scheduler and returns once its caches
// are in sync.
func (c *Cluster) StartKubeScheduler(ctx context.Context, opts KubeSchedulerOptions) (*Process, error) {
	name, kubeconfig := cmp.Or(opts.Name, KubeSchedulerName), c.kubeconfigOf(KubeSchedulerName)
	config := cmp.Or(opts.Config, &kubeschedulerv1.KubeSchedulerConfiguration{}).DeepCopy()
	config.SetGroupVersionKind(kubeschedulerv1.SchemeGroupVersion.WithKind("KubeSchedulerConfiguration"))
	config.ClientConnection.Kubeconfig = kubeconfig
	config.ClientConnection.QPS = cmp.Or(config.ClientConnection.QPS, requestsPerSecond)
	config.ClientConnection.Burst = cmp.Or(config.ClientConnection.Burst, requestsPerSecond)
	config.LeaderElection.LeaderElect = cmp.Or(config.LeaderElection.LeaderElect, ptr.To(false))
	text, err := yaml.Marshal(config)
	if err != nil {
		return nil, err
	}
	path, err := c.writeState(name+".yaml", text)
	if err != nil {
		return nil, err
	}
	address, err := c.ReserveAddress()
	if err != nil {
		return nil, err
	}
	p := c.builtIn(KubeSchedulerName, c.servingArgs(address), c.clientArgs(), []string{
		"--config=" + path,
		"--authentication-kubeconfig=" + kubeconfig,
		"--authorization-kubeconfig=" + kubeconfig,
		"--authentication-skip-lookup=true",
	}, opts.Args)
	p.Name, p.env = name, append(p.env, opts.Env...)
	c.serves(p, address)
	return p, c.launch(ctx, p)
}

// StencilCommand prepares a run of the stencil program as the administrator.
func (c *Cluster) StencilCommand(ctx context.Context, args ...string) *exec.Cmd {
	binary, err := c.opts.stencilBinary()
	cmd := c.adminCommand(ctx, binary, args)
	if err != nil {
		cmd.Err = err
	}
	return cmd
}

// KubectlCommand prepares a run of the built-in kubectl as the administrator.
func (c *Cluster) KubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := c.adminCommand(ctx, c.opts.SandboxBinary, append([]string{"kubectl"}, args...))
	cmd.Env = append(cmd.Env, "KUBERC=off")
	return cmd
}

func (c *Cluster) adminCommand(ctx context.Context, binary string, args []string) *exec.Cmd {
	cmd := Command(ctx, binary, args...)
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.statePath("client-cache"))
	return cmd
}
