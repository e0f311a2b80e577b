// Package gangs tests gangs and queues on a Simulation with a fake clock.
package gangs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler"
)

const (
	gangTimeout        = 2 * time.Minute
	starvationWait     = 5 * time.Minute
	reservationTimeout = 30 * time.Minute
	// backoff outlasts the pause after any failed bind.
	backoff = 11 * time.Second
	// maxDecisions is far more than any test needs to come to rest.
	maxDecisions = 3000
	// maxSteps is the same for the slices of attempts that give way. One search up to its limit may take 100,000.
	maxSteps      = 200 * maxDecisions
	ticksPerSlice = 3
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// fate is what becomes of a bind.
type fate int

const (
	lands fate = iota
	fails
	hangs
	// unseen lands, and the kubelet has yet to look at the pod.
	unseen
)

// A world plays the API server, the controllers and the kubelets.
type world struct {
	t      *testing.T
	clock  *tickingClock
	config configv1alpha1.Scheduler
	seed   uint64
	sim    *scheduler.Simulation
	stop   context.CancelFunc

	// fate decides each bind. If nil, all land.
	fate func(*v1.Pod) fate
	// lingering has victims stay, terminating, until reap.
	lingering bool
	// graceful has them stay for their grace periods instead, as time elapses.
	graceful bool
	// recreating replaces each victim with a new pod.
	recreating bool
	// refuses says whether the API server refuses to delete a decision's victims. It may be nil.
	refuses func() bool
	// provisioning leaves the allocation of claims other than ownDevice to the Simulation.
	provisioning bool
	// lagging holds the scheduler's status writes back until flush.
	lagging bool
	// observe sees each decision before it is carried out, and changed follows each change to a pod or group.
	observe func(scheduler.Decision)
	changed func()
	// rested is called whenever the scheduler has nothing to do as time elapses. It may be nil.
	rested func()

	serial   int
	objects  map[string]client.Object // all but pods
	pods     []*v1.Pod                // by age
	inFlight map[string]string        // the node, by pod
	told     map[string]scheduler.Decision
	// provided is the node for which a pod's claims were made before it could be bound.
	provided map[string]string
	// annotations are those of each pod's last Binding.
	annotations map[string]map[string]string
	evicted     []*v1.Pod
	history     []string
	// unwritten are the nominations that are held back, by pod, and records the Reservations as last written.
	unwritten map[string]string
	records   []*v1alpha1.Reservation
}

// tickingClock advances whenever the scheduler reads it, so that attempts use up their slices.
type tickingClock struct {
	now  time.Time
	tick time.Duration
}

func (c *tickingClock) Now() time.Time {
	c.now = c.now.Add(c.tick)
	return c.now
}

func (c *tickingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func newWorld(t *testing.T, options ...func(*world)) *world {
	w := &world{
		t:           t,
		clock:       &tickingClock{now: epoch},
		objects:     map[string]client.Object{},
		provided:    map[string]string{},
		told:        map[string]scheduler.Decision{},
		annotations: map[string]map[string]string{},
		stop:        func() {},
		changed:     func() {},
	}
	for _, option := range options {
		option(w)
	}
	w.restart()
	w.labelNamespace(nil)
	return w
}

// restart starts a scheduler that knows only the objects. Binds in flight are lost, and so are writes that are held back.
func (w *world) restart() {
	w.note("restart")
	if w.sim != nil && !w.lagging {
		w.flush()
	}
	w.stop()
	ctx, stop := context.WithCancel(w.t.Context())
	sim, err := scheduler.NewSimulation(ctx, scheduler.SimulationOptions{
		Config: w.config, Clock: w.clock, Seed: w.seed, Slice: ticksPerSlice * w.clock.tick,
		ProvisionClaims: w.provisioning,
	})
	w.must(err)
	w.sim, w.stop, w.inFlight, w.unwritten = sim, stop, map[string]string{}, map[string]string{}
	for _, record := range w.records {
		w.must(sim.Apply(record))
	}
	for _, key := range slices.Sorted(maps.Keys(w.objects)) {
		w.must(sim.Apply(w.objects[key]))
	}
	for _, pod := range w.pods {
		w.must(sim.Apply(pod))
	}
	sim.TakeOver()
}

// flush makes the writes that are held back.
func (w *world) flush() {
	for _, name := range slices.Sorted(maps.Keys(w.unwritten)) {
		if i := w.indexOf(name); i >= 0 && w.pods[i].Spec.NodeName == "" {
			w.update(name, func(pod *v1.Pod) { pod.Status.NominatedNodeName = w.unwritten[name] })
		}
	}
	clear(w.unwritten)
	records := w.sim.Reservations()
	for _, r := range records {
		if !slices.ContainsFunc(w.records, func(old *v1alpha1.Reservation) bool { return equality.Semantic.DeepEqual(old, r) }) {
			w.note("record %s for %s: %s", r.Spec.Kind, r.Spec.Owner.Name, asJSON(r.Spec.Rooms))
		}
	}
	w.records = records
}

func keyOf(obj client.Object) string { return fmt.Sprintf("%T %s", obj, obj.GetName()) }

// apply creates an object other than a pod, or updates the one of its name.
func (w *world) apply(obj client.Object) {
	if old := w.objects[keyOf(obj)]; old != nil {
		obj.SetUID(old.GetUID())
	} else {
		w.identify(obj)
	}
	w.serial++
	obj.SetResourceVersion(strconv.Itoa(w.serial))
	w.objects[keyOf(obj)] = obj
	w.must(w.sim.Apply(obj))
	w.changed()
}

func (w *world) identify(obj client.Object) {
	w.serial++
	obj.SetUID(types.UID(fmt.Sprint("uid-", w.serial)))
	obj.SetCreationTimestamp(metav1.NewTime(w.clock.now))
}

func (w *world) delete(obj client.Object) {
	w.note("delete %s", keyOf(obj))
	delete(w.objects, keyOf(obj))
	w.must(w.sim.Delete(obj))
}

func (w *world) create(pod *v1.Pod) *v1.Pod {
	w.identify(pod)
	pod.Name = fmt.Sprintf("%s-%d", appOf(pod), w.serial)
	w.note("create %s", pod.Name)
	w.makeDeviceClaim(pod)
	w.pods = append(w.pods, pod)
	w.must(w.sim.Apply(pod))
	w.changed()
	return pod
}

func (w *world) indexOf(name string) int {
	return slices.IndexFunc(w.pods, func(pod *v1.Pod) bool { return pod.Name == name })
}

func (w *world) update(name string, change func(*v1.Pod)) {
	i := w.indexOf(name)
	w.pods[i] = w.pods[i].DeepCopy()
	change(w.pods[i])
	w.must(w.sim.Apply(w.pods[i]))
	w.changed()
}

func (w *world) remove(pods ...*v1.Pod) {
	for _, pod := range pods {
		w.note("delete %s", pod.Name)
		i := w.indexOf(pod.Name)
		w.must(w.sim.Delete(w.pods[i]))
		w.pods = slices.Delete(w.pods, i, i+1)
		delete(w.inFlight, pod.Name)
		w.deleteDeviceClaim(pod)
		w.changed()
	}
}

func (w *world) finish(phase v1.PodPhase, pods ...*v1.Pod) {
	for _, pod := range pods {
		w.note("%s has %s", pod.Name, phase)
		w.update(pod.Name, func(pod *v1.Pod) { pod.Status.Phase = phase })
		w.deleteDeviceClaim(pod)
	}
}

// admit is the kubelet's first word on a pod that it accepts.
func (w *world) admit(pods ...*v1.Pod) {
	for _, pod := range pods {
		w.note("the kubelet accepts %s", pod.Name)
		w.update(pod.Name, func(pod *v1.Pod) {
			pod.Status.Phase, pod.Status.StartTime = v1.PodRunning, new(metav1.NewTime(w.clock.now))
		})
	}
}

// replace creates a pod like another, as its controller would.
func (w *world) replace(old *v1.Pod) {
	pod := old.DeepCopy()
	pod.DeletionTimestamp, pod.Spec.NodeName, pod.Status = nil, "", v1.PodStatus{}
	for _, key := range []string{
		v1alpha1.ChargedQueueAnnotation, v1alpha1.BackfillUntilAnnotation, v1alpha1.BackfillForAnnotation, hami.AllocatedAnnotation, hami.NodeAnnotation,
	} {
		delete(pod.Annotations, key)
	}
	w.create(pod)
}

// settle carries out decisions until there are no more. With a clock that
// ticks, it also sits out the pauses that keep dear attempts to their part of the time.
func (w *world) settle() {
	w.t.Helper()
	began := len(w.history)
	for range maxSteps {
		if len(w.history) > began+maxDecisions {
			break
		}
		if w.step() {
			continue
		}
		due := w.sim.Deadline()
		if w.clock.tick == 0 || due.IsZero() || due.Sub(w.clock.now) >= time.Second/2 {
			return
		}
		if due.After(w.clock.now) {
			w.clock.now = due
		}
	}
	w.fatalf("still deciding")
}

// wait lets time pass, with the scheduler at rest before and after.
func (w *world) wait(d time.Duration) {
	w.t.Helper()
	w.settle()
	w.note("%s pass", d)
	w.clock.now = w.clock.now.Add(d)
	w.settle()
}

// step has the scheduler do one piece of work, and reports whether there was any.
func (w *world) step() bool {
	d, worked := w.sim.Step()
	if d.Pod != nil {
		w.carryOut(d)
	}
	return worked
}

func (w *world) carryOut(d scheduler.Decision) {
	w.note("  %s: node %q, nominated %q, victims %v %v, %s %s", d.Pod.Name, d.Node, d.Nominated, names(d.Victims), d.Rules, d.Reason, d.Message)
	if w.sim.MissedWakeUps() > 0 {
		w.fatalf("only the timed retry found work that could be done")
	}
	if w.observe != nil {
		w.observe(d)
	}
	if d.Reason == v1alpha1.ReasonClaimsPending && d.Nominated != "" {
		w.provided[d.Pod.Name] = d.Nominated
	}
	switch i := w.indexOf(d.Pod.Name); {
	case i < 0 || d.Reason == "GangTimeout" || d.Reason == recalled:
	case d.Node != "":
		delete(w.unwritten, d.Pod.Name)
		w.annotations[d.Pod.Name] = d.Annotations
		w.bind(w.pods[i], d.Node)
	case w.lagging:
		w.told[d.Pod.Name], w.unwritten[d.Pod.Name] = d, d.Nominated
	default:
		w.told[d.Pod.Name] = d
		w.update(d.Pod.Name, func(pod *v1.Pod) { pod.Status.NominatedNodeName = d.Nominated })
	}
	if d.Reason == unschedulable && d.Nominated == "" && w.provided[d.Pod.Name] != "" && strings.Contains(d.Message, "resourceclaim not available") {
		delete(w.provided, d.Pod.Name)
		w.releaseDevice(d.Pod)
	}
	if len(d.Victims) > 0 && w.refuses != nil && w.refuses() {
		w.note("the evictions are refused")
		w.sim.FailEviction(d, errors.New("a webhook has refused"))
		return
	}
	for _, victim := range d.Victims {
		w.evict(victim.Name, d.MaxGrace)
	}
}

func (w *world) bind(pod *v1.Pod, node string) {
	w.inFlight[pod.Name] = node
	w.checkRoom(node)
	if w.fate == nil {
		w.conclude(pod, lands)
	} else {
		w.conclude(pod, w.fate(pod))
	}
}

// conclude ends a bind that is in flight, unless it hangs.
func (w *world) conclude(pod *v1.Pod, f fate) {
	node := w.inFlight[pod.Name]
	switch f {
	case hangs:
		w.note("the bind of %s hangs", pod.Name)
		return
	case fails:
		w.note("the bind of %s fails", pod.Name)
		w.sim.FailBind(pod, errors.New("the API server is unwell"))
	case lands, unseen:
		w.allocateDevice(pod, node)
		w.provisionVolume(pod)
		w.update(pod.Name, func(pod *v1.Pod) {
			pod.Annotations = labels.Merge(pod.Annotations, w.annotations[pod.Name])
			pod.Spec.NodeName, pod.Status = node, v1.PodStatus{Phase: v1.PodRunning, StartTime: new(metav1.NewTime(w.clock.now))}
			if f == unseen {
				pod.Status = v1.PodStatus{Phase: v1.PodPending}
			}
		})
	}
	delete(w.inFlight, pod.Name)
}

// evict deletes a pod. maxGrace may be 0, and can shorten the time of one that is terminating.
func (w *world) evict(name string, maxGrace time.Duration) {
	i := w.indexOf(name)
	if i < 0 {
		return
	}
	victim, goneBy := w.pods[i], metav1.NewTime(w.clock.now)
	if w.graceful {
		goneBy.Time = goneBy.Add(min(graceOf(victim), cmp.Or(maxGrace, graceOf(victim))))
	}
	if terminating(victim) {
		if w.graceful && goneBy.Before(victim.DeletionTimestamp) {
			w.update(name, func(pod *v1.Pod) { pod.DeletionTimestamp = &goneBy })
		}
		return
	}
	w.evicted = append(w.evicted, victim)
	if (w.lingering || w.graceful) && victim.Spec.NodeName != "" {
		w.update(name, func(pod *v1.Pod) {
			pod.DeletionTimestamp = &goneBy
			pod.Status.Conditions = []v1.PodCondition{{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler}}
		})
	} else {
		w.remove(victim)
	}
	if w.recreating {
		w.replace(victim)
	}
}

// reap ends the pods that are terminating.
func (w *world) reap() { w.remove(w.where(terminating)...) }

func (w *world) note(format string, args ...any) {
	w.history = append(w.history, fmt.Sprintf(format, args...))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}
