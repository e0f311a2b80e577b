package attempt_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/attempt"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
)

type rig struct {
	*ct.World
	env       *attempt.Env
	async     *ct.Async
	histories map[string]attempt.History
	// ctx is by default one under which every search for devices runs out of time.
	ctx func() context.Context
}

func newRig(t *testing.T, objects ...any) *rig {
	r := &rig{World: ct.New(t, objects...), async: &ct.Async{}, histories: map[string]attempt.History{}, ctx: ct.OutOfTime}
	r.env = &attempt.Env{Placer: *r.Placer, Async: r.async}
	return r
}

// try makes a whole attempt, with the history of the unit's last.
func (r *rig) try(unit string) attempt.Outcome {
	r.Settle()
	o := r.finish(new(r.env.New(r.Unit(unit), r.histories[unit])))
	r.histories[unit] = o.History
	return o
}

func (r *rig) slice(a *attempt.Attempt) (attempt.Outcome, attempt.Status) {
	r.Settle()
	return a.Run(r.ctx(), r.Now(), r)
}

func (*rig) TaskEnded(time.Duration) {}

func (r *rig) finish(a *attempt.Attempt) attempt.Outcome {
	for range 1000 {
		if o, status := r.slice(a); status == attempt.Done {
			return o
		}
		r.async.RunOffloads(r.T.Context())
	}
	r.T.Fatal("the attempt does not end")
	return attempt.Outcome{}
}

func (r *rig) expectHeld(what, want string) {
	r.T.Helper()
	kinds := []string{"nomination", "binding", "starvation", "minResources"}
	ct.Expect(r.T, what, ct.Names(r.Reservations.All(), func(held *reservation.Reservation) string {
		return fmt.Sprintf("%s of %s on %s", kinds[held.Kind], held.Owner, ct.Names(held.Rooms, func(room *reservation.Room) string { return room.Node }))
	}), want)
}

// summary is the nodes that were bound to, or the reason and any victims.
func summary(o attempt.Outcome) string {
	switch {
	case o.Err != nil:
		return o.Err.Error()
	case o.Refusal != nil:
		return strings.TrimSpace(o.Refusal.Reason + " " + ct.Names(o.Pods(), (*v1.Pod).GetName))
	default:
		return ct.Names(o.Binds, func(d decision.Bind) string { return d.Node })
	}
}

func TestAUnitThatIsBarredSaysWhyAndKeepsNoRoom(t *testing.T) {
	queue := func(spec v1alpha1.QueueSpec) []any {
		return []any{ct.Group("u", 1), &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: "q"}, Spec: spec}}
	}
	for want, objects := range map[string][]any{
		v1alpha1.ReasonPodGroupNotFound: nil,
		v1alpha1.ReasonPodGroupInvalid:  {ct.Group("u", 1, func(g *gang.Group) { g.Invalid = "unreadable" })},
		v1alpha1.ReasonGangIncomplete:   {ct.Group("u", 2), ct.Queue("q", "", "")},
		v1alpha1.ReasonQueueNotFound:    {ct.Group("u", 1)},
		v1alpha1.ReasonQueueClosed:      queue(v1alpha1.QueueSpec{Closed: true}),
		v1alpha1.ReasonQueueForbidden:   queue(v1alpha1.QueueSpec{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": "other"}}}),
		v1alpha1.ReasonQueueFull:        queue(v1alpha1.QueueSpec{Capability: ct.List("cpu=0")}),
	} {
		r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Members("u", 1, "cpu=1", ct.InQueue("q")), objects)
		r.Nominate(reservation.Nomination, &r.Pod("u-0").Pod, "n0")
		ct.Expect(t, "reason", summary(r.try("u")), want)
		r.expectHeld(want, "")
	}
}

func TestAClosedQueueStillCompletesAGangThatHasStarted(t *testing.T) {
	closed := ct.Queue("default", "", "")
	closed.Spec.Closed = true
	r := newRig(t, ct.Nodes(1, "cpu=4"), closed, ct.Gang("u", 2, "", ct.On("n0"), ct.Phase(v1.PodRunning)))
	r.Delete("u-1")
	r.Apply(ct.Pod("replacement", "", ct.Member("u")))
	ct.Expect(t, "outcome", summary(r.try("u")), "n0")
}

func TestShortWaitsAreSilentAndKeepTheUnitsRoom(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Queue("capped", "", "cpu=9"), ct.Pod("p", "", ct.InQueue("capped")), ct.Gang("g", 1, "", ct.On("n0")), ct.Pod("extra", "", ct.Member("g")))
	r.env.HasTurn = func(string) bool { return false }
	r.Starve("p", "n0")
	ct.Expect(t, "for another instance's turn", summary(r.try("p")), "")
	r.expectHeld("meanwhile", "starvation of pod team/p on n0")

	ct.Expect(t, "for a read of the minimum, twice", summary(r.try("g"))+summary(r.try("g")), "")
	ct.Expect(t, "reads", fmt.Sprint(r.async.Calls), "[confirm g]")
	r.GroupConfirmed(ct.Key("g"), 1, nil)
	ct.Expect(t, "once it is confirmed", summary(r.try("extra")), "n0")
}

