package cluster

import (
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// WithPort returns the nodes on which a pod has a host port of that number, of any protocol and address.
func (c *Cluster) WithPort(number int32) nodeset.List { return c.ports[number] }

// indexPorts follows a request that has just come to a node, or left it.
func (c *Cluster) indexPorts(n *Node, changed *Request) {
	for _, port := range changed.Ports {
		nodes := c.ports[port.Number]
		nodes.Put(n.ID, slices.ContainsFunc(n.Usage.withPorts, func(r *Request) bool {
			_, found := r.findPort(port.Number)
			return found
		}))
		if c.ports[port.Number] = nodes; len(nodes) == 0 {
			delete(c.ports, port.Number)
		}
	}
}
