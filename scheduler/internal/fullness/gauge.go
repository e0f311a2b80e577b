package fullness

import (
	"math"
	"math/bits"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Measure is one way to read a node's amount of a resource.
type Measure uint8

const (
	// Free is what the node has left.
	Free Measure = iota
	// FreeIfListed is Free, but endless on a node that does not list the resource.
	FreeIfListed
	// Size is what the node has in all.
	Size
)

func (m Measure) of(have cluster.Amount) int64 {
	switch {
	case m == Size:
		return max(0, have.Allocatable)
	case m == FreeIfListed && have.Allocatable <= 0:
		return math.MaxInt64
	default:
		return have.Free()
	}
}

// KeepWith takes the nodes out of a set that measure less than a positive amount.
func (ix *Index) KeepWith(nodes *nodeset.Set, m Measure, want resources.Scalar) {
	// A pod can name any resource, so only those that some node has get a gauge.
	if !ix.cluster.HasResource(want.Name.Value()) {
		if m.of(cluster.Amount{}) < want.Amount {
			nodes.Clear()
		}
		return
	}
	ix.CatchUp()
	g, step := ix.gauge(want.Name, m), stepOf(want.Amount)
	nodes.Keep(g.from(step))
	if stepOf(want.Amount-1) < step {
		return
	}
	for id := range nodes.Beyond(g.from(step + 1)) {
		nodes.Put(id, g.amounts[id] >= want.Amount)
	}
}

func (ix *Index) gauge(name resources.Name, m Measure) *gauge {
	if i := slices.IndexFunc(ix.gauges, func(g *gauge) bool { return g.name == name && g.measure == m }); i >= 0 {
		return ix.gauges[i]
	}
	g := &gauge{name: name, measure: m}
	for _, n := range ix.cluster.Slots() {
		g.update(n)
	}
	ix.gauges = append(ix.gauges, g)
	return g
}

// stepBits gives each doubling of an amount eight steps.
const stepBits = 3

// stepOf rises with an amount, like a number's exponent and first digits.
func stepOf(amount int64) int {
	shift := max(0, bits.Len64(uint64(amount))-stepBits-1)
	return shift<<stepBits + int(amount>>shift)
}

// gauge knows which nodes reach each step of one measure.
type gauge struct {
	name    resources.Name
	measure Measure
	amounts []int64 // by node
	// reaching is nil for a step that nobody has asked about.
	reaching [64 << stepBits]*nodeset.Set
}

// from returns the nodes at a step or above. The step must not be 0.
func (g *gauge) from(step int) nodeset.Set {
	if g.reaching[step] == nil {
		nodes := &nodeset.Set{}
		for id, amount := range g.amounts {
			nodes.Put(nodeset.ID(id), stepOf(amount) >= step)
		}
		g.reaching[step] = nodes
	}
	return *g.reaching[step]
}

func (g *gauge) update(n *cluster.Node) {
	if missing := int(n.ID) + 1 - len(g.amounts); missing > 0 {
		g.amounts = append(g.amounts, make([]int64, missing)...)
	}
	amount := g.measure.of(n.Usage.Of(g.name))
	from, to := stepOf(g.amounts[n.ID]), stepOf(amount)
	g.amounts[n.ID] = amount
	for _, nodes := range g.reaching[min(from, to)+1 : max(from, to)+1] {
		if nodes != nil {
			nodes.Put(n.ID, to > from)
		}
	}
}
