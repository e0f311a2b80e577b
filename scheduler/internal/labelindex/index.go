package labelindex

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"
)

// Selection is a selector, and the namespace in which it selects.
type Selection struct {
	Namespace string
	Selector  labels.Selector
}

// Objects finds items by their labels. Its zero value is empty.
type Objects[T any] struct {
	postings postings[T]
	scratch  []place
}

// Add files an item that has a namespace.
func (o *Objects[T]) Add(item T, namespace string, set labels.Set) Entry[T] {
	o.scratch = appendPlaces(o.scratch[:0], namespace, set)
	return o.postings.file(item, o.scratch)
}

// Remove undoes Add.
func (o *Objects[T]) Remove(entry Entry[T]) { o.postings.remove(entry) }

// MaybeIn yields the items that a selection may match, each once. The result is void after the next call.
func (o *Objects[T]) MaybeIn(s Selection) iter.Seq[T] {
	o.scratch = o.postings.appendNarrowest(o.scratch[:0], s.Namespace, s.Selector)
	return o.postings.at(o.scratch)
}

// Selectors finds items by what they select. Its zero value is empty.
type Selectors[T any] struct {
	postings postings[T]
	scratch  []place
}

// Add files an item.
func (s *Selectors[T]) Add(item T, selections ...Selection) Entry[T] {
	s.scratch = s.scratch[:0]
	for _, selection := range selections {
		s.scratch = s.postings.appendNarrowest(s.scratch, selection.Namespace, selection.Selector)
	}
	return s.postings.file(item, s.scratch)
}

// Remove undoes Add.
func (s *Selectors[T]) Remove(entry Entry[T]) { s.postings.remove(entry) }

// MaybeOf yields the items that may select an object, once for each such selection. The result is void after the next call.
func (s *Selectors[T]) MaybeOf(namespace string, set labels.Set) iter.Seq[T] {
	s.scratch = s.scratch[:0]
	if len(s.postings) > 0 {
		s.scratch = appendPlaces(s.scratch, namespace, set)
	}
	return s.postings.at(s.scratch)
}
