package fullness

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

const maxScore = fwk.MaxScore

// Scorer gives, for one class, the sum of NodeResourcesFit's and BalancedAllocation's
// scores. It rounds wherever they do, or the ranking would differ from theirs.
// Where GPUs are packed, that sum only breaks ties in the waste of them.
type Scorer struct {
	*scoring
	fit, balance []scored
	// wants are the axes on which a node must have room.
	wants []scored
	gpus  GPUs
	// feeds are the CPU and the memory, as far as the class asks for them.
	feeds []scored
	// balanced is set unless BalancedAllocation passes the class over.
	balanced bool
	// usual is set if the strategy, the resources and their weights are the default profile's.
	usual bool

	before, after []float64 // scratch
}

// Prepare makes a Scorer that of a class, and uses its memory again.
func (ix *Index) Prepare(s *Scorer, c *class.Class, gpus GPUs) {
	// Unlike its filter, NodeResourcesFit's score does not read pod-level resources.
	ofContainers := c.Request
	if spec := c.Pod.Spec; spec.Resources != nil {
		spec.Resources = nil
		ofContainers = cluster.RequestOf(&v1.Pod{Spec: spec})
	}
	s.scoring = &ix.scoring
	s.fit, s.balance = s.appendAsked(s.fit[:0], s.fitAxes, ofContainers), s.appendAsked(s.balance[:0], s.balanceAxes, c.Request)
	s.balanced = slices.ContainsFunc(s.balance, func(r scored) bool { return r.request != 0 })
	s.usual = s.strategy == config.LeastAllocated && s.balanced && isPair(s.fit, assumedCPU, assumedMemory) && isPair(s.balance, cpu, memory)
	s.gpus, s.feeds, s.wants = gpus, s.feeds[:0], s.wants[:0]
	for _, r := range []scored{{axis: cpu, request: c.Request.CPU}, {axis: memory, request: c.Request.Memory}} {
		if r.request > 0 {
			s.feeds = append(s.feeds, r)
		}
	}
	for i, a := range s.axes {
		if amount := c.Fit.Wanted(a.name); amount > 0 && !a.assumed {
			s.wants = append(s.wants, scored{axis: i, request: amount})
		}
	}
}

func (s *Scorer) appendAsked(asked, all []scored, request *cluster.Request) []scored {
	for _, r := range all {
		var counts bool
		if r.request, counts = s.axes[r.axis].askedBy(request); counts {
			asked = append(asked, r)
		}
	}
	return asked
}

func isPair(list []scored, first, second int) bool {
	return len(list) == 2 && list[0].axis == first && list[1].axis == second && list[0].weight == 1 && list[1].weight == 1
}

// Score returns a node's.
func (s *Scorer) Score(u *cluster.Usage) int64 {
	if s.packs {
		return s.resourceScore(u) - s.waste(u)<<scoreBits
	}
	return s.resourceScore(u)
}

func (s *Scorer) resourceScore(u *cluster.Usage) int64 {
	if s.usual && u.CPU.Allocatable != 0 && u.Memory.Allocatable != 0 {
		return s.usualScore(u)
	}
	total := s.fitWeight * s.fitScore(u)
	if s.balanced {
		total += s.balanceWeight * s.balanceScore(u)
	}
	return total
}

// usualScore is resourceScore without its loops, in half the time.
func (s *Scorer) usualScore(u *cluster.Usage) int64 {
	c, m := u.CPU, u.Memory
	free := func(requested, allocatable int64) int64 {
		return max(0, allocatable-requested) * maxScore / allocatable
	}
	even := func(cpu, memory int64) int64 {
		return evennessOf(math.Abs((share(cpu, c.Allocatable) - share(memory, m.Allocatable)) / 2))
	}
	fit := (free(u.NonZeroCPU+s.fit[0].request, c.Allocatable) + free(u.NonZeroMemory+s.fit[1].request, m.Allocatable)) / 2
	gain := even(c.Requested+s.balance[0].request, m.Requested+s.balance[1].request) - even(c.Requested, m.Requested)
	return s.fitWeight*fit + s.balanceWeight*balanceFor(gain)
}

func (s *Scorer) fitScore(u *cluster.Usage) int64 {
	least, shaped := s.strategy == config.LeastAllocated, s.strategy == config.RequestedToCapacityRatio
	var sum, weights int64
	for i := range s.fit {
		r := &s.fit[i]
		have := s.axes[r.axis].on(u)
		if have.Allocatable == 0 {
			continue
		}
		part := min(have.Requested+r.request, have.Allocatable)
		if least {
			part = have.Allocatable - part
		}
		score := part * maxScore / have.Allocatable
		if shaped {
			if score = s.shape[min(max(score, 0), maxScore)]; score <= 0 {
				continue
			}
		}
		sum += score * r.weight
		weights += r.weight
	}
	return s.mean(sum, weights)
}

func (s *Scorer) mean(sum, weights int64) int64 {
	switch {
	case weights == 0:
		return 0
	case s.strategy == config.RequestedToCapacityRatio:
		return int64(math.Round(float64(sum) / float64(weights)))
	default:
		return sum / weights
	}
}

// balanceScore rates how much the pod evens out the node's use of its resources.
func (s *Scorer) balanceScore(u *cluster.Usage) int64 {
	before, after := s.before[:0], s.after[:0]
	for i := range s.balance {
		r := &s.balance[i]
		if have := s.axes[r.axis].on(u); have.Allocatable != 0 {
			before = append(before, share(have.Requested, have.Allocatable))
			after = append(after, share(have.Requested+r.request, have.Allocatable))
		}
	}
	s.before, s.after = before, after
	return balanceFor(evenness(after) - evenness(before))
}

func balanceFor(gain int64) int64 { return maxScore/2 + (maxScore/2+gain)/2 }

func share(part, whole int64) float64 { return float64(min(part, whole)) / float64(whole) }

// evenness falls from 100 with the standard deviation of the shares.
func evenness(shares []float64) int64 {
	var deviation float64
	switch n := float64(len(shares)); {
	case n == 2:
		deviation = math.Abs((shares[0] - shares[1]) / 2)
	case n > 2:
		var total, squares float64
		for _, s := range shares {
			total += s
		}
		for _, s := range shares {
			squares += (s - total/n) * (s - total/n)
		}
		deviation = math.Sqrt(squares / n)
	}
	return evennessOf(deviation)
}

func evennessOf(deviation float64) int64 { return int64((1 - deviation) * float64(maxScore)) }
