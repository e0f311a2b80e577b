package nodeshard

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/internal/shard/assign"
)

// rig is a tracker with no API server. Its nodes have 100 CPUs, and start with batch.
type rig struct {
	*tracker
	clock *clocktesting.FakeClock
	syncs int
}

func newRig(t *testing.T, nodes int) *rig {
	r := &rig{clock: clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))}
	c := &controller{clock: r.clock, volcano: &mirror{}}
	c.Config.SetDefaults()
	r.tracker = &tracker{controller: c, books: newBooks(c.Config, r.clock, func() {}), planner: planner{seen: map[string]planned{}}}
	for name, cpu := range map[string]v1alpha1.UtilizationRange{"batch": {Max: new(int32(60))}, "agents": {Min: 70}} {
		obj := &v1alpha1.NodeShard{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       v1alpha1.NodeShardSpec{SchedulerName: name, Utilization: map[v1.ResourceName]v1alpha1.UtilizationRange{v1.ResourceCPU: cpu}},
		}
		asks, err := assign.ShardOf(obj)
		if err != nil {
			t.Fatal(err)
		}
		r.planner.seen[name] = planned{Object: shard.Object{NodeShard: obj}, asks: asks}
	}
	for i := range nodes {
		r.books.nodeChanged(nil, &v1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint(i), ResourceVersion: "1", Labels: map[string]string{v1alpha1.ShardLabel: "batch"},
				Annotations: map[string]string{v1alpha1.ShardRecordAnnotation: shard.Record{Owner: shard.Owner{Shard: "batch", Scheduler: "batch"}}.String()},
			},
			Status: v1.NodeStatus{Allocatable: v1.ResourceList{v1.ResourceCPU: resource.MustParse("100")}},
		})
	}
	r.sync(r.clock.Now())
	return r
}

// pass lets time go by, and syncs when that is due.
func (r *rig) pass(d time.Duration) {
	r.clock.Step(d)
	if due := r.syncDue(); !due.IsZero() && !r.clock.Now().Before(due) {
		r.sync(r.clock.Now())
		r.syncs++
	}
}

// edit changes a shard, and syncs.
func (r *rig) edit(name string, change func(*planned)) {
	s := r.planner.seen[name]
	change(&s)
	r.planner.seen[name] = s
	r.sync(r.clock.Now())
}

func podOn(node int, cpus int64) *v1.Pod {
	requests := v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI)}
	return &v1.Pod{Spec: v1.PodSpec{NodeName: fmt.Sprint(node), Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: requests}}}}}
}

func TestABurstIsOneSyncAndItsMovesAreCapped(t *testing.T) {
	r := newRig(t, 125)
	for i := range 10_000 {
		r.books.podChanged(nil, podOn(i/80, 1))
		r.pass(2 * time.Millisecond)
	}
	for _, want := range []struct {
		after         time.Duration
		syncs, moving int
	}{{5 * time.Second, 1, 60}, {59 * time.Second, 1, 60}, {time.Second, 2, 120}, {time.Minute, 3, 125}, {time.Hour, 3, 125}} {
		if r.pass(want.after); r.syncs != want.syncs || len(r.books.moving) != want.moving {
			t.Fatalf("got %d syncs and %d moves, want %+v", r.syncs, len(r.books.moving), want)
		}
	}
}

func TestOnlyACrossedThresholdCausesASync(t *testing.T) {
	r, small, large := newRig(t, 1), podOn(0, 40), podOn(0, 50)
	finished := large.DeepCopy()
	finished.Status.Phase = v1.PodSucceeded
	for i, step := range []struct {
		before, after *v1.Pod
		syncs         int
	}{{nil, small, 0}, {small, large, 0}, {large, finished, 0}, {finished, nil, 0}, {nil, small, 0}, {nil, large, 1}} {
		r.books.podChanged(step.before, step.after)
		if r.pass(time.Minute); r.syncs != step.syncs {
			t.Fatalf("step %d: %d syncs, want %d", i, r.syncs, step.syncs)
		}
	}
	if n := r.books.nodes["0"]; n.Requested[v1.ResourceCPU] != 90_000 || n.Owner != "agents" {
		t.Errorf("the node has %v requested, and goes to %q", n.Requested, n.Owner)
	}
}

func TestANodeThatClosesGetsAStandIn(t *testing.T) {
	tainted := func(key string, effect v1.TaintEffect) v1.NodeSpec {
		return v1.NodeSpec{Taints: []v1.Taint{{Key: key, Effect: effect}}}
	}
	for name, tc := range map[string]struct {
		spec v1.NodeSpec
		want string
	}{
		"cordoned":          {v1.NodeSpec{Unschedulable: true}, "agents"},
		"unreachable":       {tainted(v1.TaintNodeUnreachable, v1.TaintEffectNoExecute), "agents"},
		"a control plane":   {tainted("node-role.kubernetes.io/control-plane", v1.TaintEffectNoSchedule), "agents"},
		"only a preference": {tainted("node-role.kubernetes.io/control-plane", v1.TaintEffectPreferNoSchedule), "batch"},
		"dedicated":         {tainted("example.com/agents", v1.TaintEffectNoSchedule), "batch"},
	} {
		r := newRig(t, 2)
		r.edit("agents", func(s *planned) { s.asks.Min = 1 })
		before := r.books.nodes["0"].object
		after := before.DeepCopy()
		after.Spec = tc.spec
		r.books.nodeChanged(before, after)
		if r.pass(time.Second); r.books.nodes["1"].Owner != tc.want {
			t.Errorf("%s: the other node goes to %q, want %q", name, r.books.nodes["1"].Owner, tc.want)
		}
	}
}
