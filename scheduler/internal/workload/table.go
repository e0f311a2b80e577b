package workload

// ID is a small number that a pod has to itself from Add until the Settle after Remove. The zero ID is no pod's.
type ID int32

// Table has a value for each pod. In a backlog it is much quicker than a map, each use of which waits for memory.
type Table[T any] []T

// Get returns the zero value for a pod that has none.
func (t Table[T]) Get(id ID) (value T) {
	if int(id) < len(t) {
		return t[id]
	}
	return value
}

// Set stores a pod's value.
func (t *Table[T]) Set(id ID, value T) {
	for int(id) >= len(*t) {
		var zero T
		*t = append(*t, zero)
	}
	(*t)[id] = value
}

// ids hands out IDs.
type ids struct {
	last ID
	// released are free from the next Settle on, once everyone has heard that their pods are gone.
	free, released []ID
}

func (i *ids) take() ID {
	if n := len(i.free); n > 0 {
		id := i.free[n-1]
		i.free = i.free[:n-1]
		return id
	}
	i.last++
	return i.last
}

func (i *ids) settle() { i.free, i.released = append(i.free, i.released...), i.released[:0] }
