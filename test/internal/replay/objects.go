package replay

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/cluster"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

// The names that NVIDIA's device plugin and feature discovery use.
const (
	gpuResource v1.ResourceName = "nvidia.com/gpu"
	modelLabel  string          = "nvidia.com/gpu.product"
)

// nodeObjects gives the trace's nodes the sandbox's zones and labels.
func nodeObjects(nodes []trace.Node) []*v1.Node {
	objects := cluster.Nodes(len(nodes))
	for i, node := range nodes {
		objects[i].Name = node.Name
		objects[i].Status.Capacity = resourceList(node.Resources)
		if node.Model != "" {
			objects[i].Labels[modelLabel] = node.Model
		}
	}
	return objects
}

// workloads makes one Deployment of each set of pods with equal requests. A part
// of a GPU counts as a whole one.
func workloads(pods []trace.Pod) []*appsv1.Deployment {
	type request struct {
		trace.Resources
		models string
	}
	var deployments []*appsv1.Deployment
	byRequest := map[request]*appsv1.Deployment{}
	for _, pod := range pods {
		key := request{pod.Resources, strings.Join(pod.Models, "|")}
		if byRequest[key] == nil {
			byRequest[key] = deployment(fmt.Sprintf("workload-%04d", len(deployments)), pod)
			deployments = append(deployments, byRequest[key])
		}
		*byRequest[key].Spec.Replicas++
	}
	return deployments
}

func deployment(name string, pod trace.Pod) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	requests := resourceList(pod.Resources)
	spec := v1.PodSpec{Containers: []v1.Container{{
		Name:      "task",
		Image:     "registry.k8s.io/pause:3.10",
		Resources: v1.ResourceRequirements{Requests: requests, Limits: requests},
	}}}
	if len(pod.Models) > 0 {
		oneOfTheModels := v1.NodeSelectorRequirement{Key: modelLabel, Operator: v1.NodeSelectorOpIn, Values: pod.Models}
		spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
				NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{oneOfTheModels}}},
			},
		}}
	}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}
}

func resourceList(r trace.Resources) v1.ResourceList {
	list := v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(r.MilliCPU, resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(r.MemoryMiB<<20, resource.BinarySI),
	}
	if r.GPUs > 0 {
		list[gpuResource] = *resource.NewQuantity(r.GPUs, resource.DecimalSI)
	}
	return list
}
