// Package chaos breaks a pair of Stencil replicas, and the cluster around them,
// under a load of Deployments, gangs and shared GPUs.
//
// Each round replaces the whole load (load_test.go) while one fault strikes
// (faults_test.go), most of them through a proxy in front of the API server
// (proxy_test.go), and some while kube-scheduler binds (arbiter_test.go). Then the cluster (audit_test.go) and the replicas
// (health_test.go) must be as if nothing had happened.
package chaos

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

var (
	seed      = flag.Uint64("seed", 1, "chooses the order of the faults, their moments and the load; 0 is a random one")
	passes    = flag.Int("passes", 1, "how often each fault strikes")
	scale     = flag.Int("scale", 1, "multiplies the nodes and the pods")
	unhurried = flag.Bool("unhurried", false, "let a dead leader's Lease expire, and leave the CRDs away until Stencil has noticed")
	churn     = flag.Int("churn", 8000, "how many pods the test of memory creates and deletes")
)

func TestMain(m *testing.M) { harness.Main(m, sandbox.Options{Scheduler: sandbox.None}) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is what lasts from round to round.
type world struct {
	sb    *harness.Sandbox
	proxy *proxy
	fleet *fleet
	load  *load
	audit *auditor
	dice  *dice
}

// round is one fault's turn.
type round struct {
	*testing.T
	*world
	// unlocked are the nodes whose lock the fault may have taken from under a pod.
	unlocked []string
}

func TestEveryFaultLeavesNoTrace(t *testing.T) {
	sb, seed := harness.Shared(t), cmp.Or(*seed, rand.Uint64())
	t.Logf("-seed=%d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{sb: sb, proxy: newProxy(t, sb), load: newLoad(t, sb, random)}
	w.audit = startAuditor(t, sb, w.load)
	w.fleet = newFleet(t, sb, w.proxy, fmt.Sprintf(
		"scheduler: {maxBindsInFlight: %d, gangTimeout: 5s, starvationWait: 24h, statusWritesPerSecond: 200}", bindsInFlight))
	w.fleet.start(t)

	var usual goroutines
	play := func(name string, fault func(*round)) {
		w.dice = &dice{random: rand.New(rand.NewPCG(seed, random.Uint64()))}
		if !t.Run(name, func(t *testing.T) { usual = (&round{T: t, world: w}).play(fault, usual) }) {
			t.FailNow() // The next round would only inherit the damage.
		}
	}
	play("no fault", (*round).replaceLoad)
	for range *passes {
		names := slices.Sorted(maps.Keys(faults))
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			play(name, faults[name])
		}
	}
	t.Logf("%d pods were bound, and %d replicas were started", w.audit.binds(), w.fleet.started)
}

// play strikes and checks. It returns a leader's usual goroutines, which the first round finds.
func (r *round) play(fault func(*round), usual goroutines) goroutines {
	defer r.proxy.heal()
	began := time.Now()
	fault(r)
	r.proxy.heal()
	r.settle()
	r.Logf("settled %.1f s after the load came", time.Since(began).Seconds())
	for _, violation := range r.audit.takeViolations(r.unlocked) {
		r.Error(violation)
	}

	harness.AwaitArbitration(r, r.fleet.leader(r.T).Process)

	veterans := slices.Clone(r.fleet.replicas)
	fresh := r.fleet.start(r.T)
	if usual == nil {
		var err error
		usual, err = r.fleet.leader(r.T).goroutines(r.Context())
		must(r.T, err)
	}
	for _, veteran := range veterans {
		veteran.checkHealth(r.T, fresh, usual)
	}
	r.fleet.keepTwo(r.T)
	return usual
}

func (r *round) replaceLoad() { r.load.replace(r.T) }

// settle waits until nothing is left to do or to mend.
func (r *round) settle() {
	r.Helper()
	r.eventually("the cluster has settled", r.audit.settled)
}

// eventually is harness.Eventually that does not wait for a replica that has exited.
func (r *round) eventually(what string, check func(context.Context) error) {
	r.Helper()
	harness.Eventually(r, what, func(ctx context.Context) error {
		r.fleet.checkRunning(r.T)
		return check(ctx)
	})
}

// dice is a random source for many goroutines.
type dice struct {
	mu     sync.Mutex
	random *rand.Rand
}

func (d *dice) between(low, high int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return low + d.random.IntN(high-low+1)
}

func (d *dice) oneIn(n int) bool { return d.between(1, n) == 1 }
