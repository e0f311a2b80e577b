// Package metrics defines the scheduler's Prometheus metrics.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/core"
)

// Metrics are all of them. Each label has a small, fixed set of values, or names a Queue that exists.
type Metrics struct {
	DecisionSeconds, BindSeconds prometheus.Histogram
	// Writes counts requests, whether or not they succeed.
	Writes     struct{ Binding, Status, Event, Eviction, Lock prometheus.Counter }
	SelfChecks struct{ Match, Mismatch, Error prometheus.Counter }
	GPULock    struct {
		WaitSeconds prometheus.Histogram
		Waiting     prometheus.Gauge
		Timeouts    prometheus.Counter
	}

	decisions         *prometheus.CounterVec
	waiting           *prometheus.GaugeVec
	classes, rankings prometheus.Gauge
	// counts are the values in waiting, outside the default queue.
	counts map[core.Waiting]int
}

// New registers the metrics, unless registry is nil.
func New(registry prometheus.Registerer) *Metrics {
	with := promauto.With(registry)
	m := &Metrics{
		counts: map[core.Waiting]int{},
		DecisionSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "stencil_decision_duration_seconds", Help: "Time to decide on one pod.",
			Buckets: prometheus.ExponentialBuckets(4e-6, 2, 18),
		}),
		BindSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "stencil_bind_duration_seconds", Help: "Time from a placement to its accepted Binding, with the wait for volumes, devices and the GPU lock.",
			Buckets: prometheus.ExponentialBuckets(1e-3, 2, 18),
		}),
		decisions: with.NewCounterVec(prometheus.CounterOpts{
			Name: "stencil_decisions_total", Help: "Decisions, by how they were reached and what came of them.",
		}, []string{"path", "result"}),
		waiting: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "stencil_waiting_pods", Help: "Pods without a place, by the reason that they were given. Queued pods have had no turn yet.",
		}, []string{"reason", "queue"}),
		classes:  with.NewGauge(prometheus.GaugeOpts{Name: "stencil_classes", Help: "Classes of alike pods."}),
		rankings: with.NewGauge(prometheus.GaugeOpts{Name: "stencil_rankings", Help: "Classes that keep a ranking of the nodes."}),
	}
	for _, path := range []core.Path{core.Reuse, core.Scan, core.Ranked, core.Full} {
		for _, result := range []string{"placed", "waiting", "error"} {
			m.decisions.WithLabelValues(string(path), result)
		}
	}
	m.CountWaiting(core.Waiting{Reason: v1.PodReasonUnschedulable, Queue: v1alpha1.DefaultQueue}, 0)
	writes := with.NewCounterVec(prometheus.CounterOpts{
		Name: "stencil_api_writes_total", Help: "Write requests to the API server, by kind.",
	}, []string{"kind"})
	m.Writes.Binding = writes.WithLabelValues("binding")
	m.Writes.Status = writes.WithLabelValues("status")
	m.Writes.Event = writes.WithLabelValues("event")
	m.Writes.Eviction = writes.WithLabelValues("eviction")
	m.Writes.Lock = writes.WithLabelValues("lock")
	m.GPULock.WaitSeconds = with.NewHistogram(prometheus.HistogramOpts{
		Name: "stencil_gpu_lock_wait_duration_seconds", Help: "Time from joining a node's line to holding its GPU lock.",
		Buckets: prometheus.ExponentialBuckets(1e-3, 2, 18),
	})
	m.GPULock.Waiting = with.NewGauge(prometheus.GaugeOpts{Name: "stencil_gpu_lock_waiting_pods", Help: "Placed pods in the lines for the nodes' GPU locks."})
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
func (m *Metrics) Decided(d *core.Decision) {
	result := "waiting"
	switch {
	case d.Path == "":
		return
	case d.Node != "":
		result = "placed"
	case d.Reason == v1.PodReasonSchedulerError:
		result = "error"
	}
	m.decisions.WithLabelValues(string(d.Path), result).Inc()
}

// SetSizes sets the gauges of what the core keeps.
func (m *Metrics) SetSizes(classes, rankings int) {
	m.classes.Set(float64(classes))
	m.rankings.Set(float64(rankings))
}

// CountWaiting changes the number of waiting pods. It is for one goroutine.
// Queues come and go, so only the default one keeps a series that is at zero.
func (m *Metrics) CountWaiting(w core.Waiting, delta int) {
	m.waiting.WithLabelValues(w.Reason, w.Queue).Add(float64(delta))
	if w.Queue == v1alpha1.DefaultQueue {
		return
	}
	if m.counts[w] += delta; m.counts[w] == 0 {
		delete(m.counts, w)
		m.waiting.DeleteLabelValues(w.Reason, w.Queue)
	}
}
