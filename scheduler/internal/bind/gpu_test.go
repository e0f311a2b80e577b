package bind

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodelock"
)

const (
	roundTrip   = time.Millisecond
	lockTimeout = 10 * time.Second
	outsideLock = "1990-01-02T15:04:05Z,other,pod"
)

// gpuRig is a pool of two on the nodes n1 and n2, on virtual time.
type gpuRig struct {
	*gpuServer
	pool     *Pool
	outcomes chan error
	// lag delays the watch.
	lag      time.Duration
	began    time.Time
	deciding context.Context
	shutDown context.CancelFunc
}

func startGPUs(t *testing.T, hold time.Duration) *gpuRig {
	r := &gpuRig{
		gpuServer: &gpuServer{nodes: map[string]*v1.Node{}, pods: map[string]*v1.Pod{}, requests: map[string]int{}, hold: hold},
		outcomes:  make(chan error, 100), began: time.Now(),
	}
	client := kubernetes.NewForConfigOrDie(&rest.Config{Transport: r.gpuServer, QPS: -1})
	nodes, guard, m := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), fence.Guard{Clock: clock.RealClock{}}, metrics.New(nil)
	locks := nodelock.New(nodelock.Options{
		Client: client.CoreV1().Nodes(), Nodes: corelisters.NewNodeLister(nodes),
		Lease: guard, Metrics: m, Random: rand.New(rand.NewPCG(1, 1)), Timeout: lockTimeout,
	})
	r.watch = func(node *v1.Node) {
		deliver := func() {
			_ = nodes.Update(node)
			locks.NodeChanged(node.Name, node)
		}
		if r.lag == 0 {
			deliver()
		} else {
			time.AfterFunc(r.lag, deliver)
		}
	}
	r.setNode("n1", nil)
	r.setNode("n2", nil)
	r.pool = NewPool(Options{
		Client: client, Lease: guard, Metrics: m, Size: 2, HasRoom: func() {},
		Locks: locks, Pods: corelisters.NewPodLister(cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)),
		Done: func(_ decision.Bind, err error) { r.outcomes <- err },
	})
	r.deciding, r.shutDown = context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.pool.Run(t.Context()) })
	t.Cleanup(func() {
		r.pool.Close()
		running.Wait()
		if len(r.unlocked) > 0 {
			t.Errorf("bound without the lock: %v", r.unlocked)
		}
	})
	return r
}

// place decides on n pods, named <node>-0 and so on.
func (r *gpuRig) place(node string, n int) (names []string) {
	for range n {
		p := pod.DeepCopy()
		r.do(func() {
			p.Name = fmt.Sprint(node, "-", len(r.pods))
			p.UID, p.ResourceVersion = types.UID(p.Name), r.next()
			r.pods[p.Name] = p.DeepCopy()
		})
		r.pool.Bind(r.deciding, decision.Bind{Pod: p, Node: node, ChargedQueue: "a", Cards: hami.Assignment{nil, {{Card: "GPU-a", Memory: 1024, Cores: 30}}}})
		names = append(names, p.Name)
	}
	return names
}

func (r *gpuRig) wantBound(t *testing.T, n int) {
	t.Helper()
	for range n {
		if err := <-r.outcomes; err != nil {
			t.Fatal(err)
		}
	}
}

func (r *gpuRig) lockOutside(node string) {
	r.setNode(node, map[string]string{hami.LockAnnotation: outsideLock})
}

func TestALineBindsInOrderWithOneLockWriteAPodAndNoGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Together the holds outlast the timeout, which is for a line that stands still.
		const pods, hold = 64, 300 * time.Millisecond
		r := startGPUs(t, hold)
		names := r.place("n1", pods)
		r.wantBound(t, pods)
		if took, want := time.Since(r.began), pods*(hold+2*roundTrip)-hold; took != want || !slices.Equal(r.bound, names) {
			t.Errorf("bound in %v, want %v, and in the order %v", took, want, r.bound)
		}
		if diff := cmp.Diff(map[string]int{patchNode: pods, postBinding: pods}, r.requests); diff != "" {
			t.Errorf("requests (-want +got):\n%s", diff)
		}
		const list, now = ";GPU-a,NVIDIA,1024,30:;", "946684800"
		first := r.pods[names[0]]
		if diff := cmp.Diff(map[string]string{
			"hami.io/vgpu-devices-to-allocate": list, "hami.io/vgpu-devices-allocated": list, "hami.io/vgpu-node": "n1",
			"hami.io/vgpu-time": now, "hami.io/bind-phase": "allocating", "hami.io/bind-time": now, "stencil.sh/charged-queue": "a",
		}, first.Annotations); diff != "" || first.Labels["hami.io/vgpu-node"] != "n1" {
			t.Errorf("labels %v, annotations (-want +got):\n%s", first.Labels, diff)
		}
	})
}

