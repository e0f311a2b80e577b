package timeline

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

func of(tenant string, job trace.Job) trace.Job {
	job.Tenant = tenant
	return job
}

func TestAGangStartsWhenAllOfItFits(t *testing.T) {
	wantStarts(t, replay(t, Stencil, setup(Own, trace.Sizes{"a": 2}, job(0, 1, 100), job(1, 16, 50))), []int{0, 100})
}

func TestOnlyASharedClusterLendsNodes(t *testing.T) {
	for layout, want := range map[Layout][]int{Own: {0, 100}, Shared: {0, 1}} {
		for _, policy := range Policies {
			wantStarts(t, replay(t, policy, setup(layout, trace.Sizes{"a": 1, "b": 1}, job(0, 8, 100), job(1, 8, 100))), want)
		}
	}
}

func TestAReclaimedGangLosesItsProgressAndComesAgain(t *testing.T) {
	got := replay(t, Stencil, setup(Shared, trace.Sizes{"a": 2, "b": 2}, job(0, 16, 1000), job(10, 16, 1000), of("b", job(100, 8, 50))))
	want := []Fate{{}, {Start: 150 * time.Second, Lost: []Span{{10 * time.Second, 100 * time.Second}}}, {Start: 100 * time.Second}}
	if diff := cmp.Diff(want, got.Fates); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAJobThatNeverStartsFailsTheReplay(t *testing.T) {
	_, err := Stencil.Replay(t.Context(), setup(Own, trace.Sizes{"a": 1}, job(0, 16, 1)))
	if err == nil || !strings.Contains(err.Error(), "2 pods wait for good") {
		t.Errorf("got error %v, want one about the pods that wait", err)
	}
}

func TestWhatAPodTellsOfItsDuration(t *testing.T) {
	type told struct {
		Deadline         *int64
		Expected, Yields string
	}
	s := setup(Own, trace.Sizes{"a": 1}, requesting(7200, job(0, 1, 3600)))
	s.Knowledge = Limits
	drawn := int64(s.estimates()[0].Seconds())
	if drawn <= 3600 || drawn > 5*3600 {
		t.Fatalf("the estimate of an hour is %d s, want 1 to 5 hours", drawn)
	}
	s.Preemptible = true
	for knowledge, want := range map[Knowledge]told{
		Exact:     {Deadline: new(int64(3600))},
		Limits:    {Deadline: &drawn},
		Guesses:   {Expected: strconv.FormatInt(drawn, 10) + "s"},
		Requested: {Deadline: new(int64(7200))},
		None:      {},
	} {
		s.Knowledge, want.Yields = knowledge, "true"
		owner, _ := newObjects(s).owners(0, s.estimates()[0])
		pod := runningPod(*pendingPod(owner, 0, epoch), "node", map[string]string{v1alpha1.ChargedQueueAnnotation: "a"}, epoch)
		got := told{pod.Spec.ActiveDeadlineSeconds, pod.Annotations[expectedRuntimeAnnotation], pod.Labels[v1alpha1.PreemptibleLabel]}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: -want +got:\n%s", knowledge, diff)
		}
	}
}

func TestTheFiguresOfAnOutcome(t *testing.T) {
	// The gang runs from 0 to 10 in vain, and then waits beside one idle node until 60. The jobs need 2,000 GPU seconds.
	o := Outcome{
		Setup: setup(Own, trace.Sizes{"a": 2}, job(0, 16, 100), job(10, 8, 50)),
		Fates: []Fate{{Start: time.Minute, Lost: []Span{{0, 10 * time.Second}}}, {Start: 10 * time.Second}},
		Took:  time.Second,
	}
	want := results.Sample{MeanWait.Name: 30, LargeWait.Name: 60, Idle.Name: 20, Lost.Name: 8, Evictions.Name: 1, WallTime.Name: 1}
	if diff := cmp.Diff(want, o.Sample()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
