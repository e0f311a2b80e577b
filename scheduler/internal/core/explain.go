package core

import (
	"fmt"
	"slices"
	"strings"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/preempt"
)

// explain gives kube-scheduler's message for a pod that fits nowhere.
func (c *Core) explain(a *attempt, outcome *preemptionOutcome) string {
	message, resolvable := c.explainNodes(a)
	nodes := c.cluster.Size()
	switch {
	case nodes == 0 || c.Plugins.Profile.Preemption == nil:
		return message
	case outcome.note != "":
		return message + " preemption: " + outcome.note
	case outcome.refusals.nodes == nil:
		outcome.refusals.addMany(preempt.NoVictims, resolvable)
		outcome.refusals.addMany(preempt.NotHelpful, nodes-resolvable)
	}
	return message + " preemption: " + outcome.refusals.message(nodes)
}

// explainNodes also counts the nodes whose refusal evictions might lift.
func (c *Core) explainNodes(a *attempt) (message string, resolvable int) {
	nodes := c.cluster.Size()
	if nodes == 0 {
		return "no nodes available to schedule pods", 0
	}
	if a.refusal != nil {
		return noneAvailable(nodes, a.refusal.Message()), 0
	}
	if size := c.explainSize(a); size != "" {
		return noneAvailable(nodes, size), 0
	}
	refusals := a.claimRefusals
	for n := range c.cluster.Nodes() {
		if status := a.ranking.Try(n).Refusal(); status != nil {
			refusals.add(status)
		}
	}
	return refusals.message(nodes), refusals.resolvable()
}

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
