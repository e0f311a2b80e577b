package fullness

import (
	"math"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

const (
	// scoreBits hold the sum of kube-scheduler's scores. A node's waste lies above them, and so comes first.
	scoreBits = 28
	wasteBits = 10
	maxWaste  = 1<<wasteBits - 1
	// Bits hold all that a Scorer gives. Whatever is to come before it goes above them.
	Bits = scoreBits + wasteBits
)

// GPUs is what a pod asks of them.
type GPUs struct {
	Wanted bool
	// Whole is 0 for slices.
	Whole int64
}

// waste counts the GPUs that a pod would put at stake on a node. For a pod with GPUs, those are the free ones
// beside its own, so the tightest node wins. For any other, they are those left without their share of CPU or memory.
func (s *Scorer) waste(u *cluster.Usage) int64 {
	gpus := u.GPUs()
	if s.gpus.Wanted {
		if gpus.Free() < s.gpus.Whole {
			return maxWaste
		}
		return min(gpus.Free()-s.gpus.Whole, maxWaste)
	}
	if gpus.Free() == 0 {
		return 0
	}
	var given float64
	for _, r := range s.feeds {
		if have := s.axes[r.axis].on(u); have.Allocatable > 0 {
			given = max(given, share(have.Requested+r.request, have.Allocatable))
		}
	}
	return wasteOf(given*float64(gpus.Allocatable) - float64(gpus.Requested) - slack)
}

// leastWaste is at most the waste on any node in a box.
func (s *Scorer) leastWaste(box []span) int64 {
	gpus := &box[s.gpuAxis]
	if s.gpus.Wanted {
		if (1-gpus.leastUsed)/gpus.leastUnit+slack < float64(s.gpus.Whole) {
			return maxWaste
		}
		return wasteOf((1-gpus.mostUsed)/gpus.mostUnit - float64(s.gpus.Whole) - slack)
	}
	var given float64
	for _, r := range s.feeds {
		if have := &box[r.axis]; have.onAll() {
			given = max(given, min(1, have.leastAfter(r.request)))
		}
	}
	return wasteOf((given-gpus.mostUsed)/gpus.mostUnit - 2*slack)
}

func wasteOf(gpus float64) int64 { return int64(min(max(0, math.Ceil(gpus)), maxWaste)) }
