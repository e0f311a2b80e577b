package core

import (
	"fmt"
	"slices"
	"strings"

	fwk "k8s.io/kube-scheduler/framework"
)

// histogram counts nodes by their refusal. Its zero value is empty.
type histogram struct {
	nodes map[*fwk.Status]int
}

func (h *histogram) add(status *fwk.Status) { h.addMany(status, 1) }

func (h *histogram) addMany(status *fwk.Status, nodes int) {
	if h.nodes == nil {
		h.nodes = map[*fwk.Status]int{}
	}
	if nodes > 0 {
		h.nodes[status] += nodes
	}
}

// resolvable counts the nodes whose refusal evictions might lift.
func (h *histogram) resolvable() int {
	total := 0
	for status, nodes := range h.nodes {
		if status.Code() == fwk.Unschedulable {
			total += nodes
		}
	}
	return total
}

// message is in kube-scheduler's form, which people and tools know.
func (h *histogram) message(nodes int) string {
	byReason := map[string]int{}
	for status, count := range h.nodes {
		for _, reason := range status.Reasons() {
			byReason[reason] += count
		}
	}
	var entries []string
	for reason, count := range byReason {
		entries = append(entries, fmt.Sprintf("%d %s", count, reason))
	}
	slices.Sort(entries)
	return noneAvailable(nodes, strings.Join(entries, ", "))
}

func noneAvailable(nodes int, why string) string {
	return fmt.Sprintf("0/%d nodes are available: %s.", nodes, why)
}
