package state_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

func terminating(p *v1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: ct.Start.Add(time.Hour)} }

func nominated(node string) ct.Option { return func(p *v1.Pod) { p.Status.NominatedNodeName = node } }

func ofInstance(p *v1.Pod) { p.Spec.SchedulerName = "second" }

// capped has one node, and a default queue whose charges cpusCharged can read.
func capped(t *testing.T, objects ...any) *ct.World {
	return ct.New(t, ct.Nodes(1, "cpu=4"), ct.Queue("default", "", "cpu=100"), objects)
}

func cpusCharged(w *ct.World) int64 {
	return 100 - w.Quota.Queue("default").Room(resources.CPU, nil)/1000
}

func TestWhatAPodHoldsFollowsItsLatestObject(t *testing.T) {
	gated := func(p *v1.Pod) { p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "wait"}} }
	cases := map[string]struct {
		options         []ct.Option
		state           workload.State
		onNode, charged int64
		nominees        int
	}{
		"pending":                        {nil, workload.Waiting, 0, 0, 0},
		"gated":                          {[]ct.Option{gated}, workload.Gated, 0, 0, 0},
		"deleted while pending":          {[]ct.Option{nominated("n0"), terminating}, workload.Inactive, 0, 0, 0},
		"bound":                          {[]ct.Option{nominated("n0"), ct.On("n0")}, workload.Bound, 1, 1, 0},
		"terminating":                    {[]ct.Option{ct.On("n0"), terminating}, workload.Inactive, 1, 1, 0},
		"succeeded":                      {[]ct.Option{ct.On("n0"), ct.Phase(v1.PodSucceeded)}, workload.Succeeded, 0, 0, 0},
		"evicted, and exited with 0":     {[]ct.Option{ct.On("n0"), terminating, ct.Phase(v1.PodSucceeded)}, workload.Inactive, 0, 0, 0},
		"failed":                         {[]ct.Option{ct.On("n0"), ct.Phase(v1.PodFailed)}, workload.Failed, 0, 0, 0},
		"another scheduler's, nominated": {[]ct.Option{ct.Foreign, nominated("n0")}, workload.Inactive, 0, 0, 1},
		"another scheduler's, bound":     {[]ct.Option{ct.Foreign, nominated("n0"), ct.On("n0")}, workload.Bound, 1, 0, 0},
		"another instance's, bound":      {[]ct.Option{ofInstance, ct.On("n0")}, workload.Bound, 1, 1, 0},
	}
	w := capped(t)
	w.SetInstances(sets.New("second"))
	empty := w.Books()
	for name, c := range cases {
		for _, earlier := range [][]any{nil, {ct.Pod("p", "cpu=1")}} {
			w.Apply(earlier, ct.Pod("p", "cpu=1", c.options...))
			w.Settle()
			n := w.Cluster.Node("n0")
			ct.Expect(t, name, fmt.Sprint(w.Pod("p").State, n.Usage.CPU.Requested/1000, cpusCharged(w), len(n.Nominees)), fmt.Sprint(c.state, c.onNode, c.charged, c.nominees))
			w.Delete("p")
			w.Settle()
			ct.Expect(t, name+", then gone", fmt.Sprint(w.Books(), len(n.Nominees)), fmt.Sprint(empty, 0))
		}
	}
}

func TestAPodMadeAgainUnderItsNameReplacesTheOldOne(t *testing.T) {
	old := ct.Pod("p", "cpu=1", ct.On("n0"))
	w := capped(t, old)
	w.Update(t.Context(), old, ct.Pod("p", "cpu=1", func(p *v1.Pod) { p.UID = "new" }))
	ct.Expect(t, "old pod, new pod, charge", fmt.Sprint(w.Pod("p") != nil, w.Pod("new") != nil, cpusCharged(w)), "false true 0")
}

func TestAPodThatIsBoundElsewhereGivesUpTheRoomThatWasAssumed(t *testing.T) {
	w := capped(t, ct.Node("other", "cpu=4"), ct.Pod("p", "cpu=1"))
	commit(w, "p", "n0")
	w.Edit("p", ct.Label("still", "pending"))
	ct.Expect(t, "assumed after an update", w.BindsTo("n0"), true)
	w.Edit("p", ct.On("other"))
	ct.Expect(t, "pods on each node, and charge", fmt.Sprint(len(w.Cluster.Node("n0").Pods), len(w.Cluster.Node("other").Pods), cpusCharged(w)), "0 1 1")
	ct.Expect(t, "a late failure of the bind frees", w.Unassume(t.Context(), w.Pod("p")), "")
}

