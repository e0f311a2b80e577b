package synthetic

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	native "k8s.io/api/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// The shape of the gangs that wait.
const (
	GangsPerQueue   = 10
	WaitingGangSize = 10
)

// addGangs makes a gang of each template's pods, all of which are its minimum.
func (g *generator) addGangs(w *Workload) {
	spec := w.Spec
	for i, pod := range w.Pending {
		name := pod.Labels[appLabel]
		if spec.Gangs == NativeGangs {
			pod.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: &name}
		} else {
			pod.Labels[v1alpha1.PodGroupLabel] = name
		}
		if i >= spec.Templates {
			continue
		}
		meta, size := g.meta(Namespace, name), int32(share(spec.Pods, spec.Templates, i))
		if spec.Gangs == NativeGangs {
			policy := native.PodGroupSchedulingPolicy{Gang: &native.GangSchedulingPolicy{MinCount: size}}
			w.Groups = append(w.Groups, &native.PodGroup{ObjectMeta: meta, Spec: native.PodGroupSpec{SchedulingPolicy: policy}})
		} else {
			w.Groups = append(w.Groups, &v1alpha1.PodGroup{ObjectMeta: meta, Spec: v1alpha1.PodGroupSpec{MinMember: size}})
		}
	}
}

// addWaitingGangs adds gangs that wait for one of three causes: members too large
// for any node, members that fit but not on the one node they ask to share, and
// their queue's cap.
func (g *generator) addWaitingGangs(w *Workload) {
	var queue *v1alpha1.Queue
	for i := range w.Spec.WaitingGangs {
		if i%GangsPerQueue == 0 {
			queue = &v1alpha1.Queue{ObjectMeta: g.meta("", fmt.Sprintf("queue-%03d", i/GangsPerQueue))}
			queue.Spec.Capability = requests(10_000_000, 10_000)
			w.Groups = append(w.Groups, queue)
		}
		name := fmt.Sprintf("stuck-%04d", i)
		group := &v1alpha1.PodGroup{ObjectMeta: g.meta(Namespace, name), Spec: v1alpha1.PodGroupSpec{MinMember: WaitingGangSize, Queue: queue.Name}}
		var wants v1.ResourceList
		switch i % 3 {
		case 0:
			wants = requests(500_000+int64(i), 128)
		case 1:
			wants, group.Spec.TopologyKey = requests(20_000+int64(i%1000), 128), v1.LabelHostname
		default:
			wants = requests(100+int64(i%1000), 2000)
		}
		pod := podTemplate(name, wants)
		pod.Labels[v1alpha1.PodGroupLabel] = name
		t := g.own(w, Job, Namespace, name, pod, WaitingGangSize)
		for member := range WaitingGangSize {
			w.Waiting = append(w.Waiting, g.pod(t, fmt.Sprintf("%s-%d", name, member)))
		}
		w.Groups = append(w.Groups, group)
	}
}

// Gangs says whether a workload's pods are in gangs, and of which API.
type Gangs int

// The choices of Gangs.
const (
	NoGangs Gangs = iota
	StencilGangs
	NativeGangs
)
