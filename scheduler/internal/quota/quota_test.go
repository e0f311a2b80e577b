package quota

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

type spec = v1alpha1.QueueSpec

func cpus(n int64) resources.Amounts { return resources.Amounts{resources.CPU: n * 1000} }

func charge(queue string, n int64, state State) Charge {
	return Charge{Queue: queue, Demand: cpus(n).Demand(), State: state}
}

func held(queue string, n int64) Charge { return charge(queue, n, Held) }

// treeOf returns the queues a and b in a cluster of 12 CPUs.
func treeOf(a, b spec, charges ...Charge) *Tree {
	return treeWith(map[string]spec{"a": a, "b": b}, charges...)
}

func (t *Tree) set(name string, s spec) {
	q, _ := queuetree.QueueOf(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: s})
	t.SetQueue(name, q)
	t.Restructure()
}

func (t *Tree) remove(name string) {
	t.SetQueue(name, nil)
	t.Restructure()
}

// compare is negative if it is queue a's turn before b's.
func (t *Tree) compare(a, b string) int {
	owed := map[bool]int{true: -1}
	x, y := t.Queue(a).Standing(), t.Queue(b).Standing()
	return cmp.Or(cmp.Compare(owed[x.Owed], owed[y.Owed]), cmp.Compare(x.Use, y.Use))
}

func changeOf(amounts resources.Amounts) (c Change) {
	c.Add(amounts.Demand(), 1)
	return c
}

func treeWith(specs map[string]spec, charges ...Charge) *Tree {
	t := NewTree(clocktesting.NewFakePassiveClock(time.Unix(1e9, 0)), time.Hour)
	t.SetNode(0, Node{Exists: true, Capacity: cpus(12).Demand(), InService: true})
	for name, s := range specs {
		t.set(name, s)
	}
	for _, c := range charges {
		t.Replace(Charge{}, c)
	}
	t.TakeChanges()
	return t
}

func guaranteed(n int64) spec { return spec{Guarantee: cpus(n).List()} }

var (
	capped       = spec{Capability: cpus(8).List()}
	notReclaimed = spec{Reclaimable: new(false)}
)

// recount returns the room of queue a, and whether pods in and outside it have the priority 0.
func recount(charges []Charge) (room int64, low, lowOutside bool) {
	room = 8000
	for _, c := range charges {
		if c.Queue == "a" {
			room -= c.Demand.Of(resources.CPU)
		}
		low = low || c.Queue == "a" && c.Priority == 0 && (c.State == Held || c.State == Leaving)
		lowOutside = lowOutside || c.Demand != nil && c.Priority == 0 && (c.Queue == "" || c.State == OtherInstance)
	}
	return room, low, lowOutside
}

func TestTheBooksFollowAnyHistoryOfChargesAndReturnToZero(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	tree := treeWith(map[string]spec{"top": {}, "a": {Parent: "top", Capability: cpus(8).List()}, "b": guaranteed(3), "team": {Parent: "b", Guarantee: cpus(1).List()}})
	charges := make([]Charge, 8)
	replace := func(i int, c Charge) {
		tree.Replace(charges[i], c)
		charges[i] = c
	}
	for step := range 2000 {
		i := random.IntN(len(charges))
		demand := resources.Amounts{resources.CPU: 1 + random.Int64N(2), resources.GPUMemory: random.Int64N(2)}.Demand()
		replace(i, Charge{
			Queue: []string{"", "a", "b", "team", "undefined"}[random.IntN(5)], Namespace: fmt.Sprint("team-", i%2),
			Demand: demand, Priority: random.Int32N(3), State: State(random.IntN(4)), Unpreemptible: random.IntN(4) == 0,
		})
		// A move makes the sums anew.
		kept := tree.root.lines[resources.CPU].below
		tree.set("team", spec{Parent: []string{"top", "b", ""}[random.IntN(3)], Guarantee: cpus(1).List()})
		tree.set("team", spec{Parent: "b", Guarantee: cpus(1).List()})
		if fresh := tree.root.lines[resources.CPU].below; kept != fresh {
			t.Fatalf("step %d: the queues' parts add up to %+v, want %+v", step, kept, fresh)
		}
		a := tree.Queue("a")
		if got, want := fmt.Sprint(a.Room(resources.CPU, nil), a.HoldsBelow(1), tree.OthersHoldBelow(1)), fmt.Sprint(recount(charges)); got != want {
			t.Fatalf("step %d: the room, and whether pods in and outside the queue could be preempted, are %s, want %s", step, got, want)
		}
	}
	for i := range charges {
		replace(i, Charge{})
	}
	if names := slices.Sorted(maps.Keys(tree.queues)); fmt.Sprint(names) != "[a b default team top]" || len(tree.namespaces) > 0 {
		t.Errorf("the accounts %v and %v are left", names, tree.namespaces)
	}
	for _, a := range append(slices.Collect(maps.Values(tree.queues)), tree.root) {
		if a.charges != 0 || len(a.priorities)+len(a.levels) > 0 || a.lines[resources.GPUMemory] != nil || slices.ContainsFunc(a.ordered, func(l *line) bool { return l.figures != figures{} }) {
			t.Errorf("account %q is not at zero: %+v", a.Name, a)
		}
	}
}

