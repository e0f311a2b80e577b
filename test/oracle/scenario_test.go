package oracle

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const namespace = "team"

// A scenario is a cluster that a test builds by hand. The oracle still checks
// every decision, so a test need only state its point.
type scenario struct {
	*cluster
	t *testing.T
}

func newScenario(t *testing.T, objects ...object) *scenario {
	t.Helper()
	c, err := newCluster(t.Context(), "", 1)
	if err != nil {
		t.Fatal(err)
	}
	c.apply(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	c.apply(objects...)
	return &scenario{c, t}
}

// settle returns all decisions up to the next rest.
func (s *scenario) settle() []scheduler.Decision {
	s.t.Helper()
	var decisions []scheduler.Decision
	for d, ok := s.next(); ok; d, ok = s.next() {
		decisions = append(decisions, d)
	}
	if s.checkUnchanged(); s.err != nil {
		s.t.Fatal(s.err)
	}
	return decisions
}

// expect settles and compares the decisions, in any order, with lines such as
// "web on n1", "web waits" and "web preempts [a b] on n1".
func (s *scenario) expect(want ...string) []scheduler.Decision {
	s.t.Helper()
	decisions := s.settle()
	var got []string
	for _, d := range decisions {
		got = append(got, d.Pod.Name+" "+outcome(d))
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.t.Fatalf("decisions (-want +got):\n%s", diff)
	}
	return decisions
}

func outcome(d scheduler.Decision) string {
	switch {
	case d.Node != "":
		return "on " + d.Node
	case len(d.Victims) > 0:
		return fmt.Sprintf("preempts %v on %s", names(d.Victims), d.Nominated)
	case d.Nominated != "":
		return "waits for " + d.Nominated
	case d.Reason == v1.PodReasonSchedulerError:
		return "fails"
	}
	return "waits"
}

// expectCounts settles and compares how often each outcome, such as "on n1", came up.
func (s *scenario) expectCounts(want map[string]int) {
	s.t.Helper()
	if got := countBy(s.settle(), outcome); !maps.Equal(got, want) {
		s.t.Fatalf("got the outcomes %v, want %v", got, want)
	}
}

func countBy(decisions []scheduler.Decision, key func(scheduler.Decision) string) map[string]int {
	counts := map[string]int{}
	for _, d := range decisions {
		counts[key(d)]++
	}
	return counts
}

func path(d scheduler.Decision) string { return d.Path }

func pod(name string, options ...fixture.PodOption) *v1.Pod {
	return fixture.Pod(namespace, name, options...)
}

// replicas returns pods named prefix-0, prefix-1 and so on.
func replicas(prefix string, count int, options ...fixture.PodOption) []object {
	pods := make([]object, count)
	for i := range pods {
		pods[i] = pod(fmt.Sprint(prefix, "-", i), options...)
	}
	return pods
}

// nodes returns nodes named n0, n1 and so on, in three zones.
func nodes(count int, options ...fixture.NodeOption) []object {
	list := make([]object, count)
	for i := range list {
		list[i] = fixture.Node(fmt.Sprint("n", i), slices.Concat(options, []fixture.NodeOption{fixture.Zone(zones[i%3])})...)
	}
	return list
}

// owner creates a workload of the pods labelled app=web, and returns the option
// that makes a pod one of them.
func (s *scenario) owner(kind string) fixture.PodOption {
	owner, reference := newOwner(kind, metav1.ObjectMeta{Namespace: namespace, Name: "web"}, fixture.Selector("app", "web"))
	s.apply(owner)
	return func(pod *v1.Pod) {
		pod.OwnerReferences = reference()
		fixture.Label("app", "web")(pod)
		fixture.Label(v1alpha1.TemplateUIDLabel, string(owner.GetUID()))(pod)
	}
}
