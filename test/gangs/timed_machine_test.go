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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

var timedSeeds = flag.Uint64("timed-seeds", 40, "how many random histories with durations to play")

// timedCoverage is as coverage is.
var timedCoverage = map[string]int{
	"backfill by a deadline": 50, "backfill as preemptible": 50, "a gang backfills": 10, "backfill of quota alone": 5,
	"an overstay is evicted": 3, "a recall before a firm start": 5, "a recall after the last blocker": 5, "a gang is recalled": 3,
	"a guess is outlived": 20,
}

func TestRandomHistoriesWithDurationsStarveNobody(t *testing.T) {
	playSeeds(t, *timedSeeds, timedCoverage, func(t *testing.T, seed uint64) map[string]int {
		m := newTimedMachine(t, seed)
		for range 50 {
			pick(m.machine, m.addJobs, m.addJobs, m.addJobs, m.addJobs, m.addLargeJob, m.raiseDeadline, m.failPod, m.takeOver, m.pass, m.pass, m.pass)()
			m.work(m.IntN(4))
		}
		m.outlastStream()
		m.runOut()
		return m.covered
	})
}

// A timedMachine has work that ends. All of it has one priority, and no queue has a guarantee, so only backfill can evict.
type timedMachine struct {
	*machine
	// caps are in GPUs.
	caps map[string]int
	// submitted is when each app's first pod was.
	submitted map[string]time.Time
	jobs      []string
}

func newTimedMachine(t *testing.T, seed uint64) *timedMachine {
	m := &timedMachine{
		machine: &machine{Rand: rand.New(rand.NewPCG(seed, 1)), queues: []string{"default", "a", "b"}, covered: map[string]int{}},
		caps:    map[string]int{}, submitted: map[string]time.Time{},
	}
	m.world = newWorld(t, timed, func(w *world) {
		w.seed, w.config.StarvationWait = seed, &metav1.Duration{Duration: pick(m.machine, time.Minute, starvationWait)}
		if m.chance(30) {
			w.clock.tick = 10 * time.Microsecond
		}
		w.note("starvationWait %s, tick %s", w.config.StarvationWait.Duration, w.clock.tick)
	})
	m.observe, m.rested = m.checkTimedDecision, m.checkTimedRest
	for r := range 1 + m.IntN(2) {
		m.nodes(2, "64", eightGPUs, inRack(0, r))
	}
	for _, name := range m.queues[1:] {
		var spec queueSpec
		if m.chance(60) {
			m.caps[name] = pick(m.machine, 8, 12, 16)
			spec.Capability = gpuCount(strconv.Itoa(m.caps[name]))
		}
		m.queue(name, spec)
	}
	return m
}

// newApp returns a name, and what all its pods have. Their CPUs keep the pods of two apps from waiting as one.
func (m *timedMachine) newApp(kind, queue string, size int) (string, []fixture.PodOption) {
	app := fmt.Sprint(kind, m.serial)
	m.submitted[app] = m.clock.now
	m.note("%s: %d GPUs each, queue %s", app, size, queue)
	return app, []fixture.PodOption{gpus(strconv.Itoa(size)), cpu(fmt.Sprint(len(m.submitted), "m")), inQueue(queue), controlled, func(pod *v1.Pod) { pod.OwnerReferences[0].UID = types.UID(app) }}
}

func (m *timedMachine) duration() time.Duration {
	return pick(m.machine, time.Minute, 5*time.Minute, 20*time.Minute, time.Hour) + time.Duration(m.IntN(60))*time.Second
}

// limit draws a deadline or an estimate for work that takes so long. It may be too short.
func (m *timedMachine) limit(takes time.Duration) time.Duration {
	return pick(m.machine, takes/2, takes, takes, takes*5/4, takes*7/4).Truncate(time.Second)
}

// lifetime draws how long a pod runs, and what it says about that.
func (m *timedMachine) lifetime() []fixture.PodOption {
	d := m.duration()
	options, limit, says := []fixture.PodOption{takes(d)}, m.limit(d), pick(m.machine, "deadline", "deadline", "deadline", "estimate", "nothing")
	switch says {
	case "deadline":
		options = append(options, deadline(limit))
	case "estimate":
		options = append(options, estimate(limit))
	}
	m.note("  takes %s, says %s %s", d, says, limit)
	return options
}

