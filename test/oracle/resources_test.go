package oracle

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

func TestAPodNeedsWhatTheKubeletWouldCount(t *testing.T) {
	cpu := func(quantity string) v1.ResourceList {
		return v1.ResourceList{v1.ResourceCPU: resource.MustParse(quantity)}
	}
	initContainer := func(quantity string, policy *v1.ContainerRestartPolicy) fixture.PodOption {
		return func(pod *v1.Pod) {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, v1.Container{
				Name: fmt.Sprint("init-", len(pod.Spec.InitContainers)), Image: "example.com/init:1",
				RestartPolicy: policy, Resources: v1.ResourceRequirements{Requests: cpu(quantity)},
			})
		}
	}
	plain := func(quantity string) fixture.PodOption { return initContainer(quantity, nil) }
	sidecar := func(quantity string) fixture.PodOption {
		return initContainer(quantity, ptr.To(v1.ContainerRestartPolicyAlways))
	}
	overhead := func(pod *v1.Pod) { pod.Spec.Overhead = cpu("250m") }
	podLevel := func(pod *v1.Pod) { pod.Spec.Resources = &v1.ResourceRequirements{Requests: cpu("3")} }
	type options = []fixture.PodOption

	tests := map[string]struct {
		pod         options
		resource    v1.ResourceName
		enough, not string
	}{
		"the largest init container sets a floor":          {options{fixture.CPU("1"), plain("3"), plain("2")}, v1.ResourceCPU, "3", "2999m"},
		"a sidecar adds to the containers":                 {options{fixture.CPU("1"), sidecar("2")}, v1.ResourceCPU, "3", "2999m"},
		"a sidecar adds to the init containers after it":   {options{fixture.CPU("1"), sidecar("1"), plain("3")}, v1.ResourceCPU, "4", "3999m"},
		"a sidecar adds nothing to those before it":        {options{fixture.CPU("1"), plain("3"), sidecar("1")}, v1.ResourceCPU, "3", "2999m"},
		"overhead comes on top":                            {options{fixture.CPU("1"), plain("2"), overhead}, v1.ResourceCPU, "2250m", "2249m"},
		"pod-level requests stand in for the containers'":  {options{fixture.CPU("1"), podLevel}, v1.ResourceCPU, "3", "2999m"},
		"overhead comes on top of pod-level requests, too": {options{podLevel, overhead}, v1.ResourceCPU, "3250m", "3249m"},
		"extended resources count":                         {options{fixture.Requests(fixture.GPU, "2")}, fixture.GPU, "2", "1"},
		"huge pages count":                                 {options{fixture.CPU("1"), fixture.Requests(hugePages, "8Mi")}, hugePages, "8Mi", "6Mi"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			node := fixture.Node("n", fixture.Has(test.resource, test.not))
			s := newScenario(t, node, pod("first", test.pod...))
			s.expect("first waits")

			update(s.cluster, node, fixture.Has(test.resource, test.enough))
			s.expect("first on n")

			// It holds as much as it needed: not even the difference is left.
			crumb := resource.MustParse(test.enough)
			crumb.Sub(resource.MustParse(test.not))
			s.apply(pod("crumb", fixture.Requests(test.resource, crumb.String())))
			s.expect("crumb waits")
		})
	}
}

func TestAShrinkingPodKeepsItsRoomUntilItsStatusShowsLess(t *testing.T) {
	memory := func(quantity string) fixture.PodOption { return fixture.Requests(v1.ResourceMemory, quantity) }
	report := func(pod *v1.Pod) {
		resources := pod.Spec.Containers[0].Resources.DeepCopy()
		pod.Status.ContainerStatuses = []v1.ContainerStatus{{Name: "main", Resources: resources, AllocatedResources: resources.Requests}}
	}
	old := pod("old", fixture.On("n"), memory("16Gi"), report)
	s := newScenario(t, fixture.Node("n"), old)

	update(s.cluster, old, memory("8Gi"))
	s.apply(pod("new", memory("8Gi")))
	s.expect("new waits")

	update(s.cluster, old, report)
	s.expect("new on n")
}

func TestATerminatingPodCountsUntilItIsGoneOrFinished(t *testing.T) {
	for name, leave := range map[string]func(*scenario, *v1.Pod){
		"gone": func(s *scenario, pod *v1.Pod) { s.delete(pod) },
		"finished": func(s *scenario, pod *v1.Pod) {
			update(s.cluster, pod, func(pod *v1.Pod) { pod.Status.Phase = v1.PodFailed })
		},
	} {
		t.Run(name, func(t *testing.T) {
			has, wants := fixture.Has(fixture.GPU, "8"), fixture.Requests(fixture.GPU, "8")
			old := pod("old", fixture.On("a"), wants)
			s := newScenario(t, fixture.Node("a", has), fixture.Node("b", has), old)
			s.terminate(old)

			s.apply(pod("first", wants))
			s.expect("first on b")
			s.apply(pod("second", wants))
			s.expect("second waits")

			leave(s, old)
			s.expect("second on a")
		})
	}
}
