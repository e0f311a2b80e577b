package gangs

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// This file is the manual's rules on eviction, written apart from the scheduler's.

// guaranteedAt are the resources that the machine's guarantees name.
var guaranteedAt = []int{cpuAt, gpusAt, devicesAt}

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
		m.cover("a device is reclaimed", rule != verdict.ByPriority && hasOwnDevice(victim) && hasOwnDevice(d.Pod))
		m.cover("a sibling gives back", rule != verdict.ByPriority && len(m.apart(queue, m.queueOf(victim))) < len(m.upFrom(queue)))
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
	from := m.queueOf(victim)
	if !ours(victim) || !m.reclaimableBy(queue, from) || m.policyOf(queue) == v1alpha1.ReclaimNever {
		return false
	}
	// A gang's time runs from its first member, which may be gone.
	return m.groupNamed(appOf(victim)) != nil || victim.Status.StartTime == nil || m.clock.now.Sub(victim.Status.StartTime.Time) >= m.minRuntimeOf(from)
}

// claimedBy is at least what a queue holds or has been promised.
func (m *machine) claimedBy(queue, place string) amounts {
	sum := demandOf(m.where(func(pod *v1.Pod) bool {
		return m.isIn(m.queueOf(pod), queue) &&
			(m.stays(pod) && m.isAt(m.nodeOf(pod), place) || m.waits(pod) && cmp.Or(m.told[pod.Name].Nominated, pod.Status.NominatedNodeName) != "")
	})...)
	for _, name := range m.groups {
		if len(m.of(name, func(pod *v1.Pod) bool { return m.isIn(m.queueOf(pod), queue) })) > 0 {
			sum = sum.plus(amountsOf(m.groupNamed(name).Spec.MinResources))
		}
	}
	return sum
}

func all[T any](list []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(list, func(item T) bool { return !holds(item) })
}

// anyAmount tries each resource that may be guaranteed, in each place.
func anyAmount(holds func(r int, place string) bool) bool {
	return slices.ContainsFunc(guaranteedAt, func(r int) bool {
		return slices.ContainsFunc(places, func(place string) bool { return holds(r, place) })
	})
}

// hasBorrowed reports whether a job holds a resource of which, below the point where the paths
// part, all queues on its side have more than they are guaranteed, and one on the taker's has less.
func (m *machine) hasBorrowed(taker *v1.Pod, job []*v1.Pod) bool {
	queue := m.queueOf(taker)
	return slices.ContainsFunc(job, func(victim *v1.Pod) bool {
		from := m.queueOf(victim)
		return anyAmount(func(r int, place string) bool {
			// The taker's own victims count for it until they are gone, and those that were chosen earlier may be.
			// A guarantee in a pool also wins room under a cap above, wherever that is lent.
			underCap := place == anywhere && m.headroom(queue, anywhere, func(string) amounts { return amounts{} })[r] < unlimited[r]
			isOwed := func(level string) bool {
				return slices.ContainsFunc(places, func(at string) bool {
					return (at == place || underCap) && demandOf(slices.DeleteFunc(m.heldBy(level, at), terminating)...)[r] < m.guaranteeOf(level, at)[r]
				})
			}
			borrowed := demandOf(victim)[r] > 0 && m.isAt(m.nodeOf(victim), place) && slices.ContainsFunc(m.apart(queue, from), isOwed) &&
				all(m.apart(from, queue), func(level string) bool { return m.claimedBy(level, place)[r] > m.guaranteeOf(level, place)[r] })
			m.cover("a pool is taken back", borrowed && place != anywhere)
			return borrowed
		})
	})
}

