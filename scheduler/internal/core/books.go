package core

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// Books lists what the core holds to be true of the cluster, a line for each
// node, card, pod, gang and queue, in no order. It leaves out whatever depends
// on past decisions, so at rest the books of all replicas are the same.
func (c *Core) Books() []string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, n := range c.cluster.Slots() {
		if u := &n.Usage; n.Exists() {
			add("node %s pods=%d/%d cpu=%dm/%dm memory=%d/%d", n.Name,
				u.Pods.Requested, u.Pods.Allocatable, u.CPU.Requested, u.CPU.Allocatable, u.Memory.Requested, u.Memory.Allocatable)
			for i, used := range u.Cards.Used {
				card := &u.Cards.Layout.Cards[i]
				add("card %s/%s slots=%d/%d memory=%d/%d cores=%d/%d", n.Name, card.ID,
					used.Slots, card.Slots, used.Memory, card.Memory, used.Cores, card.Cores)
			}
		} else if len(n.Pods) > 0 {
			add("node %s missing pods=%d", n.Name, len(n.Pods))
		}
	}
	for _, r := range c.pods {
		add("pod %s/%s %s", r.object.Namespace, r.object.Name, r.describe())
	}
	for _, g := range c.gangs.byKey {
		if g.group == nil && len(g.members) == 0 {
			continue
		}
		minimum := "missing"
		if g.group != nil {
			minimum = fmt.Sprint("minimum=", g.group.MinMember)
		}
		add("%s %s members=%d waiting=%d placed=%d succeeded=%d", g.key, minimum, len(g.members), g.count[waiting], g.holding(), g.count[succeeded])
	}
	for name, v := range c.ledger.Verdicts() {
		add("queue %s allocated=%s headroom=%s", name, describeDemand(cluster.AmountsOf(v.Allocated).Demand()), describeDemand(cluster.AmountsOf(v.Headroom).Demand()))
	}
	return lines
}

func (r *record) describe() string {
	var words []string
	switch {
	case r.binding():
		words = append(words, "binding="+r.placed.Node.Name)
	case r.placed != nil:
		words = append(words, "bound="+r.placed.Node.Name)
	case r.pending != nil:
		words = append(words, "waiting")
	default:
		words = append(words, "phase="+string(r.object.Status.Phase))
	}
	if r.placed != nil {
		words = append(words, "holds="+describeDemand(r.placed.Request.Demand))
	}
	if node := r.nominated(); node != "" {
		words = append(words, "nominated="+node)
	}
	if r.leaving() {
		words = append(words, "leaving")
	}
	if r.queue != nil {
		words = append(words, "queue="+r.queue.Name)
	}
	if r.gang != nil {
		words = append(words, "gang="+r.gang.key.Name)
	}
	return strings.Join(words, " ")
}

func describeDemand(demand cluster.Demand) string {
	amounts := make([]string, len(demand))
	for i, s := range demand {
		amounts[i] = string(s.Name.Value()) + ":" + s.Quantity().String()
	}
	return cmp.Or(strings.Join(amounts, ","), "none")
}
