package timeline

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

// job is of the tenant "a". Its times are in seconds, and it requests what it takes.
func job(arrival, gpus, duration int) trace.Job {
	return requesting(duration, trace.Job{
		Tenant: "a", GPUs: gpus, Arrival: time.Duration(arrival) * time.Second, Duration: time.Duration(duration) * time.Second,
	})
}

func requesting(seconds int, job trace.Job) trace.Job {
	job.Requested = time.Duration(seconds) * time.Second
	return job
}

func setup(layout Layout, nodes trace.Sizes, jobs ...trace.Job) Setup {
	return Setup{History: &trace.History{Nodes: nodes, NodeGPUs: 8, Jobs: jobs}, Layout: layout, Knowledge: Requested}
}

func replay(t *testing.T, policy Policy, s Setup) Outcome {
	t.Helper()
	fates, err := policy.Replay(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return Outcome{Setup: s, Policy: policy, Fates: fates}
}

func wantStarts(t *testing.T, o Outcome, want []int) {
	t.Helper()
	var got []int
	for _, fate := range o.Fates {
		got = append(got, int(fate.Start.Seconds()))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s starts the jobs at %v, want %v", o.Policy, got, want)
	}
}

func TestEachBaselineHasItsOwnOrder(t *testing.T) {
	// One of two nodes is busy until 100. A gang needs both, and a long and a short job come after it.
	s := setup(Own, trace.Sizes{"a": 2}, job(0, 8, 100), job(1, 16, 50), job(2, 8, 200), job(3, 8, 10))
	for policy, want := range map[Policy][]int{
		FCFS:          {0, 100, 150, 150},
		Skipping:      {0, 202, 2, 100},
		EASY:          {0, 100, 150, 3},
		ShortestFirst: {0, 100, 150, 3},
	} {
		wantStarts(t, replay(t, policy, s), want)
	}
}

func TestEASY(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes int
		jobs  []trace.Job
		want  []int
	}{
		"a job that ends just as the head is due passes it": {
			2, []trace.Job{job(0, 8, 100), job(1, 16, 50), job(10, 8, 90)}, []int{0, 100, 10},
		},
		"a job that ends a second later does not": {
			2, []trace.Job{job(0, 8, 100), job(1, 16, 50), job(10, 8, 91)}, []int{0, 100, 150},
		},
		"the estimate counts, not the duration": {
			2, []trace.Job{job(0, 8, 100), job(1, 16, 50), requesting(200, job(10, 8, 5))}, []int{0, 100, 150},
		},
		"a job with no estimate keeps off the head's nodes": {
			2, []trace.Job{requesting(0, job(0, 8, 100)), job(1, 16, 50), requesting(0, job(10, 8, 5))}, []int{0, 100, 150},
		},
		"the head starts early if what it waits for ends early": {
			2, []trace.Job{requesting(1000, job(0, 8, 100)), job(1, 16, 50)}, []int{0, 100},
		},
		// The head is due at 100 on the first node, so the long job takes the second though the first is fuller.
		"a long job passes on a node that the head does not need": {
			2, []trace.Job{job(0, 6, 100), job(0, 4, 500), job(1, 8, 50), job(2, 2, 1000)}, []int{0, 0, 100, 2},
		},
		// At 100, ten GPUs are free, but no node is.
		"the head is due when a node is free, not when enough GPUs are": {
			2, []trace.Job{job(0, 3, 300), job(0, 5, 100), job(0, 3, 400), job(1, 8, 50), job(2, 5, 900), job(100, 5, 200)}, []int{0, 0, 0, 300, 2, 100},
		},
		// The last job keeps off the head's nodes, and delays the gang of three from 150 to 1003.
		"only the head is protected": {
			3, []trace.Job{job(0, 16, 100), job(1, 16, 50), job(2, 24, 50), job(3, 8, 1000)}, []int{0, 100, 1003, 3},
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantStarts(t, replay(t, EASY, setup(Own, trace.Sizes{"a": tc.nodes}, tc.jobs...)), tc.want)
		})
	}
}

// The figures are those of a script that shares no code with this package.
func TestTheBaselinesGiveTheReferenceWaits(t *testing.T) {
	for file, tc := range map[string]struct {
		read func(string, trace.Sizes) (*trace.History, error)
		want map[Policy][2]float64
	}{
		"philly/philly.csv": {trace.ReadPhilly, map[Policy][2]float64{
			FCFS: {181_574, 737_204}, Skipping: {53_737, 1_493_653}, EASY: {57_340, 607_620}, ShortestFirst: {17_300, 111_563},
		}},
		"helios-venus/helios_venus_2vc_sept.csv": {trace.ReadHelios, map[Policy][2]float64{
			FCFS: {10_883, 10_411}, Skipping: {252, 367}, EASY: {451, 637}, ShortestFirst: {622, 769},
		}},
	} {
		t.Run(filepath.Dir(file), func(t *testing.T) {
			history, err := tc.read(filepath.Join("../../../../shared/traces", file), nil)
			if errors.Is(err, fs.ErrNotExist) {
				t.Skipf("The trace is not part of this repository: %v", err)
			} else if err != nil {
				t.Fatal(err)
			}
			for policy, want := range tc.want {
				sample := replay(t, policy, Setup{History: history, Layout: Own, Knowledge: Exact}).Sample()
				if got := [2]float64{math.Round(sample[MeanWait.Name]), math.Round(sample[LargeWait.Name])}; got != want {
					t.Errorf("%s: all jobs and the large ones wait %v s, want %v", policy, got, want)
				}
			}
		})
	}
}
