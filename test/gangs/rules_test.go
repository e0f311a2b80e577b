package gangs

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// This file is the manual's rules on eviction, written apart from the scheduler's.

// guaranteedAt are the resources that the machine's guarantees name.
var guaranteedAt = []int{cpuAt, gpusAt}

// checkVictims holds each eviction to what an administrator has asked for.
func (m *machine) checkVictims(d scheduler.Decision) {
	if d.Pod.Spec.PreemptionPolicy != nil {
		m.fatalf("%s may not preempt", d.Pod.Name)
	}
	queue, hit := m.sim.Resolve(d.Pod).Queue, map[string][]*v1.Pod{}
	var victims []*v1.Pod
	for _, victim := range d.Victims {
		if i := m.indexOf(victim.Name); i >= 0 && !terminating(m.pods[i]) {
			victims, hit[appOf(victim)] = append(victims, m.pods[i]), append(hit[appOf(victim)], m.pods[i])
		}
	}
	for _, victim := range victims {
		rule := d.Rules[slices.IndexFunc(d.Victims, func(pod *v1.Pod) bool { return pod.Name == victim.Name })]
		m.cover(string(rule), true)
		allowed := m.outranks(queue, *d.Pod.Spec.Priority, victim)
		switch rule {
		case verdict.ByGuarantee:
			allowed = m.lends(queue, victim) && m.hasBorrowed(d.Pod, hit[appOf(victim)])
		case verdict.ByFairShare:
			allowed = m.lends(queue, victim) && m.sharingAllows(queue, *d.Pod.Spec.Priority, victim, victims)
		case verdict.ByPriority, verdict.ByGangTimeout:
		}
		if !allowed {
			m.fatalf("%s may not evict %s by the rule %q", d.Pod.Name, victim.Name, rule)
		}
	}
	for name, victims := range hit {
		if !m.mayLose(name, victims) && !m.isSplit(name) {
			m.fatalf("the evictions leave %s below its minimum", name)
		}
		m.cover("a gang is evicted whole", m.groupNamed(name) != nil && len(victims) > 1 && len(victims) == len(m.of(name, m.stays)))
	}
}

// isSplit reports whether a gang's members hold room in several queues.
func (m *machine) isSplit(app string) bool {
	queues := sets.New[string]()
	for _, pod := range m.of(app, m.holdsRoom) {
		queues.Insert(m.sim.Resolve(pod).Queue)
	}
	return len(queues) > 1
}

// outranks goes by the pods' own priorities: no queue of the machine lists a class.
func (m *machine) outranks(queue string, priority int32, victim *v1.Pod) bool {
	return (!ours(victim) || m.sim.Resolve(victim).Queue == queue) && *victim.Spec.Priority < priority
}

// lends reports whether a queue may reclaim a pod by any rule.
func (m *machine) lends(queue string, victim *v1.Pod) bool {
	from := m.sim.Resolve(victim).Queue
	if !ours(victim) || from == queue || !m.reclaimable(from) || m.queueNamed(queue).Spec.ReclaimPolicy == v1alpha1.ReclaimNever {
		return false
	}
	// A gang's time runs from its first member, which may be gone.
	least := ptr.Deref(m.queueNamed(from).Spec.MinRuntime, metav1.Duration{}).Duration
	return m.groupNamed(appOf(victim)) != nil || victim.Status.StartTime == nil || m.clock.now.Sub(victim.Status.StartTime.Time) >= least
}

func (m *machine) guaranteeOf(queue string) amounts {
	return amountsOf(m.queueNamed(queue).Spec.Guarantee)
}

// claimedBy is at least what a queue holds or has been promised.
func (m *machine) claimedBy(queue string) amounts {
	sum := demandOf(m.where(func(pod *v1.Pod) bool {
		return m.sim.Resolve(pod).Queue == queue && (m.stays(pod) || m.waits(pod) && cmp.Or(m.told[pod.Name].Nominated, pod.Status.NominatedNodeName) != "")
	})...)
	for _, name := range m.groups {
		if slices.ContainsFunc(m.of(name, func(*v1.Pod) bool { return true }), func(pod *v1.Pod) bool { return m.sim.Resolve(pod).Queue == queue }) {
			sum = sum.plus(amountsOf(m.groupNamed(name).Spec.MinResources))
		}
	}
	return sum
}

