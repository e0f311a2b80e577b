package gangs

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler"
)

func succeeded(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodSucceeded && !terminating(pod) }

func ours(pod *v1.Pod) bool { return pod.Spec.SchedulerName == v1alpha1.DefaultSchedulerName }

// stays is true of a pod that holds room and is not on its way out.
func (w *world) stays(pod *v1.Pod) bool { return w.holdsRoom(pod) && !terminating(pod) }

func (m *machine) ran(group string) int {
	return len(m.of(group, running)) + len(m.of(group, succeeded))
}

func (m *machine) noteStarts() {
	ran, bound := map[string]int32{}, sets.New[string]()
	for _, pod := range m.pods {
		if running(pod) || succeeded(pod) {
			bound.Insert(appOf(pod))
			if !awaitsKubelet(pod) {
				ran[appOf(pod)]++
			}
		}
	}
	for _, name := range m.groups {
		if group := m.groupNamed(name); !bound.Has(name) {
			m.started.Delete(name)
		} else if group != nil && ran[name] >= group.Spec.MinMember {
			m.started.Insert(name)
			m.seemsStarted.Insert(name)
		}
	}
}

// readStarts is for a new scheduler, which has only the groups' status to go by.
func (m *machine) readStarts() {
	for _, name := range m.groups {
		if m.groupNamed(name).Status.Phase == v1alpha1.PodGroupRunning {
			m.seemsStarted.Insert(name)
		} else {
			m.started.Delete(name)
		}
	}
	m.noteStarts()
}

// writeStatuses makes the scheduler's writes, and does the status controller's work.
func (m *machine) writeStatuses() {
	m.flush()
	for _, name := range m.groups {
		switch recorded := m.groupNamed(name).Status.Phase == v1alpha1.PodGroupRunning; {
		case !recorded && m.started.Has(name):
			m.setPhase(name, v1alpha1.PodGroupRunning)
		case m.ran(name) == 0:
			m.seemsStarted.Delete(name)
			if recorded {
				m.setPhase(name, v1alpha1.PodGroupPending)
			}
		}
	}
}

func (m *machine) checkDecision(d scheduler.Decision) {
	switch {
	case m.indexOf(d.Pod.Name) < 0:
	case d.Node != "":
		m.checkCap(d.Pod, d.Node)
		m.cover("a member gets a device", hasOwnDevice(d.Pod) && m.groupNamed(appOf(d.Pod)) != nil)
		m.cover("a member gets a shared volume", d.Pod.Spec.Volumes != nil)
	case d.Reason == "GangTimeout":
		m.cover("a gang starts over", true)
		if m.started.Has(appOf(d.Pod)) {
			m.fatalf("%s had started, and was timed out", appOf(d.Pod))
		}
	case len(d.Victims) > 0:
		m.checkVictims(d)
		if slices.Contains(d.Rules, verdict.ByGuarantee) || slices.Contains(d.Rules, verdict.ByFairShare) {
			m.reclaims[appOf(d.Pod)]++
		}
	}
	m.cover(v1alpha1.ReasonReserved, d.Reason == v1alpha1.ReasonReserved)
	m.cover(v1alpha1.ReasonQueueHeld, d.Reason == v1alpha1.ReasonQueueHeld)
	m.cover("a queue above is full", strings.Contains(d.Message, "above it"))
	m.cover("a pool is full", strings.Contains(d.Message, " pool "))
}

func (m *machine) cover(what string, reached bool) {
	if reached {
		m.covered[what]++
	}
}

// mayLose reports whether an app is no gang, or goes whole, or keeps its minimum in members and in resources.
func (m *machine) mayLose(app string, victims []*v1.Pod) bool {
	group, gone := m.groupNamed(app), names(victims)
	left := m.of(app, func(pod *v1.Pod) bool { return m.stays(pod) && !slices.Contains(gone, pod.Name) })
	if group == nil || len(left) == 0 {
		return true
	}
	done := len(m.of(app, succeeded))
	return len(left)+done >= int(group.Spec.MinMember) && (done > 0 || amountsOf(group.Spec.MinResources).within(demandOf(left...)))
}

// comeToRest lets binds succeed and victims go, until nothing has happened for
// longer than any of the scheduler's waits but that of a reservation.
func (m *machine) comeToRest() {
	const rounds, calm = 60, 4
	m.note("coming to rest")
	m.fate, m.refuses = func(*v1.Pod) fate { return lands }, nil
	m.concludeBinds()
	m.admit(m.where(awaitsKubelet)...)
	for round, calmFor := 0, 0; calmFor < calm; round++ {
		if round == rounds {
			m.fatalf("evictions have not stopped after %d rounds", rounds)
		}
		before := m.progress()
		m.reap()
		m.wait(gangTimeout)
		m.writeStatuses()
		calmFor++
		if !slices.Equal(before, m.progress()) {
			calmFor = 0
		}
	}
	m.wait(time.Second)
	m.wait(time.Second)
	m.writeStatuses()
}

