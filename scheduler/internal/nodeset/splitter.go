package nodeset

// chunksPerNode is how many chunks can be looked at in the time that a caller takes for one node.
const chunksPerNode = 32

// Splitter divides a set of nodes into lists, so that a caller can judge one node
// for all of its list. It may divide further than it is asked to, where that is cheaper.
type Splitter struct {
	lists, spent []List
	// Those of lists are cut from memory. A split writes into the other half, and then the two swap.
	memory, spare List
	all, scratch  Set
}

// Start begins with one list. It voids those of the last start.
func (s *Splitter) Start(nodes Set) {
	s.lists, s.memory = s.lists[:0], nodes.appendTo(s.memory[:0])
	s.all.CopyFrom(nodes)
	s.cut(0)
}

// Lists returns the lists so far, none of them empty.
func (s *Splitter) Lists() []List { return s.lists }

// cut makes a list of the chunks from an index on.
func (s *Splitter) cut(from int) {
	if to := len(s.memory); to > from {
		s.lists = append(s.lists, s.memory[from:to:to])
	}
}

// turn returns the lists, which the caller has to write again.
func (s *Splitter) turn() []List {
	s.lists, s.spent = s.spent[:0], s.lists
	s.memory, s.spare = s.spare[:0], s.memory
	return s.spent
}

// take makes a list of the nodes of another that are in a set, or with flip set to all ones, that are not.
func (s *Splitter) take(l List, set Set, flip uint64) {
	memory := s.memory
	for _, c := range l {
		if c.bits &= set.word(c.word) ^ flip; c.bits != 0 {
			memory = append(memory, c)
		}
	}
	from := len(s.memory)
	s.memory = memory
	s.cut(from)
}

// BySet parts the nodes that are in a set from those that are not.
func (s *Splitter) BySet(set Set) {
	if set.Covers(s.all) || set.Empty() {
		return
	}
	for _, l := range s.turn() {
		s.take(l, set, 0)
		s.take(l, set, ^uint64(0))
	}
}

// Singly gives each node a list of its own.
func (s *Splitter) Singly() {
	for _, l := range s.turn() {
		s.dissolve(l)
	}
}

func (s *Splitter) dissolve(l List) {
	for id := range l.All() {
		s.memory = append(s.memory, chunk{id.word(), id.bit()})
		s.cut(len(s.memory) - 1)
	}
}

// Split parts the nodes by their key. Those that have none stay together.
func (p *Partition[K]) Split(s *Splitter) {
	if p.Len() <= 1 {
		s.BySet(p.all)
		return
	}
	for _, l := range s.turn() {
		if l.Len()*chunksPerNode < p.chunks {
			s.dissolve(l)
			continue
		}
		s.scratch.AddList(l)
		for i := range p.parts {
			s.take(p.parts[i].nodes, s.scratch, 0)
		}
		s.scratch.Clear()
		s.take(l, p.all, ^uint64(0))
	}
}
