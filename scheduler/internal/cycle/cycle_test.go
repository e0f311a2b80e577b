package cycle_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cycle"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

type rig struct {
	*ct.World
	cycle    *cycle.Cycle
	async    ct.Async
	statuses *verdict.Store
	registry *prometheus.Registry
	metrics  *metrics.Metrics
	// offloadCtx is what the tasks off the loop run under.
	offloadCtx context.Context
	// last has each pod's latest decision.
	last map[string]decision.Decision
}

func newRig(t *testing.T, objects ...any) *rig {
	r := &rig{statuses: verdict.NewStore(), registry: prometheus.NewRegistry(), offloadCtx: t.Context(), last: map[string]decision.Decision{}}
	r.metrics = metrics.New(r.registry)
	var err error
	r.cycle, err = cycle.New(t.Context(), cycle.Options{
		Options: ct.Options(), Random: rand.New(rand.NewPCG(1, 1)), Slice: time.Microsecond, Async: &r.async, Observer: r.metrics, Statuses: r.statuses,
	})
	ct.Must(t, err)
	r.World = ct.Around(t, r.cycle.Placer)
	r.Apply(objects...)
	return r
}

// expect runs the loop until it has to wait, and compares the decisions that are news.
func (r *rig) expect(what, want string) {
	r.T.Helper()
	var got []string
	for range 1000 {
		d, worked := r.cycle.Next(ct.OutOfTime())
		if !worked && !r.async.RunOffloads(r.offloadCtx) {
			ct.Expect(r.T, what, strings.Join(got, " "), want)
			return
		}
		if pod, text := describe(d); pod != nil {
			r.last[pod.Name], got = d, append(got, strings.TrimSuffix(pod.Name+text, "@"))
		}
	}
	r.T.Fatal("the loop does not come to rest")
}

func describe(d decision.Decision) (*v1.Pod, string) {
	switch d := d.(type) {
	case decision.Bind:
		return d.Pod, ""
	case decision.Provision:
		return d.Pod, ":provisions"
	case decision.Evict:
		return d.Pod, ":evicts@" + d.Nominated
	case decision.Restart:
		return d.Members[0], ":restarts"
	case decision.Wait:
		return d.Pod, ":" + d.Reason + "@" + d.Nominated
	}
	return nil, ""
}

// expectAfter is expect over a stretch of time, in which the loop runs only at its deadlines. All decisions must come at the end.
func (r *rig) expectAfter(d time.Duration, want string) {
	r.T.Helper()
	end := r.Elapsed + d
	for next := r.cycle.Deadline().Sub(ct.Start); next >= 0 && next < end-r.Tick*1000; next = r.cycle.Deadline().Sub(ct.Start) {
		r.Elapsed = max(r.Elapsed, next)
		r.expect("too early", "")
	}
	r.Elapsed = r.cycle.Deadline().Sub(ct.Start)
	r.expect(fmt.Sprint("after ", d), want)
	ct.Expect(r.T, "the time", r.Elapsed.Round(time.Second), end.Round(time.Second))
}

func (r *rig) failedAttempts(reason string) (count float64) {
	families, err := r.registry.Gather()
	ct.Must(r.T, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "stencil_failed_attempts_total" && m.GetLabel()[0].GetValue() == reason {
				count += m.GetCounter().GetValue()
			}
		}
	}
	return count
}

// faulty is a context that panics the first time that it is read.
type faulty struct {
	context.Context
	spent bool
}

func (f *faulty) Value(key any) any {
	if !f.spent {
		f.spent = true
		panic("broken")
	}
	return ct.OutOfTime().Value(key)
}

func TestAPanicSetsOneUnitAsideAndLeavesTheStateClean(t *testing.T) {
	breakOnce := func(r *rig) {
		r.async.InSearch = func(p *v1.Pod) {
			if p.Name == "g-1" {
				r.async.InSearch = nil
				panic("broken")
			}
		}
	}
	for name, arrange := range map[string]func(*rig){
		"in a plain call": breakOnce,
		"after a pause":   func(r *rig) { breakOnce(r); r.Tick = 10 * time.Microsecond },
		"off the loop": func(r *rig) {
			r.Edit("g-1", ct.Uses("claim"))
			r.offloadCtx = &faulty{Context: t.Context()}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Devices("n0", 1), ct.Claim("claim"), ct.Gang("g", 2, "cpu=2"))
			arrange(r)
			r.Edit("g-0", func(p *v1.Pod) { p.Status.NominatedNodeName = "n0" })
			r.cycle.TakeOver(t.Context(), nil)
			r.expect("the fault", "g-0:SchedulerError g-1:SchedulerError")
			ct.ExpectIn(t, r.last["g-0"].(decision.Wait).Message, "a fault in Stencil: broken")
			ct.Expect(t, "errors in the metrics", r.failedAttempts(v1.PodReasonSchedulerError), 1)

			r.Apply(ct.WithDevice("other", "cpu=4"))
			r.expect("a pod that needs the whole node", "other")
			d := r.last["other"].(decision.Bind)
			d.Claims.Forget(t.Context(), d.Node)
			r.Delete("other")
			r.expect("during the backoff", "")
			r.expectAfter(time.Second, "g-0 g-1")
		})
	}
}