func TestAQueueAllowsExactlyItsRoom(t *testing.T) {
	const beside = "all that it may hold beside other queues' guarantees, as it is not reclaimable"
	for name, c := range map[string]struct {
		tree   *Tree
		change Change
		room   int64
		why    string
	}{
		"every state counts toward the cap": {
			tree: treeOf(capped, spec{}, held("a", 1), charge("a", 1, Leaving), charge("a", 1, Reserved), charge("a", 2, OtherInstance)),
			room: 3, why: "4 more cpu would pass 8, its capability (5 in use)",
		},
		"so does a change that is not booked": {
			tree: treeOf(capped, spec{}, held("a", 8)), change: changeOf(cpus(-2)), room: 2, why: "3 more cpu would pass 8, its capability (6 in use)",
		},
		"one that is not reclaimable leaves the others' guarantees": {
			tree: treeOf(notReclaimed, guaranteed(5)), room: 7, why: "8 more cpu would pass 7, " + beside + " (0 in use)",
		},
		"but keeps its own": {
			tree: treeOf(spec{Reclaimable: new(false), Guarantee: cpus(4).List()}, guaranteed(11)), room: 4, why: "5 more cpu would pass 4, " + beside + " (0 in use)",
		},
		"and also leaves what cannot be reclaimed from a third": {
			tree: treeOf(notReclaimed, guaranteed(5), held("deleted", 3)), room: 4, why: "5 more cpu would pass 4, " + beside + " (0 in use)",
		},
	} {
		a, over := c.tree.Queue("a"), cpus(c.room+1).Demand()
		if !a.Allows(cpus(c.room).Demand(), c.change) || a.Allows(over, c.change) || a.Room(resources.Memory, c.change) != Unlimited {
			t.Errorf("%s: the room is %dm, want %d CPUs and no limit on memory", name, a.Room(resources.CPU, c.change), c.room)
		}
		if why := a.WhyQueueIsFull(over, c.change); why != "queue a is full: "+c.why {
			t.Errorf("%s: the message is %q", name, why)
		}
	}
}

func TestWhoseTurnItIs(t *testing.T) {
	for name, c := range map[string]struct {
		tree *Tree
		want int
	}{
		"equal shares are a tie":           {treeOf(spec{}, spec{}, held("a", 2), held("b", 2)), 0},
		"the smaller share goes first":     {treeOf(spec{}, spec{}, held("a", 1), held("b", 2)), -1},
		"a weight divides the share":       {treeOf(spec{Weight: 3}, spec{}, held("a", 5), held("b", 2)), -1},
		"an unmet guarantee goes first":    {treeOf(guaranteed(6), spec{}, held("a", 5)), -1},
		"a guarantee that is met does not": {treeOf(guaranteed(5), spec{}, held("a", 5)), 1},
		"promised room counts":             {treeOf(spec{}, spec{}, charge("a", 3, Reserved), held("b", 2)), 1},
		"pods that are leaving do not":     {treeOf(spec{}, spec{}, charge("a", 3, Leaving), held("b", 2)), -1},
	} {
		if got, reverse := c.tree.compare("a", "b"), c.tree.compare("b", "a"); got != c.want || reverse != -c.want {
			t.Errorf("%s: got %d and in reverse %d, want %d", name, got, reverse, c.want)
		}
	}
}

