package ranking

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

type domain = nodeset.Part

const (
	noDomain = nodeset.NoPart
	// unlocated is that of a node on which no pod has been counted since it last changed.
	unlocated = noDomain - 1
)

// domainCounts is one rule's count for each domain of a topology.
type domainCounts struct {
	topology *cluster.Topology
	index    int
	grain    grain
	// eligible, if set, says on which nodes pods count. Otherwise they do on all that have the label.
	eligible func(*nodeset.Set)
	counting nodeset.Set

	// at is the domain in which a node's pods have been counted, less unlocated. It changes in
	// the order of the log, so a pod is always subtracted from the domain that it was added to.
	at       nodeset.Array[cluster.NodeID, domain]
	byDomain nodeset.Array[domain, int32]
	nonZero  nodeset.Set // of domains
	occupied int         // the size of nonZero
	total    int
	floor    *floor // for hard spread only
	// byCount is as of the last sortNodes. While staysSorted is set, it follows the counts.
	byCount     []countedNodes
	staysSorted bool
}

// maxCounts is the most different counts by which nodes are split.
const maxCounts = 12

type countedNodes struct {
	count int32
	nodes nodeset.Set
}

// grain says what the nodes of one group must have in common under one rule: their domain, or only its count.
type grain uint8

const (
	// sameDomain suits a few large domains: when a count changes, no node changes its group.
	sameDomain grain = iota
	// sameCount suits many small domains: when a count changes, the domain's nodes change their group.
	sameCount
	// sameEmptiness is sameCount for a rule that only asks whether there is any pod.
	sameEmptiness
	// sameCountOnNode is sameCount with each node a domain of its own.
	sameCountOnNode
)

// domainOf returns the domain whose count applies to a node.
func (t *domainCounts) domainOf(id cluster.NodeID) domain {
	d := t.topology.Of(id)
	if t.grain == sameCountOnNode && d != noDomain {
		return domain(id)
	}
	return d
}

// read returns the count that applies to a node, and whether the node has the label.
func (t *domainCounts) read(id cluster.NodeID) (int32, bool) {
	d := t.domainOf(id)
	if d == noDomain {
		return 0, false
	}
	return t.byDomain.At(d), true
}

// countsIn returns the domain in which a node's pods count, if any.
func (t *domainCounts) countsIn(id cluster.NodeID) domain {
	switch {
	case t.eligible == nil:
		return t.domainOf(id)
	case t.counting.Has(id):
		return orEmpty(t.topology.Of(id))
	default:
		return noDomain
	}
}

// orEmpty reads a missing label as an empty one, as the built-in defaults do.
func orEmpty(d domain) domain { return max(d, nodeset.ZeroPart) }

// followNodes must be called at first, and whenever a node has changed.
func (t *domainCounts) followNodes() {
	if t.eligible != nil {
		t.eligible(&t.counting)
	}
	if t.floor != nil {
		t.floor.setDomains(int32(t.topology.CountIn(t.counting)))
	}
}

// sortNodes fills byCount, and adds the nodes that it leaves out to the exceptions.
func (t *domainCounts) sortNodes(exceptions *nodeset.Set) {
	if t.staysSorted {
		return
	}
	t.byCount = t.byCount[:0]
	if t.grain == sameDomain {
		return
	}
	few := t.occupied < minPool
	t.staysSorted = !few && t.grain == sameCountOnNode
	for id := range t.nonZero.All() {
		nodes := exceptions
		if !few {
			nodes = cmp.Or(t.nodesWith(t.byDomain.At(domain(id))), exceptions)
		}
		if t.grain == sameCountOnNode {
			nodes.Put(id, true)
		} else {
			nodes.AddList(t.topology.Nodes(domain(id)))
		}
	}
}

