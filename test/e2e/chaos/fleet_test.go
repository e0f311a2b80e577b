package chaos

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// fleet plays Stencil's Deployment.
type fleet struct {
	sb     *harness.Sandbox
	proxy  *proxy
	config string
	env    []string

	replicas []*replica // oldest first
	started  int
}

// replica is one "stencil run" that knows the API server only through the proxy.
type replica struct {
	*sandbox.Process
	port  *httptest.Server
	pprof netip.AddrPort
}

func newFleet(t *testing.T, sb *harness.Sandbox, p *proxy, config string, env ...string) *fleet {
	f := &fleet{sb: sb, proxy: p, config: config, env: env}
	t.Cleanup(func() {
		for _, r := range slices.Backward(f.replicas) {
			_ = r.Stop(context.Background()) // It gives the Lease back for the next test.
			r.port.Close()
		}
	})
	return f
}

// start returns once the new replica is ready.
func (f *fleet) start(t *testing.T) *replica {
	t.Helper()
	f.started++
	r := &replica{}
	r.port = f.proxy.listen(r)
	var err error
	r.pprof, err = f.sb.ReserveAddress()
	must(t, err)
	r.Process, err = f.sb.StartStencil(t.Context(), sandbox.StencilOptions{
		Name: fmt.Sprintf("%s-%d", sandbox.StencilName, len(f.sb.Processes())), Config: f.config, Env: f.env,
		Kubeconfig: f.kubeconfigThrough(t, r.port), Args: []string{"--pprof-address=" + r.pprof.String()},
	})
	must(t, err)
	f.replicas = append(f.replicas, r)
	return r
}

func (f *fleet) kubeconfigThrough(t *testing.T, port *httptest.Server) string {
	path, err := f.sb.ServiceAccountKubeconfig(t.Context(), v1alpha1.SystemNamespace, v1alpha1.DefaultSchedulerName)
	must(t, err)
	config, err := clientcmd.LoadFromFile(path)
	must(t, err)
	for _, server := range config.Clusters {
		server.Server = port.URL
		server.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: port.Certificate().Raw})
	}
	must(t, clientcmd.WriteToFile(*config, path))
	return path
}

func (f *fleet) kill(t *testing.T, r *replica) {
	r.Kill()
	f.bury(t, r)
}

func (f *fleet) stop(t *testing.T, r *replica) {
	t.Helper()
	if err := r.Stop(t.Context()); err != nil {
		t.Errorf("%s did not stop cleanly: %v: %s", r.Name, err, r.LogTail(3))
	}
	f.bury(t, r)
}

// bury waits for a dead replica's last calls to land. Unless -unhurried is set,
// it then frees its Lease, which leaves the successor less time than in life.
func (f *fleet) bury(t *testing.T, r *replica) {
	f.replicas = slices.DeleteFunc(f.replicas, func(other *replica) bool { return other == r })
	r.port.Close()
	if !*unhurried {
		f.vacateLease(t, r)
	}
}

// vacateLease frees the Lease, if the replica holds it.
func (f *fleet) vacateLease(t *testing.T, r *replica) {
	harness.Eventually(t, r.Name+" does not hold the Lease", func(ctx context.Context) error {
		leases := f.sb.Client.CoordinationV1().Leases(v1alpha1.SystemNamespace)
		lease, err := leases.Get(ctx, v1alpha1.DefaultSchedulerName, metav1.GetOptions{})
		if err == nil && r.isCalled(ptr.Deref(lease.Spec.HolderIdentity, "")) {
			lease.Spec.HolderIdentity = nil
			_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
		return err
	})
}

// checkRunning ends the test if a replica has exited. No fault is a reason to.
func (f *fleet) checkRunning(t *testing.T) {
	t.Helper()
	for _, r := range f.replicas {
		if !r.Running() {
			t.Fatalf("%s has exited: %s", r.Name, r.LogTail(5))
		}
	}
}

// leader waits for there to be one.
func (f *fleet) leader(t *testing.T) (leader *replica) {
	t.Helper()
	harness.Eventually(t, "a replica leads", func(context.Context) error {
		f.checkRunning(t)
		i := slices.IndexFunc(f.replicas, (*replica).leads)
		if i < 0 {
			return errors.New("none says so")
		}
		leader = f.replicas[i]
		return nil
	})
	return leader
}

// keepTwo stops the oldest standby if there are three replicas.
func (f *fleet) keepTwo(t *testing.T) {
	if leader := f.leader(t); len(f.replicas) > 2 {
		f.stop(t, f.replicas[slices.IndexFunc(f.replicas, func(r *replica) bool { return r != leader })])
	}
}

const stoppedLeading = `msg="Stopped leading"`

func (r *replica) leads() bool {
	log := r.Log()
	return strings.LastIndex(log, "msg=Leading") > strings.LastIndex(log, stoppedLeading)
}

func (r *replica) isCalled(identity string) bool {
	return identity != "" && strings.Contains(r.Log(), "identity="+identity)
}

// says returns a check that the log has some words after an offset.
func (r *replica) says(offset int, words string) func(context.Context) error {
	return func(context.Context) error {
		if !strings.Contains(r.Log()[offset:], words) {
			return fmt.Errorf("%s has not said %q", r.Name, words)
		}
		return nil
	}
}
