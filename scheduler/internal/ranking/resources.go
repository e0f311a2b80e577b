package ranking

import (
	"math"
	"slices"
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

const maxScore = fwk.MaxScore

// resourceScorer gives the sum of NodeResourcesFit's and BalancedAllocation's
// scores. It rounds wherever they do, or the ranking would differ from theirs.
type resourceScorer struct {
	fitWeight, balanceWeight int64
	fit, balance             []scored
	strategy                 config.ScoringStrategyType
	shape                    func(utilization int64) int64

	// usual is set if the strategy, the resources and their weights are the default profile's.
	usual bool

	before, after []float64 // scratch
}

// scored is a resource that counts toward a score.
type scored struct {
	kind            resourceKind
	name            resources.Name
	weight, request int64
}

type resourceKind uint8

const (
	scalar resourceKind = iota
	cpu
	memory
	nonZeroCPU
	nonZeroMemory
	storage
)

// assumedRequests stand in for those that a container leaves out.
var assumedRequests = v1.ResourceList{
	v1.ResourceCPU:    *resource.NewMilliQuantity(schedutil.DefaultMilliCPURequest, resource.DecimalSI),
	v1.ResourceMemory: *resource.NewQuantity(schedutil.DefaultMemoryRequest, resource.DecimalSI),
}

func newResourceScorer(profile *upstream.Profile, pod *v1.Pod) resourceScorer {
	s := resourceScorer{fitWeight: profile.Weights.Fit, balanceWeight: profile.Weights.Balance}
	if strategy := profile.Fit.ScoringStrategy; s.fitWeight > 0 {
		// Unlike its filter, this plugin's score does not read pod-level resources.
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
			SkipPodLevelResources:       true,
			NonMissingContainerRequests: assumedRequests,
		})
		s.fit = scoredResources(strategy.Resources, requests, nonZeroCPU, nonZeroMemory)
		s.strategy, s.shape = strategy.Type, shapeOf(strategy.RequestedToCapacityRatio)
	}
	s.balance = scoredResources(profile.Balance.Resources, resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}), cpu, memory)
	if !slices.ContainsFunc(s.balance, func(r scored) bool { return r.request != 0 }) {
		s.balanceWeight = 0
	}
	s.usual = s.strategy == config.LeastAllocated && isPair(s.fit, nonZeroCPU, nonZeroMemory) && isPair(s.balance, cpu, memory)
	return s
}

func isPair(list []scored, first, second resourceKind) bool {
	return len(list) == 2 && list[0].kind == first && list[1].kind == second && list[0].weight == 1 && list[1].weight == 1
}

func scoredResources(specs []config.ResourceSpec, requests v1.ResourceList, cpuKind, memoryKind resourceKind) []scored {
	var list []scored
	for _, spec := range specs {
		name := v1.ResourceName(spec.Name)
		quantity := requests[name]
		r := scored{name: unique.Make(name), weight: spec.Weight, request: quantity.Value()}
		switch {
		case name == v1.ResourceCPU:
			r.kind, r.request = cpuKind, quantity.MilliValue()
		case name == v1.ResourceMemory:
			r.kind = memoryKind
		case name == v1.ResourceEphemeralStorage:
			r.kind = storage
		case r.request == 0:
			continue
		}
		list = append(list, r)
	}
	return list
}

func shapeOf(ratio *config.RequestedToCapacityRatioParam) func(int64) int64 {
	if ratio == nil {
		return nil
	}
	var shape helper.FunctionShape
	for _, point := range ratio.Shape {
		shape = append(shape, helper.FunctionShapePoint{
			Utilization: int64(point.Utilization),
			Score:       int64(point.Score) * (maxScore / config.MaxCustomPriorityScore),
		})
	}
	return helper.BuildBrokenLinearFunction(shape)
}

func (r *scored) on(u *cluster.Usage) cluster.Amount {
	switch r.kind {
	case cpu:
		return u.CPU
	case memory:
		return u.Memory
	case nonZeroCPU:
		return cluster.Amount{Allocatable: u.CPU.Allocatable, Requested: u.NonZeroCPU}
	case nonZeroMemory:
		return cluster.Amount{Allocatable: u.Memory.Allocatable, Requested: u.NonZeroMemory}
	case storage:
		return u.Storage
	default:
		return u.Scalar(r.name)
	}
}

func (s *resourceScorer) score(u *cluster.Usage) int64 {
	if s.usual && u.CPU.Allocatable != 0 && u.Memory.Allocatable != 0 {
		return s.usualScore(u)
	}
	total := s.fitWeight * s.fitScore(u)
	if s.balanceWeight > 0 {
		total += s.balanceWeight * s.balanceScore(u)
	}
	return total
}

// usualScore is score without its loops, in half the time.
func (s *resourceScorer) usualScore(u *cluster.Usage) int64 {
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

func (s *resourceScorer) fitScore(u *cluster.Usage) int64 {
	least, shaped := s.strategy == config.LeastAllocated, s.strategy == config.RequestedToCapacityRatio
	var sum, weights int64
	for i := range s.fit {
		r := &s.fit[i]
		have := r.on(u)
		if have.Allocatable == 0 {
			continue
		}
		part := min(have.Requested+r.request, have.Allocatable)
		if least {
			part = have.Allocatable - part
		}
		score := part * maxScore / have.Allocatable
		if shaped {
			if score = s.shape(score); score <= 0 {
				continue
			}
		}
		sum += score * r.weight
		weights += r.weight
	}
	switch {
	case weights == 0:
		return 0
	case shaped:
		return int64(math.Round(float64(sum) / float64(weights)))
	default:
		return sum / weights
	}
}

// balanceScore rates how much the pod evens out the node's use of its resources.
func (s *resourceScorer) balanceScore(u *cluster.Usage) int64 {
	before, after := s.before[:0], s.after[:0]
	for i := range s.balance {
		r := &s.balance[i]
		if have := r.on(u); have.Allocatable != 0 {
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
