package oracle

import (
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/scheduler"
)

const (
	decisionsPerWorld = 400
	// maxWaiting bounds the pods left waiting, each of which is checked at every rest.
	maxWaiting = 6
)

// A world plays everything around the scheduler: users, controllers and kubelets.
type world struct {
	*cluster
	dice

	// Its character, drawn once.
	size     int   // nodes, roughly
	density  int   // pods for each node
	appetite int64 // multiplies requests
	oddness  int   // chance of a cordon or a missing topology key
	uniform  bool  // nodes have one size, so that scores tie
	// deviceClass is gpuClass in a world that has GPUs. The others show that nothing is packed without any.
	deviceClass string
	racks       int
	zones       []string
	priorities  []int32
	podTraits   []func(*world, *v1.Pod)
	claimKinds  []func(*world, *v1.Pod)

	serial    int
	templates []*template
	stuck     map[string]bool // by template, whether its last decision was a wait
	delayed   []func()
	podNames  sets.Set[string]
	uids      map[string]types.UID   // of the objects given to put, by key
	owned     map[types.UID][]object // deleted along with that pod
	stock     []string               // unbound local volumes
	matched   map[types.UID]string   // the one of them that a pod has taken
}

func newWorld(c *cluster, d dice) *world {
	w := &world{
		cluster:     c,
		dice:        d,
		size:        pick(d, 3, 5, 6, 8, 8, 10, 12, 12, 16, 20, 25, 40),
		density:     d.between(3, 6),
		appetite:    pick[int64](d, 1, 2, 4, 6),
		oddness:     pick(d, 0, 5, 12),
		uniform:     d.chance(30),
		deviceClass: pick(d, gpuClass, deviceClass),
		racks:       6,
		zones:       zones[:d.between(3, 4)],
		priorities:  pick(d, []int32{0}, []int32{0, 0, 0, 100}, []int32{-5, 0, 0, 10, 100, 1000}),
		podTraits:   some(d, pick(d, 20, 40, 70), podTraits...),
		stuck:       map[string]bool{},
		podNames:    sets.New[string](),
		uids:        map[string]types.UID{},
		owned:       map[types.UID][]object{},
		matched:     map[types.UID]string{},
	}
	templates := d.between(3, 6)
	if d.chance(12) {
		// Past the 64 bits of a word, and at times past the 100 nodes from which upstream
		// samples. Only with this many are alike nodes left unscored, for the index to search.
		w.size, w.density, w.racks = pick(d, 70, 90, 140), 2, pick(d, 6, 40)
		templates = pick(d, templates, 60)
	}
	if d.chance(35) {
		w.claimKinds = claimKinds
		w.addClasses()
	}
	for _, name := range namespaces {
		w.labelNamespace(name)
	}
	for i := range w.size {
		w.addNode(fmt.Sprint("n", i))
	}
	w.templates = several(d, templates, templates, w.newTemplate)
	for range 3 {
		w.changeService()
		w.changeBudget()
	}
	return w
}

func (w *world) run() {
	for w.err == nil && w.tally["decisions"] < decisionsPerWorld {
		w.runDelayed()
		w.makeRoom()
		for range w.IntN(5) {
			w.churn()
		}
		w.submitBatch()
		w.decide()
	}
	w.checkUnchanged()
}

// submitBatch holds back on templates that fit nowhere, or waits would
// outnumber placements.
func (w *world) submitBatch() {
	for range w.between(4, 24) {
		i := w.IntN(len(w.templates))
		switch t := w.templates[i]; {
		case !w.stuck[t.pod.Name] || w.chance(15):
			w.submit(t)
		case w.chance(5):
			w.templates[i] = w.newTemplate()
		}
	}
}

// decide takes decisions until none is left, with changes falling in between.
func (w *world) decide() {
	for {
		d, ok := w.next()
		if !ok {
			return
		}
		w.carryOut(d)
		if w.chance(10) {
			w.churn()
		}
	}
}

