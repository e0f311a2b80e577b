package gangs

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

var seeds = flag.Uint64("seeds", 18, "how many random histories to play")

func TestRandomHistoriesSettle(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { play(t, seed) })
	}
}

// These take too many queues, gangs and steps to write out. A change to the machine needs new seeds.
func TestRareHistoriesSettle(t *testing.T) {
	for name, seed := range map[string]uint64{
		"a share is reclaimed while its own victims leave":     3730,
		"a guarantee is reclaimed while its own victims leave": 5912,
		"a pod in a full queue needs another queue's room":     2915,
		"a gang in a full queue needs a node that comes later": 2392,
		"a gang in a full queue has slow victims elsewhere":    3644,
		"a starving gang has slow victims":                     8268,
	} {
		t.Run(name, func(t *testing.T) { play(t, seed) })
	}
}

func play(t *testing.T, seed uint64) {
	t.Parallel()
	m := newMachine(t, seed)
	for range 4 {
		m.churn(25)
		m.comeToRest()
		m.checkAtRest()
	}
}

var queues = []string{"default", "a", "b"}

// A machine does random things to a world.
type machine struct {
	*world
	*rand.Rand

	groups []string
	// reserves is set if gangs wait long enough to reserve nodes.
	reserves bool
}

func newMachine(t *testing.T, seed uint64) *machine {
	m := &machine{Rand: rand.New(rand.NewPCG(seed, 0)), reserves: seed%3 == 0}
	m.world = newWorld(t, func(w *world) {
		w.seed, w.recreating, w.lingering, w.observe = seed, true, seed%2 == 0, m.checkDecision
		if !m.reserves {
			w.config.StarvationWait = &metav1.Duration{Duration: 1000 * time.Hour}
		}
	})
	for range 2 + m.IntN(4) {
		m.addNode()
	}
	for _, name := range queues[1:] {
		m.queue(name, m.queueSpec())
	}
	return m
}

func pick[T any](m *machine, from ...T) T { return from[m.IntN(len(from))] }

func (m *machine) chance(percent int) bool { return m.IntN(100) < percent }

func (m *machine) churn(steps int) {
	m.fate = func(*v1.Pod) fate { return pick(m, lands, lands, lands, lands, hangs, hangs, fails) }
	for range steps {
		pick(m,
			m.addGang, m.addGang, m.addGang, m.addLonePods, m.addLonePods, m.addMember, m.endPod, m.endPod, m.endGang,
			m.editGroup, m.editQueue, m.addNode, m.removeNode, m.concludeBinds, m.concludeBinds, m.reap, m.pause, m.crash,
		)()
		if m.chance(70) {
			m.settle()
			m.recordStarts()
		}
	}
}

func (m *machine) addNode() { m.nodes(1, pick(m, "2", "4", "4", "8"), fixture.Zone(pick(m, "x", "y"))) }

func (m *machine) removeNode() {
	node := m.node(fmt.Sprint("node-", m.IntN(8)))
	if node == nil {
		return
	}
	m.recordStarts() // as in endPod
	m.delete(node)
	for _, pod := range m.where(func(pod *v1.Pod) bool { return m.nodeOf(pod) == node.Name }) {
		if m.remove(pod); running(pod) {
			m.replace(pod)
		}
	}
}

func (m *machine) queueSpec() queueSpec {
	spec := queueSpec{Weight: pick[int32](m, 1, 1, 2, 4), Reclaimable: new(m.chance(80)), Closed: m.chance(5)}
	guarantee := m.IntN(8)
	if m.chance(40) {
		spec.Guarantee = cpus(strconv.Itoa(guarantee))
	}
	if m.chance(40) {
		spec.Capability = cpus(strconv.Itoa(guarantee + m.IntN(8)))
	}
	return spec
}

func (m *machine) editQueue() {
	if queue := m.queue(pick(m, queues...), m.queueSpec()); m.chance(10) {
		m.delete(queue)
	}
}

// template draws what the pods of one app have in common.
func (m *machine) template(app string) []fixture.PodOption {
	size, rank, queue := pick(m, "1", "1", "2", "3"), pick[int32](m, 0, 0, 10, 100), pick(m, queues...)
	options := []fixture.PodOption{controlled, cpu(size), priority(rank), inQueue(queue)}
	apart, meek := m.chance(10), m.chance(10)
	if apart {
		options = append(options, fixture.Avoids(appLabel, app))
	}
	if meek {
		options = append(options, neverPreempts)
	}
	m.note("%s: %s CPUs, priority %d, queue %s, apart %t, never preempts %t", app, size, rank, queue, apart, meek)
	return options
}

func (m *machine) addLonePods() {
	app := fmt.Sprint("lone", m.serial)
	m.submit(app, 1+m.IntN(3), m.template(app)...)
}

func (m *machine) addGang() {
	name, spec := fmt.Sprint("gang", m.serial), groupSpec{MinMember: 1 + m.Int32N(4)}
	if m.chance(25) {
		spec.TopologyKey = v1.LabelTopologyZone
	}
	m.groups = append(m.groups, name)
	template := m.template(name)
	m.members(name, int(spec.MinMember)+pick(m, -1, 0, 0, 0, 1, 2), template...)
	if m.chance(20) {
		m.note("and one of 500m")
		m.members(name, 1, append(template, cpu("500m"))...)
	}
	m.group(name, spec)
}

func (m *machine) addMember() {
	if len(m.pods) > 0 {
		m.replace(pick(m, m.pods...))
	}
}

func (m *machine) endPod() {
	pods := m.where(running)
	if len(pods) == 0 {
		return
	}
	m.recordStarts() // or a gang that did start would be taken for one that never had
	pod := pick(m, pods...)
	if m.chance(50) {
		m.finish(v1.PodSucceeded, pod)
	} else if m.finish(v1.PodFailed, pod); m.chance(70) {
		m.replace(pod)
	}
}

func (m *machine) endGang() {
	if len(m.groups) > 0 {
		m.remove(m.of(pick(m, m.groups...), func(*v1.Pod) bool { return true })...)
	}
}

func (m *machine) editGroup() {
	if len(m.groups) == 0 {
		return
	}
	m.settle()
	m.recordStarts()
	name := pick(m, m.groups...)
	spec := m.groupNamed(name).Spec
	spec.MinMember = max(1, spec.MinMember+pick[int32](m, -1, 1))
	m.group(name, spec)
}

func (m *machine) concludeBinds() {
	for _, pod := range m.where(func(pod *v1.Pod) bool { return m.inFlight[pod.Name] != "" }) {
		m.conclude(pod, m.fate(pod))
	}
}

func (m *machine) pause() { m.wait(pick(m, time.Second, backoff, gangTimeout, starvationWait)) }

// crash restarts the scheduler in the middle of its work.
func (m *machine) crash() {
	for i := m.IntN(4); i > 0 && m.step(); i-- {
		m.recordStarts()
	}
	m.restart()
}
