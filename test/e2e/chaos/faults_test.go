package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// Each fault replaces the load, and strikes while the new one is being placed.
var faults = map[string]func(*round){
	"leader killed mid-burst":              killMidBurst,
	"leader killed mid-gang":               killMidGang,
	"leader killed holding a lock":         killHoldingALock,
	"leader killed while the standby lags": killWhileTheStandbyLags,
	"leader stopped holding a lock":        stopHoldingALock,
	"leader frozen past its Lease":         freeze,
	"Lease lost with Bindings in doubt":    loseLeaseInDoubt,
	"API server restarted":                 restart(sandbox.APIServerName),
	"etcd restarted":                       restart(sandbox.EtcdName),
	"watches broken":                       breakWatches,
	"watches expired":                      expireWatches,
	"too many requests":                    throttle,
	"server errors":                        failCalls,
	"slow replies":                         delayCalls,
	"lost replies":                         loseReplies,
	"etcd's replies lost":                  loseEtcdsReplies,
	"nodes deleted and made again":         recreateNodes,
	"pods deleted while binding":           deleteBindingPods,
	"CRDs removed and put back":            removeCRDs,
	"arbiter killed":                       killArbiter,
	"arbiter frozen":                       freezeArbiter,
	"arbiter slow":                         slowArbiter,
	"failover during reviews":              failOverDuringReviews,
}

func killMidBurst(r *round) {
	_, leader := r.midBurst()
	r.fleet.kill(r.T, leader)
}

func killMidGang(r *round) {
	m := r.holdAfter(r.dice.between(1, smallestGang-1), bindingOf(r.load.nextName("batch")))
	r.replaceLoad()
	leader := m.await(1)
	r.eventually("a gang is half bound", r.audit.someGangIsHalfBound)
	r.fleet.kill(r.T, leader)
}

// holdingALock returns the leader between taking a node's lock and binding the pod that it names.
func (r *round) holdingALock() *replica {
	ofGPUPod := bindingOf(r.load.nextName("gpu"))
	m := r.holdAfter(r.dice.between(0, 3), func(c *call) bool {
		if !ofGPUPod(c) {
			return false
		}
		locks, _ := r.audit.locks(c.r.Context()) // On an error the next Binding will do.
		return slices.ContainsFunc(slices.Collect(maps.Values(locks)), func(lock string) bool { return strings.HasSuffix(lock, ","+c.Name) })
	})
	r.replaceLoad()
	return m.await(1)
}

func killHoldingALock(r *round) { r.fleet.kill(r.T, r.holdingALock()) }

func stopHoldingALock(r *round) { r.fleet.stop(r.T, r.holdingALock()) }

func killWhileTheStandbyLags(r *round) {
	first, leader := r.midBurst()
	r.proxy.stallWatches(func(c *call) bool { return c.from != leader && c.Resource == "pods" })
	// The old load's pods are gone by the takeover, and would leave nothing to wait for.
	later := r.holdAfter(5, bindingOf(r.load.prefix()))
	first.pass()
	later.await(1)
	var blind atomic.Int32
	r.proxy.intercept(func(c *call) bool { return c.from != leader && isBinding(c) }, func(c *call) {
		blind.Add(1)
		c.forward()
	})
	r.fleet.kill(r.T, leader)
	r.fleet.leader(r.T)
	harness.Consistently(r, "the new leader waits for its watch", time.Second, func(context.Context) error {
		if n := blind.Load(); n > 0 {
			return fmt.Errorf("it has sent %d Bindings", n)
		}
		return nil
	})
}

func freeze(r *round) {
	m, leader := r.midBurst()
	m.await(bindsInFlight)
	must(r.T, leader.Signal(syscall.SIGSTOP))
	m.pass()
	successor := r.holdAfter(0, func(c *call) bool { return c.from != leader && isBinding(c) })
	successor.await(1)

	var late atomic.Int32
	r.proxy.intercept(func(c *call) bool { return c.from == leader && isBinding(c) }, func(c *call) {
		late.Add(1)
		c.forward()
	})
	successor.pass()
	logged := len(leader.Log())
	must(r.T, leader.Signal(syscall.SIGCONT))
	r.eventually("the old leader stands by", leader.says(logged, "Standing by"))
	if n := late.Load(); n > 0 {
		r.Errorf("the old leader sent %d Bindings after it resumed", n)
	}
}