func (w *world) carryOut(d scheduler.Decision) {
	w.stuck[d.Pod.Labels[revisionLabel]] = d.Node == "" && d.Nominated == ""
	if p := w.byUID[d.Pod.UID]; d.Node != "" {
		w.matchVolumes(p)
		w.soon(func() { w.bind(p) })
	}
	for _, pod := range d.Victims {
		victim := w.byUID[pod.UID]
		w.soon(func() { w.evict(victim) })
	}
}

// bind confirms a placement, unless the pod has gone meanwhile.
func (w *world) bind(p *podRecord) {
	if p.absent || !p.unconfirmed() {
		return
	}
	w.bindClaims(p)
	node := w.node(p.node)
	update(w.cluster, p.Pod, func(pod *v1.Pod) {
		pod.Spec.NodeName = p.node
		w.start(pod)
		if node != nil && node.Labels[v1.LabelTopologyZone] != "" { // admission copies it from the Binding
			pod.Labels[v1.LabelTopologyZone] = node.Labels[v1.LabelTopologyZone]
		}
	})
}

func (w *world) evict(victim *podRecord) {
	if !victim.bound() || w.chance(30) {
		w.remove(victim)
		return
	}
	w.terminate(victim.Pod, preempted)
	w.later(func() { w.remove(victim) })
}

var preempted = v1.PodCondition{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler}

// makeRoom deletes pods at random, down to the numbers that keep checks quick.
func (w *world) makeRoom() {
	trim := func(pods []*podRecord, limit int) {
		for _, i := range w.Perm(len(pods))[min(limit, len(pods)):] {
			w.remove(pods[i])
		}
	}
	trim(w.podsWhere(func(p *podRecord) bool { return p.pending() && p.nominated == "" }), w.IntN(maxWaiting+1))
	trim(w.podsWhere(func(p *podRecord) bool { return p.pending() && p.nominated != "" }), maxWaiting)
	trim(w.podsWhere(func(p *podRecord) bool { return !p.pending() }), w.size*w.density)
}

func (w *world) create(pod *v1.Pod) {
	w.podNames.Insert(pod.Name)
	w.apply(pod)
}

func (w *world) remove(p *podRecord) {
	if _, exists := w.objects[p.UID]; !exists {
		return
	}
	w.delete(p.Pod)
	w.delete(w.owned[p.UID]...)
	w.podNames.Delete(p.Name)
	delete(w.owned, p.UID)
	delete(w.matched, p.UID)
}

// later runs the action in one of the next rounds.
func (w *world) later(action func()) { w.delayed = append(w.delayed, action) }

// soon mostly runs the action at once.
func (w *world) soon(action func()) {
	if w.chance(80) {
		action()
	} else {
		w.later(action)
	}
}

func (w *world) runDelayed() {
	actions := w.delayed
	w.delayed = nil
	for _, action := range actions {
		if w.chance(60) {
			action()
		} else {
			w.later(action)
		}
	}
}

func (w *world) newName(prefix string) string {
	w.serial++
	return prefix + strconv.Itoa(w.serial)
}

// put creates the object or replaces the one of its name.
func (w *world) put(obj object) {
	if before, exists := latest(w, obj); exists {
		obj.SetUID(before.GetUID())
	}
	w.apply(obj)
	w.uids[key(obj)] = obj.GetUID()
}

// toggle creates the object, or deletes the one of its name.
func (w *world) toggle(obj object) {
	if before, exists := latest(w, obj); exists {
		w.delete(before)
	} else {
		w.put(obj)
	}
}

// latest finds what was last put under the object's kind and name.
func latest[T object](w *world, like T) (T, bool) {
	obj, exists := w.objects[w.uids[key(like)]].ours.(T)
	return obj, exists
}

func key(obj object) string { return fmt.Sprintf("%T/%s/%s", obj, obj.GetNamespace(), obj.GetName()) }
