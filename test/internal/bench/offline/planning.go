package offline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

// The further figures of a run beside reservations.
var (
	Planned = results.Metric{Name: "planned_starts", Label: "Reservations with a start"}
	Upkeep  = results.Metric{Name: "upkeep_percent", Label: "Time for the waiting gangs, %"}
)

// PlanningSpan is the time that passes before the pods come, so that gangs reserve, and again after them.
const PlanningSpan = 10 * time.Minute

// skippingClock is the real one, but for the time in which nothing was to be done.
type skippingClock struct{ skipped time.Duration }

func (c *skippingClock) Now() time.Time                  { return time.Now().Add(c.skipped) }
func (c *skippingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// BesidePlans is Stencil once waiting gangs have reserved. The pods are placed too
// quickly to meet a review of those, so the rate is cut by the share of the time that reviews take.
func BesidePlans(name string, spec synthetic.Spec) bench.Contender {
	return bench.Contender{Name: name, Run: func(ctx context.Context, profiles bench.Profiles) (results.Sample, error) {
		w, clock := synthetic.Generate(spec), &skippingClock{}
		s := &simulated{work: w, outcome: newOutcome(w), clock: clock}
		s.loaded = func() error {
			_, err := s.idle(clock)
			return err
		}
		sample, err := s.measure(ctx, 0, profiles)
		if err != nil {
			return nil, err
		}
		busy, err := s.idle(clock)
		planned := slices.DeleteFunc(s.Reservations(), func(r *v1alpha1.Reservation) bool { return r.Spec.Start == nil })
		if spec.StarvingGangs > 0 && len(planned) == 0 {
			err = errors.Join(err, errors.New("no gang has a reservation with a start"))
		}
		share := busy.Seconds() / PlanningSpan.Seconds()
		sample.Set(Rate, sample[Rate.Name]*(1-share))
		sample.Set(Upkeep, 100*share)
		sample.Set(Planned, float64(len(planned)))
		return sample, err
	}}
}

// idle lets a PlanningSpan pass, and returns for how much of it the scheduler was busy.
func (s *simulated) idle(clock *skippingClock) (busy time.Duration, _ error) {
	for end := clock.Now().Add(PlanningSpan); clock.Now().Before(end); clock.skipped += time.Second {
		took, err := s.place(nil)
		if busy += took; err != nil {
			return 0, err
		}
	}
	return busy, nil
}
