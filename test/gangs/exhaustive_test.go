package gangs

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// This file checks the scheduler's refusals against a search that tries everything, and shares no code with it.

// maxReclaimable bounds the pods of other queues among which every subset is tried.
const maxReclaimable = 8

// unit is waiting pods of which some number have to be placed at once.
type unit struct {
	verdict.Resolution
	pods []*v1.Pod
	need int
}

// checkRefusals is for a world at rest.
func (m *machine) checkRefusals() {
	for _, u := range m.waitingUnits() {
		reason := m.told[u.pods[0].Name].Reason
		// What work that is not reclaimed may hold beside a guarantee has tests of its own.
		firm := slices.ContainsFunc(m.upFrom(u.Queue), m.isFirm) || slices.ContainsFunc(u.pods, func(pod *v1.Pod) bool { return pod.Labels[v1alpha1.PreemptibleLabel] != "" })
		if reason != unschedulable && reason != v1alpha1.ReasonQueueFull || firm && m.anyGuarantee() {
			continue
		}
		if m.anyChoice(u, func(members []*v1.Pod) bool { return m.starts(u, members, nil, evicted, anywhere) }) {
			m.fatalf("%v were told %s, and %d of them fit", names(u.pods), reason, u.need)
		}
		m.cover("a gang does not fit", u.need > 1)
		if len(m.records) == 0 && u.pods[0].Spec.PreemptionPolicy == nil {
			m.checkNoEvictionHelps(u)
		}
	}
}

func (m *machine) anyGuarantee() bool {
	return slices.ContainsFunc(slices.Concat(m.queues, m.departments), func(name string) bool {
		return m.queueNamed(name) != nil && anyAmount(func(r int, place string) bool { return m.guaranteeOf(name, place)[r] > 0 })
	})
}

// waitingUnits leaves out the gangs that have yet to find their minResources.
func (m *machine) waitingUnits() (units []unit) {
	seen := sets.New[string]()
	for _, pod := range m.where(func(pod *v1.Pod) bool { return ours(pod) && m.waits(pod) }) {
		app, u := appOf(pod), unit{m.sim.Resolve(pod), []*v1.Pod{pod}, 1}
		if group := m.groupNamed(app); group != nil {
			if need := int(group.Spec.MinMember) - m.ran(app); need > 0 {
				if seen.Has(app) || group.Spec.MinResources != nil && m.ran(app) == 0 {
					continue
				}
				u.pods, u.need = m.of(app, m.waits), need
			}
		}
		seen.Insert(app)
		units = append(units, u)
	}
	return units
}

func (m *machine) checkNoEvictionHelps(u unit) {
	var outranked, others []*v1.Pod
	for _, pod := range m.where(m.holdsRoom) {
		switch queue := m.sim.Resolve(pod).Queue; {
		case m.outranks(u.Queue, lowestOf(u.pods), pod):
			outranked = append(outranked, pod)
		case ours(pod) && m.reclaimableBy(u.Queue, queue):
			others = append(others, pod)
		}
	}
	// More victims never hurt, and all that are outranked may go together, but for members whose gang has others that are not.
	outranked = slices.DeleteFunc(slices.Clone(outranked), func(pod *v1.Pod) bool {
		app := appOf(pod)
		return m.groupNamed(app) != nil && (app == appOf(u.pods[0]) || slices.ContainsFunc(m.of(app, m.holdsRoom), func(member *v1.Pod) bool { return !slices.Contains(outranked, member) }))
	})
	if m.anyChoice(u, func(members []*v1.Pod) bool { return m.starts(u, members, outranked, evicted, anywhere) }) {
		m.fatalf("%v wait, and would fit by preempting among %v", names(u.pods), names(outranked))
	}
	m.cover("no eviction would help", len(outranked)+len(others) > 0)
	if len(others) > maxReclaimable || m.mayPause(u.pods[0]) {
		return
	}
	m.anyChoice(u, func(members []*v1.Pod) bool {
		if !m.starts(u, members, slices.Concat(outranked, others), ended, anywhere) {
			return false
		}
		for victims := range subsets(others) {
			if len(victims) > 0 && (recall{m, u.Queue, members, victims}).succeeds(u, outranked) {
				m.fatalf("%v wait, and would fit by reclaiming %v", names(members), names(victims))
			}
		}
		m.cover("no reclaim would help", true)
		return false
	})
}

func (m *machine) share(queue string, held amounts) (share float64) {
	var capacity amounts
	for _, node := range m.allNodes() {
		capacity = capacity.plus(m.capacityOf(node))
	}
	for i := range capacity {
		if capacity[i] > 0 {
			share = max(share, float64(held[i])/float64(capacity[i]))
		}
	}
	return share / float64(m.queueNamed(queue).Spec.Weight)
}

