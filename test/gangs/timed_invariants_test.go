package gangs

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// rounding covers the whole seconds of records and grace periods, and the time that attempts take.
const rounding = 2 * time.Second

func gpusOf(pods ...*v1.Pod) int { return int(demandOf(pods...)[gpusAt] / 1000) }

func queueLabel(pod *v1.Pod) string { return pod.Labels[v1alpha1.QueueLabel] }

func isPreemptible(pod *v1.Pod) bool { return pod.Labels[v1alpha1.PreemptibleLabel] == "true" }

func (m *timedMachine) yields(annotations map[string]string, r *v1alpha1.Reservation) bool {
	name := r.Name
	if i := m.indexOf(r.Spec.Owner.Name); i >= 0 { // A lone pod goes by its controller.
		name = string(m.pods[i].OwnerReferences[0].UID)
	}
	return slices.Contains(strings.Split(annotations[v1alpha1.BackfillForAnnotation], ","), name)
}

// reservedOn counts a reservation's GPUs on a node, or with "" on all.
func reservedOn(r *v1alpha1.Reservation, node string) (count int) {
	for _, room := range r.Spec.Rooms {
		if amount := room.Resources[fixture.GPU]; node == "" || room.Node == node && !r.Spec.QuotaOnly {
			count += int(amount.Value())
		}
	}
	return count
}

func (m *timedMachine) starving() []*v1alpha1.Reservation {
	return slices.DeleteFunc(m.sim.Reservations(), func(r *v1alpha1.Reservation) bool { return r.Spec.Kind != v1alpha1.ReservationStarvation })
}

// goneBy returns when a pod's deadlines as they stand will have stopped it, if it runs or starts now, or zero.
func (m *timedMachine) goneBy(pod *v1.Pod) time.Time {
	start := m.clock.now
	if pod.Status.StartTime != nil {
		start = pod.Status.StartTime.Time
	}
	gone := killedAt(pod, start)
	if deadline := m.jobDeadline(pod); !deadline.IsZero() {
		gone = instant.Earliest(gone, deadline.Add(graceOf(pod)))
	}
	return gone
}

// leavesWithin reports whether a running pod is sure to be gone that soon.
func (m *timedMachine) leavesWithin(pod *v1.Pod, d time.Duration) bool {
	gone := instant.Earliest(m.goneBy(pod), untilOf(pod))
	if terminating(pod) {
		gone = instant.Earliest(gone, pod.DeletionTimestamp.Time)
	}
	return !gone.IsZero() && gone.Sub(m.clock.now) <= d
}

// hasRoom reports whether the owner of a reservation would fit on its nodes and under its cap, beside the pods that stay and other reservations.
func (m *timedMachine) hasRoom(r *v1alpha1.Reservation, stays func(*v1.Pod) bool, beside ...*v1alpha1.Reservation) bool {
	pods := m.where(func(pod *v1.Pod) bool { return m.holdsRoom(pod) && stays(pod) })
	charged, onNode := reservedOn(r, ""), map[string]int{}
	for _, pod := range pods {
		if onNode[m.nodeOf(pod)] += gpusOf(pod); queueLabel(pod) == r.Spec.Queue {
			charged += gpusOf(pod)
		}
	}
	for _, other := range beside {
		for _, node := range m.allNodes() {
			onNode[node.Name] += reservedOn(other, node.Name)
		}
		if other.Spec.Queue == r.Spec.Queue {
			charged += reservedOn(other, "")
		}
	}
	full := func(room v1alpha1.ReservedRoom) bool {
		wanted := room.Resources[fixture.GPU]
		return onNode[room.Node]+int(wanted.Value()) > 8
	}
	return !slices.ContainsFunc(r.Spec.Rooms, full) && (m.caps[r.Spec.Queue] == 0 || charged <= m.caps[r.Spec.Queue])
}

