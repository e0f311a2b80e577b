package gangs

import (
	"cmp"
	"iter"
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
		firm := !m.reclaimable(u.Queue) || slices.ContainsFunc(u.pods, func(pod *v1.Pod) bool { return pod.Labels[v1alpha1.PreemptibleLabel] != "" })
		if reason != unschedulable && reason != v1alpha1.ReasonQueueFull || firm && m.anyGuarantee() {
			continue
		}
		if m.anyChoice(u, func(members []*v1.Pod) bool { return m.starts(u, members, nil) }) {
			m.fatalf("%v were told %s, and %d of them fit", names(u.pods), reason, u.need)
		}
		m.cover("a gang does not fit", u.need > 1)
		if len(m.records) == 0 && u.pods[0].Spec.PreemptionPolicy == nil {
			m.checkNoEvictionHelps(u)
		}
	}
}

func (m *machine) anyGuarantee() bool {
	return slices.ContainsFunc(m.queues, func(name string) bool { return m.queueNamed(name) != nil && m.guaranteeOf(name) != amounts{} })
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
		case ours(pod) && queue != u.Queue && m.reclaimable(queue):
			others = append(others, pod)
		}
	}
	// More victims never hurt, and all that are outranked may go together, but for members whose gang has others that are not.
	outranked = slices.DeleteFunc(slices.Clone(outranked), func(pod *v1.Pod) bool {
		app := appOf(pod)
		return m.groupNamed(app) != nil && (app == appOf(u.pods[0]) || slices.ContainsFunc(m.of(app, m.holdsRoom), func(member *v1.Pod) bool { return !slices.Contains(outranked, member) }))
	})
	if m.anyChoice(u, func(members []*v1.Pod) bool { return m.starts(u, members, outranked) }) {
		m.fatalf("%v wait, and would fit by preempting among %v", names(u.pods), names(outranked))
	}
	m.cover("no eviction would help", len(outranked)+len(others) > 0)
	if len(others) > maxReclaimable {
		return
	}
	m.anyChoice(u, func(members []*v1.Pod) bool {
		if !m.starts(u, members, slices.Concat(outranked, others)) {
			return false
		}
		for victims := range subsets(others) {
			if len(victims) > 0 && m.mustReclaim(u.Queue, members, victims) && m.starts(u, members, slices.Concat(outranked, victims)) {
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
	for i := range devicesAt {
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

// starts reports whether members fit under their queue's cap and on the nodes, with some pods gone.
func (m *machine) starts(u unit, members, gone []*v1.Pod) bool {
	held := demandOf(slices.DeleteFunc(m.heldBy(u.Queue), func(pod *v1.Pod) bool { return slices.Contains(gone, pod) })...)
	for _, r := range m.records {
		if r.Spec.Kind == v1alpha1.ReservationMinResources && r.Spec.Queue == u.Queue && r.Spec.Owner.Name != appOf(members[0]) {
			for _, room := range r.Spec.Rooms {
				held = held.plus(amountsOf(room.Resources))
			}
		}
	}
	return demandOf(members...).within(m.headroom(u.Queue, held)) && m.fits(members, gone, evicted)
}

// fits tries every node for each of some pods of one app.
func (m *machine) fits(members, gone []*v1.Pod, how departure) bool {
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
	var place func(members []*v1.Pod, taken []*v1.Node) bool
	place = func(members []*v1.Pod, taken []*v1.Node) bool {
		if len(members) == 0 {
			return true
		}
		demand := demandOf(members[0])
		for i, node := range nodes {
			elsewhere := len(taken) > 0 && taken[0].Labels[v1.LabelTopologyZone] != node.Labels[v1.LabelTopologyZone]
			if !demand.within(free[i]) || apart && slices.Contains(taken, node) || oneZone && elsewhere {
				continue
			}
			free[i] = free[i].minus(demand)
			if place(members[1:], append(taken, node)) {
				return true
			}
			free[i] = free[i].plus(demand)
		}
		return false
	}
	return place(members, taken)
}

// departure is how pods come to be gone.
type departure bool

const (
	// evicted does not count on their devices: as in kube-scheduler, nobody is evicted for a device.
	evicted departure = true
	ended   departure = false
)

func (w *world) free(node *v1.Node, gone []*v1.Pod, how departure) amounts {
	free := w.capacityOf(node)
	for _, pod := range w.pods {
		if w.nodeOf(pod) == node.Name && w.holdsRoom(pod) {
			if demand := demandOf(pod); !slices.Contains(gone, pod) {
				free = free.minus(demand)
			} else if how == evicted {
				free = free.minus(amounts{devicesAt: demand[devicesAt]})
			}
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