// hasBorrowed reports whether a job holds a resource of which its queue has more than it is guaranteed, and the taker's less.
func (m *machine) hasBorrowed(taker *v1.Pod, job []*v1.Pod) bool {
	queue := m.sim.Resolve(taker).Queue
	// The taker's own victims count for it until they are gone, and those that were chosen earlier may be.
	held := demandOf(slices.DeleteFunc(m.heldBy(queue), terminating)...)
	return slices.ContainsFunc(guaranteedAt, func(r int) bool {
		return held[r] < m.guaranteeOf(queue)[r] && slices.ContainsFunc(job, func(victim *v1.Pod) bool {
			from := m.sim.Resolve(victim).Queue
			return demandOf(victim)[r] > 0 && m.claimedBy(from)[r] > m.guaranteeOf(from)[r]
		})
	})
}

// sharingAllows reports whether anything but the shares themselves lets a queue take one of some victims by share.
func (m *machine) sharingAllows(queue string, priority int32, victim *v1.Pod, victims []*v1.Pod) bool {
	from := m.sim.Resolve(victim).Queue
	same := func(what func(*v1.Pod) string) []*v1.Pod {
		return slices.DeleteFunc(slices.Clone(victims), func(pod *v1.Pod) bool { return what(pod) != what(victim) })
	}
	left := m.claimedBy(from).minus(demandOf(same(func(pod *v1.Pod) string { return m.sim.Resolve(pod).Queue })...))
	budget := m.budgetOf(victim)
	return m.queueNamed(queue).Spec.ReclaimPolicy == v1alpha1.ReclaimFairShare && *victim.Spec.Priority <= priority &&
		(budget == nil || len(same(appOf)) <= int(budget.Status.DisruptionsAllowed)) &&
		!slices.ContainsFunc(guaranteedAt, func(r int) bool { return demandOf(victim)[r] > 0 && left[r] < m.guaranteeOf(from)[r] })
}

func (m *machine) budgetOf(pod *v1.Pod) *policyv1.PodDisruptionBudget {
	budget, _ := m.objects[keyOf(&policyv1.PodDisruptionBudget{ObjectMeta: named(appOf(pod))})].(*policyv1.PodDisruptionBudget)
	if budget == nil || budget.Namespace != pod.Namespace {
		return nil
	}
	return budget
}

// rankOf is the order in which a queue's guarantee and share go to its pods.
func rankOf(pod *v1.Pod) int64 {
	if pod.Labels[v1alpha1.PreemptibleLabel] == "false" {
		return int64(*pod.Spec.Priority) + 1<<32
	}
	return int64(*pod.Spec.Priority)
}

// leftWith returns what a victim's queue keeps of its rank and above.
func (m *machine) leftWith(victim *v1.Pod, victims []*v1.Pod) amounts {
	return demandOf(slices.DeleteFunc(m.heldBy(m.sim.Resolve(victim).Queue), func(pod *v1.Pod) bool {
		return slices.Contains(victims, pod) || rankOf(pod) < rankOf(victim)
	})...)
}

// mustReclaim reports whether one rule surely allows all of the victims, in a world at rest.
func (m *machine) mustReclaim(queue string, members, victims []*v1.Pod) bool {
	byApp := map[string][]*v1.Pod{}
	for _, victim := range victims {
		byApp[appOf(victim)] = append(byApp[appOf(victim)], victim)
	}
	for app, lost := range byApp {
		if !m.mayLose(app, lost) || !m.lends(queue, lost[0]) {
			return false
		}
	}
	with := demandOf(m.heldBy(queue)...).plus(demandOf(members...))
	byShare := func(victim *v1.Pod) bool {
		from, left, own := m.sim.Resolve(victim).Queue, m.leftWith(victim, victims), m.share(queue, with)
		return m.sharingAllows(queue, lowestOf(members), victim, victims) && m.guaranteeOf(from).within(left) &&
			own < m.share(from, demandOf(m.heldBy(from)...)) && own <= m.share(from, left)
	}
	// Where CPU is all that the members can lack, each victim that is needed is needed for that.
	byGuarantee := func(victim *v1.Pod) bool {
		return demandOf(members...).minus(amounts{podsAt: int64(len(members)) * 1000}) == amounts{cpuAt: demandOf(members...)[cpuAt]} &&
			with[cpuAt] <= m.guaranteeOf(queue)[cpuAt] &&
			m.leftWith(victim, victims)[cpuAt]+demandOf(victim)[cpuAt] > m.guaranteeOf(m.sim.Resolve(victim).Queue)[cpuAt]
	}
	all := func(holds func(*v1.Pod) bool) bool {
		return !slices.ContainsFunc(victims, func(victim *v1.Pod) bool { return !holds(victim) })
	}
	return members[0].Spec.Affinity == nil && (all(byShare) || all(byGuarantee))
}

func lowestOf(pods []*v1.Pod) int32 {
	return *slices.MinFunc(pods, func(a, b *v1.Pod) int { return cmp.Compare(*a.Spec.Priority, *b.Spec.Priority) }).Spec.Priority
}