func TestSettleReportsEachChangeOnceAndNoHeartbeat(t *testing.T) {
	w := capped(t, ct.Pod("p", "cpu=1", ct.On("n0")), ct.Queue("labelled", "", ""))
	w.Apply(ct.Nodes(1, "cpu=4"))
	expectQuiet(w, "after a heartbeat")

	w.Apply(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{v1alpha1.QueueLabel: "labelled"}}}, ct.Claim("c"))
	w.DeleteQueue("unknown")
	c := w.Settle()
	ct.Expect(t, "changes", fmt.Sprint(c.Namespaces, c.Queues, len(c.Claims), len(c.Pods), c.Anything), "[team] [unknown] 1 1 false")
	ct.ExpectIn(t, w.Books(), "queue labelled allocated=cpu:1")
	expectQuiet(w, "the second time")

	w.Apply(ct.Members("burst", 1000, "", ct.On("n0")))
	ct.Expect(t, "a burst that overruns the log may mean anything", w.Settle().Anything, true)
}

func TestANewSelectorDividesAClass(t *testing.T) {
	w := ct.New(t, ct.Pod("web", "", ct.Label("app", "web")), ct.Pod("db", "", ct.Label("app", "db")))
	ct.Expect(t, "one class before", w.Pod("web").Class == w.Pod("db").Class, true)
	w.Apply(ct.Pod("picky", "", ct.Avoids("web", v1.LabelHostname)))
	w.Settle()
	ct.Expect(t, "one class after", w.Pod("web").Class == w.Pod("db").Class, false)
}

func TestAReservationEndsOrMovesWithItsOwner(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*ct.World)
		want   string
	}{
		"nothing":         {func(w *ct.World) { w.Edit("p") }, "default cpu:1,pods:1"},
		"a new queue":     {func(w *ct.World) { w.Edit("p", ct.InQueue("other")) }, "other cpu:1,pods:1"},
		"a missing queue": {func(w *ct.World) { w.Edit("p", ct.InQueue("missing")) }, ""},
		"a new size":      {func(w *ct.World) { w.Apply(ct.Pod("p", "cpu=2")) }, "default cpu:2,pods:1"},
		"joins a gang":    {func(w *ct.World) { w.Edit("p", ct.Member("g")) }, ""},
		"is placed":       {func(w *ct.World) { commit(w, "p", "n0") }, ""},
		"terminates":      {func(w *ct.World) { w.Edit("p", terminating) }, ""},
		"is deleted":      {func(w *ct.World) { w.Delete("p") }, ""},
	} {
		w := capped(t, ct.Queue("other", "", ""), ct.Pod("p", "cpu=1"))
		w.Starve("p", "n0")
		ct.Expect(t, "charged for room that is only draining", cpusCharged(w), 0)
		w.Settle()
		c.change(w)
		ct.Expect(t, name+" is reported", len(w.Settle().Reservations) > 0, name != "nothing")
		ct.Expect(t, name, ct.Names(w.Reservations.All(), func(r *reservation.Reservation) string { return r.Owner.Queue + " " + r.Demand().String() }), c.want)
	}
}

func TestMinResourcesAreChargedUntilMembersTakeThem(t *testing.T) {
	w := capped(t, ct.Group("g", 1, ct.MinResources("cpu=4")), ct.Members("g", 1, "cpu=1", ct.On("n0")))
	r := &reservation.Reservation{
		Kind: reservation.MinResources, Owner: reservation.OwnerOfGang(w.Pod("g-0").Gang),
		Rooms: []*reservation.Room{{Node: "n0", Amounts: resources.AmountsOf(ct.List("cpu=3"))}},
	}
	w.Reserve(r)
	for _, step := range []struct {
		object        any
		held, charged int64
	}{
		{ct.Pod("second", "cpu=1", ct.Member("g"), ct.On("n0")), 2, 4},
		{ct.Group("g", 1, ct.MinResources("cpu=3")), 1, 3},
		{ct.Pod("third", "cpu=2", ct.Member("g"), ct.On("n0")), 0, 4},
	} {
		w.Apply(step.object)
		w.Settle()
		ct.Expect(t, "held, charged, active", fmt.Sprint(r.Demand().Of(resources.CPU)/1000, cpusCharged(w), r.Active()), fmt.Sprint(step.held, step.charged, step.held > 0))
	}
}

// runOut goes from deadline to deadline, and returns when a reservation ended and its owner was to be retried.
func runOut(w *ct.World, r *reservation.Reservation) time.Duration {
	for r.Active() {
		w.Elapsed = w.Deadline().Sub(ct.Start)
		retried := slices.Contains(w.Settle().Retry, r.Owner.Pod)
		ct.Expect(w.T, "retried", retried, !r.Active())
	}
	return w.Elapsed
}

