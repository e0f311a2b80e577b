package synthetic

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

const (
	accelerator         = "example.com/accelerator"
	acceleratorsPerNode = 8
)

// addDraining gives a tenth of the nodes accelerators, of which a pod with a deadline has one. Each starving gang needs all those of ten nodes.
func (g *generator) addDraining(w *Workload) {
	wanting := func(name string, count int64) v1.PodTemplateSpec {
		wants := requests(100, 128)
		wants[accelerator] = *resource.NewQuantity(count, resource.DecimalSI)
		pod := podTemplate(name, wants)
		pod.Spec.Containers[0].Resources.Limits = v1.ResourceList{accelerator: wants[accelerator]}
		return pod
	}
	block := w.Nodes[:max(WaitingGangSize, len(w.Nodes)/10)]
	blockers := g.own(w, Job, Namespace, "blocker", wanting("blocker", 1), len(block))
	for i, node := range block {
		node.Status.Allocatable[accelerator] = *resource.NewQuantity(acceleratorsPerNode, resource.DecimalSI)
		pod := g.pod(blockers, fmt.Sprint("blocker-", i))
		pod.Spec.ActiveDeadlineSeconds = new(1800 + g.random.Int64N(3600))
		w.Placed = append(w.Placed, Bound(pod, node.Name))
	}
	for i := range w.Spec.StarvingGangs {
		name, tenant := fmt.Sprintf("starving-%04d", i), fmt.Sprintf("tenant-%03d", i/GangsPerQueue)
		pod := wanting(name, acceleratorsPerNode)
		pod.Labels[v1alpha1.PodGroupLabel] = name
		t := g.own(w, Job, tenant, name, pod, WaitingGangSize)
		for member := range WaitingGangSize {
			w.Waiting = append(w.Waiting, g.pod(t, fmt.Sprintf("%s-%d", name, member)))
		}
		w.Groups = append(w.Groups, &v1alpha1.PodGroup{ObjectMeta: g.meta(tenant, name), Spec: v1alpha1.PodGroupSpec{MinMember: WaitingGangSize}})
	}
}
