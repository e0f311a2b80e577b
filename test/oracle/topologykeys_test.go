package oracle

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const manyKeys = 70

func oddKey(i int) string { return fmt.Sprint("example.com/k", i) }

// spreadsOver adds a soft constraint for each of the odd keys in a range.
func spreadsOver(from, to int) fixture.PodOption {
	return func(pod *v1.Pod) {
		for i := from; i < to; i++ {
			pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, v1.TopologySpreadConstraint{
				MaxSkew: 1, TopologyKey: oddKey(i), WhenUnsatisfiable: v1.ScheduleAnyway, LabelSelector: fixture.Selector("app", "x"),
			})
		}
	}
}

func shunsEveryPodByEachOddKey(pod *v1.Pod) {
	terms := &v1.PodAntiAffinity{}
	for i := range manyKeys {
		terms.PreferredDuringSchedulingIgnoredDuringExecution = append(terms.PreferredDuringSchedulingIgnoredDuringExecution,
			v1.WeightedPodAffinityTerm{Weight: 1, PodAffinityTerm: v1.PodAffinityTerm{TopologyKey: oddKey(i), LabelSelector: &metav1.LabelSelector{}}})
	}
	fixture.Affinity(pod).PodAntiAffinity = terms
}

func TestAnyNumberOfTopologyKeysLeavesAPodWaitingLikeAnyOther(t *testing.T) {
	tooLarge := fixture.CPU("1000")
	var oneKeyEach []object
	for i := range manyKeys {
		oneKeyEach = append(oneKeyEach, pod(fmt.Sprint("big-", i), tooLarge, spreadsOver(i, i+1)))
	}
	for name, test := range map[string]struct {
		pods    []object
		waiting int
	}{
		"one pod names them all":   {[]object{pod("big", tooLarge, spreadsOver(0, manyKeys))}, 1},
		"each pod names one":       {oneKeyEach, manyKeys},
		"a running pod names them": {[]object{pod("odd", fixture.On("n"), shunsEveryPodByEachOddKey), pod("big", tooLarge)}, 1},
	} {
		for _, labels := range []int{0, manyKeys} {
			t.Run(fmt.Sprintf("%s and the node has %d", name, labels), func(t *testing.T) {
				node := fixture.Node("n")
				for i := range labels {
					node.Labels[oddKey(i)] = "a"
				}
				s := newScenario(t, node)
				for _, p := range test.pods {
					s.apply(p.DeepCopyObject().(object))
				}
				s.expectCounts(map[string]int{"waits": test.waiting})
			})
		}
	}
}

func TestATopologyKeyCountsFromWhenANodeFirstHasIt(t *testing.T) {
	s := newScenario(t, nodes(2)...)
	s.apply(pod("odd", fixture.On("n0"), shunsEveryPodByEachOddKey), running("heavy", "n1", "2", 0))
	s.apply(replicas("web", 2)...)
	s.expect("web-0 on n0", "web-1 on n0")
	update(s.cluster, s.node("n0"), fixture.NodeLabel(oddKey(0), "a"))
	s.apply(pod("late"))
	s.expect("late on n1")
}
