package core

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

func (c *Core) setNode(obj *v1.Node) {
	defer c.noteNodeChange(c.cluster.Now())
	before := c.cluster.Node(obj.Name).Capacity()
	n := c.cluster.SetNode(obj)
	c.cluster.SetOutside(n, !c.mayUse(n))
	c.ledger.Resize(before, n.Capacity())
	c.dropLapsed(n)
}

func (c *Core) deleteNode(ctx context.Context, name string) {
	n := c.cluster.Node(name)
	if n == nil {
		return
	}
	c.ledger.Resize(n.Capacity(), nil)
	c.cluster.DeleteNode(name)
	// The pods that the node leaves behind no longer hold their volumes.
	for _, p := range n.Pods {
		c.claimHolderLeft(ctx, p)
	}
}

// ReviewNodes asks Usable again about the named nodes, or about all if none is named.
func (c *Core) ReviewNodes(names ...string) {
	if len(names) == 0 {
		for n := range c.cluster.Nodes() {
			c.reviewNode(n)
		}
	}
	for _, name := range names {
		if n := c.cluster.Node(name); n != nil {
			c.reviewNode(n)
		}
	}
}

func (c *Core) reviewNode(n *cluster.Node) {
	defer c.noteNodeChange(c.cluster.Now())
	before := n.Capacity()
	c.cluster.SetOutside(n, !c.mayUse(n))
	c.ledger.Resize(before, n.Capacity())
}

func (c *Core) mayUse(n *cluster.Node) bool { return c.Usable == nil || c.Usable(n.Object) }