func (m *timedMachine) checkTimedDecision(d scheduler.Decision) {
	switch {
	case m.indexOf(d.Pod.Name) < 0:
	case d.Node != "":
		queue := queueLabel(d.Pod)
		held := m.where(func(pod *v1.Pod) bool { return m.holdsRoom(pod) && queueLabel(pod) == queue })
		if limit := m.caps[queue]; limit > 0 && gpusOf(held...)+gpusOf(d.Pod) > limit {
			m.fatalf("%s takes queue %s past its cap", d.Pod.Name, queue)
		}
		for _, r := range m.starving() {
			m.checkTerms(d, r)
		}
	case d.Reason == recalled:
		m.checkRecall(m.pods[m.indexOf(d.Pod.Name)], d.MaxGrace)
	case len(d.Victims) > 0 && d.Reason != "GangTimeout":
		m.fatalf("%v are evicted, and no rule allows that", names(d.Victims))
	}
}

// checkTerms holds that a pod takes a reservation's room only on terms that have it gone by the start.
func (m *timedMachine) checkTerms(d scheduler.Decision, r *v1alpha1.Reservation) {
	pod, isGang := d.Pod, m.groupNamed(appOf(d.Pod)) != nil
	until, _ := time.Parse(time.RFC3339, d.Annotations[v1alpha1.BackfillUntilAnnotation])
	if !until.IsZero() && (m.goneBy(pod).IsZero() || m.goneBy(pod).After(until.Add(rounding))) || m.yields(d.Annotations, r) && !isPreemptible(pod) {
		m.fatalf("%s cannot keep to the terms %v", pod.Name, d.Annotations)
	}
	m.cover("backfill by a deadline", !until.IsZero())
	m.cover("backfill as preemptible", m.yields(d.Annotations, r))
	if !until.IsZero() || m.yields(d.Annotations, r) {
		m.cover("a gang backfills", isGang)
		m.cover("backfill of quota alone", r.Spec.QuotaOnly && r.Spec.Queue == queueLabel(pod))
	}
	if m.mayGoBefore(pod, r) || m.yields(d.Annotations, r) || !until.IsZero() && (r.Spec.Start == nil || !until.After(r.Spec.Start.Add(rounding))) {
		return
	}
	// A node must have the reserved room beside all its pods, and a cap beside those that are sure to stay.
	neighbours := m.where(func(other *v1.Pod) bool { return m.holdsRoom(other) && m.nodeOf(other) == d.Node })
	if reserved := reservedOn(r, d.Node); reserved > 0 && gpusOf(neighbours...)+gpusOf(pod)+reserved > 8 {
		m.fatalf("%s takes the room of %s with the terms %v", pod.Name, r.Spec.Owner.Name, d.Annotations)
	}
	if limit := m.caps[r.Spec.Queue]; limit > 0 && r.Spec.Queue == queueLabel(pod) && gpusOf(pod)+reservedOn(r, "") > limit {
		m.fatalf("%s takes the quota of %s with the terms %v", pod.Name, r.Spec.Owner.Name, d.Annotations)
	}
}

// mayGoBefore reports whether a pod could be one that need not heed a reservation: it starves too, or its gang runs short and has not backfilled.
func (m *timedMachine) mayGoBefore(pod *v1.Pod, r *v1alpha1.Reservation) bool {
	since := m.submitted[appOf(pod)]
	starves := m.clock.now.Sub(since) >= m.config.StarvationWait.Duration
	if starves && (queueLabel(pod) != r.Spec.Queue || !since.After(r.Spec.Since.Add(rounding))) {
		return true
	}
	members := m.of(appOf(pod), func(other *v1.Pod) bool { return !m.waits(other) })
	return m.groupNamed(appOf(pod)) != nil && len(members) > 0 && !slices.ContainsFunc(members, func(other *v1.Pod) bool {
		return running(other) && (!untilOf(other).IsZero() || other.Annotations[v1alpha1.BackfillForAnnotation] != "")
	})
}

