package gangs

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

var (
	seeds     = flag.Uint64("seeds", 120, "how many random histories to play")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first history; each further one takes the next")
)

// coverage is the least that 100 histories must reach of each case. A machine that stops reaching one fails the test.
var coverage = map[string]int{
	"a gang does not fit": 100, "no eviction would help": 100, "no reclaim would help": 10,
	"Priority": 30, "Guarantee": 5, "FairShare": 5, "a kubelet refuses a member": 3, "a gang is evicted whole": 10, "a gang starts over": 3,
	"Starvation": 30, "MinResources": 10, "Reserved": 10, "a member gets a device": 10, "a member gets a shared volume": 10,
	"QueueHeld": 10, "a queue above is full": 10, "a pool is full": 10, "a pool is taken back": 1, "a sibling gives back": 1, "a device is reclaimed": 1,
}

func TestRandomHistoriesSettle(t *testing.T) {
	playSeeds(t, *seeds, coverage, func(t *testing.T, seed uint64) map[string]int {
		m := newMachine(t, seed)
		for range 3 {
			m.churn(27, m.actions())
			m.comeToRest()
			m.checkAtRest()
		}
		m.checkReservationsEnd()
		return m.covered
	})
}

// playSeeds plays so many histories, each of which returns how often it has reached each case.
func playSeeds(t *testing.T, count uint64, coverage map[string]int, play func(t *testing.T, seed uint64) map[string]int) {
	var (
		mu      sync.Mutex
		played  int
		covered = map[string]int{}
	)
	t.Cleanup(func() {
		t.Log(played, "histories reached", covered)
		for what, least := range coverage {
			if played >= 40 && covered[what] < least*played/100 {
				t.Errorf("the histories reached %q %d times, want at least %d", what, covered[what], least*played/100)
			}
		}
	})
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			reached := play(t, seed)

			mu.Lock()
			defer mu.Unlock()
			played++
			for what, times := range reached {
				covered[what] += times
			}
		})
	}
}

// A machine does random things to a world.
type machine struct {
	*world
	*rand.Rand
	// Pods name queues. departments are only above those, and without any the queues have no parents, pools or devices.
	queues, departments, groups []string
	// priorities are those that pods draw from.
	priorities []int32
	// A gang is in started from when it has its minimum until it has no member left, as far
	// as the scheduler can know. It may be in seemsStarted for longer, since that looks only now and then.
	started, seemsStarted sets.Set[string]
	covered               map[string]int
	// reclaims counts those of each app.
	reclaims map[string]int
}

func newMachine(t *testing.T, seed uint64) *machine {
	m := newEmptyMachine(t, seed)
	if seed%2 == 1 {
		m.queues, m.departments = append(m.queues, "c"), []string{"p", "q"}
		m.config.UsageHalfLife = &metav1.Duration{Duration: pick(m, 0, time.Minute, time.Hour)}
		m.restart()
	}
	for range 2 + m.IntN(4) {
		m.addNode()
	}
	for _, name := range slices.Concat(m.queues[1:], m.departments) {
		m.queue(name, m.organised(name, m.queueSpec()))
	}
	return m
}

func newEmptyMachine(t *testing.T, seed uint64) *machine {
	m := &machine{Rand: rand.New(rand.NewPCG(seed, 0)), started: sets.New[string](), seemsStarted: sets.New[string](), covered: map[string]int{}, reclaims: map[string]int{}}
	m.world = newWorld(t, func(w *world) {
		w.seed, w.recreating, w.lingering, w.lagging = seed, true, m.chance(50), m.chance(50)
		if m.chance(40) {
			w.config.StarvationWait = &metav1.Duration{Duration: 1000 * time.Hour}
		}
		if m.chance(30) {
			w.clock.tick = 100 * time.Microsecond
		}
		w.note("lingering %t, lagging %t, starvationWait %v, tick %s", w.lingering, w.lagging, w.config.StarvationWait, w.clock.tick)
	})
	m.observe, m.changed = m.checkDecision, m.noteStarts
	m.queues, m.priorities = []string{"default", "a", "b"}, []int32{0, 0, 10, 100}
	return m
}

