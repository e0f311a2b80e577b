package assign

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Shard is what one NodeShard asks for.
type Shard struct {
	Name       string
	Priority   int32
	Min, Max   int
	PreferWarm bool
	Selector   labels.Selector
	Ranges     []Range
	// Changed is when the shard was made or last edited.
	Changed time.Time
	// Frozen marks a shard whose spec is unusable. It neither gains nor loses a node.
	Frozen bool
}

// Range is a share of one resource, in percent.
type Range struct {
	Resource v1.ResourceName
	Min, Max float64
}

// Node is what assignment knows of a node.
type Node struct {
	Name                   string
	Labels                 labels.Set
	Warm                   bool
	Allocatable, Requested map[v1.ResourceName]int64
	// Closed marks a node that takes no ordinary pod, and so is of no use toward a minimum.
	Closed bool
	// Owner is the shard that has the node or is about to, by a plan made at Since.
	Owner string
	Since time.Time
}

// ShardOf reads a NodeShard. With an error, which names the field, it returns a frozen one.
func ShardOf(obj *v1alpha1.NodeShard) (Shard, error) {
	spec := obj.Spec
	s := Shard{
		Name: obj.Name, Priority: spec.Priority, PreferWarm: spec.PreferWarm, Changed: obj.CreationTimestamp.Time,
		Min: int(spec.MinNodes), Max: int(ptr.Deref(spec.MaxNodes, math.MaxInt32)), Selector: labels.Everything(),
	}
	for name, r := range spec.Utilization {
		s.Ranges = append(s.Ranges, Range{name, float64(r.Min), float64(ptr.Deref(r.Max, 100))})
	}
	slices.SortFunc(s.Ranges, func(a, b Range) int { return cmp.Compare(a.Resource, b.Resource) })

	err := s.validate()
	if err == nil && spec.NodeSelector != nil {
		if s.Selector, err = metav1.LabelSelectorAsSelector(spec.NodeSelector); err != nil {
			err = fmt.Errorf("spec.nodeSelector: %w", err)
		}
	}
	s.Frozen = err != nil
	return s, err
}

// validate repeats the CRD's rules, for an object that was stored without them.
func (s *Shard) validate() error {
	if s.Min < 0 || s.Min > s.Max {
		return errors.New("spec.minNodes must be from 0 to spec.maxNodes")
	}
	for _, r := range s.Ranges {
		if r.Min < 0 || r.Min > r.Max || r.Max > 100 {
			return fmt.Errorf("spec.utilization[%q] must be a range within 0 to 100", r.Resource)
		}
	}
	return nil
}

// Fit is how well a node suits a shard. A change of load that alters no Fit gives no reason to move.
type Fit uint8

const (
	// Barred does not match the selector.
	Barred Fit = iota
	// Lacking has none of a resource that the shard gives a range for.
	Lacking
	// Outside is out of range by more than the hysteresis.
	Outside
	// Near is out of range, but not by enough for the shard to lose it.
	Near
	// Inside is in range, but not by enough for the shard to take it from another.
	Inside
	// Deep is well within range.
	Deep
)

// Fit judges a node by the selector, and by the resource that suits least.
func (s *Shard) Fit(n *Node, hysteresis float64) Fit {
	fit, _ := s.judge(n, hysteresis)
	return fit
}

// judge also says by how many points the node misses the shard's ranges.
func (s *Shard) judge(n *Node, hysteresis float64) (fit Fit, distance float64) {
	if s.Frozen || !s.Selector.Matches(n.Labels) {
		return Barred, math.Inf(1)
	}
	fit = Deep
	for _, r := range s.Ranges {
		percent, has := n.utilization(r.Resource)
		if !has {
			return Lacking, math.Inf(1)
		}
		fit, distance = min(fit, r.fit(percent, hysteresis)), distance+r.distance(percent)
	}
	return fit, distance
}

func (r Range) fit(percent, hysteresis float64) Fit {
	// A narrow range keeps a middle, and 0 and 100 are no thresholds to cross.
	margin := min(hysteresis, (r.Max-r.Min)/4)
	switch distance := r.distance(percent); {
	case distance > hysteresis:
		return Outside
	case distance > 0:
		return Near
	case r.Min > 0 && percent < r.Min+margin, r.Max < 100 && percent > r.Max-margin:
		return Inside
	default:
		return Deep
	}
}

func (r Range) distance(percent float64) float64 { return max(r.Min-percent, percent-r.Max, 0) }

// utilization counts an overfull node as full.
func (n *Node) utilization(name v1.ResourceName) (percent float64, has bool) {
	all := n.Allocatable[name]
	if all <= 0 {
		return 0, false
	}
	return min(100*float64(n.Requested[name])/float64(all), 100), true
}
