package inspect_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/inspect"
)

// inspector also checks, at the end of the test, that no question has changed the state.
func inspector(w *ct.World) inspect.Inspector {
	w.Settle()
	books := w.Books()
	w.T.Cleanup(func() {
		ct.Expect(w.T, "books", w.Books(), books)
		ct.Expect(w.T, "changes", len(w.Settle().Cluster), 0)
	})
	return inspect.Inspector{Placer: w.Placer}
}

func describe(fit verdict.Fit) string {
	return fit.Refusal + ct.Names(fit.Nodes, func(n verdict.Node) string { return fmt.Sprint(n.Object.Name, n.Reasons, n.ReservedFor) })
}

func TestFitJudgesEachNodeAsThePodsTurnWould(t *testing.T) {
	w := ct.New(t, ct.Nodes(3, "cpu=4"), ct.Devices("n2", 1), ct.Claim("c"), ct.Pod("running", "cpu=3", ct.On("n0")), ct.Pod("starving", "cpu=4"))
	w.Starve("starving", "n1")
	in := inspector(w)
	for name, c := range map[string]struct {
		pod  *v1.Pod
		want string
	}{
		"a pod that is not known":  {ct.Pod("p", "cpu=2"), "n0[Insufficient cpu] n1[Insufficient cpu]pod team/starving n2[]"},
		"one of a higher priority": {ct.Pod("p", "cpu=2", ct.Priority(1)), "n0[Insufficient cpu] n1[] n2[]"},
		"the reservation's owner":  {w.Pod("starving").Object, "n0[Insufficient cpu] n1[] n2[]"},
		"one with a device":        {ct.Pod("p", "cpu=2", ct.Priority(1), ct.Uses("c")), "n0[Insufficient cpu] n1[cannot allocate all claims] n2[]"},
		"one whose claim is gone":  {ct.Pod("p", "", ct.Uses("gone")), `could not find ResourceClaim "team/gone"`},
	} {
		ct.Expect(t, name, describe(in.Fit(t.Context(), c.pod)), c.want)
	}
	ct.Expect(t, "owner on record", in.Records()[0].Spec.Owner.Name, "starving")
}

func TestGangFitShowsTheFirstMemberThatFindsNoNode(t *testing.T) {
	in := inspector(ct.New(t, ct.Nodes(2, "cpu=4"), ct.Gang("large", 3, "cpu=3"), ct.Gang("small", 2, "cpu=3"), ct.Group("few", 9), ct.Members("few", 3, "cpu=3"),
		ct.Gang("lost", 3, "cpu=3", ct.InQueue("missing")), ct.Pod("lone", "cpu=9")))
	fit, lacksNodes := in.GangFit(t.Context(), "large-0")
	ct.Expect(t, "fit", fmt.Sprintln(lacksNodes, fit.Fitted, fit.Needed, fit.Pod.Name, describe(fit)), "true 2 3 large-2 n0[Insufficient cpu] n1[Insufficient cpu]\n")
	for _, p := range []*v1.Pod{ct.Pod("small-0", ""), ct.Pod("few-0", ""), ct.Pod("lost-0", ""), ct.Pod("lone", ""), ct.Pod("unknown", "")} {
		_, lacksNodes := in.GangFit(t.Context(), p.UID)
		ct.Expect(t, p.Name+" lacks nodes", lacksNodes, false)
	}
}

func TestScoresCompareAPodsNodeWithThoseThatCouldTakeIt(t *testing.T) {
	in := inspector(ct.New(t, ct.Node("own", "cpu=2"), ct.Node("large", "cpu=8"), ct.Node("small", "cpu=1"), ct.Pod("p", "cpu=2", ct.On("own")), ct.Pod("waiting", "")))
	scores, err := in.Scores(t.Context(), "p")
	ct.Must(t, err)
	ct.Expect(t, "order", fmt.Sprintln(len(scores), scores[0].Node, scores[1].Node), "2 large own\n")
	_, err = in.Scores(t.Context(), "waiting")
	ct.ExpectIn(t, fmt.Sprint(err), "holds no room")
}

func TestScoresPutTheNodeThatWastesFewestGPUsFirst(t *testing.T) {
	in := inspector(ct.New(t, ct.Node("tight", "cpu=2 amd.com/gpu=2"), ct.Node("large", "cpu=64 amd.com/gpu=8"), ct.Pod("p", "cpu=2 amd.com/gpu=1", ct.On("tight"))))
	scores, err := in.Scores(t.Context(), "p")
	ct.Must(t, err)
	ct.Expect(t, "order", fmt.Sprintln(scores[0].Node, scores[0].Waste, scores[1].Waste, scores[0].Total < scores[1].Total), "tight 1 7 true\n")
}

func TestOnlyThisSchedulersPodsHaveAQueue(t *testing.T) {
	in := inspector(ct.New(t, ct.Nodes(1, "cpu=8"), ct.Gang("g", 1, "cpu=1", ct.InQueue("q"), ct.Priority(3), ct.On("n0")), ct.Pod("foreign", "cpu=2", ct.Foreign, ct.On("n0")), ct.Pod("waiting", "cpu=4", ct.InQueue("q"))))
	ct.Expect(t, "a member", in.Resolve("g-0"), verdict.Resolution{Queue: "q", Gang: ct.Key("g"), Priority: 3})
	ct.Expect(t, "another scheduler's", in.Resolve("foreign"), verdict.Resolution{})
	h := in.Holdings()
	queue, node, capacity := in.Queues()["q"].Allocated, h.Nodes["n0"], h.Capacities["n0"]
	ct.Expect(t, "CPUs of the queue, on the node and in all", fmt.Sprint(queue.Cpu(), node.Cpu(), capacity.Cpu()), "1 3 8")
}

func TestTheBooksDoNotDependOnTheOrderOfEventsOrOnRecordedReservations(t *testing.T) {
	nodes := []any{ct.Nodes(1, "cpu=4"), ct.Queue("q", "", "cpu=3"), ct.Group("g", 2)}
	pods := []any{ct.Pod("a", "cpu=1", ct.Member("g"), ct.InQueue("q"), ct.On("n0")), ct.Pod("b", "cpu=1", ct.Member("g")), ct.Pod("orphan", "", ct.Foreign, ct.On("gone"))}
	leader, standby := ct.New(t, nodes, pods), ct.New(t, pods, nodes)
	leader.Starve("b", "n0")
	ct.Expect(t, "the standby's books", standby.Books(), leader.Books())
	ct.Expect(t, "books", leader.Books(), `node gone missing pods=1
node n0 pods=1/110 cpu=1000m/4000m memory=0/0
pod team/a bound=n0 holds=cpu:1,pods:1 queue=q gang=g
pod team/b waiting queue=q gang=g
pod team/orphan bound=gone holds=pods:1
podgroup.stencil.sh team/g minimum=2 members=2 waiting=1 placed=1 succeeded=0
queue q allocated=cpu:1,pods:1 headroom=cpu:2`)
}