func pick[T any](m *machine, from ...T) T { return from[m.IntN(len(from))] }

func (m *machine) chance(percent int) bool { return m.IntN(100) < percent }

func (m *machine) actions() []func() {
	return []func(){
		m.addGang, m.addGang, m.addGang, m.addLonePods, m.addLonePods, m.addBoundPod, m.addMember, m.endPod, m.endPod, m.endGang,
		m.editGroup, m.editQueue, m.addNode, m.removeNode, m.concludeBinds, m.concludeBinds, m.reap, m.pause, m.crash, m.runKubelets, m.addBudget,
	}
}

func (m *machine) churn(steps int, actions []func()) {
	m.fate = func(*v1.Pod) fate { return pick(m, lands, lands, lands, unseen, hangs, hangs, fails) }
	m.refuses = func() bool { return m.chance(5) }
	for range steps {
		pick(m, actions...)()
		if m.chance(60) {
			m.settle()
		} else {
			m.work(m.IntN(4))
		}
		if !m.lagging || m.chance(30) {
			m.writeStatuses()
		}
	}
}

// work lets the scheduler do a little, so that the next change may meet an attempt that has given way.
// It hands over all of a gang's binds, or the world would not know of room that is taken.
func (m *machine) work(steps int) {
	for steps > 0 {
		d, _ := m.sim.Step()
		if d.Pod != nil {
			m.carryOut(d)
		}
		if d.Node == "" {
			steps--
		}
	}
}

func (m *machine) addNode() {
	known := m.allNodes()
	m.nodes(1, pick(m, "2", "3", "4", "4", "8"), fixture.Zone(pick(m, "x", "y")),
		fixture.Has(v1.ResourceMemory, pick(m, "4Gi", "8Gi", "16Gi")), fixture.Has(fixture.GPU, pick(m, "0", "0", "2", "4")))
	for _, node := range m.allNodes() {
		if !slices.Contains(known, node) && m.chance(50) {
			m.addDevice(node.Name)
		}
	}
}

func (m *machine) removeNode() {
	node := m.node(fmt.Sprint("node-", m.IntN(8)))
	if node == nil {
		return
	}
	m.delete(node)
	if devices := m.objects[keyOf(fixture.Devices(node.Name, 0))]; devices != nil {
		m.delete(devices)
	}
	for _, pod := range m.where(func(pod *v1.Pod) bool { return m.nodeOf(pod) == node.Name }) {
		m.remove(pod)
		if running(pod) {
			m.replace(pod)
		}
	}
	m.releaseDevices(node.Name)
}

func (m *machine) queueSpec() queueSpec {
	spec := queueSpec{Weight: pick[int32](m, 1, 1, 2, 4), Reclaimable: new(m.chance(80)), Closed: m.chance(5)}
	spec.ReclaimPolicy = pick(m, v1alpha1.ReclaimNever, "", "", "", v1alpha1.ReclaimFairShare, v1alpha1.ReclaimFairShare, v1alpha1.ReclaimFairShare, v1alpha1.ReclaimFairShare)
	if m.chance(15) {
		spec.MinRuntime = &metav1.Duration{Duration: pick(m, backoff, gangTimeout)}
	}
	guarantee := m.IntN(8)
	if m.chance(50) {
		spec.Guarantee = cpus(strconv.Itoa(guarantee))
		if m.chance(30) {
			spec.Guarantee[fixture.GPU] = *resource.NewQuantity(m.Int64N(4), resource.DecimalSI)
		}
		if m.chance(15) {
			delete(spec.Guarantee, v1.ResourceCPU)
		}
	}
	if m.chance(40) {
		spec.Capability = cpus(strconv.Itoa(guarantee + m.IntN(8)))
		if m.chance(40) {
			spec.Capability[fixture.GPU] = *resource.NewQuantity(m.Int64N(4), resource.DecimalSI)
		}
	}
	return spec
}

