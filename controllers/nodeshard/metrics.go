package nodeshard

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	nodes                    *prometheus.GaugeVec
	moving                   prometheus.Gauge
	moves                    *prometheus.CounterVec
	syncs                    prometheus.Counter
	syncSeconds, moveSeconds prometheus.Histogram

	// shown are the shards that nodes has a series for.
	shown map[string]planned
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	m := &metrics{
		nodes: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "stencil_shard_nodes", Help: "Nodes that a shard owns. While there are shards, the empty name counts the unowned.",
		}, []string{"shard"}),
		moving: with.NewGauge(prometheus.GaugeOpts{
			Name: "stencil_shard_moving_nodes", Help: "Nodes that are being handed over, or wait to be.",
		}),
		moves: with.NewCounterVec(prometheus.CounterOpts{
			Name: "stencil_shard_moves_total", Help: "Nodes that have changed their shard, by cause.",
		}, []string{"cause"}),
		moveSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "stencil_shard_move_duration_seconds", Help: "Time from the decision to move a node to its new label.",
			Buckets: prometheus.ExponentialBuckets(0.05, 2, 13),
		}),
		syncs: with.NewCounter(prometheus.CounterOpts{
			Name: "stencil_shard_syncs_total", Help: "Times that all nodes were assigned to shards.",
		}),
		syncSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "stencil_shard_sync_duration_seconds", Help: "Time that assigning all nodes took, without the writes.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 12),
		}),
	}
	m.nodes.WithLabelValues("")
	for cause := range causes {
		m.moves.WithLabelValues(string(cause))
	}
	return m
}

func (m *metrics) setNodes(shards map[string]planned, c census) {
	for name := range m.shown {
		if _, exists := shards[name]; !exists {
			m.nodes.DeleteLabelValues(name)
		}
	}
	for name := range shards {
		m.nodes.WithLabelValues(name).Set(float64(c.counts[name]))
	}
	if m.shown = shards; len(shards) == 0 {
		m.nodes.WithLabelValues("").Set(0)
	} else {
		m.nodes.WithLabelValues("").Set(float64(c.counts[""]))
	}
	m.moving.Set(float64(c.moving))
}
