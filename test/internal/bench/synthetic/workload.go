// Package synthetic generates the clusters and pods that the benchmarks place.
//
// The objects look as they do when read from an API server: defaulted,
// admitted, stamped, and sharing no memory with each other. Equal specs give
// equal workloads, so every contender gets the same work.
package synthetic

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

const (
	// Namespace holds the pods and owners, unless they are Scattered.
	Namespace = "bench"
	// SchedulerName is what the pods ask for. Every contender answers to it.
	SchedulerName = v1alpha1.DefaultSchedulerName
	// DefaultTemplates is the number of templates where a Spec names none.
	DefaultTemplates = 20
)

// Spec describes a workload.
type Spec struct {
	Nodes int
	// Pods is the number of pods to place.
	Pods int
	// Templates is the number of owners that share them.
	Templates  int
	Owner      Owner
	Constraint Constraint
	// Grouped has the pods come up template by template instead of interleaved.
	// It does so by priority, since an informer lists them in no fixed order.
	Grouped bool
	// Distinct gives each pod its own requests, as a vertical autoscaler might.
	Distinct bool
	// Placed is the number of pods of the same templates that already run.
	// They are dealt out evenly, whatever the Constraint says.
	Placed int
	// Neighbours is the number of running pods of other workloads, which have the same Constraint.
	Neighbours int
	// Scattered has the pods come in random order, and the workloads share many namespaces.
	Scattered bool
	// Unlike has the nodes differ in images, soft taints and labels, all of which the pods' scores read.
	Unlike bool
	Claims Claims
	// Queues, if set, is how many there are. The templates are dealt out to those that run work.
	Queues int
	// Waiting is the number of further pods that fit nowhere.
	Waiting int
	// Gangs makes each template's pods a gang.
	Gangs Gangs
	// WaitingGangs is the number of further gangs that cannot start.
	WaitingGangs int
	// Draining has a pod with a deadline on each of a tenth of the nodes, and StarvingGangs wait for those nodes.
	Draining      bool
	StarvingGangs int
	// Full fills every node with pods of low priority, so that each pod to
	// place has to evict exactly one.
	Full bool
	// Churn has nodes change while the pods are placed.
	Churn bool
	// Takeover, if set, makes the Pods one gang on full Nodes, and the rest is ignored.
	Takeover *Takeover
	// Trace, if set, gives the nodes and pods, and the rest is ignored.
	Trace *Trace
	// Racked puts the Nodes in racks, and the Pods in small Gangs that each require one. The rest is ignored.
	Racked bool
	// Sliced gives each of the Pods a whole GPU node. With Gangs they are one, in slices. The rest is ignored.
	Sliced bool
	// Misfit, if set, gives the pods for the Nodes, and the rest is ignored.
	Misfit Misfit
	// Stream, if set, gives the nodes and pods, and the rest is ignored.
	Stream *Stream
}

func (s Spec) templates() int {
	if s.Racked {
		return s.Pods / RackedGangSize
	}
	return max(1, min(cmp.Or(s.Templates, DefaultTemplates), s.Pods))
}

// String gives the size of the work.
func (s Spec) String() string {
	if s.Racked {
		return fmt.Sprintf("%s gangs of %d Job pods on %s nodes in racks of %d",
			results.Count(s.templates()), RackedGangSize, results.Count(s.Nodes), RackSize(s.Nodes))
	}
	return fmt.Sprintf("%s pods of %s interleaved templates on %s nodes in %d zones",
		results.Count(s.Pods), results.Count(s.templates()), results.Count(s.Nodes), Zones)
}

// Workload is a cluster and the pods to place in it.
type Workload struct {
	Spec      Spec
	Namespace *v1.Namespace
	Nodes     []*v1.Node
	// Owners are the pods' ReplicaSets and Jobs.
	Owners                   []runtime.Object
	Placed, Waiting, Pending []*v1.Pod
	// Groups are PodGroups and Queues.
	Groups []client.Object
	// Others are further namespaces, budgets, volumes and devices.
	Others []runtime.Object

	huddles []huddle
}

// Generate builds the workload.
func Generate(spec Spec) *Workload {
	spec.Templates = spec.templates()
	g := newGenerator()
	w := &Workload{Spec: spec, Namespace: g.namespace(Namespace)}
	switch {
	case spec.Trace != nil:
		g.addTrace(w)
	case spec.Racked:
		g.addRacked(w)
	case spec.Sliced:
		g.addSliced(w)
	case spec.Misfit != NoMisfit:
		g.addMisfit(w)
	case spec.Stream != nil:
		g.addStream(w)
	default:
		g.addZoned(w)
	}
	return w
}

// addZoned adds the usual nodes, which have zones and no racks, and the work for them.
func (g *generator) addZoned(w *Workload) {
	spec := w.Spec
	for i := range spec.Nodes {
		w.Nodes = append(w.Nodes, g.node(i, spec))
	}
	if spec.Takeover != nil {
		g.addTakeover(w)
		return
	}
	g.addPending(w)
	g.addNeighbours(w)
	g.addClaims(w)
	if spec.Gangs != NoGangs {
		g.addGangs(w)
	}
	g.addWaiting(w)
	g.addWaitingGangs(w)
	if spec.Draining {
		g.addDraining(w)
	}
	if spec.Full {
		g.fill(w)
	}
}

