package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Forecast says when pods that wait are going to start. It has no planner of its own: it runs the
// core forward on a virtual clock, once with the expected ends of pods and once with their latest.
type Forecast struct {
	// SimulationOptions have the Clock that tells from when to start.
	SimulationOptions
	// Load applies the cluster's objects. It is called for each run.
	Load func(*Simulation) error
	// Usage has the statuses of the queues, whose past use orders their turns.
	Usage map[string]*v1alpha1.QueueStatus
	// MaxSteps bounds the pieces of work in a run, of which an attempt to place a unit is one. Default: 100,000.
	MaxSteps int
}

// Starts returns a forecast by the UID of each pod. That of a gang's member is its gang's. It leaves out
// the pods that can start now, and those that no end of another would help, such as one in a closed queue.
func (f Forecast) Starts(ctx context.Context, pods ...*v1.Pod) (map[types.UID]verdict.Start, error) {
	now := cmp.Or[clock.PassiveClock](f.Clock, clock.RealClock{}).Now()
	about, err := f.run(ctx, now, pods, func(e workload.End) time.Time { return e.Expected }, true)
	if err != nil {
		return nil, err
	}
	latest := about
	if about.guessed {
		latest = &outlook{}
		starting := slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return about.watches[pod.UID].startTime().IsZero() })
		if about.bounded && len(starting) > 0 {
			if latest, err = f.run(ctx, now, starting, func(e workload.End) time.Time { return e.Latest }, false); err != nil {
				return nil, err
			}
		}
	}

	starts := map[types.UID]verdict.Start{}
	for uid, w := range about.watches {
		start := verdict.Start{About: w.started, Held: w.held, Firm: w.firm, Ahead: w.ahead, Blockers: w.blockers, Unfinished: w.unfinished}
		if late := latest.watches[uid]; !late.startTime().IsZero() {
			// Pods that end later can leave room in a luckier order.
			start.Latest, start.Firm = instant.Latest(late.started, w.started), w.firm && late.firm
		} else if late != nil {
			start.Unfinished = late.unfinished
		}
		if !start.About.IsZero() || len(start.Blockers) > 0 || start.Unfinished {
			starts[uid] = start
		}
	}
	return starts, nil
}

// outlook is what one run has found.
type outlook struct {
	// watches are by pod. The members that a gang needs share one.
	watches map[types.UID]*watch
	// guessed is set if a pod has ended at another time than its latest, and bounded if any pod had a latest.
	guessed, bounded bool
}

func (f Forecast) run(ctx context.Context, now time.Time, pods []*v1.Pod, endOf func(workload.End) time.Time, names bool) (*outlook, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &playback{clock: &virtualClock{now}, endOf: endOf, budget: budget{limit: cmp.Or(f.MaxSteps, defaultMaxSteps)}}
	opts := f.SimulationOptions
	opts.Clock, opts.Slice, opts.ProvisionClaims, opts.TrustsHints = p.clock, 0, true, true
	opts.Config.RankingIdleTime = &metav1.Duration{Duration: century} // Hours pass between two attempts here, and nothing has gone stale.
	var err error
	if p.sim, err = NewSimulation(ctx, opts); err != nil {
		return nil, err
	}
	if err := f.Load(p.sim); err != nil {
		return nil, err
	}
	p.sim.state.RestoreUsage(f.Usage)
	if err := p.play(ctx, pods); err != nil {
		return nil, err
	}
	p.conclude(names)
	return &outlook{p.watches, p.guessed, p.bounded}, ctx.Err()
}

const century = 100 * 365 * 24 * time.Hour

type virtualClock struct{ now time.Time }

func (c *virtualClock) Now() time.Time                  { return c.now }
func (c *virtualClock) Since(t time.Time) time.Duration { return c.now.Sub(t) }