// parents are those that each queue draws from. A few make a cycle, or put a queue below one that runs work.
var parents = map[string][]string{
	"default": {"", "", "p"}, "a": {"p"}, "b": {"p", "p", "p", "p", "q", "q", "", "a"}, "c": {"q", "q", ""},
	"p": {"", "", "q"}, "q": {"", "", "", "", "", "", "p"},
}

// organised gives a queue a parent, and amounts of devices and in pools.
func (m *machine) organised(name string, spec queueSpec) queueSpec {
	if m.departments == nil {
		return spec
	}
	// These pass down, and would otherwise leave few queues that reclaim or are reclaimed.
	if spec.Parent = pick(m, parents[name]...); m.chance(70) {
		spec.Reclaimable, spec.Closed, spec.ReclaimPolicy = nil, false, pick(m, "", "", v1alpha1.ReclaimFairShare)
	}
	spec.Guarantee, spec.Capability = m.withAmount(spec.Guarantee, spec.Capability, devicesAt, 2)
	for _, zone := range places[1:] {
		if m.chance(35) {
			pool := v1alpha1.QueuePool{Name: zone, NodeSelector: fixture.Selector(v1.LabelTopologyZone, zone)}
			for _, r := range []int{cpuAt, cpuAt, gpusAt, devicesAt} {
				pool.Guarantee, pool.Capability = m.withAmount(pool.Guarantee, pool.Capability, r, map[int]int64{cpuAt: 6, gpusAt: 3, devicesAt: 2}[r])
			}
			spec.Pools = append(spec.Pools, pool)
		}
	}
	return spec
}

// withAmount may add a resource to a guarantee, and to the capability beside it.
func (m *machine) withAmount(guarantee, capability v1.ResourceList, r int, most int64) (v1.ResourceList, v1.ResourceList) {
	list := func(n int64) v1.ResourceList {
		return v1.ResourceList{resourceAt[r]: *resource.NewQuantity(n, resource.DecimalSI)}
	}
	if m.chance(35) {
		guarantee = quota.Max(guarantee, list(1+m.Int64N(most)))
	}
	if m.chance(20) {
		capability = quota.Max(capability, list(m.Int64N(most+1)))
	}
	return guarantee, quota.Max(capability, quota.Mask(guarantee, quota.ResourceNames(capability)))
}

func (m *machine) editQueue() {
	name := pick(m, slices.Concat(m.queues, m.departments)...)
	if queue := m.queue(name, m.organised(name, m.queueSpec())); m.chance(10) {
		m.delete(queue)
	}
}

// size draws what one pod asks for.
func (m *machine) size() []fixture.PodOption {
	cores, gibs, count := pick(m, "500m", "1", "1", "1", "2", "3"), pick(m, "0", "0", "1Gi", "3Gi"), pick(m, "0", "0", "0", "0", "1", "2")
	m.note("  %s CPUs, memory %s, %s GPUs", cores, gibs, count)
	return []fixture.PodOption{cpu(cores), memory(gibs), gpus(count)}
}

// standing draws a pod's queue and priority.
func (m *machine) standing() []fixture.PodOption {
	rank, queue := pick(m, m.priorities...), pick(m, m.queues...)
	m.note("  priority %d, queue %s", rank, queue)
	return []fixture.PodOption{priority(rank), inQueue(queue)}
}

// traits draws what else the pods of one app have in common.
func (m *machine) traits(app string) []fixture.PodOption {
	options := []fixture.PodOption{controlled}
	for _, trait := range []struct {
		name    string
		percent int
		option  fixture.PodOption
	}{
		{"one to a node", 10, fixture.Avoids(appLabel, app)},
		{"in one zone by affinity", 10, besideOwn(app, v1.LabelTopologyZone)},
		{"never preempts", 10, neverPreempts},
		{"is not preemptible", 10, unpreemptible},
		{"runs for ever", 20, runsForEver},
		{"has a device", 10 + 10*len(m.departments), ownDevice},
	} {
		if m.chance(trait.percent) {
			m.note("  %s", trait.name)
			options = append(options, trait.option)
		}
	}
	return options
}