// checkRecall holds that a backfilled pod is evicted only if it would outlive its terms, or an owner to which it or its gang yields is due.
func (m *timedMachine) checkRecall(pod *v1.Pod, maxGrace time.Duration) {
	if until := untilOf(pod); !until.IsZero() && until.Sub(m.clock.now) <= graceOf(pod) && (m.goneBy(pod).After(until) || !m.clock.now.Before(until)) {
		m.cover("an overstay is evicted", true)
		return
	}
	together := []*v1.Pod{pod}
	if m.groupNamed(appOf(pod)) != nil {
		together = m.of(appOf(pod), m.holdsRoom)
	}
	for _, r := range m.starving() {
		dueIn := func(d time.Duration) bool {
			return m.hasRoom(r, func(other *v1.Pod) bool { return !m.yields(other.Annotations, r) && !m.leavesWithin(other, d) })
		}
		if isPreemptible(pod) && maxGrace <= recallGrace && dueIn(recallGrace+rounding) &&
			slices.ContainsFunc(together, func(member *v1.Pod) bool { return m.yields(member.Annotations, r) }) {
			m.cover("a recall before a firm start", !dueIn(0))
			m.cover("a recall after the last blocker", dueIn(0))
			m.cover("a gang is recalled", len(together) > 1)
			return
		}
	}
	m.fatalf("%s is evicted, though it is within its terms and no owner is due", pod.Name)
}

func (m *timedMachine) checkTimedRest() {
	if due := m.sim.Deadline(); m.clock.tick > 0 && !due.IsZero() && due.Sub(m.clock.now) < rounding {
		return // An attempt may have given way.
	}
	all := m.sim.Reservations()
	for _, pod := range m.where(m.holdsRoom) {
		if until := untilOf(pod); !until.IsZero() && m.clock.now.After(until.Add(rounding)) {
			m.fatalf("%s had to be gone by %s", pod.Name, until)
		}
		guess, err := time.ParseDuration(pod.Annotations[v1alpha1.ExpectedRuntimeAnnotation])
		m.cover("a guess is outlived", err == nil && len(all) > 0 && m.clock.now.Sub(pod.Status.StartTime.Time) > guess)
	}
	for i, r := range all {
		if r.Spec.Kind == v1alpha1.ReservationStarvation {
			m.checkNotDelayed(r, slices.Concat(all[:i], all[i+1:]))
		}
	}
	for _, pod := range m.where(func(pod *v1.Pod) bool { return m.waits(pod) && m.groupNamed(appOf(pod)) == nil }) {
		m.checkCannotStart(pod, all)
	}
}

// checkNotDelayed holds that when all else is about to be out of an owner's way, so are the pods that yield to it.
func (m *timedMachine) checkNotDelayed(r *v1alpha1.Reservation, others []*v1alpha1.Reservation) {
	stays := func(pod *v1.Pod) bool { return !m.leavesWithin(pod, recallGrace+rounding) }
	// Where several pods could give up the quota, only those that are gone are sure to be the ones that it has waited for.
	inTheWay := func(pod *v1.Pod) bool {
		return !m.yields(pod.Annotations, r) && (m.caps[r.Spec.Queue] > 0 || reservedOn(r, m.nodeOf(pod)) < 8 || !m.leavesWithin(pod, recallGrace-rounding))
	}
	if m.hasRoom(r, inTheWay, others...) && !m.hasRoom(r, stays) {
		m.fatalf("preemptible pods delay %s", r.Spec.Owner.Name)
	}
}

// checkCannotStart holds that a lone pod does not wait beside room that is free, or that it may backfill.
func (m *timedMachine) checkCannotStart(pod *v1.Pod, all []*v1alpha1.Reservation) {
	blocking := slices.DeleteFunc(slices.Clone(all), func(r *v1alpha1.Reservation) bool {
		gone, start := m.goneBy(pod), r.Spec.Start
		return start != nil && (!gone.IsZero() && gone.Add(rounding).Before(start.Time) || isPreemptible(pod) && start.Sub(m.clock.now) > recallGrace+rounding)
	})
	for _, node := range m.allNodes() {
		asks := &v1alpha1.Reservation{Spec: v1alpha1.ReservationSpec{
			Queue: queueLabel(pod), Rooms: []v1alpha1.ReservedRoom{{Node: node.Name, Resources: pod.Spec.Containers[0].Resources.Requests}},
		}}
		if m.hasRoom(asks, func(*v1.Pod) bool { return true }, blocking...) {
			m.fatalf("%s waits, and could run on %s", pod.Name, node.Name)
		}
	}
}
