package scheduler

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/shard"
)

func TestASimulationKeepsToItsShard(t *testing.T) {
	sim, err := NewSimulation(t.Context(), SimulationOptions{})
	if err != nil {
		t.Fatal(err)
	}
	room := v1.ResourceList{v1.ResourceCPU: resource.MustParse("1"), v1.ResourcePods: resource.MustParse("9")}
	node := func(name, owner string) *v1.Node {
		return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.ShardLabel: owner}}, Status: v1.NodeStatus{Allocatable: room}}
	}
	pod := func(name, node string, priority int32) *v1.Pod {
		return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)}, Spec: v1.PodSpec{
			SchedulerName: v1alpha1.DefaultSchedulerName, NodeName: node, Priority: &priority,
			Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: room[v1.ResourceCPU]}}}},
		}}
	}
	shardOf := func(name, scheduler string) *v1alpha1.NodeShard {
		return &v1alpha1.NodeShard{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.NodeShardSpec{SchedulerName: scheduler}}
	}
	after := func(change func(runtime.Object) error, objects ...runtime.Object) Decision {
		t.Helper()
		for _, obj := range objects {
			if err := change(obj); err != nil {
				t.Fatal(err)
			}
		}
		d, ok := sim.Next()
		if !ok {
			t.Fatal("nothing is decided")
		}
		return d
	}

	d := after(sim.Apply, node("ours", "a"), node("theirs", "b"), shardOf("a", v1alpha1.DefaultSchedulerName), shardOf("b", "other"),
		pod("low", "ours", 0), pod("high", "", 1))
	if d.Nominated != "ours" || !strings.Contains(d.Message, "would fit but belong to another shard") {
		t.Fatalf("want it to preempt in its own shard, got %+v", d)
	}
	if d := after(sim.Apply, node("ours", "b")); d.Nominated != "" || d.Node != "" {
		t.Fatalf("want it to give up the room on a node that has left, got %+v", d)
	}
	if d := after(sim.Delete, shardOf("a", ""), shardOf("b", "")); d.Node != "theirs" {
		t.Fatalf("with no shard want the free node, got %+v", d)
	}
}

func TestAnotherInstancesNominationLapsesOnOurNode(t *testing.T) {
	cpu := v1.ResourceList{v1.ResourceCPU: resource.MustParse("1")}
	unowned := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node"},
		Status:     v1.NodeStatus{Allocatable: v1.ResourceList{v1.ResourceCPU: cpu[v1.ResourceCPU], v1.ResourcePods: resource.MustParse("9")}},
	}
	ours := unowned.DeepCopy()
	ours.Labels = map[string]string{v1alpha1.ShardLabel: "a"}
	ours.Annotations = map[string]string{
		v1alpha1.ShardRecordAnnotation: shard.Record{Owner: shard.Owner{Shard: "a", Scheduler: v1alpha1.DefaultSchedulerName}}.String(),
	}
	pod := func(scheduler, nominated string) *v1.Pod {
		return &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: scheduler, UID: types.UID(scheduler)},
			Spec:       v1.PodSpec{SchedulerName: scheduler, Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: cpu}}}},
			Status:     v1.PodStatus{NominatedNodeName: nominated},
		}
	}
	peers, nominee, waiting := sets.New("peer"), pod("peer", "node"), pod(v1alpha1.DefaultSchedulerName, "")

	for name, tc := range map[string]struct {
		events []any
		want   string
	}{
		"the node comes last":           {[]any{peers, unowned, nominee, waiting, ours}, "node"},
		"the nomination comes last":     {[]any{peers, ours, nominee, waiting}, "node"},
		"the instance is known last":    {[]any{ours, nominee, waiting, peers}, "node"},
		"it holds on an unowned node":   {[]any{peers, unowned, nominee, waiting}, ""},
		"kube-scheduler's always holds": {[]any{peers, ours, pod(v1.DefaultSchedulerName, "node"), waiting}, ""},
	} {
		sim, err := NewSimulation(t.Context(), SimulationOptions{})
		if err != nil {
			t.Fatal(err)
		}
		var last Decision
		for _, event := range tc.events {
			if names, ok := event.(sets.Set[string]); ok {
				sim.state.SetInstances(names)
			} else if err := sim.Apply(event.(runtime.Object)); err != nil {
				t.Fatal(err)
			}
			if d, ok := sim.Next(); ok {
				last = d
			}
		}
		if last.Pod == nil || last.Node != tc.want {
			t.Errorf("%s: got %+v, want node %q", name, last, tc.want)
		}
	}
}
