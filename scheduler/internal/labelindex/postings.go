// Package labelindex finds objects by a label selector, and selectors by an
// object's labels, without a look at each. A lookup yields all that match and
// may yield others, so the caller still has to match them.
package labelindex

import (
	"hash/maphash"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// AnyNamespace stands for all namespaces.
const AnyNamespace = ""

// maxValues is the most values of a requirement that is looked up by each of them.
const maxValues = 16

var seed = maphash.MakeSeed()

// place is the hash of a namespace and a label, or of a namespace alone.
type place uint64

func placeOf(namespace string) place { return place(maphash.String(seed, namespace)) }

func labelOf(key, value string) place {
	return place((maphash.String(seed, key) | 1) * maphash.String(seed, value))
}

// postings lists items by place, each list in the order of filing.
type postings[T any] map[place]list[T]

type list[T any] struct {
	first *link[T] // of a ring
	len   int
}

type link[T any] struct {
	item       T
	place      place
	prev, next *link[T]
}

// Entry says where an item is filed.
type Entry[T any] []link[T]

func (p *postings[T]) file(item T, places []place) Entry[T] {
	if *p == nil {
		*p = postings[T]{}
	}
	entry := make(Entry[T], len(places))
	for i, at := range places {
		l, added := (*p)[at], &entry[i]
		*added = link[T]{item, at, added, added}
		if l.first == nil {
			l.first = added
		} else {
			added.prev, added.next = l.first.prev, l.first
			added.prev.next, added.next.prev = added, added
		}
		(*p)[at] = list[T]{l.first, l.len + 1}
	}
	return entry
}

func (p postings[T]) remove(entry Entry[T]) {
	for i := range entry {
		gone := &entry[i]
		l := p[gone.place]
		if l.len == 1 {
			delete(p, gone.place)
			continue
		}
		gone.prev.next, gone.next.prev = gone.next, gone.prev
		if l.first == gone {
			l.first = gone.next
		}
		p[gone.place] = list[T]{l.first, l.len - 1}
	}
}

func (p postings[T]) at(places []place) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, at := range places {
			l := p[at]
			for next := l.first; l.len > 0; next, l.len = next.next, l.len-1 {
				if !yield(next.item) {
					return
				}
			}
		}
	}
}

// appendNarrowest appends places, one of which every object in a namespace has if a selector matches
// it. Of the selector's requirements it takes that whose places have the fewest items.
func (p postings[T]) appendNarrowest(places []place, namespace string, selector labels.Selector) []place {
	requirements, selects := selector.Requirements()
	if !selects {
		return places
	}
	base, from, fewest := placeOf(namespace), len(places), -1
	places = append(places, base)
	for i := range requirements {
		r := &requirements[i]
		if op := r.Operator(); op != selection.In && op != selection.Equals && op != selection.DoubleEquals {
			continue
		}
		values := r.ValuesUnsorted()
		if len(values) > maxValues {
			continue
		}
		items := 0
		for _, value := range values {
			items += p[base+labelOf(r.Key(), value)].len
		}
		if fewest >= 0 && items >= fewest {
			continue
		}
		places, fewest = places[:from], items
		slices.Sort(values)
		for _, value := range slices.Compact(values) {
			places = append(places, base+labelOf(r.Key(), value))
		}
	}
	return places
}

// appendPlaces appends those of an object, in its own namespace and in any.
func appendPlaces(places []place, namespace string, set labels.Set) []place {
	var buffer [16]string
	keys := buffer[:0]
	for key := range set {
		keys = append(keys, key)
	}
	slices.Sort(keys) // The same cluster must give the same order, or ties would be broken differently.
	own, all := placeOf(namespace), placeOf(AnyNamespace)
	places = append(places, own, all)
	for _, key := range keys {
		label := labelOf(key, set[key])
		places = append(places, own+label, all+label)
	}
	return places
}