// progress changes with every bind and eviction, and as reservations come and go.
func (m *machine) progress() []string {
	var owners []string
	for _, r := range m.sim.Reservations() {
		owners = append(owners, r.Spec.Owner.Name)
	}
	slices.Sort(owners)
	return slices.Concat(names(m.where(running)), names(m.evicted), owners)
}

func (m *machine) checkAtRest() {
	for _, name := range m.groups {
		if pods := m.of(name, running); len(pods) > 0 && !m.seemsStarted.Has(name) {
			m.fatalf("%s never started, and %v are bound", name, names(pods))
		}
	}
	for _, pod := range m.where(func(pod *v1.Pod) bool { return ours(pod) && m.waits(pod) }) {
		d := m.told[pod.Name]
		if d.Reason == "" || d.Reason == v1.PodReasonSchedulerError || d.Reason == v1alpha1.ReasonClaimsPending || d.Nominated != "" {
			m.fatalf("%s waits at rest with reason %q and nomination %q", pod.Name, d.Reason, d.Nominated)
		}
		if d.Reason == v1alpha1.ReasonReserved && len(m.records) == 0 {
			m.fatalf("%s is told of a reservation, and there is none", pod.Name)
		}
	}
	m.checkReservations()
	m.checkRefusals()
	m.checkRestart()
}

// mayPause reports whether a pod's app has reclaimed so often that it may have to wait before it does again.
func (m *machine) mayPause(pod *v1.Pod) bool { return m.reclaims[appOf(pod)] >= 3 }

// checkRestart has a new scheduler take over, which must find nothing to do.
func (m *machine) checkRestart() {
	before, queues := names(m.where(running)), m.queuesOfPods()
	m.restart()
	m.readStarts()
	// A gang whose members came with their nodes, and name several queues, keeps its own only while one scheduler runs.
	// And a new one may find other room for a starving unit to wait for.
	starving := slices.ContainsFunc(m.records, func(r *v1alpha1.Reservation) bool { return r.Spec.Kind == v1alpha1.ReservationStarvation })
	// It also takes every gang that it finds on nodes for one that a closed or held queue has let in.
	closed := slices.ContainsFunc(m.pods, func(pod *v1.Pod) bool {
		reason := m.told[pod.Name].Reason
		return m.waits(pod) && (reason == v1alpha1.ReasonQueueClosed || reason == v1alpha1.ReasonQueueHeld) && m.groupNamed(appOf(pod)) != nil && m.ran(appOf(pod)) > 0
	})
	// And it knows of no pause for a unit that keeps losing the room that it reclaims.
	pausing := slices.ContainsFunc(m.pods, func(pod *v1.Pod) bool { return m.waits(pod) && m.mayPause(pod) })
	if starving || closed || pausing || !slices.Equal(queues, m.queuesOfPods()) {
		return
	}
	m.settle()
	if !slices.Equal(before, names(m.where(running))) {
		m.fatalf("a restart found work that the scheduler had slept through")
	}
}

func (m *machine) queuesOfPods() (queues []string) {
	for _, pod := range m.where(func(pod *v1.Pod) bool { return !podutil.IsPodTerminal(pod) }) {
		queues = append(queues, m.sim.Resolve(pod).Queue)
	}
	return queues
}

// checkReservations holds that room is collected only for a unit that would fit once the pods have ended that can.
func (m *machine) checkReservations() {
	for _, r := range m.records {
		m.cover(string(r.Spec.Kind), true)
		if r.Spec.Kind != v1alpha1.ReservationStarvation {
			continue
		}
		var members []*v1.Pod
		for _, room := range r.Spec.Rooms {
			members = append(members, m.where(func(pod *v1.Pod) bool { return slices.Contains(room.Pods, pod.Name) && m.waits(pod) })...)
		}
		drained := m.where(func(pod *v1.Pod) bool {
			// A borrower with a minRuntime goes when that has passed.
			queue := m.queueOf(pod)
			return m.holdsRoom(pod) && (pod.Spec.RestartPolicy != v1.RestartPolicyAlways || m.minRuntimeOf(queue) > 0 && queue != r.Spec.Queue)
		})
		if len(members) == 0 || !m.fits(members, drained, ended, nil) {
			m.fatalf("room is reserved for %s, which would not fit in it", r.Spec.Owner.Name)
		}
	}
}

// checkReservationsEnd holds that with no pod ending, no room stays idle for good.
func (m *machine) checkReservationsEnd() {
	m.note("running out the reservations")
	for range 60 {
		// Victims that always stayed past the timeout would be given up on, and others evicted, without end.
		if len(m.where(terminating)) > 0 {
			m.comeToRest()
		}
		m.wait(day + reservationTimeout)
		m.wait(starvationWait)
		if len(m.sim.Reservations()) == 0 {
			return
		}
	}
	m.fatalf("the reservation of %s never ends", m.sim.Reservations()[0].Spec.Owner.Name)
}
