package replay

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

// nodeObjects gives the trace's nodes the sandbox's zones and labels.
func nodeObjects(nodes []trace.Node, form trace.Form) []*v1.Node {
	objects := sandbox.Nodes(len(nodes))
	for i, node := range nodes {
		node.Equip(objects[i], form)
	}
	return objects
}

// workloads makes one Deployment of each set of pods with equal requests.
func workloads(pods []trace.Pod, form trace.Form) []*appsv1.Deployment {
	var deployments []*appsv1.Deployment
	byRequest := map[string]*appsv1.Deployment{}
	for _, pod := range pods {
		key := pod.Key(form)
		if byRequest[key] == nil {
			byRequest[key] = deployment(fmt.Sprintf("workload-%04d", len(deployments)), pod.Spec(form))
			deployments = append(deployments, byRequest[key])
		}
		*byRequest[key].Spec.Replicas++
	}
	return deployments
}

func deployment(name string, spec v1.PodSpec) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}
}
