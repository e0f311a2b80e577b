// Package scheduling tests, on the real API server, the parts of scheduling
// that write more than a Binding or depend on controllers: volumes, devices,
// preemption, gates, conditions and the config file.
package scheduling

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	harness.Main(m, sandbox.Options{
		SkipPolicies: true,
		Stencil: sandbox.StencilOptions{Config: configHeader + `
  # Tests look for a pod's own event, however many others run beside them.
  podEventsPerSecond: 1000
  # A hard claim's search is not to be cut short, however slow the machine.
  profile: {pluginConfig: [{name: DynamicResources, args: {filterTimeout: 1h}}]}
`},
	})
}

const (
	poolLabel = "example.com/pool"
	// aWhile is how long a test watches for something that must not happen.
	aWhile = time.Second
)

// A pool is a namespace with nodes that only its own pods select, so that
// tests run side by side on one cluster.
type pool struct {
	*harness.Sandbox
	t         *testing.T
	api       client.Client
	namespace string
}

func newPool(t *testing.T) *pool {
	t.Helper()
	t.Parallel()
	return newLonePool(t)
}

// newLonePool is for a test that no other runs beside, so the scheduler's counters are its own.
func newLonePool(t *testing.T) *pool {
	t.Helper()
	sb := harness.Shared(t)
	api, err := client.New(sb.Config(), client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return &pool{Sandbox: sb, t: t, api: api, namespace: sb.Namespace(t, nil)}
}

// name makes a name for an object that has no namespace.
func (p *pool) name(short string) string { return p.namespace + "-" + short }

// addNode adds a node of 4 CPUs, and returns its name once the scheduler has
// shown that it knows of it.
func (p *pool) addNode(short string, options ...fixture.NodeOption) string {
	p.t.Helper()
	node := fixture.Node(p.name(short), append(options, fixture.NodeLabel(poolLabel, p.namespace))...)
	p.MustAddNodes(p.t, node)
	probe := p.addPod("probe-"+short, fixture.Selects(v1.LabelHostname, node.Name))
	p.awaitNode(probe, node.Name)
	p.must(p.api.Delete(p.t.Context(), probe, client.GracePeriodSeconds(0)))
	return node.Name
}

func (p *pool) addPod(name string, options ...fixture.PodOption) *v1.Pod {
	p.t.Helper()
	pod := fixture.Pod(p.namespace, name, append(options, fixture.Selects(poolLabel, p.namespace))...)
	p.create(pod)
	return pod
}

func (p *pool) create(objects ...client.Object) {
	p.t.Helper()
	for _, obj := range objects {
		p.must(p.api.Create(p.t.Context(), obj))
	}
}

func (p *pool) delete(obj client.Object) {
	p.t.Helper()
	p.must(p.api.Delete(p.t.Context(), obj))
}

// change patches the object with what edit does to its latest version.
func (p *pool) change(obj client.Object, edit func()) {
	p.t.Helper()
	p.must(p.read(p.t.Context(), obj))
	before := obj.DeepCopyObject().(client.Object)
	edit()
	p.must(p.api.Patch(p.t.Context(), obj, client.MergeFrom(before)))
}

func (p *pool) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *pool) read(ctx context.Context, obj client.Object) error {
	return p.api.Get(ctx, client.ObjectKeyFromObject(obj), obj)
}

// await reads the object again and again, into itself, until the condition holds.
func (p *pool) await(obj client.Object, what string, condition func() bool) {
	p.t.Helper()
	harness.Eventually(p.t, obj.GetName()+" "+what, p.holds(obj, condition))
}

// watch fails the test if the condition stops holding within a while.
func (p *pool) watch(obj client.Object, what string, condition func() bool) {
	p.t.Helper()
	harness.Consistently(p.t, obj.GetName()+" "+what, aWhile, p.holds(obj, condition))
}

func (p *pool) holds(obj client.Object, condition func() bool) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := p.read(ctx, obj); err != nil || condition() {
			return err
		}
		obj.SetManagedFields(nil)
		return fmt.Errorf("it is %v", obj)
	}
}

// awaitNode waits until the pod is bound, and checks to which node.
func (p *pool) awaitNode(pod *v1.Pod, node string) {
	p.t.Helper()
	p.await(pod, "is bound", func() bool { return harness.Bound(pod) })
	if pod.Spec.NodeName != node {
		p.t.Fatalf("%s is on %s, want %s", pod.Name, pod.Spec.NodeName, node)
	}
}

// awaitWaiting waits until the pod is not scheduled for that reason, and
// returns the message.
func (p *pool) awaitWaiting(pod *v1.Pod, reason string) string {
	p.t.Helper()
	p.await(pod, "waits as "+reason, func() bool {
		return harness.Waiting(pod) && condition(pod, v1.PodScheduled).Reason == reason
	})
	return condition(pod, v1.PodScheduled).Message
}

// awaitEvent returns the first event about the pod with that reason.
func (p *pool) awaitEvent(pod *v1.Pod, reason string) (event eventsv1.Event) {
	p.t.Helper()
	harness.Eventually(p.t, pod.Name+" has the event "+reason, func(ctx context.Context) error {
		list, err := p.Client.EventsV1().Events(p.namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(list.Items, func(e eventsv1.Event) bool { return e.Regarding.UID == pod.UID && e.Reason == reason })
		if i < 0 {
			return fmt.Errorf("none of the %d events is it", len(list.Items))
		}
		event = list.Items[i]
		return nil
	})
	return event
}

// condition returns the zero value if the pod lacks the condition.
func condition(pod *v1.Pod, kind v1.PodConditionType) v1.PodCondition {
	if _, c := podutil.GetPodCondition(&pod.Status, kind); c != nil {
		return *c
	}
	return v1.PodCondition{}
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
