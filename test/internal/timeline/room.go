package timeline

import (
	"cmp"
	"slices"
)

// room is the free GPUs of each node.
type room []int

// shape is a job's pods, each of which needs a node of its own.
type shape struct{ pods, gpus int }

func (r room) fits(s shape) bool {
	for _, free := range r {
		if free >= s.gpus {
			if s.pods--; s.pods == 0 {
				return true
			}
		}
	}
	return false
}

// fullest returns the nodes for a shape that fits. Ties go to those with the least room in tieBreak.
func (r room) fullest(s shape, tieBreak room) (nodes []int) {
	for node, free := range r {
		if free >= s.gpus {
			nodes = append(nodes, node)
		}
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Or(r[a]-r[b], tieBreak[a]-tieBreak[b]) })
	return nodes[:s.pods]
}

func (r room) add(nodes []int, gpus int) {
	for _, node := range nodes {
		r[node] += gpus
	}
}
