package sandbox

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// requestsPerSecond is the client rate of the controllers and of kube-scheduler:
// high enough that no benchmark measures it.
const requestsPerSecond = 5000

func (c *Cluster) startControlPlane(ctx context.Context) error {
	etcd, err := c.ReserveAddress()
	if err != nil {
		return err
	}
	apiServer, err := c.ReserveAddress()
	if err != nil {
		return err
	}
	if err := c.writeCredentials(apiServer); err != nil {
		return err
	}
	networkArgs, err := c.startServiceProxy(ctx)
	if err != nil {
		return err
	}
	c.etcdURL = "https://" + etcd.String()
	processes := []*Process{c.etcd(etcd), c.apiServer(apiServer, etcd, networkArgs)}
	if !c.opts.SkipKubelets {
		processes = append(processes, c.kubelets())
	}
	for _, p := range processes {
		if err := c.launch(ctx, p); err != nil {
			return err
		}
	}
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	c.release = cmp.Or(version.EmulationMajor, version.Major) + "." + cmp.Or(version.EmulationMinor, version.Minor)
	return c.launch(ctx, c.controllerManager())
}

// builtIn returns a process that runs the sandbox binary as the named component.
func (c *Cluster) builtIn(name string, args ...[]string) *Process {
	return &Process{
		Name:    name,
		command: append([]string{c.opts.SandboxBinary, name}, slices.Concat(args...)...),
		// The detector is meant for Stencil. It compares every cached object each second.
		env: []string{"KUBE_CACHE_MUTATION_DETECTOR=false"},
	}
}

func (c *Cluster) etcd(address netip.AddrPort) *Process {
	p := c.builtIn(EtcdName, []string{
		"--address=" + address.String(),
		"--data-dir=" + c.statePath("etcd"),
		"--cert-file=" + c.statePath(certFile),
		"--key-file=" + c.statePath(keyFile),
	})
	p.ready = func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
		if err != nil {
			return err
		}
		return conn.Close()
	}
	return p
}

// Etcd returns etcd's URL, and the credentials that the API server uses there.
func (c *Cluster) Etcd() (string, *tls.Config, error) {
	cert, key := c.statePath(certFile), c.statePath(keyFile)
	config, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: cert, CertFile: cert, KeyFile: key}})
	return c.etcdURL, config, err
}

func (c *Cluster) apiServer(address, etcd netip.AddrPort, networkArgs []string) *Process {
	p := c.builtIn(APIServerName, c.servingArgs(address), c.featureGateArgs(), networkArgs, []string{
		"--advertise-address=" + address.Addr().String(),
		"--endpoint-reconciler-type=none", // Loopback is no valid endpoint.
		"--etcd-servers=https://" + etcd.String(),
		"--etcd-cafile=" + c.statePath(certFile),
		"--etcd-certfile=" + c.statePath(certFile),
		"--etcd-keyfile=" + c.statePath(keyFile),
		"--authorization-mode=RBAC",
		"--token-auth-file=" + c.statePath(tokenFile),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.statePath(signingKeyFile),
		"--service-account-signing-key-file=" + c.statePath(signingKeyFile),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--allow-privileged=true",
	}, c.opts.APIServerArgs)
	p.env = append(p.env, c.opts.APIServerEnv...)
	if c.opts.APIServerBinary != "" {
		p.command = slices.Replace(p.command, 0, 2, c.opts.APIServerBinary)
	}
	c.serves(p, address)
	return p
}

func (c *Cluster) kubelets() *Process {
	return c.builtIn(KubeletsName, []string{"--kubeconfig=" + c.kubeconfigOf(KubeletsName)})
}

func (c *Cluster) controllerManager() *Process {
	p := c.builtIn(ControllerManagerName, c.clientArgs(), []string{
		"--kubeconfig=" + c.kubeconfigOf(ControllerManagerName),
		"--secure-port=0",
		"--leader-elect=false",
		"--use-service-account-credentials=true",
		"--service-account-private-key-file=" + c.statePath(signingKeyFile),
		"--root-ca-file=" + c.statePath(certFile),
		"--flex-volume-plugin-dir=" + c.statePath("volume-plugins"),
		"--kube-api-qps=" + strconv.Itoa(requestsPerSecond),
		"--kube-api-burst=" + strconv.Itoa(requestsPerSecond),
		// The simulated kubelets send no heartbeats, and have no caches for the
		// TTL controller to tune with a write to each node.
		"--node-monitor-grace-period=" + validity.String(),
		"--node-startup-grace-period=" + validity.String(),
		"--node-monitor-period=1m",
		"--controllers=" + cmp.Or(strings.Join(c.opts.Controllers, ","), "*,-ttl-controller"),
	}, c.opts.ControllerManagerArgs)
	p.ready = func(ctx context.Context) error { return c.namespaceReady(ctx, metav1.NamespaceDefault) }
	return p
}

func (c *Cluster) servingArgs(address netip.AddrPort) []string {
	return []string{
		"--bind-address=" + address.Addr().String(),
		"--secure-port=" + strconv.Itoa(int(address.Port())),
		"--tls-cert-file=" + c.statePath(certFile),
		"--tls-private-key-file=" + c.statePath(keyFile),
	}
}

func (c *Cluster) featureGateArgs() []string {
	if c.opts.FeatureGates == "" {
		return nil
	}
	return []string{"--feature-gates=" + c.opts.FeatureGates}
}

// clientArgs have a component behave as of the API server's release. Beside an
// older one it would wait for ever for kinds that are not served.
func (c *Cluster) clientArgs() []string {
	return append(c.featureGateArgs(), "--emulated-version="+c.release)
}

// serves records that p was started with servingArgs(address).
func (c *Cluster) serves(p *Process, address netip.AddrPort) {
	server := endpoint{url: "https://" + address.String(), config: c.Config()}
	p.metrics, p.ready = &server, server.ready
}
