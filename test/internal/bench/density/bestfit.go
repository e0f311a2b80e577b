package density

import (
	"context"
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

// room is what is left of a node. Its cards are in percent, the fullest first.
type room struct {
	trace.Node

	cards []int64
}

// BestFit is the paper's baseline: the node with the least CPU and GPU left,
// each as a part of the largest node's, and on it the fullest cards.
func BestFit(_ context.Context, nodes []trace.Node, pods []trace.Pod) (allocated int64, _ error) {
	var largest trace.Resources
	rooms := make([]room, len(nodes))
	for i, n := range nodes {
		rooms[i] = room{n, slices.Repeat([]int64{100}, int(n.GPUs))}
		largest.MilliCPU, largest.GPUs = max(largest.MilliCPU, n.MilliCPU), max(largest.GPUs, n.GPUs)
	}
	for _, pod := range pods {
		var best *room
		least := math.Inf(1)
		for i := range rooms {
			if r := &rooms[i]; r.holds(&pod) && r.left(largest) < least {
				best, least = r, r.left(largest)
			}
		}
		if best != nil {
			allocated += best.take(&pod)
		}
	}
	return allocated, nil
}

func (r *room) cardsFor(pod *trace.Pod) []int64 {
	first, _ := slices.BinarySearch(r.cards, pod.Percent(trace.Shared))
	return r.cards[first:]
}

func (r *room) holds(pod *trace.Pod) bool {
	return pod.MilliCPU <= r.MilliCPU && pod.MemoryMiB <= r.MemoryMiB && pod.GPUs <= int64(len(r.cardsFor(pod))) &&
		(len(pod.Models) == 0 || slices.Contains(pod.Models, r.Model))
}

func (r *room) left(largest trace.Resources) float64 {
	var free int64
	for _, card := range r.cards {
		free += card
	}
	return float64(r.MilliCPU)/float64(largest.MilliCPU) + float64(free)/float64(100*largest.GPUs)
}

func (r *room) take(pod *trace.Pod) int64 {
	r.MilliCPU, r.MemoryMiB = r.MilliCPU-pod.MilliCPU, r.MemoryMiB-pod.MemoryMiB
	cards, percent := r.cardsFor(pod), pod.Percent(trace.Shared)
	for i := range pod.GPUs {
		cards[i] -= percent
	}
	slices.Sort(r.cards)
	return pod.GPUs * percent
}