func TestTheTurnFollowsChargesSpecsAndCapacity(t *testing.T) {
	memory := resources.Amounts{resources.Memory: 100}
	tree := treeOf(spec{}, spec{}, held("a", 1))
	for i, change := range []func(){
		func() {},
		func() { tree.Replace(Charge{}, held("b", 2)) },
		func() { tree.set("b", spec{Weight: 4}) },
		func() {
			tree.Replace(Charge{}, Charge{Queue: "b", Demand: memory.Demand()})
			tree.compare("a", "b")
			tree.SetNode(1, Node{Exists: true, Capacity: memory.Demand()})
		},
	} {
		change()
		if got, want := tree.compare("a", "b"), []int{1, -1}[i%2]; got != want {
			t.Errorf("after change %d the order is %d, want %d", i, got, want)
		}
	}
}

func TestHowMuchAQueueMayReclaim(t *testing.T) {
	sharing := spec{ReclaimPolicy: v1alpha1.ReclaimFairShare}
	six := func(priority int32, unpreemptible bool) Charge {
		return Charge{Queue: "b", Demand: cpus(6).Demand(), Priority: priority, Unpreemptible: unpreemptible}
	}
	// Queue a wants 4 CPUs, and takes pods of one CPU and priority 0.
	for name, c := range map[string]struct {
		tree *Tree
		most int64
	}{
		"nothing by weight alone":                  {treeOf(spec{Weight: 100}, spec{}, held("b", 12)), 0},
		"nothing if its policy is Never":           {treeOf(spec{ReclaimPolicy: v1alpha1.ReclaimNever, Guarantee: cpus(8).List()}, spec{}, held("b", 12)), 0},
		"by share, until that would be reversed":   {treeOf(sharing, spec{}, held("b", 12)), 8},
		"nothing from a queue that holds no more":  {treeOf(sharing, spec{}, held("a", 4), held("b", 8)), 0},
		"no share of the other's guarantee":        {treeOf(sharing, guaranteed(9), held("b", 12)), 3},
		"anything, for its guarantee":              {treeOf(guaranteed(8), spec{}, held("a", 4), held("b", 8)), 8},
		"but not the other's guarantee":            {treeOf(guaranteed(8), guaranteed(9), held("b", 12)), 3},
		"nothing beyond its guarantee":             {treeOf(guaranteed(7), spec{}, held("a", 4), held("b", 8)), 0},
		"nothing from one that is not reclaimable": {treeOf(guaranteed(8), notReclaimed, held("b", 12)), 0},
		"lower priorities do not count as left":    {treeOf(sharing, spec{}, held("b", 6), six(-1, false)), 2},
		"higher ones do":                           {treeOf(sharing, spec{}, held("b", 6), six(1, false)), 8},
		"and so does what is not preemptible":      {treeOf(guaranteed(4), guaranteed(8), held("b", 6), six(-1, true)), 4},
		"its own victims count until they go":      {treeOf(sharing, spec{}, charge("a", 4, Leaving), held("b", 8)), 0},
	} {
		e, level, one := c.tree.Queue("a").Entitlement(cpus(4).Demand(), nil, nil), Level{Queue: "b"}, cpus(1).Demand()
		most := int64(0)
		for losses := (Losses{}); most*1000 < c.tree.Queue("b").line(resources.CPU).held(); most++ {
			if grounds := e.Borrowed(level, one.Of); grounds != 0 {
				losses.ForGuarantee(level, one, grounds)
			} else {
				losses.ForShare(level, one)
			}
			if !e.Allows(losses) {
				break
			}
		}
		if own := (Level{Queue: "a"}); most != c.most || e.BySharing(own, nil) || e.Borrowed(own, one.Of) != 0 {
			t.Errorf("%s: it may take %d CPUs, want %d and none of its own", name, most, c.most)
		}
	}
}

func TestADeletedQueueKeepsItsPodsSafeAndGoesWithTheLast(t *testing.T) {
	tree := treeOf(guaranteed(8), spec{}, held("b", 12))
	tree.remove("b")
	if b := tree.Queue("b"); b == nil || b.Exists() || tree.Queue("a").Entitlement(cpus(1).Demand(), nil, nil) != nil {
		t.Error("the deleted queue is lost, usable or open to reclaim")
	}
	tree.Replace(held("b", 12), Charge{})
	tree.remove("a")
	tree.remove(v1alpha1.DefaultQueue)
	if tree.Contested() || !tree.Queue(v1alpha1.DefaultQueue).Exists() {
		t.Errorf("the queues are %v, want only the default", tree.queues)
	}
}