// sharingAllows reports whether anything but the shares themselves lets a queue take one of some victims by share.
func (m *machine) sharingAllows(queue string, priority int32, victim *v1.Pod, victims []*v1.Pod) bool {
	same := func(what func(*v1.Pod) string, place string) []*v1.Pod {
		return slices.DeleteFunc(slices.Clone(victims), func(pod *v1.Pod) bool { return what(pod) != what(victim) || !m.isAt(m.nodeOf(pod), place) })
	}
	keepsGuarantee := func(level string) bool {
		return !anyAmount(func(r int, place string) bool {
			return demandOf(victim)[r] > 0 && m.isAt(m.nodeOf(victim), place) &&
				m.claimedBy(level, place)[r]-demandOf(same(m.queueOf, place)...)[r] < m.guaranteeOf(level, place)[r]
		})
	}
	budget := m.budgetOf(victim)
	return m.policyOf(queue) == v1alpha1.ReclaimFairShare && *victim.Spec.Priority <= priority &&
		(budget == nil || len(same(appOf, anywhere)) <= int(budget.Status.DisruptionsAllowed)) && all(m.apart(m.queueOf(victim), queue), keepsGuarantee)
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

// leftWith returns what a queue on a victim's way up keeps. Of the victim's own, that is its rank and above.
func (m *machine) leftWith(level, place string, victim *v1.Pod, victims []*v1.Pod) amounts {
	return demandOf(slices.DeleteFunc(m.heldBy(level, place), func(pod *v1.Pod) bool {
		return slices.Contains(victims, pod) || m.queueOf(pod) == m.queueOf(victim) && rankOf(pod) < rankOf(victim)
	})...)
}

// keptFrom is leftWith for a share. That does not count on pods that the victim's replacement could preempt.
func (m *machine) keptFrom(level, place string, victim *v1.Pod, victims []*v1.Pod) amounts {
	exposed := m.where(func(pod *v1.Pod) bool {
		return m.queueOf(pod) == m.queueOf(victim) && *pod.Spec.Priority < *victim.Spec.Priority
	})
	return m.leftWith(level, place, victim, slices.Concat(victims, exposed))
}

// A recall is some members of a queue that would start in the room of some victims, in a world at rest.
type recall struct {
	*machine
	queue            string
	members, victims []*v1.Pod
}

// isLent reports whether nothing but the amounts could protect the victims.
func (r recall) isLent() bool {
	byApp := map[string][]*v1.Pod{}
	for _, victim := range r.victims {
		byApp[appOf(victim)] = append(byApp[appOf(victim)], victim)
	}
	for app, lost := range byApp {
		if !r.mayLose(app, lost) || !r.lends(r.queue, lost[0]) {
			return false
		}
	}
	return r.members[0].Spec.Affinity == nil
}

func (r recall) with(level, place string) amounts {
	return demandOf(r.heldBy(level, place)...).plus(demandOf(r.members...))
}

// byShare reports whether the shares surely allow all of the victims.
func (r recall) byShare() bool {
	return all(r.victims, func(victim *v1.Pod) bool {
		own, theirs := r.apart(r.queue, r.queueOf(victim)), r.apart(r.queueOf(victim), r.queue)
		if len(theirs) == 0 || !r.sharingAllows(r.queue, lowestOf(r.members), victim, r.victims) {
			return false
		}
		keepsGuarantee := func(level string) bool {
			return all(places, func(place string) bool {
				return r.guaranteeOf(level, place).within(r.keptFrom(level, place, victim, r.victims))
			})
		}
		side, rival := own[len(own)-1], theirs[len(theirs)-1]
		share := r.share(side, r.with(side, anywhere))
		return all(theirs, keepsGuarantee) &&
			share < r.share(rival, demandOf(r.heldBy(rival, anywhere)...)) && share <= r.share(rival, r.keptFrom(rival, anywhere, victim, r.victims))
	})
}

// byGuarantee reports whether that of a resource in a place surely allows all of the victims, if each is needed for that resource.
func (r recall) byGuarantee(resource int, place string) bool {
	// Room under a cap on all nodes is won only from what is beyond the guarantees on all nodes.
	capped := r.headroom(r.queue, anywhere, func(level string) amounts { return r.with(level, anywhere) })[resource] < 0
	return all(r.victims, func(victim *v1.Pod) bool {
		from, node := r.queueOf(victim), r.nodeOf(victim)
		isOwed := func(level string) bool {
			inPools := r.guaranteeOf(level, "x").plus(r.guaranteeOf(level, "y"))
			return r.with(level, place)[resource] <= r.guaranteeOf(level, place)[resource] &&
				(!capped || place == anywhere || r.with(level, anywhere)[resource] <= inPools[resource])
		}
		// What a guarantee in a pool covers is not borrowed, under any name.
		isBeyond := func(level string) bool {
			return all(places, func(at string) bool {
				return !r.isAt(node, at) || at == anywhere && place != anywhere && !capped || r.leftWith(level, at, victim, r.victims)[resource]+demandOf(victim)[resource] > r.guaranteeOf(level, at)[resource]
			})
		}
		return demandOf(victim)[resource] > 0 && (r.isAt(node, place) || capped) && slices.ContainsFunc(r.apart(r.queue, from), isOwed) && all(r.apart(from, r.queue), isBeyond)
	})
}

// succeeds reports whether one rule surely allows the victims, and the members would start. The pods that they outrank go too.
func (r recall) succeeds(u unit, outranked []*v1.Pod) bool {
	if !r.isLent() {
		return false
	}
	gone, demand := slices.Concat(outranked, r.victims), demandOf(r.members...)
	if r.byShare() && r.starts(u, r.members, gone, evicted, anywhere) {
		return true
	}
	onlyCPU := demand == amounts{cpuAt: demand[cpuAt], podsAt: demand[podsAt]}
	return slices.ContainsFunc(places, func(place string) bool {
		return onlyCPU && r.byGuarantee(cpuAt, place) && r.starts(u, r.members, gone, evicted, place) ||
			demand[devicesAt] > 0 && r.byGuarantee(devicesAt, place) && r.starts(u, r.members, r.victims, forDevices, place)
	})
}

func lowestOf(pods []*v1.Pod) int32 {
	return *slices.MinFunc(pods, func(a, b *v1.Pod) int { return cmp.Compare(*a.Spec.Priority, *b.Spec.Priority) }).Spec.Priority
}
