package perfsuite

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// sampleNodes is where a rate begins to mean something.
	sampleNodes = 500
	// sampleLimit bounds the nodes and pods together, so that a run takes about a minute at most.
	sampleLimit = 10000
)

// Sample picks one workload of each test case that has any within the limit: the
// smallest with enough nodes, or else the largest. Of equals it takes the first.
func Sample(workloads []*Workload) sets.Set[*Workload] {
	best := map[string]*Workload{}
	for _, w := range workloads {
		if w.LeftOut == nil && w.size() <= sampleLimit && (best[w.Case] == nil || w.suitsBetter(best[w.Case])) {
			best[w.Case] = w
		}
	}
	return sets.New(slices.Collect(maps.Values(best))...)
}

func (w *Workload) size() int { return w.Nodes + w.Pods }

func (w *Workload) suitsBetter(other *Workload) bool {
	if other.Nodes >= sampleNodes {
		return w.Nodes >= sampleNodes && w.size() < other.size()
	}
	return w.Nodes >= sampleNodes || w.size() > other.size()
}
