package fullness

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// scoring is what a profile says of NodeResourcesFit's and BalancedAllocation's scores.
type scoring struct {
	fitWeight, balanceWeight int64
	strategy                 config.ScoringStrategyType
	// shape is RequestedToCapacityRatio's score for each percentage.
	shape []int64
	// axes are all that either score reads.
	axes                 []axis
	fitAxes, balanceAxes []scored
	// gpuAxis is set if GPUs are packed.
	packs   bool
	gpuAxis int
}

// axis is one amount of a node.
type axis struct {
	name resources.Name
	// assumed is set if containers that ask for none count for a default.
	assumed bool
}

// wholeGPUs is the one axis that no resource names.
var wholeGPUs axis

// scored is an axis that counts toward a score.
type scored struct {
	axis            int
	weight, request int64
}

// The first axes are the same in every profile.
const (
	cpu = iota
	memory
	assumedCPU
	assumedMemory
)

func newScoring(profile *upstream.Profile, packs bool) scoring {
	s := scoring{
		fitWeight: profile.Weights.Fit, balanceWeight: profile.Weights.Balance,
		axes: []axis{{resources.CPU, false}, {resources.Memory, false}, {resources.CPU, true}, {resources.Memory, true}},
	}
	if strategy := profile.Fit.ScoringStrategy; s.fitWeight > 0 {
		s.fitAxes, s.strategy = s.axesFor(strategy.Resources, true), strategy.Type
		if ratio := strategy.RequestedToCapacityRatio; ratio != nil {
			s.shape = upstream.ScoresOf(ratio.Shape)
		}
	}
	if s.balanceWeight > 0 {
		s.balanceAxes = s.axesFor(profile.Balance.Resources, false)
	}
	if s.packs, s.gpuAxis = packs, len(s.axes); packs {
		s.axes = append(s.axes, wholeGPUs)
	}
	return s
}

func (s *scoring) axesFor(specs []config.ResourceSpec, assumed bool) (list []scored) {
	for _, spec := range specs {
		name := resources.Named(v1.ResourceName(spec.Name))
		a := axis{name, assumed && (name == resources.CPU || name == resources.Memory)}
		if !slices.Contains(s.axes, a) {
			s.axes = append(s.axes, a)
		}
		list = append(list, scored{axis: slices.Index(s.axes, a), weight: spec.Weight})
	}
	return list
}

func (a axis) on(u *cluster.Usage) cluster.Amount {
	switch {
	case a == wholeGPUs:
		return u.GPUs()
	case a.assumed && a.name == resources.CPU:
		return cluster.Amount{Allocatable: u.CPU.Allocatable, Requested: u.NonZeroCPU}
	case a.assumed:
		return cluster.Amount{Allocatable: u.Memory.Allocatable, Requested: u.NonZeroMemory}
	default:
		return u.Of(a.name)
	}
}

// askedBy returns a request's amount, and whether the axis counts for it at all.
func (a axis) askedBy(r *cluster.Request) (amount int64, counts bool) {
	switch {
	case a.assumed && a.name == resources.CPU:
		return r.NonZeroCPU, true
	case a.assumed:
		return r.NonZeroMemory, true
	case a.name == resources.CPU, a.name == resources.Memory, a.name == resources.Storage:
		return r.Demand.Of(a.name), true
	default:
		amount = resources.Demand(r.Scalars).Of(a.name)
		return amount, amount != 0
	}
}
