package nodeset

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// sample returns some IDs in order, as a set and as a list. It leaves whole words empty.
func sample(random *rand.Rand) (ids []ID, s Set, l List) {
	share, from, to := random.Float64(), random.IntN(200), random.IntN(400)
	for id := ID(from); id < ID(to); id++ {
		s.Put(id, true)
		l.Put(id, true)
		if random.Float64() < share && id/64%3 != 1 {
			ids = append(ids, id)
		} else {
			s.Put(id, false)
			l.Put(id, false)
		}
	}
	return ids, s, l
}

func where(ids []ID, holds func(ID) bool) []ID {
	return slices.DeleteFunc(slices.Clone(ids), func(id ID) bool { return !holds(id) })
}

func TestSetsAndListsAgreeWithSlices(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		a, set, list := sample(random)
		b, otherSet, otherList := sample(random)
		start := ID(random.IntN(450))
		both, onlyA := where(a, otherList.Has), where(a, func(id ID) bool { return !slices.Contains(b, id) })
		either := slices.Sorted(slices.Values(slices.Concat(onlyA, b)))
		turned := slices.Concat(where(both, func(id ID) bool { return id >= start }), where(both, func(id ID) bool { return id < start }))
		after := func(change func(*Set)) []ID {
			s := slices.Clone(set)
			change(&s)
			return slices.Collect(s.All())
		}
		next := func() []ID {
			s := slices.Clone(set)
			s.Keep(otherSet)
			if id, ok := s.Next(start); ok {
				return []ID{id}
			}
			return nil
		}
		for name, c := range map[string]struct{ got, want []ID }{
			"All":      {slices.Collect(list.All()), a},
			"List":     {slices.Collect(set.List().All()), a},
			"Add":      {after(func(s *Set) { s.Add(otherSet) }), either},
			"AddList":  {after(func(s *Set) { s.AddList(otherList) }), either},
			"Keep":     {after(func(s *Set) { s.Keep(otherSet) }), both},
			"Drop":     {after(func(s *Set) { s.Drop(otherSet) }), onlyA},
			"DropList": {after(func(s *Set) { s.DropList(otherList) }), onlyA},
			"Clear":    {after(func(s *Set) { s.Clear(); s.Add(otherSet) }), b},
			"Beyond":   {slices.Collect(set.Beyond(otherSet)), onlyA},
			"Common":   {slices.Collect(list.Common(otherList).All()), both},
			"Within":   {slices.Collect(list.Within(otherSet, start)), turned},
			"Next":     {next(), turned[:min(1, len(turned))]},
		} {
			if !slices.Equal(c.got, c.want) {
				t.Fatalf("seed %d: %s gives %v, want %v", seed, name, c.got, c.want)
			}
		}
		got := fmt.Sprint(set.Len(), list.Len(), set.Empty(), list.Meets(otherSet), otherSet.Covers(set))
		if want := fmt.Sprint(len(a), len(a), len(a) == 0, len(both) > 0, len(onlyA) == 0); got != want {
			t.Fatalf("seed %d: Len, Len, Empty, Meets and Covers give %s, want %s", seed, got, want)
		}
	}
}

func TestAClearedArrayIsZeroWhereverItsMemoryIsUsedAgain(t *testing.T) {
	var a Array[ID, int]
	*a.Ref(5) = 1
	a.Clear()
	*a.Ref(1000) = 2
	for id := range ID(2000) {
		if got := a.At(id); got != 0 && id != 1000 {
			t.Errorf("the value of %d is %d", id, got)
		}
	}
}

func TestASplitLosesNoNodeAndPartsAllThatDiffer(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var p Partition[int]
		keys, limit := map[ID]int{}, []int{1, 3, 300}[seed%3]
		for range random.IntN(800) {
			if id := ID(random.IntN(400)); random.IntN(4) == 0 {
				p.Delete(id)
				delete(keys, id)
			} else {
				keys[id] = random.IntN(limit)
				p.Put(id, keys[id])
			}
		}
		ids, nodes, _ := sample(random)
		_, marked, _ := sample(random)
		var s Splitter
		s.Start(nodes)
		s.BySet(marked)
		p.Split(&s)

		var found []ID
		keysFound := map[int]bool{}
		for _, l := range s.Lists() {
			firstKey, firstHas := keys[l.First()]
			for id := range l.All() {
				if key, has := keys[id]; key != firstKey || has != firstHas || key != p.KeyOf(id) || marked.Has(id) != marked.Has(l.First()) {
					t.Fatalf("seed %d: nodes %d and %d differ, and share a list", seed, l.First(), id)
				}
				found = append(found, id)
			}
			if firstHas {
				keysFound[firstKey] = true
			}
		}
		if slices.Sort(found); !slices.Equal(found, ids) {
			t.Fatalf("seed %d: the lists have %v, want %v", seed, found, ids)
		}
		distinct := len(slices.Compact(slices.Sorted(maps.Values(keys))))
		if p.Len() != distinct || p.CountIn(nodes) != len(keysFound) {
			t.Fatalf("seed %d: there are %d keys and %d among the nodes, want %d and %d", seed, p.Len(), p.CountIn(nodes), distinct, len(keysFound))
		}
	}
}
