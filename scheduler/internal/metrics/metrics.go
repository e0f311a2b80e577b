// Package metrics defines the scheduler's Prometheus metrics.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
)

// Metrics are all of them. Each label has a small, fixed set of values, or names a Queue that exists, or one of its pools.
type Metrics struct {
	DecisionSeconds, BindSeconds prometheus.Histogram
	// Writes counts requests, whether or not they succeed.
	Writes     struct{ Binding, Status, Event, Eviction, Lock, Reservation prometheus.Counter }
	SelfChecks struct{ Match, Mismatch, Error prometheus.Counter }
	GPULock    struct {
		WaitSeconds prometheus.Histogram
		Waiting     prometheus.Gauge
		Timeouts    prometheus.Counter
	}

	decisions, failures, evictions *prometheus.CounterVec
	waits                          *prometheus.HistogramVec
	waiting                        *prometheus.GaugeVec
	classes, rankings              prometheus.Gauge
	missedWakeUps                  prometheus.Counter
	// counts are the values in waiting, outside the default queue.
	counts map[waiting]int
}

type waiting struct{ reason, queue string }

// New registers the metrics, unless registry is nil.
func New(registry prometheus.Registerer) *Metrics {
	with := promauto.With(registry)
	m := &Metrics{
		counts: map[waiting]int{},
		DecisionSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "stencil_decision_duration_seconds", Help: "Time of one turn of the loop: an attempt for a pod or gang, whether or not it is placed, or a slice of a long one.",
			Buckets: prometheus.ExponentialBuckets(4e-6, 2, 18),
		}),
		BindSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "stencil_bind_duration_seconds", Help: "Time from a placement to its accepted Binding, with the wait for volumes, devices and the GPU lock.",
			Buckets: prometheus.ExponentialBuckets(1e-3, 2, 18),
		}),
		decisions: with.NewCounterVec(prometheus.CounterOpts{
			Name: "stencil_decisions_total", Help: "Decisions, by how they were reached and what came of them.",
		}, []string{"path", "result"}),
		failures: with.NewCounterVec(prometheus.CounterOpts{
			Name: "stencil_failed_attempts_total", Help: "Attempts that placed nothing, by their reason. A retry that ends like the last one counts too.",
		}, []string{"reason"}),
		waiting: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "stencil_waiting_pods", Help: "Pods without a place, by the reason that they were given. Queued pods have had no turn yet.",
		}, []string{"reason", "queue"}),
		evictions: with.NewCounterVec(prometheus.CounterOpts{
			Name: "stencil_evictions_total", Help: "Pods that were evicted, by their queue, the pool that they ran in, and the rule.",
		}, []string{"queue", "pool", "rule"}),
		waits: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "stencil_wait_duration_seconds", Help: "Time from a pod's creation to its accepted Binding, by its queue and the pool that it got.",
			Buckets: prometheus.ExponentialBuckets(1, 4, 10),
		}, []string{"queue", "pool"}),
		missedWakeUps: with.NewCounter(prometheus.CounterOpts{
			Name: "stencil_missed_wakeups_total", Help: "Pods and gangs that only the timed retry found room for. Each is a fault in Stencil.",
		}),
		classes:  with.NewGauge(prometheus.GaugeOpts{Name: "stencil_classes", Help: "Classes of alike pods."}),
		rankings: with.NewGauge(prometheus.GaugeOpts{Name: "stencil_rankings", Help: "Classes that keep a ranking of the nodes."}),
	}
	for _, path := range []decision.Path{decision.Reuse, decision.Scan, decision.Ranked, decision.Full} {
		for _, result := range []string{"placed", "waiting", "error"} {
			m.decisions.WithLabelValues(string(path), result)
		}
	}
	m.failures.WithLabelValues(v1.PodReasonUnschedulable)
	m.CountWaiting(v1.PodReasonUnschedulable, v1alpha1.DefaultQueue, 0)
	writes := with.NewCounterVec(prometheus.CounterOpts{
		Name: "stencil_api_writes_total", Help: "Write requests to the API server, by kind.",
	}, []string{"kind"})
	m.Writes.Binding = writes.WithLabelValues("binding")
	m.Writes.Status = writes.WithLabelValues("status")
	m.Writes.Event = writes.WithLabelValues("event")
	m.Writes.Eviction = writes.WithLabelValues("eviction")
	m.Writes.Reservation = writes.WithLabelValues("reservation")
	m.Writes.Lock = writes.WithLabelValues("lock")
	m.GPULock.WaitSeconds = with.NewHistogram(prometheus.HistogramOpts{
		Name: "stencil_gpu_lock_wait_duration_seconds", Help: "Time from asking for a node's GPU lock to holding it.",
		Buckets: prometheus.ExponentialBuckets(1e-3, 2, 18),
	})
	m.GPULock.Waiting = with.NewGauge(prometheus.GaugeOpts{Name: "stencil_gpu_lock_waiting_pods", Help: "Placed pods that wait for their node's GPU lock."})
	m.GPULock.Timeouts = with.NewCounter(prometheus.CounterOpts{Name: "stencil_gpu_lock_timeouts_total", Help: "Pods that gave up on a node's GPU lock."})
	checks := with.NewCounterVec(prometheus.CounterOpts{
		Name: "stencil_self_checks_total", Help: "Decisions derived again by a full pass, by whether it agreed.",
	}, []string{"result"})
	m.SelfChecks.Match = checks.WithLabelValues("match")
	m.SelfChecks.Mismatch = checks.WithLabelValues("mismatch")
	m.SelfChecks.Error = checks.WithLabelValues("error")
	return m
}

// Decided counts a decision.
func (m *Metrics) Decided(d decision.Decision) {
	switch d := d.(type) {
	case decision.Bind:
		m.decisions.WithLabelValues(string(d.Path), "placed").Inc()
	case decision.Evict:
		m.Decided(d.Wait)
	case decision.Wait:
		result := "waiting"
		if d.Reason == v1.PodReasonSchedulerError {
			result = "error"
		}
		if d.Path != "" {
			m.decisions.WithLabelValues(string(d.Path), result).Inc()
		}
	}
}

// AttemptFailed counts one.
func (m *Metrics) AttemptFailed(reason string) { m.failures.WithLabelValues(reason).Inc() }

// MissedWakeUp counts one.
func (m *Metrics) MissedWakeUp() { m.missedWakeUps.Inc() }

// SetSizes sets the gauges of what the core keeps.
func (m *Metrics) SetSizes(classes, rankings int) {
	m.classes.Set(float64(classes))
	m.rankings.Set(float64(rankings))
}

// CountWaiting changes the number of waiting pods. It is for one goroutine.
// Queues come and go, so only the default one keeps a series that is at zero.
func (m *Metrics) CountWaiting(reason, queue string, delta int) {
	m.waiting.WithLabelValues(reason, queue).Add(float64(delta))
	if queue == v1alpha1.DefaultQueue {
		return
	}
	w := waiting{reason, queue}
	m.counts[w] += delta
	if m.counts[w] == 0 {
		delete(m.counts, w)
		m.waiting.DeleteLabelValues(reason, queue)
	}
}
