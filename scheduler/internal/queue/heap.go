package queue

// item is an element of at most one heap, and knows its place there.
type item interface {
	place() *int
}

// heap is a binary heap from which any element can be removed.
type heap[T item] struct {
	items  []T
	before func(a, b T) bool
}

func (h *heap[T]) push(x T) {
	h.items = append(h.items, x)
	h.settle(x, len(h.items)-1)
}

func (h *heap[T]) remove(x T) {
	last := len(h.items) - 1
	moved := h.items[last]
	clear(h.items[last:])
	h.items = h.items[:last]
	if i := *x.place(); i < last {
		h.settle(moved, i)
	}
}

// fix restores the order after x has changed.
func (h *heap[T]) fix(x T) { h.settle(x, *x.place()) }

// settle puts x where it belongs, given a hole at i.
func (h *heap[T]) settle(x T, i int) {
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
	*x.place() = i
}
