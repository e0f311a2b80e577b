// Package node runs the chart and its work under a real kubelet, containerd and
// kube-proxy. That needs root, so it is skipped unless "make test-node" runs it,
// which does so inside the script "contain".
package node

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/kubelet"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

var (
	nodePrograms = flag.String("node-programs", "", "folder of kubelet and kube-proxy")
	released     = flag.String("released", "", "folder of the last release's source, with its program in bin/")
)

// The script "contain" sets these up.
const (
	nodeName      = "real-node"
	bridgeAddress = "10.88.0.1"
)

// cluster is the sandbox's control plane and kube-scheduler, with one real node.
type cluster struct{ *harness.Sandbox }

func startCluster(t *testing.T) cluster {
	if os.Getenv("STENCIL_CONTAINED") == "" {
		t.Skip(`needs root and a container runtime; "make test-node" runs it`)
	}
	c := cluster{harness.Start(t, sandbox.Options{
		Scheduler: sandbox.Kube, SkipInstall: true,
		// Pods reach the API server through its Service.
		APIServerArgs: []string{"--bind-address=0.0.0.0", "--advertise-address=" + bridgeAddress, "--endpoint-reconciler-type=lease"},
	})}
	daemon(t, "containerd", "--config=testdata/containerd.toml")
	importImages(t)
	daemon(t, filepath.Join(*nodePrograms, "kubelet"), "--kubeconfig="+c.Kubeconfig, "--config=testdata/kubelet.yaml",
		"--node-ip="+bridgeAddress, "--node-labels="+kubelet.RealLabel+"=true")
	daemon(t, filepath.Join(*nodePrograms, "kube-proxy"), "--kubeconfig="+c.Kubeconfig, "--proxy-mode=iptables", "--oom-score-adj=0",
		// Each of these would have it write a sysctl.
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0", "--iptables-localhost-nodeports=false")

	harness.Eventually(t, "the node takes pods", func(ctx context.Context) error {
		node, err := c.Client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
		if err == nil && len(node.Spec.Taints) > 0 {
			err = fmt.Errorf("it has the taints %v and the conditions %v", node.Spec.Taints, node.Status.Conditions)
		}
		return err
	})
	t.Cleanup(func() { c.explain(t) })
	return c
}

// daemon runs a program until the test ends, and shows the end of its log if that has failed.
func daemon(t *testing.T, program string, args ...string) {
	job := harness.Background(t, sandbox.Command(context.WithoutCancel(t.Context()), program, args...))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("end of the log of %s:\n%s", program, tail(job.Stderr()))
		}
	})
}

// explain shows the pods of a failed test, and what their containers printed.
func (c cluster) explain(t *testing.T) {
	if !t.Failed() {
		return
	}
	t.Log("\n" + c.Kubectl(t, "get", "pods", "--all-namespaces").Stdout)
	logs, _ := filepath.Glob("/var/log/pods/*/*/*.log") // The pattern is well formed.
	for _, path := range logs {
		if text, err := os.ReadFile(path); err == nil && len(text) > 0 {
			t.Logf("end of %s:\n%s", path, tail(string(text)))
		}
	}
}

func tail(log string) string {
	lines := slices.Collect(strings.Lines(log))
	return strings.Join(lines[max(0, len(lines)-20):], "")
}

func (c cluster) node(t *testing.T) *v1.Node {
	node, err := c.Client.CoreV1().Nodes().Get(t.Context(), nodeName, metav1.GetOptions{})
	must(t, err)
	return node
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
