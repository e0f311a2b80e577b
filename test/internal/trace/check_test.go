package trace

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/kubelet"
)

func asks(milliCPU, memoryMiB, gpus int64, models ...string) Pod {
	return Pod{Resources: Resources{MilliCPU: milliCPU, MemoryMiB: memoryMiB, GPUs: gpus}, GPUMilli: 1000, Models: models}
}

func on(node string, request Pod) v1.Pod {
	pod := v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: request.Spec(Shared)}
	pod.Spec.NodeName = node
	return pod
}

func oneNode(form Form) []v1.Node {
	node := &v1.Node{}
	Node{Name: "n", Resources: asks(4000, 1024, 2).Resources, Model: "T4"}.Equip(node, form)
	kubelet.Register(node, metav1.Now())
	return []v1.Node{*node}
}

func TestTheFinalCheck(t *testing.T) {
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
			if diff := cmp.Diff(tc.want, Check(oneNode(Whole), tc.pods).Problems); diff != "" {
				t.Errorf("problems (-want +got):\n%s", diff)
			}
		})
	}
}

func TestTheFinalCheckOfSharedCards(t *testing.T) {
	part := func(node string, milli int64, cards string) v1.Pod {
		pod := on(node, Pod{Resources: Resources{GPUs: 1}, GPUMilli: milli})
		pod.Annotations = map[string]string{allocatedAnnotation: cards}
		return pod
	}
	first, second := part("n", 600, "GPU-n-0,NVIDIA,9600,60:;"), part("n", 600, "GPU-n-1,NVIDIA,9600,60:;")
	for want, last := range map[string]v1.Pod{
		"":                                   part("", 410, ""),
		"pod p waits, but would fit on n":    part("", 400, ""),
		"pod p overfills card GPU-n-0":       part("n", 410, "GPU-n-0,NVIDIA,6560,41:;"),
		"pod p has 0 cards, and asked for 1": part("n", 100, ""),
		`pod p was given "GPU-n-0,NVIDIA,1,10", and asked for 10% of cards of its node`: part("n", 100, "GPU-n-0,NVIDIA,1,10:;"),
	} {
		if got := strings.Join(Check(oneNode(Shared), []v1.Pod{first, second, last}).Problems, "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRowsAreAlikeIfTheirRequestsAre(t *testing.T) {
	whole, half := asks(1000, 512, 1), asks(1000, 512, 1)
	half.GPUMilli = 500
	if whole.Key(Whole) != half.Key(Whole) || whole.Key(Shared) == half.Key(Shared) {
		t.Error("half a GPU must count as a whole one unless GPUs are shared")
	}
	if whole.Key(Whole) == asks(1000, 512, 1, "T4").Key(Whole) || whole.Key(Whole) == asks(1000, 513, 1).Key(Whole) {
		t.Error("a model or a mebibyte must tell rows apart")
	}
}
