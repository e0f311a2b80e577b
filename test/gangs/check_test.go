package gangs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const unschedulable = v1.PodReasonUnschedulable

func appOf(pod *v1.Pod) string { return pod.Labels[appLabel] }

func terminating(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil }

func running(pod *v1.Pod) bool {
	return pod.Spec.NodeName != "" && !terminating(pod) && !podutil.IsPodTerminal(pod)
}

func awaitsKubelet(pod *v1.Pod) bool { return running(pod) && pod.Status.Phase == v1.PodPending }

func (w *world) waits(pod *v1.Pod) bool { return w.nodeOf(pod) == "" }

// nodeOf counts a bind in flight.
func (w *world) nodeOf(pod *v1.Pod) string { return cmp.Or(pod.Spec.NodeName, w.inFlight[pod.Name]) }

func (w *world) holdsRoom(pod *v1.Pod) bool { return !w.waits(pod) && !podutil.IsPodTerminal(pod) }

func (w *world) where(keep func(*v1.Pod) bool) []*v1.Pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(pod *v1.Pod) bool { return !keep(pod) })
}

func (w *world) of(app string, keep func(*v1.Pod) bool) []*v1.Pod {
	return w.where(func(pod *v1.Pod) bool { return appOf(pod) == app && keep(pod) })
}

func (w *world) node(name string) *v1.Node {
	node, _ := w.objects[keyOf(fixture.Node(name))].(*v1.Node)
	return node
}

// checkRoom follows every placement of every test.
func (w *world) checkRoom(name string) {
	node := w.node(name)
	if node == nil {
		return // It went after the decision.
	}
	pods := w.where(func(pod *v1.Pod) bool { return w.nodeOf(pod) == name && w.holdsRoom(pod) })
	if !demandOf(pods...).within(w.capacityOf(node)) {
		w.fatalf("%s has too little room for %v", name, names(pods))
	}
}

// wantReservations takes the kind and owner of each, as in "Starvation train".
func (w *world) wantReservations(want ...string) {
	w.t.Helper()
	w.settle()
	var got []string
	for _, r := range w.sim.Reservations() {
		owner, _, _ := strings.Cut(r.Spec.Owner.Name, "-")
		got = append(got, string(r.Spec.Kind)+" "+owner)
	}
	if !slices.Equal(got, want) {
		w.fatalf("the reservations are %q, want %q", got, want)
	}
}

// wantRunning settles, as every want does.
func (w *world) wantRunning(app string, want int) {
	w.t.Helper()
	w.settle()
	if got := len(w.of(app, running)); got != want {
		w.fatalf("%d pods of %s run, want %d", got, app, want)
	}
}

// wantWaiting checks that so many pods wait, and what each was last told.
func (w *world) wantWaiting(app string, want int, reason, message string) {
	w.t.Helper()
	w.settle()
	pods := w.of(app, w.waits)
	if len(pods) != want {
		w.fatalf("%d pods of %s wait, want %d", len(pods), app, want)
	}
	for _, pod := range pods {
		if d := w.told[pod.Name]; d.Reason != reason || !strings.Contains(d.Message, message) {
			w.fatalf("%s was told %s %q, want %s %q", pod.Name, d.Reason, d.Message, reason, message)
		}
	}
}

// wantTold checks the reasons of an app's waiting pods, as in "2 QueueFull, 1 Unschedulable".
func (w *world) wantTold(app, want string) {
	w.t.Helper()
	w.settle()
	counts := map[string]int{}
	for _, pod := range w.of(app, w.waits) {
		counts[w.told[pod.Name].Reason]++
	}
	if got := tally(counts); got != want {
		w.fatalf("the pods of %s were told %q, want %s", app, got, want)
	}
}

// wantCharged checks the queue of each pod of an app that holds room.
func (w *world) wantCharged(app, want string) {
	w.t.Helper()
	w.settle()
	pods := w.of(app, w.holdsRoom)
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return w.sim.Resolve(pod).Queue != want }) {
		w.fatalf("not all of %v count in queue %q", names(pods), want)
	}
}

// victims counts evicted pods by app.
type victims map[string]int

func (w *world) wantEvicted(want victims) {
	w.t.Helper()
	w.settle()
	got := victims{}
	for _, pod := range w.evicted {
		got[appOf(pod)]++
	}
	if !maps.Equal(got, want) {
		w.fatalf("evicted %v, want %v", got, want)
	}
}

// wantOn checks how many pods of an app run on the nodes with each value of a label, as in "1 h100, 2 t4".
func (w *world) wantOn(app, key, want string) {
	w.t.Helper()
	w.settle()
	counts := map[string]int{}
	for _, pod := range w.of(app, running) {
		counts[w.node(pod.Spec.NodeName).Labels[key]]++
	}
	if got := tally(counts); got != want {
		w.fatalf("%s runs on %q, want %q", app, got, want)
	}
}

func tally(counts map[string]int) string {
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[what], " ", what))
	}
	return strings.Join(parts, ", ")
}

// standingOf returns what a queue's status would be made from.
func (w *world) standingOf(queue string) verdict.Queue {
	w.t.Helper()
	w.settle()
	return w.sim.Queues()[queue]
}

// wantAmount checks one resource of a list.
func (w *world) wantAmount(list v1.ResourceList, name v1.ResourceName, want string) {
	w.t.Helper()
	if got := list[name]; got.Cmp(resource.MustParse(want)) != 0 {
		w.fatalf("%s is %s, want %s", name, &got, want)
	}
}

func (w *world) wantZone(app, want string) {
	w.t.Helper()
	w.settle()
	zones := sets.New[string]()
	for _, pod := range w.of(app, running) {
		zones.Insert(w.node(pod.Spec.NodeName).Labels[v1.LabelTopologyZone])
	}
	if !zones.Equal(sets.New(want)) {
		w.fatalf("%s runs in zones %v, want only %s", app, sets.List(zones), want)
	}
}

// fatalf ends the test with what led up to the failure.
func (w *world) fatalf(format string, args ...any) {
	w.t.Helper()
	const shown = 1000
	w.t.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(w.history[max(0, len(w.history)-shown):], "\n"))
}

func names(pods []*v1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func asJSON[T groupSpec | queueSpec | []v1alpha1.ReservedRoom](spec T) []byte {
	text, _ := json.Marshal(spec) //nolint:errchkjson // API types marshal.
	return text
}
