// Package gpus tests the choice of cards on a Simulation. The node lock and the
// device plugin are tested in test/e2e/gpus.
package gpus

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const (
	namespace = "team"
	// maxDecisions is far more than any test needs to come to rest.
	maxDecisions = 2000
)

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

// A world binds and evicts at once.
type world struct {
	tester

	clock   *clocktesting.FakePassiveClock
	config  configv1alpha1.Scheduler
	sim     *scheduler.Simulation
	objects map[string]client.Object
	told    map[string]scheduler.Decision
	evicted []string
	// onBind sees each pod as it is bound.
	onBind func(*v1.Pod)
}

func newWorld(t tester) *world {
	w := &world{tester: t, clock: clocktesting.NewFakePassiveClock(time.Unix(1e9, 0)), objects: map[string]client.Object{}}
	w.restart()
	return w
}

func (w *world) restart() {
	var err error
	w.sim, err = scheduler.NewSimulation(w.Context(), scheduler.SimulationOptions{Config: w.config, Clock: w.clock})
	w.must(err)
	w.told = map[string]scheduler.Decision{}
	// Pods come before their nodes, as they may from a watch.
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(w.objects))) {
		w.must(w.sim.Apply(w.objects[key]))
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%v", err)
	}
}

func keyOf(obj client.Object) string { return fmt.Sprintf("%T %s", obj, obj.GetName()) }

func (w *world) apply(obj client.Object) {
	obj.SetUID(types.UID(keyOf(obj)))
	trimmed, err := scheduler.Trim(obj)
	w.must(err)
	w.objects[keyOf(obj)] = obj
	w.must(w.sim.Apply(trimmed.(client.Object)))
}

func (w *world) delete(obj client.Object) {
	delete(w.objects, keyOf(obj))
	w.must(w.sim.Delete(obj))
}

func (w *world) node(name string, options ...fixture.NodeOption) {
	w.apply(fixture.Node(name, append([]fixture.NodeOption{fixture.Has(v1.ResourceCPU, "32")}, options...)...))
}

// submit creates a pod, and leaves the scheduler to decide later.
func (w *world) submit(name string, options ...fixture.PodOption) {
	w.apply(fixture.Pod(namespace, name, options...))
}

// run is submit, and has the scheduler decide at once.
func (w *world) run(name string, options ...fixture.PodOption) {
	w.submit(name, options...)
	w.settle()
}

func (w *world) pod(name string) *v1.Pod {
	pod, _ := w.objects[keyOf(fixture.Pod(namespace, name))].(*v1.Pod)
	return pod
}

func (w *world) update(name string, change func(*v1.Pod)) {
	pod := w.pod(name).DeepCopy()
	change(pod)
	w.apply(pod)
}

func (w *world) settle() {
	w.Helper()
	for range maxDecisions {
		d, ok := w.sim.Next()
		if !ok {
			return
		}
		if w.told[d.Pod.Name] = d; d.Node != "" {
			w.bind(d)
		}
		for _, victim := range d.Victims {
			w.evicted = append(w.evicted, victim.Name)
			w.delete(victim)
		}
	}
	w.Fatalf("still deciding after %d decisions", maxDecisions)
}

func (w *world) bind(d scheduler.Decision) {
	w.update(d.Pod.Name, func(pod *v1.Pod) {
		pod.Spec.NodeName = d.Node
		for key, value := range d.Annotations {
			fixture.Annotation(key, value)(pod)
		}
	})
	if w.onBind != nil {
		w.onBind(w.pod(d.Pod.Name))
	}
}

// wantCards takes the annotation without its vendor.
func (w *world) wantCards(name, want string) {
	w.Helper()
	w.settle()
	if got := strings.ReplaceAll(w.pod(name).Annotations[hami.AllocatedAnnotation], "NVIDIA,", ""); got != want {
		w.Fatalf("%s has the cards %q, want %q (%s)", name, got, want, w.told[name].Message)
	}
}

func (w *world) wantNode(name, want string) {
	w.Helper()
	w.settle()
	if got := w.pod(name).Spec.NodeName; got != want {
		w.Fatalf("%s is on %q, want %q (%s)", name, got, want, w.told[name].Message)
	}
}

func (w *world) wantWaiting(name, reason, message string) {
	w.Helper()
	w.wantNode(name, "")
	if d := w.told[name]; d.Reason != reason || !strings.Contains(d.Message, message) {
		w.Fatalf("%s waits with %s: %s\nwant %s: %s", name, d.Reason, d.Message, reason, message)
	}
}

func (w *world) wantUnschedulable(name, message string) {
	w.Helper()
	w.wantWaiting(name, v1.PodReasonUnschedulable, message)
}

func (w *world) wantEvicted(names ...string) {
	w.Helper()
	if w.settle(); !slices.Equal(w.evicted, names) {
		w.Fatalf("%v were evicted, want %v", w.evicted, names)
	}
}

func (w *world) quota(hard string) *v1.ResourceQuota {
	quota := &v1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "gpus"}}
	quota.Spec.Hard = amounts("limits.nvidia.com/", hard)
	w.apply(quota)
	return quota
}

// amounts reads pairs such as "gpu=1 gpumem=100".
func amounts(prefix, pairs string) v1.ResourceList {
	list := v1.ResourceList{}
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		list[v1.ResourceName(prefix+key)] = resource.MustParse(value)
	}
	return list
}

func container(name, pairs string) v1.Container {
	list := amounts("nvidia.com/", pairs)
	return v1.Container{Name: name, Resources: v1.ResourceRequirements{Requests: list, Limits: list}}
}

// asks gives the pod one app container for each request.
func asks(requests ...string) fixture.PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.Containers = nil
		for i, pairs := range requests {
			pod.Spec.Containers = append(pod.Spec.Containers, container(fmt.Sprint("app-", i), pairs))
		}
	}
}

func initAsks(pairs string) fixture.PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container(fmt.Sprint("init-", len(pod.Spec.InitContainers)), pairs))
	}
}

func sidecarAsks(pairs string) fixture.PodOption {
	return func(pod *v1.Pod) {
		initAsks(pairs)(pod)
		pod.Spec.InitContainers[len(pod.Spec.InitContainers)-1].RestartPolicy = new(v1.ContainerRestartPolicyAlways)
	}
}

func initialised(pod *v1.Pod) {
	pod.Status.InitContainerStatuses = nil
	for _, c := range pod.Spec.InitContainers {
		state := v1.ContainerState{Terminated: &v1.ContainerStateTerminated{Reason: "Completed"}}
		pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, v1.ContainerStatus{Name: c.Name, State: state})
	}
}

// holds is a pod that HAMi's scheduler has put on a card, whose ID starts with its node's name.
func holds(card string, memory, cores int) fixture.PodOption {
	return func(pod *v1.Pod) {
		asks(fmt.Sprintf("gpu=1 gpumem=%d gpucores=%d", memory, cores))(pod)
		pod.Spec.SchedulerName = "hami-scheduler"
		pod.Spec.NodeName, _, _ = strings.Cut(card, "-")
		fixture.Annotation(hami.NodeAnnotation, pod.Spec.NodeName)(pod)
		fixture.Annotation(hami.AllocatedAnnotation, fmt.Sprintf("%s,NVIDIA,%d,%d:;", card, memory, cores))(pod)
	}
}

// cards gives a node that many cards of 1,000 MiB.
func cards(n int) fixture.NodeOption {
	return fixture.Shares(slices.Repeat([]hami.Card{fixture.Card(1000)}, n)...)
}

func annotated(key, value string) fixture.NodeOption {
	return func(node *v1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) }
}
