package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
)

func describeQueue(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("stencil_queue_"+name, help+" In cores, bytes or cards. The pool is empty for all nodes.", []string{"queue", "pool", "resource"}, nil)
}

var (
	allocated  = describeQueue("allocated", "What the pods of a queue, and of those below it, hold.")
	guarantee  = describeQueue("guarantee", "What a queue can count on.")
	capability = describeQueue("capability", "A queue's cap.")
)

// Queues reports the queues' amounts as of each scrape. A standby has no verdicts, and so reports none.
type Queues struct{ Statuses *verdict.Store }

// Describe implements prometheus.Collector.
func (Queues) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{allocated, guarantee, capability} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (q Queues) Collect(metrics chan<- prometheus.Metric) {
	for name, v := range q.Statuses.Queues() {
		if name == verdict.Cluster {
			continue
		}
		for _, pool := range append([]verdict.Pool{{Amounts: v.Amounts}}, v.Pools...) {
			// What has a guarantee or a cap is allocated 0 while idle, so that a ratio of the two has a value.
			held := quota.Add(pool.Allocated, zerosFor(pool.Guarantee, pool.Capability))
			for desc, list := range map[*prometheus.Desc]v1.ResourceList{allocated: held, guarantee: pool.Guarantee, capability: pool.Capability} {
				for resource, amount := range list {
					metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, amount.AsApproximateFloat64(), name, pool.Name, string(resource))
				}
			}
		}
	}
}

func zerosFor(lists ...v1.ResourceList) v1.ResourceList {
	zeros := v1.ResourceList{}
	for _, list := range lists {
		for name := range list {
			zeros[name] = resource.Quantity{}
		}
	}
	return zeros
}

// Bound counts how long a pod has waited.
func (m *Metrics) Bound(d decision.Bind, now time.Time) {
	m.waits.WithLabelValues(d.Queue, d.Pool).Observe(max(0, now.Sub(d.Pod.CreationTimestamp.Time).Seconds()))
}

// Evicted counts a victim that the API server has agreed to delete.
func (m *Metrics) Evicted(v decision.Victim) {
	m.evictions.WithLabelValues(v.Of.Queue, v.Pool, string(v.Rule)).Inc()
}

// ForgetQueue drops the series of a queue that has been deleted.
func (m *Metrics) ForgetQueue(name string) {
	m.waits.DeletePartialMatch(prometheus.Labels{"queue": name})
	m.evictions.DeletePartialMatch(prometheus.Labels{"queue": name})
}