func TestEachFailedAttemptReachesTheMetrics(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=1"), ct.Pod("large", "cpu=2"), ct.Gang("g", 2, "cpu=1"), ct.Pod("small", "cpu=1"))
	r.expect("at first", "large:Unschedulable g-0:Unschedulable small g-1:Unschedulable")
	before := r.failedAttempts(v1.PodReasonUnschedulable)
	r.Apply(ct.Queue("default", "", ""))
	r.expect("retries with nothing new to say", "")
	ct.Expect(t, "failed retries", r.failedAttempts(v1.PodReasonUnschedulable)-before, 2)
	v, _ := r.statuses.Gang(ct.Key("g"))
	ct.Expect(t, "the gang's status", v.Reason, v1.PodReasonUnschedulable)
}

func TestWhatFollowsAFailedBind(t *testing.T) {
	conflict := apierrors.NewConflict(v1.Resource("pods/binding"), "p", errors.New("pod p is being deleted, cannot be assigned to a host"))
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"an error is reported":        {errors.New("unavailable"), "p:SchedulerError"},
		"a missing webhook is too":    {apierrors.NewNotFound(v1.Resource("services"), "hook"), "p:SchedulerError"},
		"a pod that is gone is not":   {apierrors.NewNotFound(v1.Resource("pods"), "p"), ""},
		"nor one that is terminating": {conflict, ""},
	} {
		r := newRig(t, ct.Nodes(1, "cpu=1"), ct.Pod("p", "cpu=1"))
		r.expect(name, "p")
		r.cycle.BindFailed(t.Context(), r.last["p"].(decision.Bind), c.err)
		r.expect(name, c.want)
		r.expectAfter(time.Second, "p")
		r.cycle.LockTimedOut(t.Context(), r.last["p"].(decision.Bind))
		r.expect("a lock that timed out has no backoff", "p")
	}
}

func TestAMemberWhoseBindFailedKeepsItsRoom(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=2"), ct.Gang("g", 2, "cpu=1"), ct.Pod("rival", "cpu=1"))
	r.expect("at first", "g-0 g-1 rival:Unschedulable")
	r.cycle.ClaimsSlow(r.last["g-0"].(decision.Bind))
	r.cycle.BindFailed(t.Context(), r.last["g-1"].(decision.Bind), errors.New("unavailable"))
	r.expect("then", "g-0:ClaimsPending@n0 g-1:SchedulerError@n0")
	r.expectAfter(time.Second, "g-1")
}

func TestAPreemptorWhoseVictimCannotBeDeletedChoosesAnother(t *testing.T) {
	r := newRig(t, ct.Nodes(2, "cpu=1"), ct.Pod("lowest", "cpu=1", ct.On("n0")), ct.Pod("low", "cpu=1", ct.On("n1"), ct.Priority(1)), ct.Pod("p", "cpu=1", ct.Priority(2)))
	r.expect("at first", "p:evicts@n0")
	d := r.last["p"].(decision.Evict)
	r.cycle.EvictionFailed(t.Context(), d.Pod, d.Pods(), d.Pods(), errors.New("forbidden"))
	r.expect("then", "p:SchedulerError")
	r.expectAfter(time.Second, "p:evicts@n1")
}

func TestAGangWhoseClaimCouldNotBeMadeGivesItsRoomBackAndTriesAgain(t *testing.T) {
	const provisions = "g-0:ClaimsPending@n0 g-0:provisions g-1:ClaimsPending@n0"
	r := newRig(t, ct.Nodes(1, "cpu=2"), ct.Devices("n0", 1), ct.Claim("shared"), ct.Gang("g", 2, "cpu=1", ct.Uses("shared")))
	r.expect("at first", provisions)
	d := r.last["g-0"].(decision.Provision)
	d.Claims.Forget(t.Context(), d.Node)
	r.cycle.Provisioned(t.Context(), d, errors.New("unavailable"))
	r.expect("then", "g-0:SchedulerError g-1:SchedulerError")
	r.expectAfter(time.Second, provisions)
}

func TestTheDeadlinesRestartAHalfBoundGangAndThenDropAllThatIsIdle(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Group("g", 2), ct.Members("g", 1, "", ct.On("n0"), ct.OwnedBy("job")), ct.Pod("a", "cpu=1"), ct.Pod("b", "cpu=1"))
	r.expect("at first", "a b")
	r.expectAfter(r.Config.GangTimeout.Duration, "g-0:restarts")
	ct.Expect(t, "classes and rankings", fmt.Sprint(r.cycle.Sizes()), "1 1")
	r.expectAfter(r.Config.RankingIdleTime.Duration-r.Elapsed, "")
	ct.Expect(t, "classes and rankings at rest", fmt.Sprint(r.cycle.Sizes()), "0 0")
	ct.Expect(t, "deadline at rest", r.cycle.Deadline(), time.Time{})
}

func TestStepDownTakesBackWhatWasNotHandedOverAndAStandbyDecidesNothing(t *testing.T) {
	r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Pod("large", "cpu=5"))
	r.expect("in the first term", "large:Unschedulable")
	r.Apply(ct.Gang("g", 2, "cpu=1"))
	d, _ := r.cycle.Next(t.Context())
	r.cycle.StepDown(t.Context())
	r.Apply(ct.Pod("late", "cpu=1"))
	r.cycle.Follow(t.Context())
	ct.Expect(t, "handed over", d.(decision.Bind).Pod.Name, "g-0")
	ct.Expect(t, "who holds room", fmt.Sprint(r.Pod("g-0").Assumed(), r.Pod("g-1").Assumed(), r.Pod("late").Assumed()), "true false false")
	r.cycle.TakeOver(t.Context(), nil)
	r.expect("in the next term", "g-1 large:Unschedulable late")
}