func TestAStarvationLastsATimeoutFromItsLastProgressAndNobodyWaitsForItsBlockerAgain(t *testing.T) {
	w := capped(t, ct.Pod("p", "cpu=4"), ct.Pod("short", "cpu=2", ct.On("n0")), ct.Pod("long", "cpu=2", ct.On("n0")))
	r := w.Starve("p", "n0")
	w.SetBlockers(r, slices.Clone(w.Cluster.Node("n0").Pods))
	w.Elapsed = 10 * time.Minute
	w.Delete("short")
	drains := func() bool {
		_, drains := w.Drains(w.Pod("long"), w.Patience("", nil, ct.Start, nil))
		return drains
	}
	ct.Expect(t, "drains before", drains(), true)
	ct.Expect(t, "end", runOut(w, r), 10*time.Minute+w.Config.ReservationTimeout.Duration)
	ct.Expect(t, "drains after", drains(), false)
}

func TestANominationOutlastsItsVictimsGracePeriodButNotForEver(t *testing.T) {
	w := capped(t, ct.Pod("p", "cpu=4", ct.Priority(1), nominated("n0")), ct.Pod("stuck", "cpu=4", ct.On("n0")))
	w.MarkVictims(t.Context(), []*cluster.Pod{w.Pod("stuck").Placed})
	w.Edit("stuck", terminating)
	awaited := func() bool { return w.HasVictimsOf(w.Unit("p"), w.Cluster.Node("n0")) }
	ct.Expect(t, "charged, and awaited", fmt.Sprint(cpusCharged(w), awaited()), "8 true")
	ct.Expect(t, "end", runOut(w, w.Reservations.All()[0]), time.Hour+w.Config.ReservationTimeout.Duration)
	ct.Expect(t, "charged, awaited, evictable", fmt.Sprint(cpusCharged(w), awaited(), w.Pod("stuck").Evictable()), "4 false false")
}

func TestAVictimThatCouldNotBeDeletedIsSparedForAWhile(t *testing.T) {
	w := capped(t, ct.Pod("p", "cpu=1", ct.On("n0")))
	p := w.Pod("p")
	victims := w.MarkVictims(t.Context(), []*cluster.Pod{p.Placed})
	ct.Expect(t, "leaving", p.Leaving(), true)
	w.UnmarkVictims(t.Context(), victims, victims)
	ct.Expect(t, "leaving, evictable, reported", fmt.Sprint(p.Leaving(), p.Evictable(), w.Settle().Victims), "false false true")
	w.Elapsed = w.Deadline().Sub(ct.Start)
	ct.Expect(t, "later: reported, evictable, nothing to await", fmt.Sprint(w.Settle().Victims, p.Evictable(), w.Deadline().IsZero()), "true true true")
}

func TestAChangeOfLeaderKeepsOnlyWhatIsOnRecord(t *testing.T) {
	w := capped(t, ct.Pod("starving", "cpu=1"), ct.Pod("written", "cpu=1", nominated("n0")), ct.Pod("unwritten", "cpu=1"), ct.Pod("victim", "cpu=1", ct.On("n0")),
		ct.Pod("gone", "cpu=1"), ct.Pod("theirs", "cpu=1"))
	owners := func() string {
		w.Settle()
		return strings.ReplaceAll(ct.Names(w.Reservations.All(), func(r *reservation.Reservation) string { return r.Owner.String() }), "pod team/", "")
	}
	records := []*v1alpha1.Reservation{w.Starve("starving", "n0").Record("stencil"), w.Starve("gone", "n0").Record("stencil"), w.Starve("theirs", "n0").Record("second")}
	w.Nominate(reservation.Nomination, &w.Pod("unwritten").Pod, "n0")
	w.MarkVictims(t.Context(), []*cluster.Pod{w.Pod("victim").Placed})

	w.StepDown(t.Context())
	ct.Expect(t, "on a standby", owners(), "written")
	ct.Expect(t, "the victim is leaving", w.Pod("victim").Leaving(), false)

	w.Delete("gone")
	w.Elapsed = time.Minute
	w.TakeOver(records)
	ct.Expect(t, "in the next term", owners(), "starving written")
	r, _ := w.Reservations.OfPod(&w.Pod("starving").Pod)
	ct.Expect(t, "age and end", fmt.Sprint(r.Since.Sub(ct.Start), r.Ends.Sub(ct.Start)), fmt.Sprint(time.Duration(0), w.Config.ReservationTimeout.Duration))
}
