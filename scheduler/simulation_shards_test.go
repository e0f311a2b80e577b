package scheduler

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func TestASimulationKeepsToItsShard(t *testing.T) {
	sim, err := NewSimulation(t.Context(), SimulationOptions{})
	if err != nil {
		t.Fatal(err)
	}
	room := v1.ResourceList{v1.ResourceCPU: resource.MustParse("1"), v1.ResourcePods: resource.MustParse("9")}
	node := func(name, shard string) *v1.Node {
		return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.ShardLabel: shard}}, Status: v1.NodeStatus{Allocatable: room}}
	}
	pod := func(name, node string, priority int32) *v1.Pod {
		return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)}, Spec: v1.PodSpec{
			SchedulerName: v1alpha1.DefaultSchedulerName, NodeName: node, Priority: &priority,
			Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: room[v1.ResourceCPU]}}}},
		}}
	}
	shard := func(name, scheduler string) *v1alpha1.NodeShard {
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

	d := after(sim.Apply, node("ours", "a"), node("theirs", "b"), shard("a", v1alpha1.DefaultSchedulerName), shard("b", "other"),
		pod("low", "ours", 0), pod("high", "", 1))
	if d.Nominated != "ours" || !strings.Contains(d.Message, "would fit but belong to another shard") {
		t.Fatalf("want it to preempt in its own shard, got %+v", d)
	}
	if d := after(sim.Apply, node("ours", "b")); d.Nominated != "" || d.Node != "" {
		t.Fatalf("want it to give up the room on a node that has left, got %+v", d)
	}
	if d := after(sim.Delete, shard("a", ""), shard("b", "")); d.Node != "theirs" {
		t.Fatalf("with no shard want the free node, got %+v", d)
	}
}
