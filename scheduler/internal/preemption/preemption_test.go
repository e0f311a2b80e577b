package preemption_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preemption"
)

func names(pods []*cluster.Pod) string {
	return ct.Names(pods, func(p *cluster.Pod) string { return p.Object.Name })
}

func victims(plan *preemption.Plan) string {
	if plan == nil {
		return "no plan"
	}
	return names(plan.Victims)
}

// preempt plans for the unit "u", which must not fit.
func preempt(w *ct.World, meanwhile func()) (*preemption.Plan, preemption.Failure) {
	s := w.Search("u", meanwhile)
	if s.Find(placement.Approach{}) != nil {
		w.T.Fatal("the unit fits as it is")
	}
	return preemption.Preempt(s, ct.Start)
}

func running(name, node string, cpus, priority int32, options ...ct.Option) *v1.Pod {
	return ct.Pod(name, fmt.Sprint("cpu=", cpus), append(options, ct.On(node), ct.Priority(priority))...)
}

func TestWhoHasToGo(t *testing.T) {
	urgent := func(cpus string, options ...ct.Option) *v1.Pod {
		return ct.Pod("u", "cpu="+cpus, append(options, ct.Priority(5))...)
	}
	one, two, other := ct.Nodes(1, "cpu=4"), ct.Nodes(2, "cpu=4"), ct.InQueue("other")
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}},
	}
	for name, c := range map[string]struct {
		objects []any
		want    string
	}{
		"no more than needed, the lowest first": {[]any{one, urgent("2"), running("a", "n0", 2, 2), running("b", "n0", 2, 1)}, "b"},
		"on the node where it costs least":      {[]any{two, urgent("4"), running("a", "n0", 4, 2), running("b", "n1", 2, 1), running("c", "n1", 2, 1)}, "b c"},
		"not an equal":                          {[]any{one, urgent("4"), running("a", "n0", 2, 5), running("b", "n0", 2, 1)}, "no plan"},
		"another scheduler's, by priority":      {[]any{one, urgent("4"), running("a", "n0", 4, 1, ct.Foreign)}, "a"},
		"a budget's pod only as a last resort":  {[]any{two, budget, urgent("4"), running("a", "n0", 4, 1, ct.Label("app", "db")), running("b", "n1", 4, 2)}, "b"},
		"but then all the same":                 {[]any{one, budget, urgent("4"), running("a", "n0", 4, 1, ct.Label("app", "db"))}, "a"},
		"a gang's surplus before a lone pod": {
			[]any{two, urgent("2"), ct.Group("g", 1), running("a", "n0", 2, 1), running("b", "n0", 2, 1, ct.Member("g")), running("c", "n1", 1, 1, ct.Member("g")), running("d", "n1", 3, 9)}, "b",
		},
		"a gang at its minimum goes whole": {
			[]any{two, urgent("4"), ct.Group("g", 2), running("a", "n0", 4, 1, ct.Member("g")), running("b", "n1", 1, 1, ct.Member("g")), running("c", "n1", 3, 9)}, "a b",
		},
		"for all of a gang": {[]any{two, ct.Gang("u", 2, "cpu=4", ct.Priority(5)), running("a", "n0", 4, 1), running("b", "n1", 4, 1)}, "a b"},
		"or for none of it": {[]any{two, ct.Gang("u", 2, "cpu=4", ct.Priority(5)), running("a", "n0", 4, 1), running("b", "n1", 4, 9)}, "no plan"},
		"for minResources":  {[]any{two, ct.Group("u", 1, ct.MinResources("cpu=8")), ct.Members("u", 1, "cpu=4", ct.Priority(5)), running("a", "n0", 4, 1)}, "a"},
		"under a queue's cap": {
			[]any{ct.Nodes(3, "cpu=4"), ct.Queue("default", "", "cpu=4"), urgent("4"), running("a", "n0", 2, 1), running("b", "n1", 2, 1), running("c", "n1", 1, 0, other)}, "a b",
		},
		"priority does not cross queues": {[]any{one, ct.Queue("other", "cpu=4", ""), urgent("4"), running("a", "n0", 4, 1, other)}, "no plan"},
		"except a system priority in kube-system": {
			[]any{one, ct.Queue("other", "cpu=4", ""), ct.Pod("u", "cpu=4", ct.Priority(scheduling.SystemCriticalPriority), ct.In("kube-system")), running("a", "n0", 4, 1, other)}, "a",
		},
		"a guarantee is reclaimed from any priority": {[]any{one, ct.Queue("default", "cpu=4", ""), ct.Queue("other", "", ""), urgent("4"), running("a", "n0", 4, 9, other)}, "a"},
		"but not so much that it breaks another": {
			[]any{one, ct.Queue("default", "cpu=4", ""), ct.Queue("other", "cpu=2", ""), urgent("4"), running("a", "n0", 2, 1, other), running("b", "n0", 2, 1, other)}, "no plan",
		},
	} {
		w := ct.New(t, c.objects)
		books := w.Books()
		plan, _ := preempt(w, nil)
		ct.Expect(t, name, victims(plan), c.want)
		ct.Expect(t, name+": books", w.Books(), books)
	}
}

