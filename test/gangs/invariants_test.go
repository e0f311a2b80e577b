package gangs

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler"
)

func succeeded(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodSucceeded && !terminating(pod) }

// recordStarts does the status controller's work.
func (m *machine) recordStarts() {
	for _, name := range m.groups {
		group := m.groupNamed(name)
		ran := len(m.of(name, running)) + len(m.of(name, succeeded))
		switch started := group.Status.Phase == v1alpha1.PodGroupRunning; {
		case !started && ran >= int(group.Spec.MinMember):
			m.setPhase(name, v1alpha1.PodGroupRunning)
		case started && ran == 0:
			m.setPhase(name, v1alpha1.PodGroupPending)
		}
	}
}

func (m *machine) checkDecision(d scheduler.Decision) {
	if d.Node == "" && len(d.Victims) == 0 {
		return
	}
	m.recordStarts()
	if d.Node != "" {
		m.checkCap(d.Pod)
	}
	gone, hit := sets.New(names(d.Victims)...), sets.New[string]()
	for _, victim := range d.Victims {
		if i := m.indexOf(victim.Name); i >= 0 && !terminating(m.pods[i]) {
			hit.Insert(appOf(victim))
		}
	}
	for name := range hit {
		group := m.groupNamed(name)
		if group == nil {
			continue
		}
		left := m.of(name, func(pod *v1.Pod) bool { return m.holdsRoom(pod) && !terminating(pod) && !gone.Has(pod.Name) })
		if len(left) > 0 && len(left)+len(m.of(name, succeeded)) < int(group.Spec.MinMember) {
			m.fatalf("the evictions leave %s below its minimum, with %v", name, names(left))
		}
		if d.Reason == "GangTimeout" && group.Status.Phase == v1alpha1.PodGroupRunning {
			m.fatalf("%s had started, and was timed out", name)
		}
	}
}

// checkCap is for each placement, since a cap that is lowered evicts nobody.
func (m *machine) checkCap(placed *v1.Pod) {
	name := placed.Labels[v1alpha1.QueueLabel]
	queue, _ := m.objects[keyOf(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}})].(*v1alpha1.Queue)
	if queue == nil || queue.Spec.Capability == nil {
		return
	}
	held := m.where(func(pod *v1.Pod) bool {
		return pod.Name == placed.Name || pod.Labels[v1alpha1.QueueLabel] == name && m.holdsRoom(pod)
	})
	if requested(held, v1.ResourceCPU) > queue.Spec.Capability.Cpu().MilliValue() {
		m.fatalf("queue %s is over its cap with %v", name, names(held))
	}
}

// comeToRest lets binds succeed and victims go, until nothing has happened for
// longer than any of the scheduler's waits.
func (m *machine) comeToRest() {
	const rounds, calm = 40, 4
	m.note("coming to rest")
	m.fate = func(*v1.Pod) fate { return lands }
	m.concludeBinds()
	for round, calmFor := 0, 0; calmFor < calm; round++ {
		if round == rounds {
			m.fatalf("evictions have not stopped after %d rounds", rounds)
		}
		before := m.progress()
		m.reap()
		m.wait(gangTimeout)
		m.recordStarts()
		if calmFor++; !slices.Equal(before, m.progress()) {
			calmFor = 0
		}
	}
}

// progress changes with every bind and eviction.
func (m *machine) progress() []string { return names(m.where(running)) }

func (m *machine) checkAtRest() {
	for _, name := range m.groups {
		group, pods := m.groupNamed(name), m.of(name, running)
		if len(pods) > 0 && group.Status.Phase != v1alpha1.PodGroupRunning {
			m.fatalf("%s never started, and %v are bound", name, names(pods))
		}
	}
	for _, pod := range m.where(m.waits) {
		if d := m.told[pod.Name]; d.Reason == "" || d.Reason == v1.PodReasonSchedulerError || d.Nominated != "" {
			m.fatalf("%s waits at rest with reason %q and nomination %q", pod.Name, d.Reason, d.Nominated)
		}
	}
	if m.reserves {
		return // A restart forgets the reservation, so others may take its room.
	}
	before := m.progress()
	m.restart()
	if m.settle(); !slices.Equal(before, m.progress()) {
		m.fatalf("a restart found work that the scheduler had slept through")
	}
}