func TestAWatchThatLagsOrIsBrokenCostsNoWrite(t *testing.T) {
	for _, lag := range []time.Duration{50 * time.Millisecond, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			r := startGPUs(t, 20*time.Millisecond)
			r.lag = lag
			for range 5 { // The line is empty each time.
				r.place("n1", 1)
				r.wantBound(t, 1)
			}
			if r.requests[patchNode] != 5 {
				t.Errorf("with a lag of %v: %v", lag, r.requests)
			}
		})
	}
}

func TestAStuckNodeDelaysNoOtherAndKeepsItsLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startGPUs(t, 20*time.Millisecond)
		r.lockOutside("n1")
		r.place("n1", 20)
		synctest.Wait()
		if r.pool.Full() {
			t.Error("pods that wait fill the pool")
		}
		r.place("n2", 10)
		r.wantBound(t, 10)
		if took := time.Since(r.began); took > 10*(r.hold+2*roundTrip) {
			t.Errorf("the other node took %v", took)
		}
		time.Sleep(lockTimeout / 2)
		r.place("n1", 5)
		for range 25 {
			timeout, ok := errors.AsType[*nodelock.TimeoutError](<-r.outcomes)
			if took := time.Since(r.began); !ok || !r.pool.Locks.Stuck(timeout) || took < lockTimeout || took > lockTimeout+roundTrip {
				t.Fatalf("after %v: %v", took, timeout)
			}
		}
		if r.requests[patchNode] != 10 || r.requests[getNode] > 25 || r.nodes["n1"].Annotations[hami.LockAnnotation] != outsideLock {
			t.Errorf("requests %v, and the node has %v", r.requests, r.nodes["n1"].Annotations)
		}
		if r.pool.Locks.Stuck(&nodelock.TimeoutError{Node: "n1", Lock: "an earlier one"}) {
			t.Error("a lock that has changed counts as stuck")
		}
	})
}

func TestManyLinesThatStandStillDoNotFloodTheAPIServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const nodes, looksPerSecond = 500, 20
		r := startGPUs(t, 0)
		for i := range nodes {
			node := fmt.Sprint("busy", i)
			r.do(func() { r.lockOutside(node) })
			r.place(node, 1)
		}
		for range nodes {
			if _, ok := errors.AsType[*nodelock.TimeoutError](<-r.outcomes); !ok {
				t.Fatal("a pod did not time out")
			}
		}
		if reads, limit := r.requests[getNode], looksPerSecond*int(1+lockTimeout/time.Second); reads == 0 || reads > limit {
			t.Errorf("%d reads, want 1 to %d", reads, limit)
		}
	})
}

func TestAnOutsideHoldersReleaseWakesTheLineAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startGPUs(t, 0)
		r.lockOutside("n1")
		r.place("n1", 1)
		time.Sleep(3 * time.Second)
		r.do(func() { r.setNode("n1", nil) })
		r.wantBound(t, 1)
		if time.Since(r.began) != 3*time.Second+2*roundTrip {
			t.Errorf("bound after %v", time.Since(r.began))
		}
	})
}