func TestAPreemptorEvictsOnceAndTakesOverALowerNomination(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Pod("victim", "cpu=4", ct.On("n0")), ct.Pod("high", "cpu=4", ct.Priority(1)), ct.Pod("higher", "cpu=4", ct.Priority(2)),
		ct.Pod("polite", "cpu=4", ct.Priority(3), func(p *v1.Pod) { p.Spec.PreemptionPolicy = new(v1.PreemptNever) }))
	ct.ExpectIn(t, r.try("polite").Refusal.Message, "preemption: not eligible due to preemptionPolicy=Never.")
	ct.Expect(t, "first", summary(r.try("high")), "Unschedulable victim")
	ct.Expect(t, "again", summary(r.try("high")), "Unschedulable")
	r.expectHeld("while the victim leaves", "nomination of pod team/high on n0")

	displaced := r.try("higher").Displaced
	ct.Expect(t, "displaced", len(displaced) == 1 && displaced[0].Object.Name == "high", true)
	r.Delete("victim")
	ct.Expect(t, "the first", summary(r.try("high")), "Unschedulable")
	ct.Expect(t, "the second", summary(r.try("higher")), "n0")
	r.expectHeld("in the end", "")
}

func TestAUnitThatHasWaitedReservesRoomThatWillDrainAndOthersAreToldSo(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Pod("job", "cpu=2", ct.On("n0")), ct.Pod("u", "cpu=4"), ct.Pod("vast", "cpu=5"), ct.Pod("small", "cpu=1"))
	r.try("vast")
	wakeAt := r.try("u").Refusal.WakeAt
	ct.Expect(t, "wakes", wakeAt.Sub(ct.Start), r.Config.StarvationWait.Duration)
	r.expectHeld("at first", "")

	r.Elapsed = wakeAt.Sub(ct.Start)
	r.try("vast")
	ct.Expect(t, "looks again later", r.try("u").Refusal.RetryAt.After(wakeAt), true)
	r.expectHeld("after the wait", "starvation of pod team/u on n0")
	refused := r.try("small").Refusal
	ct.Expect(t, "another pod", refused.Reason+": "+refused.Message, "Reserved: the room that it would fit in is reserved for pod team/u, which has waited long for it")

	r.Apply(ct.Pod("service", "cpu=1", ct.On("n0"), ct.RunsForEver))
	r.Elapsed += time.Minute
	r.try("u")
	r.expectHeld("once the room cannot drain", "")
}

func TestAGangThatStartsHoldsTheRestOfItsMinResources(t *testing.T) {
	r := newRig(t, ct.Node("first", "cpu=4"), ct.Node("second", "cpu=2"), ct.Group("u", 1, ct.MinResources("cpu=6")), ct.Members("u", 1, "cpu=2"), ct.Pod("other", "cpu=1"))
	ct.Expect(t, "outcome", summary(r.try("u")), "first")
	r.expectHeld("held", "minResources of gang team/u on first second")
	ct.Expect(t, "another pod", summary(r.try("other")), v1alpha1.ReasonReserved)
}

func TestAGangWhoseSharedClaimIsBeingMadeBindsNobodyAndKeepsItsRoom(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Devices("n0", 1), ct.Claim("shared"), ct.Gang("u", 2, "cpu=1", ct.Uses("shared")))
	for _, provisions := range []int{1, 0} {
		o := new(r.env.New(r.Unit("u"), attempt.History{}))
		outcome, _ := o.Run(t.Context(), r.Now(), nil)
		ct.Expect(t, "outcome", fmt.Sprint(summary(outcome), len(outcome.Provisions)), fmt.Sprint(v1alpha1.ReasonClaimsPending, provisions))
		r.expectHeld("held", "binding of pod team/u-0 on n0 binding of pod team/u-1 on n0")
	}
}

// pausedSearches counts the goroutines of attempts that have given way.
func pausedSearches() int {
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "attempt.(*pace).GiveWay(")
}

func TestALongAttemptGivesWayAndEndsAsIfItHadRunLast(t *testing.T) {
	r := newRig(t, ct.Nodes(4, "cpu=4"), ct.Gang("u", 3, "cpu=4"), ct.Pod("quick", "cpu=4"))
	r.env.Slice, r.Tick = time.Millisecond, time.Millisecond
	books, a := r.Books(), new(r.env.New(r.Unit("u"), attempt.History{}))
	for range 2 {
		_, status := r.slice(a)
		ct.Expect(t, "status", status, attempt.Paused)
		ct.Expect(t, "books in a pause", r.Books(), books)
	}
	quick := summary(r.try("quick"))
	ct.Expect(t, "resumable", a.Resumable(), true)
	ct.Expect(t, "all nodes", ct.Names(strings.Fields(quick+" "+summary(r.finish(a))), strings.Clone), "n0 n1 n2 n3")
	ct.Expect(t, "goroutines", pausedSearches(), 0)
}

func TestAnAttemptThatIsAbandonedLeavesNoGoroutineAndNoClaim(t *testing.T) {
	// Each member's search for its device leaves the loop, so the second does while the first holds one.
	for _, tasksRun := range []int{0, 1} {
		r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Devices("n0", 2), ct.Group("u", 2), ct.WithDevice("a", "", ct.Member("u")), ct.WithDevice("b", "", ct.Member("u")),
			ct.Group("next", 2), ct.WithDevice("c", "", ct.Member("next")), ct.WithDevice("d", "", ct.Member("next")))
		r.env.Slice = time.Second
		a := new(r.env.New(r.Unit("u"), attempt.History{}))
		r.slice(a)
		for range tasksRun {
			r.slice(a)
			r.async.RunOffloads(t.Context())
		}
		for range 2 {
			_, status := r.slice(a)
			ct.Expect(t, "status, tasks and goroutines", fmt.Sprint(status, len(r.async.Offloads), pausedSearches()), fmt.Sprint(attempt.Offloaded, 1, 1))
		}
		r.Delete("b")
		ct.Expect(t, "resumable", a.Resumable(), false)
		a.Abandon()
		ct.Expect(t, "goroutines", pausedSearches(), 0)
		ct.Expect(t, "a gang that needs both devices", summary(r.try("next")), "n0 n0")
	}
}
