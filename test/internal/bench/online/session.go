package online

import (
	"context"
	"fmt"
	"net/http"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// The figures of a scheduler's run.
var (
	Rate       = results.Metric{Name: "binds_per_second", Label: "Pods bound a second"}
	Bound      = results.Metric{Name: "pods_bound", Label: "Pods bound"}
	CPU        = results.Metric{Name: "cpu_milliseconds_per_pod", Label: "Scheduler CPU a pod, ms"}
	WholeCPU   = results.Metric{Name: "whole_cpu_milliseconds_per_pod", Label: "Scheduler CPU a pod with start-up, ms"}
	Memory     = results.Metric{Name: "memory_megabytes", Label: "Peak memory, MB"}
	Writes     = results.Metric{Name: "writes_per_pod", Label: "API writes a pod"}
	RestWrites = results.Metric{Name: "writes_at_rest", Label: "API writes at rest, Leases aside"}
	InFlight   = results.Metric{Name: "peak_requests_in_flight", Label: "Peak of requests in flight"}
	Reused     = results.Metric{Name: "reused_percent", Label: "Placed from a ranking or batch, %"}
	Victims    = results.Metric{Name: "victims_per_pod", Label: "Victims a pod"}
	LatencyP50 = results.Metric{Name: "latency_p50_milliseconds", Label: "Creation to bind, p50, ms"}
	LatencyP99 = results.Metric{Name: "latency_p99_milliseconds", Label: "Creation to bind, p99, ms"}
	LatencyMax = results.Metric{Name: "latency_max_milliseconds", Label: "Creation to bind, longest, ms"}
)

// session is a scheduler at work in a lab.
type session struct {
	Scheduler
	*observer
	lab      *lab
	profiler *profiler
	// atStart is its usage when it bound the probe pod, which starts the clock.
	atStart usage
	// started is closed when start has returned.
	started chan struct{}
}

// run starts the scheduler, and calls measure once it has bound the probe pod.
func (s Scheduler) run(ctx context.Context, l *lab, w *synthetic.Workload, profiles bench.Profiles, measure func(context.Context, *session) (results.Sample, error)) (results.Sample, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	observer, err := l.observe(ctx)
	if err != nil {
		return nil, err
	}
	run := &session{Scheduler: s, observer: observer, lab: l, started: make(chan struct{})}
	pprof, err := run.reserveProfiler(profiles)
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(run.started)
		if err := s.start(ctx, l, w, pprof); err != nil {
			cancel(err)
		}
	}()
	defer func() { cancel(nil); <-run.started }()

	if err := run.await(ctx, 1, 0); err != nil {
		return nil, err
	}
	if run.atStart, err = run.usage(); err != nil {
		return nil, err
	}
	run.profiler.start(ctx)
	sample, err := measure(ctx, run)
	if err != nil {
		return nil, err
	}
	if err := run.profiler.finish(ctx); err != nil {
		return nil, fmt.Errorf("profiling: %w", err)
	}
	return sample, nil
}

func (s *session) reserveProfiler(profiles bench.Profiles) (address string, err error) {
	if profiles == "" || s.process != sandbox.StencilName {
		return "", nil
	}
	reserved, err := s.lab.ReserveAddress()
	s.profiler = &profiler{url: "http://" + reserved.String(), client: http.DefaultClient, profiles: profiles}
	return reserved.String(), err
}

func (s *session) usage() (usage, error) {
	if s.process == "" {
		return usage{}, nil
	}
	return usageOf(s.lab.Process(s.process).PID())
}

// sample returns the figures of the pods bound so far. It is to be called as
// soon as the last is.
func (s *session) sample() (results.Sample, error) {
	pods, took := s.span()
	used, err := s.usage()
	if err != nil {
		return nil, err
	}
	if pods == 0 {
		return nil, fmt.Errorf("no pod was bound in %s", s.window)
	}
	sample := results.Sample{}
	sample.Set(Rate, float64(pods)/took.Seconds())
	sample.Set(Bound, float64(pods))
	if s.process != "" {
		sample.Set(CPU, milliseconds(used.cpu-s.atStart.cpu)/float64(pods))
		sample.Set(Memory, float64(used.peakBytes-min(s.exemptBytes, used.peakBytes))/1e6)
	}
	if s.process == sandbox.StencilName {
		sample.Set(WholeCPU, milliseconds(used.cpu)/float64(pods))
	}
	return sample, nil
}

// scrape adds what the scheduler's own metrics say.
func (s *session) scrape(ctx context.Context, sample results.Sample) error {
	if s.process == "" {
		return nil
	}
	<-s.started
	metrics, err := awaitWrites(ctx, s.lab.Process(s.process).Metrics, sample[Bound.Name], stallTimeout)
	if err != nil {
		return fmt.Errorf("%s: %w", s.process, err)
	}
	pods, _ := s.span()
	sample.Set(Writes, writesSent(metrics)/float64(pods))
	reused, err := s.reused(metrics)
	sample.Set(Reused, reused)
	return err
}
