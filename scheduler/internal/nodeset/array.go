package nodeset

// pageSize is that of a word of a Set.
const pageSize = 64

// Array has a value for each of many small numbers, and spends memory only on
// those near one that has been set. All values are zero at first.
type Array[I ~int32, V comparable] struct {
	pages, spare []*[pageSize]V
	used         []int
}

// At returns a value.
func (a *Array[I, V]) At(i I) (value V) {
	if p := uint32(i) / pageSize; int(p) < len(a.pages) && a.pages[p] != nil {
		return a.pages[p][uint32(i)%pageSize]
	}
	return value
}

// Ref returns the place of a value, which stays the same until Clear.
func (a *Array[I, V]) Ref(i I) *V { return &a.pageOf(int32(i) >> 6)[i&63] }

func (a *Array[I, V]) pageOf(p int32) *[pageSize]V {
	if int(p) >= len(a.pages) || a.pages[p] == nil {
		a.addPage(int(p))
	}
	return a.pages[p]
}

func (a *Array[I, V]) addPage(p int) {
	if missing := p + 1 - len(a.pages); missing > 0 {
		a.pages = append(a.pages, make([]*[pageSize]V, missing)...)
	}
	a.used = append(a.used, p)
	if last := len(a.spare) - 1; last >= 0 {
		a.pages[p], a.spare = a.spare[last], a.spare[:last]
	} else {
		a.pages[p] = new([pageSize]V)
	}
}

// Clear makes all values zero, and keeps the memory for other numbers.
func (a *Array[I, V]) Clear() {
	for _, p := range a.used {
		clear(a.pages[p][:])
		a.spare, a.pages[p] = append(a.spare, a.pages[p]), nil
	}
	a.used = a.used[:0]
}