func (m *timedMachine) addJobs() {
	size, pods := pick(m.machine, 1, 1, 2, 4), 1+m.IntN(3)
	app, options := m.newApp("small", pick(m.machine, m.queues...), size)
	if m.chance(30) {
		m.note("  preemptible")
		options = append(options, preemptible)
	}
	if m.chance(30) {
		d := pick(m.machine, time.Second, 10*time.Minute)
		m.note("  grace %s", d)
		options = append(options, grace(d))
	}
	if m.chance(30) {
		m.jobs, options = append(m.jobs, app), append(options, m.job(app, activeFor(m.duration())))
	}
	if m.chance(30) {
		m.gang(app, 2, append(options, m.lifetime()...)...)
		return
	}
	for range pods {
		m.submit(app, 1, slices.Concat(options, m.lifetime())...)
	}
}

func (m *timedMachine) addLargeJob() { m.largeJob(pick(m.machine, m.queues...)) }

// largeJob submits one that would fit in an empty cluster.
func (m *timedMachine) largeJob(queue string) string {
	app, options := m.newApp("large", queue, 8)
	options = append(options, m.lifetime()...)
	most := len(m.allNodes())
	if m.caps[queue] > 0 {
		most = min(most, m.caps[queue]/8)
	}
	spec := groupSpec{MinMember: int32(1 + m.IntN(most))}
	if spec.MinMember == 1 {
		m.submit(app, 1, options...)
		return app
	}
	if spec.MinMember == 2 && m.chance(50) {
		spec.TopologyKey = rack
	}
	m.group(app, spec)
	m.members(app, int(spec.MinMember), options...)
	return app
}

func (m *timedMachine) raiseDeadline() {
	m.work(1)
	for _, name := range m.jobs {
		if len(m.of(name, running)) > 0 && m.chance(70) {
			m.job(name, activeFor(time.Duration(*m.jobNamed(name).Spec.ActiveDeadlineSeconds)*time.Second+pick(m.machine, 10*time.Second, time.Hour)))
		}
	}
}

func (m *timedMachine) failPod() {
	m.work(1)
	if pods := m.where(running); len(pods) > 0 {
		pod := pick(m.machine, pods...)
		m.finish(v1.PodFailed, pod)
		m.replace(pod)
	}
}

func (m *timedMachine) takeOver() {
	m.work(1)
	m.restart()
}

func (m *timedMachine) pass() {
	m.elapse(pick(m.machine, 10*time.Second, time.Minute, 3*time.Minute, 6*time.Minute))
}

// outlastStream holds that a large job starts, though small ones that came later always wait for any GPU that comes free.
func (m *timedMachine) outlastStream() {
	const patience = 3 * day
	large := m.largeJob(pick(m.machine, m.queues...))
	for began := m.clock.now; len(m.of(large, m.waits)) > 0; m.elapse(10 * time.Minute) {
		if m.clock.now.Sub(began) > patience {
			m.fatalf("%s starves", large)
		}
		m.tidy()
		for len(m.where(m.waits)) < 12 {
			m.addJobs()
		}
	}
}

// runOut holds that all work is done in the end.
func (m *timedMachine) runOut() {
	for began := m.clock.now; len(m.pods) > 0; m.tidy() {
		if m.clock.now.Sub(began) > 3*day {
			m.fatalf("%v are never done", names(m.pods))
		}
		m.elapse(time.Hour)
	}
}

// tidy deletes the pods that have ended, and gives up gangs that have too few left.
func (m *timedMachine) tidy() {
	m.remove(m.where(func(pod *v1.Pod) bool {
		left := m.of(appOf(pod), func(pod *v1.Pod) bool { return !podutil.IsPodTerminal(pod) && !terminating(pod) })
		group := m.groupNamed(appOf(pod))
		return podutil.IsPodTerminal(pod) || group != nil && len(left) < int(group.Spec.MinMember)
	})...)
}