// loseLeaseInDoubt has a lone replica lead again, and only then lets some Bindings of its last term land.
func loseLeaseInDoubt(r *round) {
	leader := r.fleet.leader(r.T)
	for _, other := range slices.Clone(r.fleet.replicas) {
		if other != leader {
			r.fleet.stop(r.T, other)
		}
	}
	const inDoubt = 3
	var (
		doubtful        sync.Map
		seen, held, all atomic.Int32
	)
	landed := make(chan struct{})
	land := sync.OnceFunc(func() { close(landed) })
	defer land()
	r.proxy.intercept(bindingOf(r.load.nextName("app")), func(c *call) {
		if seen.Add(1) <= inDoubt {
			doubtful.Store(c.Name, true)
			held.Add(1)
		}
		if _, ok := doubtful.Load(c.Name); !ok {
			c.forward()
			return
		}
		all.Add(1)
		body, _ := io.ReadAll(c.r.Body) // It cannot be read once its sender has given up.
		c.r.Body = io.NopCloser(bytes.NewReader(body))
		<-landed
		c.forwardUnheard()
		c.hangUp()
	})
	r.replaceLoad()
	r.atLeast(inDoubt, "Bindings are held", &held)

	logged := len(leader.Log())
	r.fleet.vacateLease(r.T, leader)
	r.eventually("it leads again", leader.says(logged, "msg=Leading"))
	inFirstTerm := all.Load()
	r.eventually("it schedules again", leader.says(logged, "msg=Scheduling"))
	r.eventually("it has its cluster-wide jobs again", leader.says(logged, "component=queue-status"))
	harness.Consistently(r, "the pods in doubt keep their places", time.Second, func(context.Context) error {
		if n := all.Load() - inFirstTerm; n > 0 {
			return fmt.Errorf("the new term has sent %d Bindings for them", n)
		}
		return nil
	})
}

func restart(name string) func(*round) {
	return func(r *round) {
		m, _ := r.midBurst()
		m.pass()
		must(r.T, r.sb.Process(name).Restart(r.Context()))
		// If a pod came and went while its watch was down, a ReplicaSet makes no more for 5 minutes.
		must(r.T, r.sb.Process(sandbox.ControllerManagerName).Restart(r.Context()))
	}
}

// missEvents has the watches end after the cluster has moved on without them.
func (r *round) missEvents(m *moment, cause func() error) {
	r.proxy.stallWatches(func(*call) bool { return true })
	m.pass()
	time.Sleep(time.Duration(r.dice.between(300, 1000)) * time.Millisecond)
	if r.proxy.endWatches(cause) == 0 {
		r.Error("no watch was open")
	}
	r.proxy.resumeWatches()
}

func breakWatches(r *round) {
	m, _ := r.midBurst()
	r.missEvents(m, func() error {
		if r.dice.oneIn(2) {
			return io.EOF
		}
		return syscall.ECONNRESET
	})
}

func expireWatches(r *round) {
	m, _ := r.midBurst()
	var (
		expired     sync.Map
		podsExpired atomic.Int32
	)
	r.proxy.intercept(func(c *call) bool { return c.Verb == "watch" && !c.r.URL.Query().Has("sendInitialEvents") }, func(c *call) {
		if _, again := expired.LoadOrStore(c.key(), true); again {
			c.forward()
			return
		}
		if c.Resource == "pods" {
			podsExpired.Add(1)
		}
		c.fail(apierrors.NewResourceExpired("too old resource version"))
	})
	r.missEvents(m, func() error { return io.EOF })
	r.atLeast(1, "watches of pods have expired", &podsExpired)
}