func TestASelectorThatDoesNotParseAdmitsNoNamespace(t *testing.T) {
	broken := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "team", Operator: "Near"}}}
	tree := treeOf(spec{NamespaceSelector: &metav1.LabelSelector{MatchLabels: labels.Set{"team": "x"}}}, spec{NamespaceSelector: broken})
	if x := (labels.Set{"team": "x"}); !tree.Queue("a").Selects(x) || tree.Queue("a").Selects(nil) || tree.Queue("b").Selects(x) {
		t.Error("a queue selects the wrong namespaces")
	}
}

func TestOnlyAChangeThatCouldLiftARefusalIsARelief(t *testing.T) {
	lower := held("a", 2)
	lower.Priority = -1
	for name, c := range map[string]struct {
		before, after Charge
		want          Changes
	}{
		"nothing changes":              {held("a", 2), held("a", 2), Changes{}},
		"a pod is placed":              {Charge{}, held("a", 2), Changes{Shares: true}},
		"another scheduler places one": {Charge{}, held("", 2), Changes{}},
		"a pod begins to leave":        {held("a", 2), charge("a", 2, Leaving), Changes{Shares: true}},
		"a pod is gone":                {held("a", 2), Charge{}, Changes{Shares: true, Relieved: true}},
		"a pod changes its queue":      {held("a", 2), held("b", 2), Changes{Shares: true, Relieved: true}},
		"a pod's priority falls":       {held("a", 2), lower, Changes{Shares: true, Relieved: true}},
	} {
		tree := treeOf(capped, spec{}, c.before)
		tree.Replace(c.before, c.after)
		if got, again := tree.TakeChanges(), tree.TakeChanges(); got != c.want || again != (Changes{}) {
			t.Errorf("%s: got %+v and then %+v, want %+v once", name, got, again, c.want)
		}
	}
}

func TestTheLowestGPUQuotaOfANamespaceHoldsForAllItsPods(t *testing.T) {
	gpuMemory := func(n int64) resources.Amounts { return resources.Amounts{resources.GPUMemory: n} }
	tree := treeWith(nil)
	tree.Replace(Charge{}, Charge{Namespace: "team", Demand: gpuMemory(30).Demand()})
	for _, step := range []struct {
		name            string
		limit           int64
		exists, changes bool
		wantLimit       int64
	}{
		{"wide", 100, true, true, 100},
		{"wide", 100, true, false, 100},
		{"narrow", 50, true, true, 50},
		{"narrow", 50, false, true, 100},
		{"wide", 100, false, true, 0},
	} {
		hard := v1.ResourceList{"limits.nvidia.com/gpumem": gpuMemory(step.limit).List()["nvidia.com/gpumem"]}
		changed := tree.SetResourceQuota(&v1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: step.name}, Spec: v1.ResourceQuotaSpec{Hard: hard}}, step.exists)
		a, want := tree.Namespace("team"), ""
		if step.wantLimit > 0 {
			want = fmt.Sprintf("namespace team is at its GPU quota: 71 more would pass limits.nvidia.com/gpumem: %d (30 in use)", step.wantLimit)
		}
		if why := a.WhyNamespaceIsFull(gpuMemory(71).Demand(), nil); changed != step.changes || why != want || !a.Allows(gpuMemory(cmp.Or(step.wantLimit, 999)-30).Demand(), nil) {
			t.Errorf("%+v: changed is %t, and the message %q", step, changed, why)
		}
	}
}

func TestAVerdictCountsAllInstancesAndTheRoomThatIsPromised(t *testing.T) {
	a := spec{Capability: cpus(8).List(), Guarantee: cpus(8).List()}
	tree := treeOf(a, guaranteed(5), held("a", 1), charge("a", 2, OtherInstance), charge("a", 4, Reserved), held("undefined", 1))
	verdicts := maps.Collect(tree.Verdicts(nil))
	v := verdicts["a"]
	got := fmt.Sprint(v.Allocated.Cpu(), v.Headroom.Cpu(), ", ", v.GuaranteeProblem.Message)
	if want := "3 1, the queues' guarantees add up to 13 cpu, and the nodes have 12"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
