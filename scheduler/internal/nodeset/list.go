package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

// List is a Set without its empty words, for when there are many sets with few nodes each. Its zero value is empty.
type List []chunk

type chunk struct {
	word int32
	bits uint64
}

func (c chunk) first() ID { return ID(c.word<<6) + ID(bits.TrailingZeros64(c.bits)) }

func (c chunk) each(yield func(ID) bool) bool {
	for ; c.bits != 0; c.bits &= c.bits - 1 {
		if !yield(c.first()) {
			return false
		}
	}
	return true
}

// find returns where a node's chunk is, or would be.
func (l List) find(id ID) (int, bool) {
	// A list that is spread over the cluster has every word.
	if i := int(id.word()); i < len(l) && l[i].word == id.word() {
		return i, true
	}
	return slices.BinarySearchFunc(l, id.word(), func(c chunk, word int32) int { return int(c.word - word) })
}

// Has reports whether a node is in the list.
func (l List) Has(id ID) bool {
	i, found := l.find(id)
	return found && l[i].bits&id.bit() != 0
}

// Put adds a node or takes it out.
func (l *List) Put(id ID, in bool) {
	switch i, found := l.find(id); {
	case in && found:
		(*l)[i].bits |= id.bit()
	case in:
		*l = slices.Insert(*l, i, chunk{id.word(), id.bit()})
	case found && (*l)[i].bits == id.bit():
		*l = slices.Delete(*l, i, i+1)
	case found:
		(*l)[i].bits &^= id.bit()
	}
}

// Len counts the nodes.
func (l List) Len() (nodes int) {
	for _, c := range l {
		nodes += bits.OnesCount64(c.bits)
	}
	return nodes
}

// First returns the lowest ID of a list that is not empty.
func (l List) First() ID { return l[0].first() }

// All yields the nodes in the order of their IDs.
func (l List) All() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for _, c := range l {
			if !c.each(yield) {
				return
			}
		}
	}
}

// Within yields the nodes that are also in a set: from start upwards, and then those below it.
func (l List) Within(s Set, start ID) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		from, found := l.find(start)
		var last chunk
		for i := range l {
			if i += from; i >= len(l) {
				i -= len(l)
			}
			c := chunk{l[i].word, l[i].bits & s.word(l[i].word)}
			if found && i == from {
				last = chunk{c.word, c.bits & (start.bit() - 1)}
				c.bits &^= last.bits
			}
			if c.bits != 0 && !c.each(yield) {
				return
			}
		}
		last.each(yield)
	}
}

// Common returns the nodes that are also in another list.
func (l List) Common(other List) (both List) {
	if len(other) < len(l) {
		l, other = other, l
	}
	for _, c := range l {
		if i, found := other.find(c.first()); found && c.bits&other[i].bits != 0 {
			both = append(both, chunk{c.word, c.bits & other[i].bits})
		}
	}
	return both
}

// Meets reports whether any node is also in a set.
func (l List) Meets(s Set) bool {
	return slices.ContainsFunc(l, func(c chunk) bool { return c.bits&s.word(c.word) != 0 })
}
