// Package nodeset has sets of nodes as bits, so that a question about all nodes
// takes one step for 64 of them.
package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

// ID is a small number that stands for a node, and indexes arrays.
type ID int32

func (id ID) word() int32 { return int32(id) >> 6 }
func (id ID) bit() uint64 { return 1 << (id & 63) }

// Set has a bit for every node, and so answers Has at once. Its zero value is empty.
type Set []uint64

// Has reports whether a node is in the set.
func (s Set) Has(id ID) bool { return s.word(id.word())&id.bit() != 0 }

func (s Set) word(i int32) uint64 {
	if int(i) < len(s) {
		return s[i]
	}
	return 0
}

// Put adds a node or takes it out.
func (s *Set) Put(id ID, in bool) {
	if in {
		s.grow(int(id.word()) + 1)
		(*s)[id.word()] |= id.bit()
	} else if int(id.word()) < len(*s) {
		(*s)[id.word()] &^= id.bit()
	}
}

func (s *Set) grow(words int) {
	if old := len(*s); old < words {
		*s = slices.Grow(*s, words-old)[:words]
		clear((*s)[old:])
	}
}

// Clear empties the set, and keeps its memory.
func (s *Set) Clear() { *s = (*s)[:0] }

// CopyFrom makes s equal to another set.
func (s *Set) CopyFrom(other Set) { *s = append((*s)[:0], other...) }

// Add adds the nodes of another set.
func (s *Set) Add(other Set) {
	s.grow(len(other))
	own := (*s)[:len(other)]
	for i, word := range other {
		own[i] |= word
	}
}

// Keep takes out the nodes that another set lacks.
func (s *Set) Keep(other Set) {
	own := (*s)[:min(len(*s), len(other))]
	for i, word := range other[:len(own)] {
		own[i] &= word
	}
	*s = own
}

// Drop takes out the nodes of another set.
func (s *Set) Drop(other Set) {
	own := (*s)[:min(len(*s), len(other))]
	for i, word := range other[:len(own)] {
		own[i] &^= word
	}
}

// AddList adds the nodes of a list.
func (s *Set) AddList(l List) {
	if len(l) > 0 {
		s.grow(int(l[len(l)-1].word) + 1)
	}
	own := *s
	for _, c := range l {
		own[c.word] |= c.bits
	}
}

// DropList takes out the nodes of a list.
func (s *Set) DropList(l List) {
	own := *s
	for _, c := range l {
		if int(c.word) < len(own) {
			own[c.word] &^= c.bits
		}
	}
}

// Covers reports whether the set has all nodes of another.
func (s Set) Covers(other Set) bool {
	for i, word := range other {
		if word&^s.word(int32(i)) != 0 {
			return false
		}
	}
	return true
}

// Empty reports whether the set has no node.
func (s Set) Empty() bool { return Set(nil).Covers(s) }

// Len counts the nodes.
func (s Set) Len() int { return s.countIn(s) }

func (s Set) countIn(other Set) (nodes int) {
	for i, word := range s[:min(len(s), len(other))] {
		nodes += bits.OnesCount64(word & other[i])
	}
	return nodes
}

// All yields the nodes in the order of their IDs. The one in hand may be taken out meanwhile.
func (s Set) All() iter.Seq[ID] { return s.Beyond(nil) }

// Beyond is All for the nodes that another set lacks.
func (s Set) Beyond(other Set) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for i, word := range s {
			if word &^= other.word(int32(i)); word != 0 && !(chunk{int32(i), word}).each(yield) {
				return
			}
		}
	}
}

// Next returns the first node from one upwards, or else the first of all.
func (s Set) Next(from ID) (ID, bool) {
	if first := s.word(from.word()) &^ (from.bit() - 1); first != 0 {
		return chunk{from.word(), first}.first(), true
	}
	for i := range s {
		if i = (min(int(from.word())+1, len(s)) + i) % len(s); s[i] != 0 {
			return chunk{int32(i), s[i]}.first(), true
		}
	}
	return 0, false
}

// From is All from one node upwards, and then for those below it.
func (s Set) From(start ID) iter.Seq[ID] { return s.List().Within(s, start) }

// List returns the same nodes as a List.
func (s Set) List() List { return s.appendTo(nil) }

func (s Set) appendTo(l List) List {
	for i, word := range s {
		if word != 0 {
			l = append(l, chunk{int32(i), word})
		}
	}
	return l
}
