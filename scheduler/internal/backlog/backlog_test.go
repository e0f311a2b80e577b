package backlog_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/attempt"
	"github.com/stencil-scheduler/stencil/scheduler/internal/backlog"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

type rig struct {
	*ct.World
	backlog *backlog.Backlog
	async   ct.Async
	outbox  decision.Outbox
	// turns counts the slices of attempts, by the unit's first pod.
	turns   map[string]int
	waiting map[string]int
	missed  int
}

func newRig(t *testing.T, objects ...any) *rig {
	r := &rig{World: ct.New(t), turns: map[string]int{}, waiting: map[string]int{}}
	r.Placer.Auditor = &r.async
	r.backlog = backlog.New(backlog.Options{Attempts: &attempt.Env{Placer: *r.Placer, Slice: time.Hour}, Outbox: &r.outbox, Observer: r, Refused: func(*workload.Gang, string, string) {}})
	r.Apply(objects...)
	return r
}

func (r *rig) MissedWakeUp()      { r.missed++ }
func (*rig) AttemptFailed(string) {}

func (r *rig) CountWaiting(reason, queue string, delta int) {
	r.waiting[reason+"/"+queue] += delta
	maps.DeleteFunc(r.waiting, func(_ string, pods int) bool { return pods == 0 })
}

// step does one piece of work, in the loop's order, and reports whether there was any.
func (r *rig) step() bool {
	ctx := r.T.Context()
	r.backlog.Apply(ctx, r.Settle(), r.Now())
	turn := r.backlog.Next(ctx, r.Now())
	if turn == nil {
		if r.backlog.ReportNext(r.Now()) {
			return true
		}
		turn = r.backlog.NextSpare()
	}
	if turn != nil {
		r.turns[turn.Unit.Members[0].Object.Name]++
		r.backlog.Run(ctx, turn, r.Now())
	}
	return turn != nil
}

func (r *rig) drain() {
	for steps := 0; r.step(); steps++ {
		if steps > 1000 {
			r.T.Fatal("the backlog does not come to rest")
		}
	}
}

// expect works until there is nothing to do, and compares the binds and the news for pods that wait.
func (r *rig) expect(what, want string) {
	r.T.Helper()
	r.drain()
	var got []string
	for d := r.outbox.Take(); d != nil; d = r.outbox.Take() {
		switch d := d.(type) {
		case decision.Bind:
			got = append(got, d.Pod.Name)
		case decision.Evict:
			got = append(got, d.Pod.Name+":evicts@"+d.Nominated)
		case decision.Wait:
			got = append(got, strings.TrimSuffix(d.Pod.Name+":"+d.Reason+"@"+d.Nominated, "@"))
		}
	}
	ct.Expect(r.T, what, strings.Join(got, " "), want)
}

func (r *rig) skipToDeadline() { r.Elapsed = r.backlog.Deadline().Sub(ct.Start) }

func TestQueuesTakeTurnsAfterAGangThatTheLastLeaderLeftHalfBound(t *testing.T) {
	other := ct.InQueue("other")
	r := newRig(t, ct.Nodes(1, "cpu=99"), ct.Queue("other", "", ""),
		ct.Pod("old", "cpu=2"), ct.Pod("young", "cpu=2"), ct.Pod("urgent", "cpu=2", ct.Priority(1)), ct.Pod("x", "cpu=2", other), ct.Pod("y", "cpu=2", other),
		ct.Group("g", 2), ct.Pod("bound", "cpu=1", ct.Member("g"), ct.On("n0")), ct.Pod("rest", "", ct.Member("g"), ct.Priority(-1)))
	r.TakeOver(nil)
	r.expect("order", "rest x urgent y old young")
}

