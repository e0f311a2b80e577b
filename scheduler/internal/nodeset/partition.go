package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

// Part is a small number that stands for one key of a Partition. It is used again once no node has that key.
type Part int32

const (
	// NoPart is that of a node without a key.
	NoPart Part = -1
	// ZeroPart is always that of the key's zero value.
	ZeroPart Part = 0
)

// Partition gives nodes a key each, and lists the nodes of each key. Its zero value is empty.
type Partition[K comparable] struct {
	partOf Array[ID, Part] // less NoPart
	parts  []part[K]
	byKey  map[K]Part
	free   []Part
	all    Set
	size   int
	// chunks is the length of all parts' lists.
	chunks int
}

type part[K comparable] struct {
	key   K
	nodes List
}

// Of returns a node's part.
func (p *Partition[K]) Of(id ID) Part { return p.partOf.At(id) + NoPart }

// KeyOf returns a node's key, which is zero if it has none.
func (p *Partition[K]) KeyOf(id ID) (key K) {
	if i := p.Of(id); i != NoPart {
		return p.parts[i].key
	}
	return key
}

// Nodes returns those of a part, valid until the next change.
func (p *Partition[K]) Nodes(i Part) List {
	if int(i) >= len(p.parts) {
		return nil
	}
	return p.parts[i].nodes
}

// With returns the nodes that have a key, valid until the next change.
func (p *Partition[K]) With(key K) List {
	if i, ok := p.byKey[key]; ok {
		return p.parts[i].nodes
	}
	return nil
}

// Parts yields each key that some node has, with those nodes.
func (p *Partition[K]) Parts() iter.Seq2[K, List] {
	return func(yield func(K, List) bool) {
		for i := range p.parts {
			if part := &p.parts[i]; len(part.nodes) > 0 && !yield(part.key, part.nodes) {
				return
			}
		}
	}
}

// All returns the nodes that have a key, valid until the next change.
func (p *Partition[K]) All() Set { return p.all }

// Len is the number of keys that some node has.
func (p *Partition[K]) Len() int {
	keys := len(p.byKey)
	if keys > 0 && len(p.parts[ZeroPart].nodes) == 0 {
		keys--
	}
	return keys
}

// CountIn counts the keys that some node of a set has.
func (p *Partition[K]) CountIn(s Set) (keys int) {
	switch {
	case s.Covers(p.all):
		return p.Len()
	case p.Len() == p.size:
		return p.all.countIn(s)
	}
	for i := range p.parts {
		if p.parts[i].nodes.Meets(s) {
			keys++
		}
	}
	return keys
}

// Put gives a node a key.
func (p *Partition[K]) Put(id ID, key K) { p.move(id, p.partFor(key)) }

// Delete takes a node's key away.
func (p *Partition[K]) Delete(id ID) { p.move(id, NoPart) }

// PutList gives all nodes of a list a key. None of them may have one yet.
func (p *Partition[K]) PutList(l List, key K) {
	if len(l) == 0 {
		return
	}
	to := p.partFor(key)
	nodes := &p.parts[to].nodes
	p.chunks -= len(*nodes)
	for _, c := range l {
		if i, found := nodes.find(c.first()); found {
			(*nodes)[i].bits |= c.bits
		} else {
			*nodes = slices.Insert(*nodes, i, c)
		}
		page := p.partOf.pageOf(c.word)
		for ; c.bits != 0; c.bits &= c.bits - 1 {
			page[bits.TrailingZeros64(c.bits)] = to - NoPart
		}
	}
	p.chunks += len(*nodes)
	p.size += l.Len()
	p.all.AddList(l)
}

func (p *Partition[K]) partFor(key K) Part {
	if p.byKey == nil {
		p.parts = make([]part[K], 1)
		p.byKey = map[K]Part{p.parts[ZeroPart].key: ZeroPart}
	}
	i, ok := p.byKey[key]
	if ok {
		return i
	}
	if last := len(p.free) - 1; last >= 0 {
		i, p.free = p.free[last], p.free[:last]
	} else {
		i, p.parts = Part(len(p.parts)), append(p.parts, part[K]{})
	}
	p.parts[i].key, p.byKey[key] = key, i
	return i
}

func (p *Partition[K]) move(id ID, to Part) {
	from := p.Of(id)
	if from == to {
		return
	}
	*p.partOf.Ref(id) = to - NoPart
	p.all.Put(id, to != NoPart)
	if to != NoPart {
		p.size++
		p.put(to, id, true)
	}
	if from == NoPart {
		return
	}
	p.size--
	p.put(from, id, false)
	if old := &p.parts[from]; len(old.nodes) == 0 && from != ZeroPart {
		delete(p.byKey, old.key)
		*old, p.free = part[K]{}, append(p.free, from)
	}
}

func (p *Partition[K]) put(i Part, id ID, in bool) {
	nodes := &p.parts[i].nodes
	p.chunks -= len(*nodes)
	nodes.Put(id, in)
	p.chunks += len(*nodes)
}