// nodesWith returns nil if there are too many counts already.
func (t *domainCounts) nodesWith(count int32) *nodeset.Set {
	for i := range t.byCount {
		if t.byCount[i].count == count {
			return &t.byCount[i].nodes
		}
	}
	if len(t.byCount) == maxCounts {
		t.staysSorted = false
		return nil
	}
	t.byCount = slices.Grow(t.byCount, 1)[:len(t.byCount)+1]
	added := &t.byCount[len(t.byCount)-1]
	added.count = count
	added.nodes.Clear()
	return &added.nodes
}

func (t *domainCounts) sortNode(id cluster.NodeID, count int32, has bool) {
	if count == 0 {
		return
	}
	if nodes := t.nodesWith(count); nodes != nil {
		nodes.Put(id, has)
	}
}

// split parts the nodes that sign tells apart, but for those that sortNodes has made exceptions.
func (t *domainCounts) split(s *nodeset.Splitter) {
	if t.grain == sameDomain {
		t.topology.Split(s)
		return
	}
	s.BySet(t.topology.All())
	for _, c := range t.byCount {
		s.BySet(c.nodes)
	}
}

// add changes the count for a node's pods, and appends the nodes whose signature that changes.
func (t *domainCounts) add(id cluster.NodeID, amount int32, moved []cluster.NodeID) []cluster.NodeID {
	at := t.at.Ref(id)
	if *at == 0 {
		*at = t.countsIn(id) - unlocated
	}
	d := *at + unlocated
	if d == noDomain {
		return moved
	}
	count := t.byDomain.Ref(d)
	before, after := *count, *count+amount
	*count = after
	t.nonZero.Put(nodeset.ID(d), after != 0)
	t.occupied += int(bit(after != 0)) - int(bit(before != 0))
	t.total += int(amount)
	if t.floor != nil {
		t.floor.recount(before, after)
	}
	if t.staysSorted {
		t.sortNode(id, before, false)
		t.sortNode(id, after, true)
	}
	switch {
	case t.grain == sameCountOnNode:
		return append(moved, id)
	case t.grain == sameCount, t.grain == sameEmptiness && (before == 0 || after == 0):
		return slices.AppendSeq(moved, t.topology.Nodes(d).All())
	default:
		return moved
	}
}

func (t *domainCounts) sign(signature []byte, id cluster.NodeID) []byte {
	if t.grain == sameDomain {
		return binary.LittleEndian.AppendUint32(signature, uint32(t.topology.Of(id)))
	}
	count, labelled := t.read(id)
	if t.grain == sameEmptiness {
		count = min(count, 1)
	}
	return binary.LittleEndian.AppendUint32(append(signature, bit(labelled)), uint32(count))
}

// floor knows the lowest count among the domains that have an eligible node.
type floor struct {
	domains   int32
	histogram []int32 // domains by count
	low       int32   // no domain has less
}

// setDomains relies on a domain without eligible nodes having a count of zero, once all changes are in.
func (f *floor) setDomains(domains int32) {
	f.histogram = grown(f.histogram, 1)
	f.histogram[0] += domains - f.domains
	f.domains, f.low = domains, 0
}

func (f *floor) recount(before, after int32) {
	f.histogram = grown(f.histogram, int(after)+1)
	f.histogram[before]--
	f.histogram[after]++
	f.low = min(f.low, after)
}

// lowestWith returns the lowest count, supposing that one domain's went from count
// to count+delta. There must be at least one domain.
func (f *floor) lowestWith(count, delta int32) int32 {
	for f.histogram[f.low] == 0 {
		f.low++
	}
	if delta <= 0 || count > f.low || f.histogram[f.low] > 1 {
		if delta < 0 {
			return min(f.low, count+delta)
		}
		return f.low
	}
	// The one emptiest domain fills up, as far as the next emptiest.
	lowest := count + 1
	for lowest < count+delta && (int(lowest) >= len(f.histogram) || f.histogram[lowest] == 0) {
		lowest++
	}
	return lowest
}

// grown returns s with at least n elements, the new ones zero.
func grown[T bool | int32](s []T, n int) []T {
	if len(s) >= n {
		return s
	}
	return append(s, make([]T, n-len(s))...)
}