func TestAlikePodsShareOneAttemptAndEachIsToldOnce(t *testing.T) {
	r := newRig(t, ct.Pod("a", "cpu=1"), ct.Pod("b", "cpu=1"), ct.Pod("lost", "", ct.InQueue("missing")))
	r.expect("at first", "a:Unschedulable lost:QueueNotFound b:Unschedulable")
	r.Apply(ct.Pod("c", "cpu=1"))
	r.expect("a newcomer", "c:Unschedulable")
	ct.Expect(t, "turns", fmt.Sprint(r.turns), "map[a:1 lost:1]")
	ct.Expect(t, "waiting", fmt.Sprint(r.waiting), "map[QueueNotFound/:1 Unschedulable/default:3]")
	r.Apply(ct.Queue("default", "", ""))
	r.expect("a retry that ends alike", "")

	r.backlog.Reset(r.Now())
	ct.Expect(t, "waiting in a new term", fmt.Sprint(r.waiting), "map[Queued/:1 Queued/default:3]")
	r.Delete("lost", "c")
	r.expect("in a new term", "a:Unschedulable b:Unschedulable")
	r.Apply(ct.Nodes(1, "cpu=2"))
	r.expect("with room", "a b")
	ct.Expect(t, "left", fmt.Sprint(r.waiting, r.backlog.Deadline().IsZero()), "map[] true")
}

func TestOneFreedSlotCostsOneAttempt(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Pod("running", "cpu=4", ct.On("n0")), ct.Pod("a", "cpu=3"), ct.Pod("b", "cpu=3100m"), ct.Pod("c", "cpu=3200m"))
	r.expect("at first", "a:Unschedulable b:Unschedulable c:Unschedulable")
	clear(r.turns)
	r.Delete("running")
	r.expect("then", "a")
	ct.Expect(t, "turns", fmt.Sprint(r.turns), "map[a:1]")
	r.Delete("a")
	r.expect("the others still wake", "b")
}

func TestAStarvingPodThatCanReserveNothingLooksAgainOnlyIfPodsLeave(t *testing.T) {
	service := ct.Pod("service", "cpu=1", ct.On("n0"), ct.RunsForEver)
	r := newRig(t, ct.Nodes(1, "cpu=4"), service, ct.Pod("p", "cpu=4"))
	r.drain()
	r.skipToDeadline()
	r.drain()
	clear(r.turns)
	r.Elapsed += time.Minute
	r.drain()
	ct.Expect(t, "turns at rest", r.turns["p"], 0)

	for range 60 {
		r.Apply(ct.Pod("job", "cpu=1", ct.On("n0")))
		r.Delete("job")
		r.drain()
		r.Elapsed += time.Second
	}
	ct.Expect(t, "turns in a minute in which 60 pods end", r.turns["p"], 2)
}

func TestANominationBelongsToOnePodOfAClassWhichHearsOfItsLoss(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Pod("victim", "cpu=4", ct.On("n0")), ct.Pod("a", "cpu=4", ct.Priority(1)), ct.Pod("b", "cpu=4", ct.Priority(1)))
	r.expect("at first", "a:evicts@n0 b:Unschedulable")
	r.Apply(ct.Pod("higher", "cpu=4", ct.Priority(2)))
	r.expect("then", "higher:evicts@n0 a:Unschedulable")
	r.Delete("victim")
	r.expect("in the end", "higher")
}

func TestAPodBacksOffEverLongerAfterErrorsAndHoldsUpNoOther(t *testing.T) {
	r := newRig(t, ct.Pod("a", "cpu=1"), ct.Pod("b", "cpu=1"))
	r.expect("at first", "a:Unschedulable b:Unschedulable")
	var pauses []time.Duration
	for range 6 {
		r.Elapsed += time.Minute / 4
		r.backlog.Fail(&r.Pod("a").Pod, "", errors.New("broken"), r.Now())
		r.step()
		pauses = append(pauses, r.backlog.Deadline().Sub(r.Now()))
	}
	ct.Expect(t, "pauses", fmt.Sprint(pauses), "[1s 2s 4s 8s 10s 10s]")
	r.Apply(ct.Nodes(1, "cpu=2"))
	r.expect("with room", "a:SchedulerError b")
	r.skipToDeadline()
	r.expect("after the backoff", "a")
}

