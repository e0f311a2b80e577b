// Package offline measures decisions with no API server.
//
// Both schedulers first take in the cluster and place one probe pod, untimed.
// Then everything that a pod costs them is timed: taking it into the queue,
// deciding, holding its room, and taking in the bound pod that confirms it.
package offline

import (
	"runtime"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

// The figures of a run.
var (
	Rate      = results.Metric{Name: "decisions_per_second", Label: "Decisions a second"}
	Time      = results.Metric{Name: "decision_microseconds", Label: "µs a decision"}
	Total     = results.Metric{Name: "total_seconds", Label: "Time for all, s"}
	Placed    = results.Metric{Name: "pods_placed", Label: "Pods decided"}
	Allocated = results.Metric{Name: "allocated_kilobytes_per_pod", Label: "kB allocated a pod"}
	Heap      = results.Metric{Name: "heap_megabytes", Label: "Live heap beyond the objects, MB"}
	Reused    = results.Metric{Name: "reused_percent", Label: "Placed from a ranking or batch, %"}
	Victims   = results.Metric{Name: "victims_per_pod", Label: "Victims a pod"}
	WarmUp    = results.Metric{Name: "warm_up_milliseconds", Label: "First pods of all templates, ms"}
)

// PodsPerNodeChange is the pace of churn. It goes by pods, not by time, so that
// a fast scheduler sees as many changes as a slow one.
const PodsPerNodeChange = 100

// memory collects garbage and reads the heap's size.
func memory() runtime.MemStats {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats
}

// measurement is what a run saw.
type measurement struct {
	perPod           time.Duration
	placed, evicted  int
	reusedPercent    float64
	empty, from, end runtime.MemStats
}

func (m measurement) sample() results.Sample {
	sample := results.Sample{}
	sample.Set(Rate, 1/m.perPod.Seconds())
	sample.Set(Time, m.perPod.Seconds()*1e6)
	sample.Set(Total, m.perPod.Seconds()*float64(m.placed))
	sample.Set(Placed, float64(m.placed))
	sample.Set(Allocated, float64(m.end.TotalAlloc-m.from.TotalAlloc)/1e3/float64(m.placed))
	sample.Set(Heap, (float64(m.end.HeapAlloc)-float64(m.empty.HeapAlloc))/1e6)
	sample.Set(Reused, m.reusedPercent)
	if m.evicted > 0 {
		sample.Set(Victims, float64(m.evicted)/float64(m.placed))
	}
	return sample
}
