package chaos

import (
	"fmt"
	"slices"
	"syscall"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// guests are kube-scheduler's pods on the load's nodes. They ask only for memory,
// which the load does not, so each has room whatever the arbiter does.
type guests struct {
	*round
	namespace string
	count     int
}

// inviteGuests runs kube-scheduler for the rest of the round. The guests stay for
// its checks, so a booking that outlives its bind shows in the leader's books.
func (r *round) inviteGuests() *guests {
	kube, err := r.sb.StartKubeScheduler(r.Context(), sandbox.KubeSchedulerOptions{})
	must(r.T, err)
	r.Cleanup(kube.Kill)
	harness.AwaitArbitration(r, r.fleet.leader(r.T).Process)
	return &guests{round: r, namespace: r.sb.Namespace(r, nil)}
}

func (g *guests) arrive() {
	for range 10 {
		g.count++
		pod := fixture.Pod(g.namespace, fmt.Sprint("guest-", g.count), fixture.Requests(v1.ResourceMemory, "1Gi"))
		pod.Spec.SchedulerName = v1.DefaultSchedulerName
		g.sb.MustCreatePod(g, pod)
	}
}

func (g *guests) awaitAll() {
	g.Helper()
	g.sb.WaitForPods(g, g.namespace, "", g.count, harness.Running)
}

func killArbiter(r *round) {
	g := r.inviteGuests()
	r.midBurst()
	g.arrive()
	for _, replica := range slices.Clone(r.fleet.replicas) {
		r.fleet.kill(r.T, replica)
	}
	g.arrive()
	g.awaitAll()
	r.proxy.heal()
	r.fleet.start(r.T)
}

func freezeArbiter(r *round) {
	g := r.inviteGuests()
	m, leader := r.midBurst()
	must(r.T, leader.Signal(syscall.SIGSTOP))
	defer func() { must(r.T, leader.Signal(syscall.SIGCONT)) }()
	m.pass()
	g.arrive()
	g.awaitAll()
}

// slowArbiter has each review wait for a pod that the leader's watch does not bring.
func slowArbiter(r *round) {
	g := r.inviteGuests()
	m, _ := r.midBurst()
	r.proxy.stallWatches(func(c *call) bool { return c.Resource == "pods" })
	m.pass()
	g.arrive()
	g.awaitAll()
}

func failOverDuringReviews(r *round) {
	g := r.inviteGuests()
	m, leader := r.midBurst()
	m.pass()
	stopped := make(chan error, 1)
	go func() { stopped <- leader.Stop(r.Context()) }()
	g.arrive()
	g.arrive()
	must(r.T, <-stopped)
	r.fleet.bury(r.T, leader)
	g.arrive() // The standby may still forward to it.
	g.awaitAll()
}