func TestAnyMemberThatWasToldOfAnErrorHearsTheGangsReasonAgain(t *testing.T) {
	r := newRig(t, ct.Group("g", 2), ct.Pod("a", "cpu=1", ct.Member("g")), ct.Pod("b", "cpu=1", ct.Member("g")))
	r.expect("at first", "a:Unschedulable b:Unschedulable")
	r.backlog.Fail(&r.Pod("b").Pod, "", errors.New("broken"), r.Now())
	r.expect("the error", "b:SchedulerError")
	r.skipToDeadline()
	r.expect("after the backoff", "b:Unschedulable")
}

func TestTheTimedRetryCountsAMissedWakeUpOnlyIfItSucceeds(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*rig)
		want      string
		missed    int
	}{
		"nothing has changed":         {func(*rig) {}, "", 0},
		"room comes as the time ends": {func(r *rig) { r.Apply(ct.Nodes(1, "cpu=1")) }, "p", 0},
		"the news of room was lost":   {func(r *rig) { r.Apply(ct.Nodes(1, "cpu=1")); r.Settle() }, "p", 1},
	} {
		r := newRig(t, ct.Pod("p", "cpu=1"))
		r.expect(name, "p:Unschedulable")
		r.skipToDeadline()
		ct.Expect(t, "the longest wait", r.Elapsed, 5*time.Minute)
		c.meanwhile(r)
		r.expect(name, c.want)
		ct.Expect(t, name+": turns and missed wake-ups", fmt.Sprint(r.turns["p"], r.missed), fmt.Sprint(2, c.missed))
	}
}

// pauseGang has the gang "g" begin a search that gives way at each look at the clock, and stops once that has placed a member.
func pauseGang(r *rig) {
	r.backlog.Attempts.Slice, r.Tick = time.Microsecond, time.Microsecond
	for r.turns["g-0"] < 2 {
		r.step()
	}
	ct.Expect(r.T, "decided", r.outbox.Empty(), true)
}

func TestOtherPodsArePlacedWhileASearchIsPausedAndItGoesOnFromThere(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*rig)
		want      string
	}{
		"a pod takes the node that it had chosen": {func(r *rig) { r.Apply(ct.Pod("quick", "cpu=4", ct.Priority(1))) }, "quick g-1 g-2 g-0"},
		"that node is deleted":                    {func(r *rig) { r.Delete("best") }, "g-1 g-2 g-0"},
		"a member is replaced":                    {func(r *rig) { r.Delete("g-0"); r.Apply(ct.Pod("new", "cpu=4", ct.Member("g"))) }, "g-1 g-2 new"},
		"its queue is deleted":                    {func(r *rig) { r.DeleteQueue("q") }, "g-0:QueueNotFound g-1:QueueNotFound g-2:QueueNotFound"},
		"too little is left":                      {func(r *rig) { r.Delete("best", "n0") }, "g-0:Unschedulable g-1:Unschedulable g-2:Unschedulable"},
	} {
		r := newRig(t, ct.Node("best", "cpu=7"), ct.Nodes(3, "cpu=4"), ct.Queue("q", "", ""), ct.Gang("g", 3, "cpu=4", ct.InQueue("q")))
		pauseGang(r)
		c.meanwhile(r)
		r.expect(name, c.want)
	}
}

func TestRoomThatComesBehindAPausedSearchIsNotMissed(t *testing.T) {
	r := newRig(t, ct.Nodes(20, "cpu=4"), ct.Gang("g", 20, "cpu=4"), ct.Pod("running", "cpu=4", ct.On("n0")))
	pauseGang(r)
	r.Delete("running")
	r.drain()
	r.Elapsed += time.Second
	r.drain()
	ct.Expect(t, "placed members, missed wake-ups", fmt.Sprint(r.Pod("g-0").Gang.Holding(), r.missed), "20 0")
}