func TestAFailureIsExplainedInKubeSchedulersWords(t *testing.T) {
	w := ct.New(t, ct.Nodes(2, "cpu=4"), ct.Node("tiny", "cpu=1"), ct.Pod("u", "cpu=4", ct.Priority(5)), running("a", "n0", 4, 5), running("b", "n1", 2, 5), running("c", "n1", 2, 1))
	_, failure := preempt(w, nil)
	ct.Expect(t, "message", failure.Message(3, 2),
		"0/3 nodes are available: 1 Insufficient cpu, 1 No preemption victims found for incoming pod, 1 Preemption is not helpful for scheduling.")
}

func TestWhateverHappensInItsPausesAPlanEvictsOnlyWhatItMayAndMakesRoom(t *testing.T) {
	w, plans := ct.New(t, ct.Group("u", 3), ct.Members("u", 2, "cpu=3", ct.Priority(5)), ct.Pod("x", "cpu=4", ct.Member("u"), ct.Priority(5)), ct.Group("g", 2)), 0
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		meddle := func() {
			i := random.IntN(8)
			name, node := fmt.Sprint("p", i), fmt.Sprint("n", i/2)
			switch op := random.IntN(24); {
			case op == 0 && w.Cluster.Node(node) != nil:
				w.Delete(node)
			case op <= 1 && w.Pod(name) != nil:
				w.Delete(name)
			case op <= 12 && w.Pod(name) == nil:
				w.Apply(running(name, node, 2, []int32{1, 1, 1, 9}[random.IntN(4)], ct.Member([]string{"", "", "g"}[i%3])))
			case op <= 12:
				w.Apply(ct.Node(node, "cpu=4"))
			}
		}
		for range 12 {
			meddle()
		}
		w.Settle()
		plan, _ := preemption.Preempt(w.Search("u", meddle), ct.Start)
		if plan == nil || len(plan.Victims) == 0 {
			continue
		}
		plans++
		if slices.ContainsFunc(plan.Victims, func(p *cluster.Pod) bool { return w.PodOf(p) == nil || w.PodOf(p).Priority() >= 5 }) {
			t.Fatalf("seed %d: some of %s are gone or outrank the unit:\n%s", seed, victims(plan), w.Books())
		}
		s := w.Search("u", nil)
		if s.Find(placement.Approach{Without: plan.Victims}) == nil {
			t.Fatalf("seed %d: evicting %s would be in vain:\n%s", seed, victims(plan), w.Books())
		}
		s.Close()
	}
	ct.Expect(t, "enough searches succeeded to tell", plans > 30, true)
}

func TestAStarvingUnitWaitsForTheFewestPodsThatWillEnd(t *testing.T) {
	w := ct.New(t, ct.Nodes(3, "cpu=4"), ct.Pod("u", "cpu=4"),
		running("a", "n0", 4, 0, ct.RunsForEver), running("b", "n1", 2, 0), running("c", "n1", 2, 0), running("d", "n2", 4, 9))
	blockers := func(pinned bool) string {
		drained := preemption.Drain(w.Search("u", nil), pinned, w.Patience("", nil, ct.Start, nil), preemption.Failure{})
		if drained == nil {
			return victims(nil)
		}
		return victims(&preemption.Plan{Victims: drained.Blockers})
	}
	ct.Expect(t, "anywhere", blockers(false), "d")
	for node, want := range map[string]string{"n0": "no plan", "n1": "b c"} {
		w.Starve("u", node)
		ct.Expect(t, "pinned to "+node, blockers(true), want)
	}
}

func TestAHalfBoundGangRestartsAtItsTimeoutWithTheMembersThatWillComeBack(t *testing.T) {
	w := ct.New(t, ct.Group("g", 3), ct.Pod("owned", "", ct.Member("g"), ct.On("n0"), ct.OwnedBy("job")), ct.Pod("bare", "", ct.Member("g"), ct.On("n0")), ct.Gang("whole", 1, "", ct.On("n0")))
	due := preemption.NextRestart(w.State)
	ct.Expect(t, "due", due.Sub(ct.Start), w.Config.GangTimeout.Duration)
	ct.Expect(t, "restarts before", len(preemption.Restarts(w.State, due.Add(-time.Second))), 0)
	got := ct.Names(preemption.Restarts(w.State, due), func(r preemption.Restart) string { return names(r.Members) + ": " + r.Message })
	ct.Expect(t, "restarts", got, "owned: only 2 of the gang's 3 pods could be bound in 2m0s, so it starts over")
}

func TestAGangsMembersShareOneSearchOfTheNodesThatHaveVictims(t *testing.T) {
	const nodes, withVictims, members = 2000, 400, 40
	w := ct.New(t, ct.Nodes(nodes, "cpu=4"), ct.Gang("u", members, "cpu=4", ct.Priority(5)))
	for i := range nodes {
		w.Apply(running(fmt.Sprint("p", i), fmt.Sprint("n", i), 4, map[bool]int32{true: 1, false: 9}[i%(nodes/withVictims) == 0]))
	}
	w.Settle()
	// The search pauses after each 16 nodes. One for each member would pause 500 times.
	pauses := 0
	plan, _ := preempt(w, func() { pauses++ })
	if plan == nil || len(plan.Victims) != members || pauses > 150 {
		t.Errorf("after %d pauses the victims are %s, want %d of them after at most 150", pauses, victims(plan), members)
	}
}
