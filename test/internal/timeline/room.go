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

// fullest returns the nodes for a shape that fits.
func (r room) fullest(s shape) (nodes []int) {
	for node, free := range r {
		if free >= s.gpus {
			nodes = append(nodes, node)
		}
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(r[a], r[b]) })
	return nodes[:s.pods]
}

func (r room) without(nodes []int) room {
	rest := slices.Clone(r)
	for _, node := range nodes {
		rest[node] = 0
	}
	return rest
}

func (r room) add(nodes []int, gpus int) {
	for _, node := range nodes {
		r[node] += gpus
	}
}
