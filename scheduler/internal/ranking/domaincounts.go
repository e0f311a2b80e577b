package ranking

import (
	"encoding/binary"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// domainCounts is one rule's count for each domain of a topology.
type domainCounts struct {
	topology *cluster.Topology
	index    int
	grain    grain
	// countsIn returns the domain in which a node's pods count, if any.
	countsIn func(*cluster.Node) cluster.DomainID

	// at caches countsIn. It changes in the order of the log, so a pod is always
	// subtracted from the domain that it was added to.
	at       []cluster.DomainID // by node
	byDomain []int32            // by domain
	total    int
	floor    *floor // for hard spread only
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
func (t *domainCounts) domainOf(id cluster.NodeID) cluster.DomainID {
	d := t.topology.Of(id)
	if t.grain == sameCountOnNode && d != cluster.NoDomain {
		return cluster.DomainID(id)
	}
	return d
}

// read returns the count that applies to a node, and whether the node has the label.
func (t *domainCounts) read(id cluster.NodeID) (int32, bool) {
	d := t.domainOf(id)
	if d == cluster.NoDomain {
		return 0, false
	}
	return t.byDomain[d], true
}

func (t *domainCounts) grow(nodes int) {
	domains := t.topology.Len()
	if t.grain == sameCountOnNode {
		domains = nodes
	}
	t.at = grown(t.at, nodes, cluster.NoDomain)
	t.byDomain = grown(t.byDomain, domains, 0)
}

// locate notes the domain in which a node's pods count. None of them may be counted at the time.
func (t *domainCounts) locate(n *cluster.Node) {
	from, to := t.at[n.ID], cluster.NoDomain
	if n.Exists() {
		to = t.countsIn(n)
	}
	t.at[n.ID] = to
	if t.floor != nil && from != to {
		t.floor.moveNode(from, to)
	}
}

// add changes the count for a node's pods, and appends the nodes whose signature that changes.
func (t *domainCounts) add(id cluster.NodeID, amount int32, moved []cluster.NodeID) []cluster.NodeID {
	d := t.at[id]
	if d == cluster.NoDomain {
		return moved
	}
	before := t.byDomain[d]
	after := before + amount
	t.byDomain[d] = after
	t.total += int(amount)
	if t.floor != nil {
		t.floor.recount(before, after)
	}
	switch {
	case t.grain == sameCountOnNode:
		return append(moved, id)
	case t.grain == sameCount, t.grain == sameEmptiness && (before == 0 || after == 0):
		return append(moved, t.topology.Nodes(d)...)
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
	nodes     []int32 // eligible nodes by domain
	domains   int32
	histogram []int32 // domains by count
	low       int32   // no domain has less
}

// moveNode relies on a domain without eligible nodes having a count of zero.
func (f *floor) moveNode(from, to cluster.DomainID) {
	f.histogram = grown(f.histogram, 1, 0)
	if from != cluster.NoDomain {
		f.nodes[from]--
		if f.nodes[from] == 0 {
			f.domains--
			f.histogram[0]--
		}
	}
	if to != cluster.NoDomain {
		f.nodes = grown(f.nodes, int(to)+1, 0)
		f.nodes[to]++
		if f.nodes[to] == 1 {
			f.domains++
			f.histogram[0]++
			f.low = 0
		}
	}
}

func (f *floor) recount(before, after int32) {
	f.histogram = grown(f.histogram, int(after)+1, 0)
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