func subsets(pods []*v1.Pod) iter.Seq[[]*v1.Pod] {
	return func(yield func([]*v1.Pod) bool) {
		for mask := range 1 << len(pods) {
			var subset []*v1.Pod
			for i, pod := range pods {
				if mask&(1<<i) != 0 {
					subset = append(subset, pod)
				}
			}
			if !yield(subset) {
				return
			}
		}
	}
}

func (m *machine) anyChoice(u unit, works func(members []*v1.Pod) bool) bool {
	for members := range subsets(u.pods) {
		if len(members) == u.need && works(members) {
			return true
		}
	}
	return false
}

// starts reports whether members fit under their queue's caps and on the nodes of a place, with some pods gone.
func (m *machine) starts(u unit, members, gone []*v1.Pod, how departure, within string) bool {
	quota := map[string]amounts{}
	for _, place := range places {
		if place != anywhere && within != anywhere && place != within {
			quota[place] = amounts{}
			continue
		}
		quota[place] = m.headroom(u.Queue, place, func(level string) (held amounts) {
			for _, pod := range m.heldBy(level, place) {
				if held = held.plus(demandOf(pod)); slices.Contains(gone, pod) {
					held = held.minus(how.frees(pod))
				}
			}
			return held.plus(m.reservedIn(level, place, appOf(members[0])))
		})
	}
	return demandOf(members...).within(quota[anywhere]) && m.fits(members, gone, how, quota)
}

// reservedIn adds up the minResources that are kept for the gangs of a queue, but for one.
func (m *machine) reservedIn(queue, place, except string) (sum amounts) {
	for _, r := range m.records {
		if r.Spec.Kind != v1alpha1.ReservationMinResources || !m.isIn(r.Spec.Queue, queue) || r.Spec.Owner.Name == except {
			continue
		}
		for _, room := range r.Spec.Rooms {
			if m.isAt(room.Node, place) {
				sum = sum.plus(amountsOf(room.Resources))
			}
		}
	}
	return sum
}

// fits tries every node for each of some pods of one app. They may take no more of a place than quota says, if it names that.
func (m *machine) fits(members, gone []*v1.Pod, how departure, quota map[string]amounts) bool {
	app, nodes := appOf(members[0]), m.allNodes()
	affinity, group := ptr.Deref(members[0].Spec.Affinity, v1.Affinity{}), m.groupNamed(app)
	apart, oneZone := affinity.PodAntiAffinity != nil, affinity.PodAffinity != nil || group != nil && group.Spec.TopologyKey != ""

	var taken []*v1.Node
	for _, pod := range m.of(app, func(pod *v1.Pod) bool { return m.holdsRoom(pod) && !slices.Contains(gone, pod) }) {
		taken = append(taken, m.node(m.nodeOf(pod)))
	}
	free := make([]amounts, len(nodes))
	for i, node := range nodes {
		free[i] = m.free(node, gone, how)
	}
	left := map[string]amounts{"x": unlimited, "y": unlimited}
	maps.Copy(left, quota)
	var place func(members []*v1.Pod, taken []*v1.Node) bool
	place = func(members []*v1.Pod, taken []*v1.Node) bool {
		if len(members) == 0 {
			return true
		}
		demand := demandOf(members[0])
		for i, node := range nodes {
			zone := node.Labels[v1.LabelTopologyZone]
			elsewhere := len(taken) > 0 && taken[0].Labels[v1.LabelTopologyZone] != zone
			if !demand.within(free[i].atMost(left[zone])) || apart && slices.Contains(taken, node) || oneZone && elsewhere {
				continue
			}
			free[i], left[zone] = free[i].minus(demand), left[zone].minus(demand)
			if place(members[1:], append(taken, node)) {
				return true
			}
			free[i], left[zone] = free[i].plus(demand), left[zone].plus(demand)
		}
		return false
	}
	return place(members, taken)
}

// departure is how pods come to be gone.
type departure int

const (
	ended departure = iota
	// evicted does not count on their devices: as in kube-scheduler, priority wins none.
	evicted
	// forDevices counts on nothing else.
	forDevices
)

func (how departure) frees(pod *v1.Pod) amounts {
	demand := demandOf(pod)
	switch devices := (amounts{devicesAt: demand[devicesAt]}); how {
	case evicted:
		return demand.minus(devices)
	case forDevices:
		return devices
	default:
		return demand
	}
}

func (w *world) free(node *v1.Node, gone []*v1.Pod, how departure) amounts {
	free := w.capacityOf(node)
	for _, pod := range w.pods {
		if how != ended && w.waits(pod) && w.provided[pod.Name] == node.Name {
			free = free.minus(amounts{devicesAt: demandOf(pod)[devicesAt]})
		}
		if w.nodeOf(pod) != node.Name || !w.holdsRoom(pod) {
			continue
		}
		if free = free.minus(demandOf(pod)); slices.Contains(gone, pod) {
			free = free.plus(how.frees(pod))
		}
	}
	return free
}

func (w *world) allNodes() (nodes []*v1.Node) {
	for _, obj := range w.objects {
		if node, ok := obj.(*v1.Node); ok {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b *v1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}
