package core

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// SetPeers names the other Stencil instances. Their bound pods count toward the queues' caps.
func (c *Core) SetPeers(names sets.Set[string]) {
	c.refileAll = c.refileAll || len(c.peers)+len(names) > 0
	c.peers = names
	for n := range c.cluster.Nodes() {
		c.dropLapsed(n)
	}
}

// lapsed reports whether a pod's nomination is another instance's, on a node that
// is now ours. That instance cannot use the room, and if it is dead it never says so.
func (c *Core) lapsed(obj *v1.Pod, n *cluster.Node) bool {
	if n == nil || !n.Exists() || c.answersTo(obj) || !c.peers.Has(obj.Spec.SchedulerName) {
		return false
	}
	record, _ := shard.RecordOf(n.Object)
	return record.Scheduler == c.Name
}

func (c *Core) dropLapsed(n *cluster.Node) {
	for _, p := range slices.Clone(n.Nominees) {
		if c.lapsed(p.Object, n) {
			c.withdraw(c.recordOf(p))
		}
	}
}

// fileAbroad finds the queue of a pod that is not ours. account must follow.
func (c *Core) fileAbroad(r *record) {
	old := r.abroad
	if r.abroad = nil; c.peers.Has(r.object.Spec.SchedulerName) {
		var group *gang.Group
		if key, named := gang.Named(r.object); named && c.gangs.byKey[key] != nil {
			group = c.gangs.byKey[key].group
		}
		namespace, _ := c.cluster.Namespace(r.object.Namespace)
		r.abroad = c.ledger.Open(gang.QueueName(r.object, group, namespace))
	}
	if old != nil {
		c.ledger.Close(old)
	}
}

// awaitsTurn puts a line to sleep, without a word to its pods, while another
// instance may be filling its queue.
func (c *Core) awaitsTurn(line *queue.Line) bool {
	if c.HasTurn == nil || !line.Share.Capped() || c.HasTurn(line.Share.Name) {
		return false
	}
	c.queue.Sleep(line, queue.Block{ByQueue: true}, time.Time{})
	return true
}

// TurnCame wakes the lines that HasTurn has put off.
func (c *Core) TurnCame(name string) {
	for line := range c.queue.Asleep(queue.Queues) {
		if line.Share.Name == name && line.Block.Reason == "" {
			c.wake(line, 0)
		}
	}
}

// BindsTo reports whether a placement on the node is decided, but not yet seen bound or failed.
func (c *Core) BindsTo(node string) bool {
	n := c.cluster.Node(node)
	return n != nil && slices.ContainsFunc(n.Pods, func(p *cluster.Pod) bool { return c.recordOf(p).binding() })
}

// BindsIn is BindsTo for a queue.
func (c *Core) BindsIn(name string) bool {
	for _, r := range c.pods {
		if r.binding() && r.queue.Name == name {
			return true
		}
	}
	return false
}