func TestALockStaysOnlyIfItsPodIsBoundOrMayYetBe(t *testing.T) {
	var (
		heartbeat = fault{first: func(s *gpuServer) { s.setNode("n1", s.nodes["n1"].Annotations) }}
		edited    = fault{first: func(s *gpuServer) { s.pods["n1-0"].ResourceVersion = s.next() }}
		revoked   = fault{first: func(s *gpuServer) { edited.first(s); s.setNode("n1", nil) }}
		deleted   = fault{first: func(s *gpuServer) { delete(s.pods, "n1-0") }}
		recreated = fault{first: func(s *gpuServer) { s.pods["n1-0"].UID = "another" }}
		boundHere = fault{first: func(s *gpuServer) { s.pods["n1-0"].Spec.NodeName = "n1" }}
		overtaken = fault{first: func(s *gpuServer) {
			deleted.first(s)
			s.setNode("n1", map[string]string{hami.LockAnnotation: outsideLock})
		}}
		nodeGone  = fault{first: func(s *gpuServer) { delete(s.nodes, "n1") }}
		lost      = fault{}
		lostReply = fault{reply: reply{lands: true}}
		noEtcd    = fault{reply: reply{cause: etcdLost}}
		forbidden = fault{reply: reply{code: http.StatusForbidden}}
	)
	for name, tc := range map[string]struct {
		lock, binding         []fault
		wantBound, wantLocked bool
		wantWrites            int
	}{
		"a conflict on the node is tried again":       {lock: []fault{heartbeat}, wantBound: true, wantLocked: true, wantWrites: 2},
		"so is a lost request":                        {lock: []fault{lost}, wantBound: true, wantLocked: true, wantWrites: 2},
		"a lock whose reply was lost is found":        {lock: []fault{lostReply}, wantBound: true, wantLocked: true, wantWrites: 2},
		"a refusal of the lock is final":              {lock: []fault{forbidden}, wantWrites: 1},
		"so is a node that is gone":                   {lock: []fault{nodeGone}, wantWrites: 1},
		"a Binding whose reply was lost keeps it":     {binding: []fault{lostReply}, wantBound: true, wantLocked: true, wantWrites: 1},
		"a refused Binding gives it back":             {binding: []fault{forbidden}, wantWrites: 2},
		"unless an earlier one may yet land":          {binding: []fault{lost, forbidden}, wantBound: true, wantLocked: true, wantWrites: 1},
		"errors of etcd are no change of the pod":     {binding: []fault{noEtcd, noEtcd, noEtcd}, wantBound: true, wantLocked: true, wantWrites: 1},
		"a change voids a try that was lost":          {binding: []fault{lost, edited}, wantBound: true, wantLocked: true, wantWrites: 2},
		"a pod that changed takes it again":           {binding: []fault{edited}, wantBound: true, wantLocked: true, wantWrites: 2},
		"so does one whose lock was revoked":          {binding: []fault{revoked}, wantBound: true, wantLocked: true, wantWrites: 2},
		"a pod that keeps changing gives it back":     {binding: []fault{edited, edited, edited}, wantWrites: 4},
		"a deleted pod gives it back":                 {binding: []fault{deleted}, wantWrites: 2},
		"so does one that was replaced":               {binding: []fault{recreated}, wantWrites: 2},
		"but not a lock that is another's by then":    {binding: []fault{overtaken}, wantLocked: true, wantWrites: 1},
		"a pod that someone else bound here keeps it": {binding: []fault{boundHere}, wantBound: true, wantLocked: true, wantWrites: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := startGPUs(t, 0)
				r.faults = map[string][]fault{patchNode: tc.lock, postBinding: tc.binding}
				r.place("n1", 1)
				err := <-r.outcomes
				locked := r.nodes["n1"] != nil && r.nodes["n1"].Annotations[hami.LockAnnotation] != ""
				if (err == nil) != tc.wantBound || locked != tc.wantLocked || r.requests[patchNode] != tc.wantWrites {
					t.Errorf("got error %v, locked = %t, after %v", err, locked, r.requests)
				}
			})
		})
	}
}

func TestAPodThatIsDeletedLeavesTheLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startGPUs(t, time.Second)
		names := r.place("n1", 5)
		r.wantBound(t, 1)
		for _, name := range []string{names[3], names[1]} {
			r.pool.Abandon(types.UID(name))
			if !errors.Is(<-r.outcomes, errPodGone) {
				t.Errorf("%s did not leave", name)
			}
		}
		r.wantBound(t, 2)
		if !slices.Equal(r.bound, []string{names[0], names[2], names[4]}) || r.requests[patchNode] != 3 {
			t.Errorf("bound %v, after %v", r.bound, r.requests)
		}
	})
}

func TestShutdownEndsTheWaitsAndLeavesNoNeedlessLock(t *testing.T) {
	for name, tc := range map[string]struct {
		lock      []fault
		after     time.Duration
		wantBound int
	}{
		"a pod that is taking the lock is bound":  {after: roundTrip / 2, wantBound: 1},
		"a lock whose reply was lost is released": {lock: []fault{{reply: reply{lands: true}}}, after: 2 * roundTrip},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := startGPUs(t, 0)
				r.faults = map[string][]fault{patchNode: tc.lock}
				r.place("n1", 10)
				time.Sleep(tc.after)
				r.shutDown()
				r.pool.pending.Wait()
				_, locked := r.nodes["n1"].Annotations[hami.LockAnnotation]
				if took := time.Since(r.began) - tc.after; len(r.bound) != tc.wantBound || locked != (tc.wantBound > 0) || took > 2*roundTrip {
					t.Errorf("after %v: bound %v, locked = %t", took, r.bound, locked)
				}
			})
		})
	}
}