func TestAPodThatWasRefusedADeviceWhichAPausedSearchHeldGetsItAfterwards(t *testing.T) {
	for name, end := range map[string]func(*rig){"the search fails": func(*rig) {}, "it is abandoned": func(r *rig) { r.Delete("g-0", "g-1") }} {
		r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Devices("n0", 1), ct.Claim("quick"),
			ct.Group("g", 2), ct.WithDevice("g-0", "", ct.Member("g")), ct.WithDevice("g-1", "", ct.Member("g")))
		pauseGang(r)
		r.Tick = 0
		r.Apply(ct.Pod("quick", "", ct.Uses("quick"), ct.Priority(1)))
		r.step()
		ct.Expect(t, name+": refused at first", r.waiting["Unschedulable/default"], 1)
		end(r)
		r.drain()
		ct.Expect(t, name+": placed", r.Pod("quick").Assumed(), true)
	}
}

// churn has each attempt for a pod outside the namespace "team" take 50 ms, and wakes
// all pods all the time for a minute. It returns the time that each namespace took.
func (r *rig) churn(each func()) map[string]time.Duration {
	spent := map[string]time.Duration{}
	r.async.InSearch = func(p *v1.Pod) {
		if p.Namespace != ct.Namespace {
			r.Elapsed += 50 * time.Millisecond
			spent[p.Namespace] += 50 * time.Millisecond
		}
	}
	for end := r.Elapsed + time.Minute; r.Elapsed < end; {
		r.Apply(ct.Queue("default", "", ""))
		if !r.step() {
			each()
			r.skipToDeadline()
		}
	}
	return spent
}

func hopeless(namespace string, count int) (pods []any) {
	for i := range count {
		pods = append(pods, ct.Pod(fmt.Sprint(namespace, "-", i), fmt.Sprint("cpu=", 100+i), ct.In(namespace)))
	}
	return pods
}

func TestDearRetriesGetAQuarterOfTheTimeInEqualPartsForEachNamespace(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), hopeless("many", 8), hopeless("one", 1))
	spent := r.churn(func() {
		began := r.Elapsed
		r.Apply(ct.Pod("cheap", "cpu=1"))
		r.step()
		ct.Expect(t, "a cheap pod is placed, and its wait", fmt.Sprint(r.Pod("cheap").Assumed(), r.Elapsed-began), "true 0s")
		r.Delete("cheap")
	})
	for _, namespace := range []string{"many", "one"} {
		if off := (spent[namespace] - time.Minute/8).Abs(); off > time.Second {
			t.Errorf("the namespaces took %v of a minute, want an eighth each", spent)
		}
	}
}

func TestTheDearRetriesOfOneNamespaceTakeTurns(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), hopeless("many", 4))
	r.churn(func() {})
	if oldest, youngest := r.turns["many-0"], r.turns["many-3"]; youngest < oldest/2 {
		t.Errorf("the turns were %v", r.turns)
	}
}

func TestRetriesInLineWaitForWhatTheOthersTakeAndNotForWhatTheyOnceTook(t *testing.T) {
	const pods = 40
	r := newRig(t, ct.Nodes(1, "cpu=4"), hopeless("many", pods))
	r.churn(func() {})
	r.async.InSearch = nil
	began := r.Elapsed
	r.Apply(ct.Node("large", "cpu=100k"), ct.Queue("default", "", ""))
	for r.drain(); len(r.Cluster.Node("large").Pods) < pods; r.drain() {
		r.skipToDeadline()
	}
	if waited := r.Elapsed - began; waited > 4*50*time.Millisecond {
		t.Errorf("the pods were placed after %v, want no later than one dear attempt is paid for", waited)
	}
}

func TestAFloodOfNewDearPodsHoldsAnotherNamespaceUpForOneBurst(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), hopeless("many", 100), ct.Pod("cheap", "cpu=1"))
	r.async.InSearch = func(p *v1.Pod) {
		if p.Namespace == "many" {
			r.Elapsed += 50 * time.Millisecond
		}
	}
	for worked := true; worked && !r.Pod("cheap").Assumed(); {
		worked = r.step()
	}
	ct.Expect(t, "dear attempts before the younger pod's", len(r.turns)-1, 2)
	r.drain()
	ct.Expect(t, "attempts, once the loop has had time", len(r.turns), 101)
}
