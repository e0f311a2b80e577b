package state_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
)

func assume(w *ct.World, tx *state.Transaction, pod, node string) {
	p := w.Pod(pod)
	tx.Assume(state.Assignment{Pod: &p.Pod, Node: w.Cluster.Node(node), Request: p.Class.Request})
}

func commit(w *ct.World, pod, node string) {
	tx := w.Begin()
	assume(w, tx, pod, node)
	tx.Commit(w.T.Context())
}

// expectQuiet fails if Settle has anything to tell.
func expectQuiet(w *ct.World, what string) {
	w.T.Helper()
	ct.Expect(w.T, what, fmt.Sprintf("%+v", w.Settle()), fmt.Sprintf("%+v", state.Changes{}))
}

// feasible returns how many nodes a pod's ranking offers, and whether that took no scan.
func feasible(w *ct.World, pod string) (nodes int, reused bool) {
	s := w.Search(pod, nil)
	r, reused := w.Placer.Rankings.For(w.T.Context(), w.Pod(pod).Class, ranking.View{Claimant: s.Claimant}, w.Now(), func() bool { return false })
	return len(slices.Collect(r.Feasible())), reused
}

func TestATransactionThatIsUndoneLeavesNoTrace(t *testing.T) {
	w := ct.New(t, ct.Nodes(4, "cpu=4"), ct.Queue("default", "", "cpu=99"), ct.Gang("g", 6, "cpu=1", ct.Label("app", "g")),
		ct.Pod("running-0", "cpu=4", ct.On("n0")), ct.Pod("running-1", "cpu=1", ct.On("n1"), ct.Label("app", "g")),
		ct.Members("watching", 2, "cpu=1", ct.Avoids("g", v1.LabelHostname)), ct.Members("idle", 2, "cpu=2"))
	books, random := w.Books(), rand.New(rand.NewPCG(1, 1))
	feasible(w, "watching-0")
	feasible(w, "idle-0")
	for range 200 {
		tx := w.Begin()
		for i := range random.IntN(3) {
			tx.Remove(w.Pod(fmt.Sprint("running-", i)).Placed)
		}
		for i := range random.IntN(7) {
			assume(w, tx, fmt.Sprint("g-", i), fmt.Sprint("n", random.IntN(4)))
			if random.IntN(2) == 0 {
				feasible(w, "watching-0")
			}
			if random.IntN(4) == 0 {
				tx.UndoLast(t.Context())
			}
		}
		tx.Rollback(t.Context())
		tx.Rollback(t.Context())

		ct.Expect(t, "books", w.Books(), books)
		expectQuiet(w, "changes")
		ct.Expect(t, "a ranking that looked meanwhile", fmt.Sprint(feasible(w, "watching-0")), "2 true")
	}
	ct.Expect(t, "a ranking that did not", fmt.Sprint(feasible(w, "idle-0")), "3 true")
}

func TestACommitReachesAccountsAndGangsAndUnassumeTakesItBack(t *testing.T) {
	w := ct.New(t, ct.Nodes(1, "cpu=4"), ct.Queue("default", "", "cpu=9"), ct.Gang("g", 1, "cpu=1"))
	books := w.Books()
	w.Nominate(reservation.Nomination, &w.Pod("g-0").Pod, "n0")
	commit(w, "g-0", "n0")
	changes := w.Settle()
	ct.Expect(t, "changed pods and gangs", fmt.Sprint(len(changes.Pods), len(changes.Gangs), changes.Quota.Shares), "1 1 true")
	for _, line := range []string{"cpu=1000m/4000m", "pod team/g-0 binding=n0 holds=cpu:1,pods:1 queue", "waiting=0 placed=1", "headroom=cpu:8"} {
		ct.ExpectIn(t, w.Books(), line)
	}
	ct.Expect(t, "binds are under way", w.BindsTo("n0") && w.BindsIn("default"), true)

	ct.Expect(t, "node", w.Unassume(t.Context(), w.Pod("g-0")), "n0")
	w.Settle()
	ct.Expect(t, "books", w.Books(), books)
}

func TestClaimsStayReservedWhileATransactionIsSuspended(t *testing.T) {
	w := ct.New(t, ct.Nodes(1, "cpu=4"), ct.Devices("n0", 1), ct.WithDevice("first", ""), ct.WithDevice("second", ""))
	secondFits := func() bool {
		s := w.Search("second", nil)
		defer s.Close()
		return s.Find(placement.Approach{}) != nil
	}
	plan := w.Search("first", nil).Find(placement.Approach{})
	plan.Suspend()
	ct.Expect(t, "pods on the node, and a free device", fmt.Sprint(len(w.Cluster.Node("n0").Pods), secondFits()), "0 false")
	plan.Rollback(t.Context())
	ct.Expect(t, "a free device after the rollback", secondFits(), true)
}

func TestATransactionThatRemovedAPodRefusesToCommit(t *testing.T) {
	w := ct.New(t, ct.Pod("p", "", ct.On("n0")))
	tx := w.Begin()
	tx.Remove(w.Pod("p").Placed)
	defer func() { ct.ExpectIn(t, fmt.Sprint(recover()), "cannot be committed") }()
	tx.Commit(t.Context())
}