// Probe returns a pod that fits on any node and goes before all others. Its
// placement shows that a scheduler has taken in the cluster and begun.
func Probe() *v1.Pod {
	pod := newGenerator().pod(template{name: "probe", pod: podTemplate("probe", nil)}, "a-probe")
	pod.UID = "00000000-0000-4000-8000-000000000000"
	pod.Spec.Priority = new(int32(1_000_000))
	return pod
}

// Bound returns the pod as it is once bound, and leaves the original unchanged.
func Bound(pod *v1.Pod, node string) *v1.Pod {
	bound := *pod
	bound.Spec.NodeName = node
	bound.ResourceVersion = "2"
	bound.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue}}
	return &bound
}

type generator struct {
	random     *rand.Rand
	namespaces int
}

func newGenerator() *generator {
	return &generator{random: rand.New(rand.NewPCG(1, 1))}
}

// created is the age of every object.
var created = metav1.NewTime(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))

func (g *generator) meta(namespace, name string) metav1.ObjectMeta {
	r := g.random
	uid := fmt.Sprintf("%08x-%04x-4000-8000-%012x", r.Uint32(), r.Uint32N(1<<16), r.Uint64N(1<<48))
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID(uid),
		ResourceVersion: "1", CreationTimestamp: created,
	}
}

func (g *generator) namespace(name string) *v1.Namespace {
	namespace := &v1.Namespace{ObjectMeta: g.meta("", name), Status: v1.NamespaceStatus{Phase: v1.NamespaceActive}}
	namespace.Labels = map[string]string{v1.LabelMetadataName: name, v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled}
	return namespace
}

// usualRequests differ for each template.
func usualRequests(i int) v1.ResourceList {
	return requests(100+50*int64(i%20), 128+64*int64(i%7)+int64(i/20))
}

func (g *generator) addPending(w *Workload) {
	spec := w.Spec
	templates, queues := make([]template, spec.Templates), g.addQueues(w)
	for i := range templates {
		name := fmt.Sprintf("app-%04d", i)
		pod := podTemplate(name, usualRequests(i))
		if spec.Full {
			pod = podTemplate(name, requests(slotMilliCPU, 128+64*int64(i)))
			pod.Spec.Priority = new(int32(1000))
		}
		if spec.Grouped {
			pod.Spec.Priority = new(int32(1000 + len(templates) - i))
		}
		if len(queues) > 0 {
			pod.Labels[v1alpha1.QueueLabel] = queues[i%len(queues)]
		}
		spec.Constraint.apply(&pod.Spec, name)
		if spec.Unlike {
			g.prefer(&pod.Spec)
		}
		templates[i] = g.own(w, spec.Owner, g.namespaceOf(w, i), name, pod, share(spec.Pods, len(templates), i)+share(spec.Placed, len(templates), i))
	}

	for i := range spec.Placed {
		node := w.Nodes[(i+i/len(w.Nodes))%len(w.Nodes)]
		w.Placed = append(w.Placed, running(g.pod(templates[i%len(templates)], fmt.Sprintf("old-%07d", i)), node))
	}
	for i := range spec.Pods {
		t := templates[i%len(templates)]
		if spec.Scattered {
			t = templates[g.random.IntN(len(templates))]
		}
		pod := g.pod(t, fmt.Sprintf("pod-%07d", i))
		if spec.Distinct {
			pod.Spec.Containers[0].Resources.Requests = requests(100+int64(i%997), 128+int64(i/997))
		}
		w.Pending = append(w.Pending, pod)
	}
}

// addWaiting adds pods of which half are too large for any node and half
// select a label that no node has.
func (g *generator) addWaiting(w *Workload) {
	templates := make([]template, min(DefaultTemplates, w.Spec.Waiting))
	for i := range templates {
		name := fmt.Sprintf("blocked-%04d", i)
		pod := podTemplate(name, requests(500_000+int64(i), 128))
		if i%2 == 1 {
			pod = podTemplate(name, requests(100+int64(i), 128))
			pod.Spec.NodeSelector = map[string]string{poolLabel: "absent"}
		}
		templates[i] = g.own(w, Deployment, Namespace, name, pod, share(w.Spec.Waiting, len(templates), i))
	}
	for i := range w.Spec.Waiting {
		w.Waiting = append(w.Waiting, g.pod(templates[i%len(templates)], fmt.Sprintf("blocked-%07d", i)))
	}
}

// fill takes every slot of every node. The pods have no owner to replace them.
func (g *generator) fill(w *Workload) {
	filler := template{name: "filler", pod: podTemplate("filler", requests(slotMilliCPU, 128))}
	for i := range len(w.Nodes) * slotsPerNode {
		w.Placed = append(w.Placed, running(g.pod(filler, fmt.Sprintf("filler-%07d", i)), w.Nodes[i/slotsPerNode]))
	}
}

// share is the size of part i when total is dealt out to parts in turn.
func share(total, parts, i int) int {
	return (total + parts - 1 - i) / parts
}