// throttle answers as priority and fairness does, and holds Bindings to the time that it names.
func throttle(r *round) {
	var notBefore sync.Map
	r.harass(8, func(c *call) bool {
		if due, ok := notBefore.Load(c.key()); ok && isBinding(c) && time.Now().Before(due.(time.Time)) {
			r.audit.violate("the Binding of %s was sent again %v too early", c.Name, time.Until(due.(time.Time)))
		}
		return isNoLease(c)
	}, func(c *call) {
		notBefore.Store(c.key(), time.Now().Add(time.Second))
		c.w.Header().Set("Retry-After", "1")
		http.Error(c.w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	})
}

func failCalls(r *round) {
	r.harass(8, func(*call) bool { return true }, func(c *call) {
		if c.Verb != "watch" && r.dice.oneIn(2) {
			c.forwardUnheard()
		}
		c.fail(apierrors.NewInternalError(errors.New("the fault suite says so")))
	})
}

func delayCalls(r *round) {
	r.harass(3, func(c *call) bool { return c.Verb != "watch" }, func(c *call) {
		pause := time.Duration(r.dice.between(50, 700)) * time.Millisecond
		if r.dice.oneIn(2) {
			time.Sleep(pause)
			c.forward()
		} else {
			c.forward() // A short answer stays in the buffer until the handler returns.
			time.Sleep(pause)
		}
	})
}

// loseReplies strikes Bindings, and the writes that take a node's lock.
func loseReplies(r *round) {
	r.harass(3, func(c *call) bool { return isBinding(c) || c.Resource == "nodes" && c.Verb == "patch" }, func(c *call) {
		c.forwardUnheard()
		c.hangUp()
	})
}

// loseEtcdsReplies makes sure of what a restart of etcd does by chance: Bindings
// are stored, the API server calls them conflicts, and its watches fall behind.
func loseEtcdsReplies(r *round) {
	var struck atomic.Int32
	stall := sync.OnceFunc(func() { r.proxy.stallWatches(func(c *call) bool { return c.Resource == "pods" }) })
	r.proxy.intercept(bindingOf(r.load.nextName("app")), func(c *call) {
		stall()
		c.forwardUnheard()
		c.fail(apierrors.NewConflict(v1.Resource("pods/binding"), c.Name, errors.New("rpc error: code = Unavailable")))
		struck.Add(1)
	})
	r.replaceLoad()
	r.atLeast(1, "Bindings were struck", &struck)
	time.Sleep(2 * time.Second) // Time to give their room to others.
}

func recreateNodes(r *round) {
	m, _ := r.midBurst()
	nodes := r.load.oneNodeOfEachPool(r.dice)
	for _, node := range nodes {
		r.unlocked = append(r.unlocked, node.Name)
		must(r.T, r.sb.Client.CoreV1().Nodes().Delete(r.Context(), node.Name, metav1.DeleteOptions{}))
	}
	m.pass()
	time.Sleep(time.Duration(r.dice.between(0, 500)) * time.Millisecond)
	must(r.T, r.sb.AddNodes(r.Context(), nodes))
}

func deleteBindingPods(r *round) {
	r.harass(5, isBinding, func(c *call) {
		if r.dice.oneIn(2) {
			defer c.forward()
		} else {
			c.forward()
		}
		opts := metav1.DeleteOptions{}
		if r.dice.oneIn(2) {
			opts.GracePeriodSeconds = new(int64(0))
		}
		if err := r.sb.Client.CoreV1().Pods(c.Namespace).Delete(context.Background(), c.Name, opts); err != nil && !apierrors.IsNotFound(err) {
			r.audit.violate("deleting %s: %v", c.Name, err)
		}
	})
}

func removeCRDs(r *round) {
	const crds = "--filename=../../../deploy/crds"
	m, leader := r.midBurst()
	m.pass()
	logged := len(leader.Log())
	r.sb.Kubectl(r, "delete", crds).Must(r)
	if *unhurried {
		r.eventually("the leader has noticed", leader.says(logged, "no longer served"))
	}
	r.sb.Kubectl(r, "apply", "--server-side", crds).Must(r)
	r.eventually("the Queues and the PodGroups are back", r.load.apply)
}
