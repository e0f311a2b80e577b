package replay

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/kubelet"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

func asks(milliCPU, memoryMiB, gpus int64, models ...string) trace.Pod {
	return trace.Pod{Resources: trace.Resources{MilliCPU: milliCPU, MemoryMiB: memoryMiB, GPUs: gpus}, Models: models}
}

func on(node string, request trace.Pod) v1.Pod {
	pod := v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: deployment("d", request).Spec.Template.Spec}
	pod.Spec.NodeName = node
	return pod
}

func TestTheFinalCheck(t *testing.T) {
	node := nodeObjects([]trace.Node{{Name: "n", Resources: asks(4000, 1024, 2).Resources, Model: "T4"}})[0]
	kubelet.Register(node, metav1.Now())
	var fullOfPods []v1.Pod
	for range kubelet.MaxPods {
		fullOfPods = append(fullOfPods, on("n", asks(0, 0, 0)))
	}
	for name, tc := range map[string]struct {
		pods []v1.Pod
		want []string
	}{
		"accepts a node that is exactly full": {
			pods: []v1.Pod{on("n", asks(1000, 24, 1)), on("n", asks(3000, 1000, 1, "A10", "T4"))},
		},
		"accepts pods that wait for any one resource or for another model": {
			pods: []v1.Pod{on("", asks(4001, 0, 0)), on("", asks(0, 1025, 0)), on("", asks(0, 0, 3)), on("", asks(0, 0, 1, "A10"))},
		},
		"accepts a pod that waits for a node with fewer pods": {
			pods: append(fullOfPods, on("", asks(0, 0, 0))),
		},
		"finds a thousandth of a CPU and a GPU too many": {
			pods: []v1.Pod{on("n", asks(4000, 0, 2)), on("n", asks(1, 0, 1))},
			want: []string{"node n is overfull: 4001m of 4 cpu", "node n is overfull: 3 of 2 nvidia.com/gpu"},
		},
		"finds a waiting pod that fits exactly": {
			pods: []v1.Pod{on("", asks(3000, 1000, 1, "T4")), on("n", asks(1000, 24, 1))},
			want: []string{"pod p waits, but would fit on n"},
		},
		"finds a pod on the wrong model": {
			pods: []v1.Pod{on("n", asks(0, 0, 1, "A10"))},
			want: []string{"pod p is bound to n, which its node affinity excludes"},
		},
		"finds a pod on no node": {
			pods: []v1.Pod{on("gone", asks(0, 0, 0))},
			want: []string{"pod p is bound to gone, which does not exist"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, check([]v1.Node{*node}, tc.pods).problems); diff != "" {
				t.Errorf("problems (-want +got):\n%s", diff)
			}
		})
	}
}

func TestPodsWithEqualRequestsBecomeOneWorkload(t *testing.T) {
	half := asks(1000, 512, 1)
	half.GPUMilli = 500
	var got []string
	for _, d := range workloads([]trace.Pod{asks(1000, 512, 1), asks(1000, 512, 1, "T4"), half, asks(1000, 513, 0)}) {
		spec := d.Spec.Template.Spec
		gpus := spec.Containers[0].Resources.Requests[gpuResource]
		got = append(got, fmt.Sprintf("%d pods, %d GPUs, affinity %t", *d.Spec.Replicas, gpus.Value(), spec.Affinity != nil))
	}
	want := []string{"2 pods, 1 GPUs, affinity false", "1 pods, 1 GPUs, affinity true", "1 pods, 0 GPUs, affinity false"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("workloads (-want +got):\n%s", diff)
	}
}
