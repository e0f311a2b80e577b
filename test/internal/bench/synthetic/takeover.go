package synthetic

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// The shape of a cluster that is taken over.
const (
	VictimsPerNode   = 8
	VictimsPerBudget = 16

	wholeNode = slotsPerNode * slotMilliCPU
)

// Takeover is a full cluster, and one gang whose members each need a whole node.
type Takeover struct {
	// Reclaims has the gang take back its queue's guarantee. Otherwise it has a higher priority.
	Reclaims bool
	// Budgets gives the running pods disruption budgets that each allow one eviction.
	Budgets bool
	// VictimGang, if set, is the size of the gangs that the running pods form.
	VictimGang int
}

func (g *generator) addTakeover(w *Workload) {
	const taker, holder = "train", "hold"
	shape, victims := w.Spec.Takeover, len(w.Nodes)*VictimsPerNode
	inQueue := func(pod v1.PodTemplateSpec, queue string) v1.PodTemplateSpec {
		if shape.Reclaims {
			pod.Labels[v1alpha1.QueueLabel] = queue
		}
		return pod
	}
	inGang := func(pod v1.PodTemplateSpec, name string, size int, first bool) {
		if pod.Labels[v1alpha1.PodGroupLabel] = name; first {
			w.Groups = append(w.Groups, &v1alpha1.PodGroup{ObjectMeta: g.meta(Namespace, name), Spec: v1alpha1.PodGroupSpec{MinMember: int32(size)}})
		}
	}
	for i := range victims {
		app := fmt.Sprintf("low-%05d", i%(victims/VictimsPerBudget))
		pod := inQueue(podTemplate(app, requests(wholeNode/VictimsPerNode, 128)), holder)
		if size := shape.VictimGang; size > 0 {
			inGang(pod, fmt.Sprintf("victims-%05d", i/size), min(size, victims-i), i%size == 0)
		}
		if shape.Budgets && i < victims/VictimsPerBudget {
			w.Others = append(w.Others, &policyv1.PodDisruptionBudget{
				ObjectMeta: g.meta(Namespace, app),
				Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1)), Selector: fixture.Selector(appLabel, app)},
				Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1},
			})
		}
		w.Placed = append(w.Placed, running(g.pod(template{name: app, pod: pod}, fmt.Sprintf("low-%07d", i)), w.Nodes[i/VictimsPerNode]))
	}

	pod := inQueue(podTemplate(taker, requests(wholeNode, 128)), taker)
	inGang(pod, taker, w.Spec.Pods, true)
	if shape.Reclaims {
		half := v1.ResourceList{v1.ResourceCPU: *resource.NewMilliQuantity(int64(len(w.Nodes))*wholeNode/2, resource.DecimalSI)}
		for _, name := range []string{taker, holder} {
			w.Groups = append(w.Groups, &v1alpha1.Queue{ObjectMeta: g.meta("", name), Spec: v1alpha1.QueueSpec{Guarantee: half}})
		}
	} else {
		pod.Spec.Priority = new(int32(1000))
	}
	t := g.own(w, Job, Namespace, taker, pod, w.Spec.Pods)
	for i := range w.Spec.Pods {
		w.Pending = append(w.Pending, g.pod(t, fmt.Sprintf("pod-%07d", i)))
	}
}
