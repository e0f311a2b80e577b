package cluster

import (
	"reflect"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"pgregory.net/rapid"
)

func TestATotalIsUpstreams(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rarely := func(what string) bool { return rapid.IntRange(0, 7).Draw(t, what) == 7 }
		list := func() v1.ResourceList {
			amounts := v1.ResourceList{}
			for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage, "example.com/widget"} {
				if !rarely("left out") {
					amounts[name] = resource.MustParse(rapid.SampledFrom([]string{"0", "1500u", "1", "3Gi"}).Draw(t, "amount"))
				}
			}
			return amounts
		}
		pod := &v1.Pod{}
		for _, name := range []string{"a", "b", "c"}[:rapid.IntRange(1, 3).Draw(t, "containers")] {
			c := v1.Container{Name: name, Resources: v1.ResourceRequirements{Requests: list()}}
			containers, statuses := &pod.Spec.Containers, &pod.Status.ContainerStatuses
			if rapid.Bool().Draw(t, "init") {
				containers, statuses = &pod.Spec.InitContainers, &pod.Status.InitContainerStatuses
			}
			if rapid.Bool().Draw(t, "sidecar") {
				c.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
			}
			if *containers = append(*containers, c); rarely("resized") {
				*statuses = append(*statuses, v1.ContainerStatus{Name: name, AllocatedResources: list()})
			}
		}
		if rarely("overhead") {
			pod.Spec.Overhead = list()
		}
		if rarely("pod-level") {
			pod.Spec.Resources = &v1.ResourceRequirements{Requests: list()}
		}
		if rarely("infeasible") {
			pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodResizePending, Reason: v1.PodReasonInfeasible}}
		}
		if got, want := totalOf(pod), (&framework.PodInfo{Pod: pod}).CalculateResource(); !reflect.DeepEqual(got, want) {
			t.Errorf("the total is %+v with %+v, want %+v with %+v", got, got.Resource, want, want.Resource)
		}
	})
}
