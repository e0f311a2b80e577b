package pending

import (
	"iter"
	"math/bits"
	"slices"
)

// Topics is a set of kinds of change, a bit for each.
type Topics uint16

const maxTopics = 16

// Subscribe replaces a group's topics. They hold in any state of the group.
func (q *Queue[W]) Subscribe(g *Group[W], topics Topics) {
	for changed := g.topics ^ topics; changed != 0; changed &= changed - 1 {
		topic := bits.TrailingZeros16(uint16(changed))
		list := q.subscribers[topic]
		if topics&(1<<topic) != 0 {
			g.subscription[topic] = int32(len(list))
			q.subscribers[topic] = append(list, g)
			continue
		}
		last := len(list) - 1
		moved := list[last]
		list[g.subscription[topic]], moved.subscription[topic] = moved, g.subscription[topic]
		list[last] = nil
		q.subscribers[topic] = list[:last]
	}
	g.topics = topics
}

// Subscribed returns those of the topics that have a subscriber.
func (q *Queue[W]) Subscribed(topics Topics) Topics {
	for rest := topics; rest != 0; rest &= rest - 1 {
		if topic := bits.TrailingZeros16(uint16(rest)); len(q.subscribers[topic]) == 0 {
			topics &^= 1 << topic
		}
	}
	return topics
}

// Subscribers yields each group once that has any of the topics. The group in hand may be unsubscribed.
func (q *Queue[W]) Subscribers(topics Topics) iter.Seq[*Group[W]] {
	return func(yield func(*Group[W]) bool) {
		for rest := topics; rest != 0; rest &= rest - 1 {
			earlier := topics &^ rest
			// Unsubscribing moves the last group, which has had its turn, into the gap.
			for _, g := range slices.Backward(q.subscribers[bits.TrailingZeros16(uint16(rest))]) {
				if g.topics&earlier == 0 && !yield(g) {
					return
				}
			}
		}
	}
}
