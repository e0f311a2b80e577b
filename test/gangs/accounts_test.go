package gangs

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// This file is the manual's rules on the tree of queues, written apart from the scheduler's. The machine's pools are zones.

const anywhere = ""

var places = []string{anywhere, "x", "y"}

func (m *machine) queueNamed(name string) *v1alpha1.Queue {
	queue, _ := m.objects[keyOf(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}})].(*v1alpha1.Queue)
	if queue == nil && name == v1alpha1.DefaultQueue {
		return &v1alpha1.Queue{Spec: queueSpec{Weight: 1, Reclaimable: new(false), ReclaimPolicy: v1alpha1.ReclaimNever}}
	}
	return queue
}

func (m *machine) queueOf(pod *v1.Pod) string { return m.sim.Resolve(pod).Queue }

// path returns a queue and those above it. It is not sound if it ends in a cycle or at a missing parent.
func (m *machine) path(queue string) (path []string, sound bool) {
	for ; m.queueNamed(queue) != nil; queue = m.queueNamed(queue).Spec.Parent {
		if again := slices.Index(path, queue); again >= 0 {
			return path[:again+1], false
		}
		path = append(path, queue)
	}
	return path, queue == "" && path != nil
}

func (m *machine) upFrom(queue string) []string {
	path, _ := m.path(queue)
	return path
}

func (m *machine) isIn(queue, top string) bool {
	return queue == top || slices.Contains(m.upFrom(queue), top)
}

// apart returns the way up from a queue, to where it meets another's.
func (m *machine) apart(queue, other string) []string {
	return slices.DeleteFunc(m.upFrom(queue), func(level string) bool { return m.isIn(other, level) })
}

func (m *machine) childrenOf(queue string) []string {
	return slices.DeleteFunc(slices.Concat(m.queues, m.departments), func(child string) bool {
		path := m.upFrom(child)
		return len(path) < 2 || path[1] != queue
	})
}

func (m *machine) isFirm(queue string) bool {
	_, sound := m.path(queue)
	return !sound || !ptr.Deref(m.queueNamed(queue).Spec.Reclaimable, true)
}

// reclaimableBy reports whether a queue's terms let another reclaim from it.
func (m *machine) reclaimableBy(taker, queue string) bool {
	return taker != queue && !m.isFirm(queue) && !slices.ContainsFunc(m.apart(queue, taker), m.isFirm)
}

func (m *machine) policyOf(queue string) v1alpha1.ReclaimPolicy {
	for _, policy := range []v1alpha1.ReclaimPolicy{v1alpha1.ReclaimNever, v1alpha1.ReclaimGuarantee, v1alpha1.ReclaimFairShare} {
		if slices.ContainsFunc(m.upFrom(queue), func(level string) bool { return m.queueNamed(level).Spec.ReclaimPolicy == policy }) {
			return policy
		}
	}
	return v1alpha1.ReclaimGuarantee
}

func (m *machine) minRuntimeOf(queue string) (least time.Duration) {
	for _, level := range m.upFrom(queue) {
		if own := m.queueNamed(level).Spec.MinRuntime; own != nil && (least == 0 || own.Duration < least) {
			least = own.Duration
		}
	}
	return least
}

func (m *machine) isAt(node, place string) bool {
	return place == anywhere || m.node(node) != nil && m.node(node).Labels[v1.LabelTopologyZone] == place
}

// heldBy returns the pods that hold room in a queue or below it.
func (m *machine) heldBy(queue, place string) []*v1.Pod {
	return m.where(func(pod *v1.Pod) bool {
		return m.holdsRoom(pod) && m.isAt(m.nodeOf(pod), place) && m.isIn(m.queueOf(pod), queue)
	})
}

func (m *machine) stated(queue, place string) (guarantee, capability v1.ResourceList) {
	spec := &m.queueNamed(queue).Spec
	if place == anywhere {
		return spec.Guarantee, spec.Capability
	}
	for _, pool := range spec.Pools {
		if pool.Name == place {
			return pool.Guarantee, pool.Capability
		}
	}
	return nil, nil
}

func (m *machine) capOf(queue, place string) amounts {
	_, capability := m.stated(queue, place)
	return unlimited.with(capability)
}

// wantedBy is a queue's guarantee before any other bounds it.
func (m *machine) wantedBy(queue, place string) amounts {
	guarantee, _ := m.stated(queue, place)
	return m.sumBelow(queue, func(child string) amounts { return m.wantedBy(child, place) }).atMost(m.capOf(queue, place)).with(guarantee)
}

// wantedInAll is wantedBy on all nodes, or in the pools together if that is more.
func (m *machine) wantedInAll(queue string) amounts {
	guarantee, _ := m.stated(queue, anywhere)
	x, _ := m.stated(queue, "x")
	y, _ := m.stated(queue, "y")
	return m.sumBelow(queue, m.wantedInAll).atMost(m.capOf(queue, anywhere)).with(guarantee).atLeast(amountsOf(x).plus(amountsOf(y)))
}

func (m *machine) sumBelow(queue string, of func(child string) amounts) (sum amounts) {
	for _, child := range m.childrenOf(queue) {
		sum = sum.plus(of(child))
	}
	return sum
}

// promisedTo is as much of wantedInAll as the parent has.
func (m *machine) promisedTo(queue string) amounts {
	path := m.upFrom(queue)
	if len(path) < 2 {
		return m.wantedInAll(queue)
	}
	return m.wantedInAll(queue).cut(m.promisedTo(path[1]), m.sumBelow(path[1], m.wantedInAll))
}

func (m *machine) guaranteeOf(queue, place string) amounts {
	wanted, path := m.wantedBy(queue, place), m.upFrom(queue)
	own := wanted
	if place != anywhere {
		guarantee, _ := m.stated(queue, place)
		own = wanted.cut(m.promisedTo(queue), m.sumBelow(queue, m.wantedInAll)).with(guarantee)
	}
	if len(path) < 2 {
		return own
	}
	if place == anywhere {
		own = wanted.cut(m.promisedTo(path[1]), m.sumBelow(path[1], m.wantedInAll))
	}
	return own.atMost(wanted.cut(m.guaranteeOf(path[1], place), m.sumBelow(path[1], func(child string) amounts { return m.wantedBy(child, place) })))
}

// headroom is what the caps of a queue and those above it allow, beside what each holds.
func (m *machine) headroom(queue, place string, held func(level string) amounts) amounts {
	room := unlimited
	for _, level := range m.upFrom(queue) {
		if limit := m.capOf(level, place); limit != unlimited {
			room = room.atMost(limit.minus(held(level)))
		}
	}
	return room
}

// checkCap is for each placement, since a cap that is lowered evicts nobody.
func (m *machine) checkCap(placed *v1.Pod, node string) {
	queue := m.queueOf(placed)
	if m.queueNamed(queue) == nil {
		m.fatalf("%s is placed in %s, which does not exist", placed.Name, queue)
	}
	for _, place := range places {
		held := func(level string) amounts { return demandOf(m.heldBy(level, place)...) }
		if m.isAt(node, place) && !demandOf(placed).within(m.headroom(queue, place, held)) {
			m.fatalf("%s takes queue %s, or one above it, over a cap in place %q", placed.Name, queue, place)
		}
	}
}