func (m *machine) addLonePods() {
	app := fmt.Sprint("lone", m.serial)
	m.submit(app, 1+m.IntN(3), slices.Concat(m.size(), m.standing(), m.traits(app))...)
}

func (m *machine) addGang() {
	name, spec := fmt.Sprint("gang", m.serial), groupSpec{MinMember: 1 + m.Int32N(4)}
	if m.chance(25) {
		spec.TopologyKey = v1.LabelTopologyZone
	}
	if m.chance(20) {
		spec.MinResources = cpus(strconv.Itoa(1 + m.IntN(8)))
	}
	size, standing, traits := m.size(), m.standing(), m.traits(name)
	if m.chance(10) {
		m.note("  shares a volume")
		traits = append(traits, m.sharedVolume(name, v1.ReadWriteMany))
	}
	for range int(spec.MinMember) + pick(m, -1, 0, 0, 0, 1, 2) {
		m.members(name, 1, slices.Concat(size, standing, traits)...)
		if m.chance(20) {
			size = m.size()
		}
		if m.chance(8) {
			standing = m.standing()
		}
	}
	m.groups = append(m.groups, name)
	m.group(name, spec)
}

// addBoundPod creates a pod that names its node, if the kubelet would take it: another scheduler's, or one like a pod of ours.
func (m *machine) addBoundPod() {
	m.work(1)
	pod := fixture.Pod(namespace, "", slices.Concat(m.size(), m.standing(), []fixture.PodOption{scheduledBy("another"), fixture.Label(appLabel, "foreign")})...)
	if len(m.pods) > 0 && m.chance(50) {
		pod = pick(m, m.pods...).DeepCopy()
	}
	node, group := m.node(fmt.Sprint("node-", m.IntN(6))), m.groupNamed(appOf(pod))
	if node == nil || pod.Spec.Affinity != nil || pod.Spec.ResourceClaims != nil || pod.Spec.Volumes != nil || group != nil && group.Spec.TopologyKey != "" {
		return
	}
	if demandOf(pod).within(m.free(node, nil, ended)) {
		m.note("bound from the start, on %s:", node.Name)
		pod.DeletionTimestamp, pod.Spec.NodeName, pod.Status = nil, node.Name, v1.PodStatus{Phase: v1.PodRunning}
		m.create(pod)
	}
}

func (m *machine) addMember() {
	if len(m.pods) > 0 {
		m.replace(pick(m, m.pods...))
	}
}

func (m *machine) endPod() {
	pods := m.where(func(pod *v1.Pod) bool { return running(pod) && !awaitsKubelet(pod) })
	if len(pods) == 0 {
		return
	}
	pod := pick(m, pods...)
	if m.chance(50) {
		m.finish(v1.PodSucceeded, pod)
		return
	}
	m.finish(v1.PodFailed, pod)
	if m.chance(70) {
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
	m.work(1)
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

// runKubelets has each kubelet accept or refuse the pods that it has not seen yet.
func (m *machine) runKubelets() {
	for _, pod := range m.where(awaitsKubelet) {
		if m.chance(60) {
			m.admit(pod)
			continue
		}
		m.cover("a kubelet refuses a member", m.groupNamed(appOf(pod)) != nil)
		m.finish(v1.PodFailed, pod)
		if m.chance(50) {
			m.replace(pod)
		}
	}
}

func (m *machine) addBudget() {
	if len(m.pods) > 0 {
		m.budget(appOf(pick(m, m.pods...)), m.Int32N(2))
	}
}

func (m *machine) pause() {
	m.wait(pick(m, time.Second, backoff, gangTimeout, starvationWait, starvationWait, reservationTimeout))
}

// crash restarts the scheduler in the middle of its work, even of a gang's binds.
func (m *machine) crash() {
	for range m.IntN(4) {
		m.step()
	}
	if !m.lagging {
		m.writeStatuses()
	}
	m.restart()
	m.readStarts()
}
