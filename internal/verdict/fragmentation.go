package verdict

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Fragmentation is GPUs that would do for a waiting pod or gang, were they not scattered.
type Fragmentation struct {
	Free, Needed resource.Quantity
	// Nodes is the number of those that have any free.
	Nodes int
	// Moves are the fewest that were found to make room, if any were.
	Moves []Move
	// WaitingIsBetter is set if those would cost more GPU hours than they gain.
	WaitingIsBetter bool
}

// Move is the eviction of a pod whose replacement has room on another node.
type Move struct {
	Pod      *v1.Pod
	From, To string
	// Hindrance, if set, says why Stencil does not make the move.
	Hindrance string
}
