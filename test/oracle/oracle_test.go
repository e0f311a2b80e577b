// Package oracle checks the scheduler against kube-scheduler's own plugins.
//
// A seeded generator builds a small cluster and keeps changing it. Each
// decision of scheduler.Simulation is then derived again by upstream's
// framework, over all nodes, from a record that shares no state or code with
// the scheduler. The scenario tests run under the same checks.
//
//	go test ./test/oracle                                        # 20,000 decisions
//	go test ./test/oracle -run Random -decisions 1000000 -v      # the soak
//	go test ./test/oracle -run Random -seed 17 -decisions 1      # the one cluster of a failure
package oracle

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"testing"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

const defaultDecisions = 20_000

var (
	decisions     = flag.Int("decisions", defaultDecisions, "check whole clusters until this many decisions have passed")
	firstSeed     = flag.Uint64("seed", 1, "seed of the first cluster; each further one takes the next")
	historyLength = flag.Int("history", 40, "events to print before a mismatch")
)

func TestMain(m *testing.M) {
	// Upstream's cycles leave much garbage and the heap is tiny, so the
	// collector would otherwise run all the time.
	debug.SetGCPercent(800)
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// coverage is the least that a run must see of each case, for every 10,000
// decisions. A generator that stops reaching one fails the test.
var coverage = tally{
	"placed by reuse":                 4000,
	"placed by scan":                  100,
	"placed where the score mattered": 4000,
	"placed where packing mattered":   500,
	"placed after waiting":            100,
	"placed with volumes":             50,
	"placed with devices":             20,
	"placed with a nomination":        50,
	"waits":                           500,
	"messages compared":               100,
	"sleepers checked":                1000,
	"preemptions":                     50,
	"preemptions near a budget":       5,
	"nominations cleared":             5,
	"nominations displaced":           1,
	"errors":                          1,
}

func TestRandomClustersGetUpstreamsDecisions(t *testing.T) {
	total := tally{}
	for seed := *firstSeed; total["decisions"] < *decisions; seed++ {
		covered, err := runWorld(t.Context(), seed, nil)
		if err != nil {
			t.Fatalf("seed %d: %v\nrepeat with: go test ./test/oracle -run Random -seed %d -decisions 1", seed, err, seed)
		}
		total.add(covered)
		total["clusters"]++
	}
	t.Log(total)
	if *decisions < defaultDecisions {
		return
	}
	if total["placed by reuse"] <= total["placed by scan"]+total["placed by ranked"] {
		t.Error("most placements did not come from a kept ranking")
	}
	for what, least := range coverage {
		if want := least * total["decisions"] / 10_000; total[what] < want {
			t.Errorf("the run covered %q %d times, want at least %d", what, total[what], want)
		}
	}
}

// An oracle that cannot fail proves nothing. Here the scheduler misses changes
// of one kind, as it would if it forgot to refresh a ranking or to wake a class.
func TestTheOracleCatchesASchedulerThatMissesChanges(t *testing.T) {
	tests := map[string]struct {
		withhold func(before, after object) bool
		want     error
		// from skips the clusters that are known not to show the fault.
		from uint64
	}{
		"a ranking that is stale about images lacks the top score": {
			withhold: nodeChange(func(a, b *v1.Node) bool { return !reflect.DeepEqual(a.Status.Images, b.Status.Images) }),
			want:     errNotBest,
		},
		"a ranking that is stale about Services lacks the top score": {
			withhold: func(before, after object) bool { return is[*v1.Service](before) || is[*v1.Service](after) },
			want:     errNotBest,
		},
		"a missed cordon gives a node that upstream refuses": {
			withhold: nodeChange(func(a, b *v1.Node) bool { return !a.Spec.Unschedulable && b.Spec.Unschedulable }),
			want:     errRefused,
			from:     20,
		},
		"a missed volume claim leaves a pod asleep": {
			withhold: func(before, after object) bool { return before == nil && is[*v1.PersistentVolumeClaim](after) },
			want:     errAsleep,
			from:     72,
		},
		"a missed disruption budget gives the wrong victims": {
			withhold: func(before, after object) bool { return is[*budget](before) || is[*budget](after) },
			want:     errPreemption,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			const clusters = 200
			for seed := test.from; seed < test.from+clusters; seed++ {
				if _, err := runWorld(t.Context(), seed, test.withhold); errors.Is(err, test.want) {
					t.Logf("caught in cluster %d", seed)
					return
				}
			}
			t.Errorf("in %d clusters the oracle never found that %v", clusters, test.want)
		})
	}
}

func is[T object](obj object) bool {
	_, ok := obj.(T)
	return ok
}

func nodeChange(matches func(before, after *v1.Node) bool) func(before, after object) bool {
	return func(before, after object) bool {
		return is[*v1.Node](before) && is[*v1.Node](after) && matches(before.(*v1.Node), after.(*v1.Node))
	}
}

// runWorld lives through the cluster that a seed stands for.
func runWorld(ctx context.Context, seed uint64, withhold func(before, after object) bool) (tally, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d := newDice(seed)
	config := randomConfig(d, seed)
	c, err := newCluster(ctx, config, seed)
	if err == nil {
		c.withhold = withhold
		newWorld(c, d).run()
		err = c.err
	}
	if err == nil && c.simulation.MissedWakeUps() > 0 {
		err = fmt.Errorf("%w, until the timed retry", errAsleep)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nconfig:\n%s", err, config)
	}
	return c.tally, nil
}
