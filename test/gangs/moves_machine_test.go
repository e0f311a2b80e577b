package gangs

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

var moveSeeds = flag.Uint64("move-seeds", 100, "how many random histories with moves to play")

// moveCoverage is as coverage is.
var moveCoverage = map[string]int{"moves for a pod": 30, "moves for a gang": 5, "a chain of moves": 3, "a move under a cap": 10, "a late replacement": 10}

func TestRandomMovesArriveAndEnd(t *testing.T) {
	playSeeds(t, *moveSeeds, moveCoverage, func(t *testing.T, seed uint64) map[string]int {
		m := newMovingMachine(t, seed)
		for range 30 {
			pick(m.machine, m.addService, m.addWaiting, m.addWaiting, m.endService, m.endService, m.replaceMoved, m.pass, m.pass)()
			m.work(m.IntN(4))
		}
		m.checkMovesEnd()
		return m.covered
	})
}

// A movingMachine has pods that never end, each with its own controller. Queue a allows moves, and all work has one priority.
type movingMachine struct {
	*machine
	capped bool
	// booked is the destination of each app that is being moved, and promised when each app that they make room for must run.
	booked   map[string]string
	promised map[string]time.Time
	// unreplaced have been evicted, and their controllers have yet to act.
	unreplaced []*v1.Pod
}

func newMovingMachine(t *testing.T, seed uint64) *movingMachine {
	m := &movingMachine{
		machine: &machine{Rand: rand.New(rand.NewPCG(seed, 2)), covered: map[string]int{}},
		booked:  map[string]string{}, promised: map[string]time.Time{},
	}
	m.world = newWorld(t, func(w *world) {
		if w.seed, w.graceful = seed, true; m.chance(30) {
			w.clock.tick = 10 * time.Microsecond
		}
	})
	m.observe, m.rested = m.checkMove, m.checkPromises
	for n := range 3 + m.IntN(4) {
		m.nodes(1, "64", eightGPUs, inRack(0, n/2))
		for free := 1 + m.IntN(7); free > 0; {
			size := min(free, pick(m.machine, 1, 2, 4))
			app, options := m.service(size)
			m.occupy(app, fmt.Sprint("node-", n), options...)
			free -= size
		}
	}
	spec := defragments
	if m.capped = m.chance(40); m.capped {
		held := gpusOf(m.where(func(pod *v1.Pod) bool { return queueLabel(pod) == "a" })...)
		spec.Capability = gpuCount(strconv.Itoa(held + pick(m.machine, 0, 4, 8)))
	}
	m.queue("a", spec)
	return m
}

func (m *movingMachine) service(size int) (string, []fixture.PodOption) {
	app, queue := fmt.Sprint("service", m.serial), pick(m.machine, "a", "a", "a", "a", "default")
	m.note("%s: %d GPUs, queue %s", app, size, queue)
	options := []fixture.PodOption{gpus(strconv.Itoa(size)), inQueue(queue), m.replicaOf(app)}
	if m.chance(15) {
		options = append(options, fixture.Selects(rack, "0"))
	}
	if m.chance(30) {
		options = append(options, grace(pick(m.machine, time.Second, time.Minute)))
	}
	return app, options
}

func (m *movingMachine) addService() {
	app, options := m.service(pick(m.machine, 1, 2))
	m.submit(app, 1, options...)
}

func (m *movingMachine) addWaiting() {
	app, options := m.service(pick(m.machine, 4, 6, 8))
	if m.chance(70) {
		m.submit(app, 1, options...)
		return
	}
	m.group(app, groupSpec{MinMember: 2, TopologyKey: pick(m.machine, "", rack)})
	m.members(app, 2, options...)
}

func (m *movingMachine) endService() {
	m.work(1)
	if pods := m.where(running); len(pods) > 0 {
		app := appOf(pick(m.machine, pods...))
		m.remove(m.of(app, func(*v1.Pod) bool { return true })...)
		delete(m.promised, app)
	}
}

func (m *movingMachine) replaceMoved() {
	for _, pod := range m.unreplaced {
		m.cover("a late replacement", m.indexOf(pod.Name) < 0)
		m.replace(pod)
	}
	m.unreplaced = nil
}

// pass is shorter than the time for which a destination is kept.
func (m *movingMachine) pass() {
	m.elapse(pick(m.machine, time.Second, 20*time.Second, 70*time.Second))
	m.replaceMoved()
}

func (m *movingMachine) checkMove(d scheduler.Decision) {
	app := appOf(d.Pod)
	if d.Node != "" {
		// In a chain it need not wait for its destination to be free.
		to := m.booked[app]
		if to != "" && to != d.Node && !slices.ContainsFunc(m.pods, func(pod *v1.Pod) bool { return terminating(pod) && pod.Spec.NodeName == to }) {
			m.fatalf("%s goes to %s, and %s was booked for it", d.Pod.Name, d.Node, to)
		}
		delete(m.booked, app)
	}
	for i, victim := range d.Victims {
		if d.Rules[i] != verdict.ByDefragment || queueLabel(victim) != "a" || victim.Labels[v1alpha1.PodGroupLabel] != "" || d.MovesTo[i] == m.nodeOf(victim) {
			m.fatalf("%s must not be evicted", victim.Name)
		}
		// The longest grace period, and the longest that a controller takes.
		due := m.clock.now.Add(time.Minute + 70*time.Second)
		m.booked[appOf(victim)], m.promised[appOf(victim)], m.promised[app] = d.MovesTo[i], due, due
		m.unreplaced = append(m.unreplaced, victim)
		m.cover("a chain of moves", slices.Contains(d.MovesTo, m.nodeOf(victim)))
		m.cover("a move under a cap", m.capped)
		m.cover("moves for a gang", i == 0 && m.groupNamed(app) != nil)
		m.cover("moves for a pod", i == 0 && m.groupNamed(app) == nil)
	}
}

func (m *movingMachine) checkPromises() {
	for _, pod := range m.where(m.waits) {
		if due, promised := m.promised[appOf(pod)]; promised && m.clock.now.After(due) {
			m.fatalf("%s still waits after the moves", pod.Name)
		}
	}
}

// checkMovesEnd holds that once nothing else changes, each round of moves starts a unit.
func (m *movingMachine) checkMovesEnd() {
	for range len(m.where(m.waits)) + 2 {
		before := len(m.evicted)
		for range 10 {
			m.replaceMoved()
			m.elapse(time.Minute)
		}
		if len(m.evicted) == before {
			return
		}
	}
	m.fatalf("the moves do not end")
}
