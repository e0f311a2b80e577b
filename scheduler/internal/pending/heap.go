package pending

// heap is a binary heap from which any element can be removed.
type heap[T any] struct {
	items  []T
	before func(a, b T) bool
	// index returns where an element notes its place in this heap.
	index func(T) *int

	// Pods mostly come in order and leave from the front. Until the items are shuffled they
	// are a sorted list, which is a heap too, and the first is dropped with no other moved.
	shuffled bool
	dropped  int
}

func (h *heap[T]) push(x T) {
	last := len(h.items)
	h.items = append(h.items, x)
	if last == 0 || !h.shuffled && !h.before(x, h.items[last-1]) {
		h.shuffled = false
		h.set(last, x)
	} else {
		h.settle(x, last)
	}
}

func (h *heap[T]) remove(x T) {
	i, last := h.find(x), len(h.items)-1
	if i == 0 && last > 0 && !h.shuffled {
		clear(h.items[:1])
		h.items = h.items[1:]
		h.dropped++
		return
	}
	moved := h.items[last]
	clear(h.items[last:])
	h.items = h.items[:last]
	if i < last {
		h.settle(moved, i)
	}
}

// update adds, moves or removes x, by whether it was in the heap and is to be.
func (h *heap[T]) update(x T, was, is bool) {
	switch {
	case was && is:
		h.fix(x)
	case is:
		h.push(x)
	case was:
		h.remove(x)
	}
}

func (h *heap[T]) clear() { h.items, h.shuffled, h.dropped = nil, false, 0 }

// fix restores the order after x has changed.
func (h *heap[T]) fix(x T) { h.settle(x, h.find(x)) }

func (h *heap[T]) find(x T) int { return *h.index(x) - h.dropped }

// settle puts x where it belongs, given a hole at i.
func (h *heap[T]) settle(x T, i int) {
	h.shuffled = true
	for parent := (i - 1) / 2; i > 0 && h.before(x, h.items[parent]); parent = (i - 1) / 2 {
		h.set(i, h.items[parent])
		i = parent
	}
	for child := 2*i + 1; child < len(h.items); child = 2*i + 1 {
		if child+1 < len(h.items) && h.before(h.items[child+1], h.items[child]) {
			child++
		}
		if !h.before(h.items[child], x) {
			break
		}
		h.set(i, h.items[child])
		i = child
	}
	h.set(i, x)
}

func (h *heap[T]) set(i int, x T) {
	h.items[i] = x
	*h.index(x) = i + h.dropped
}
