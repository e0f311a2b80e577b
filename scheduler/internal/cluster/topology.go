package cluster

import v1 "k8s.io/api/core/v1"

// DomainID is a small number that stands for one value of a node label. It is used again
// once no node has that value.
type DomainID int32

const (
	// NoDomain is the domain of a node that lacks the label.
	NoDomain DomainID = -1
	// EmptyDomain is always the domain of the empty value.
	EmptyDomain DomainID = 0
)

// Topology divides the nodes into domains by the value of one label.
type Topology struct {
	Key string

	domainOf []DomainID // by node
	domains  []domain
	byValue  map[string]DomainID
	freeIDs  []DomainID
}

type domain struct {
	value string
	nodes []NodeID
}

// Topology returns the index for a label key. KeyChanges says when it may be out of date.
//
// A pod can name any string as a key, so only the keys that some node has are
// indexed. That leaves the number of indexes to the administrator.
func (c *Cluster) Topology(key string) *Topology {
	if t := c.topologies[key]; t != nil {
		return t
	}
	t := &Topology{Key: key, domains: make([]domain, 1), byValue: map[string]DomainID{"": EmptyDomain}}
	if c.HasLabelKey(key) {
		for _, n := range c.nodes {
			t.locate(n)
		}
		c.topologies[key] = t
	}
	return t
}

// NodesWith returns the nodes that have a label, valid until a node changes.
func (c *Cluster) NodesWith(key, value string) []NodeID {
	t := c.Topology(key)
	if d, ok := t.byValue[value]; ok {
		return t.Nodes(d)
	}
	return nil
}

// HasLabelKey reports whether any node has a label with the key.
func (c *Cluster) HasLabelKey(key string) bool { return c.labelKeys[key] > 0 }

// KeyChanges counts the changes to the set of the nodes' label keys.
type KeyChanges struct {
	// Added outdates the Topology of a key that no node had, and Unindexed that of a key that one had.
	Added, Unindexed int
}

// KeyChanges returns the counts so far.
func (c *Cluster) KeyChanges() KeyChanges { return c.keyChanges }

// relabel moves a node, whose object has replaced old, to its new domains. Either object may be nil.
func (c *Cluster) relabel(n *Node, old *v1.Node) {
	for _, t := range c.topologies {
		t.locate(n)
	}
	if n.Exists() {
		for key := range n.Object.Labels {
			if !c.HasLabelKey(key) {
				c.keyChanges.Added++
			}
			c.labelKeys[key]++
		}
		// Default spreading needs these two, so the first pod need not wait for them to be indexed.
		c.Topology(v1.LabelHostname)
		c.Topology(v1.LabelTopologyZone)
	}
	if old != nil {
		for key := range old.Labels {
			count(c.labelKeys, key, -1)
			if !c.HasLabelKey(key) && c.topologies[key] != nil {
				delete(c.topologies, key)
				c.keyChanges.Unindexed++
			}
		}
	}
}

// Of returns a node's domain.
func (t *Topology) Of(id NodeID) DomainID {
	if int(id) >= len(t.domainOf) {
		return NoDomain
	}
	return t.domainOf[id]
}

// Nodes returns the nodes of a domain.
func (t *Topology) Nodes(d DomainID) []NodeID { return t.domains[d].nodes }

// Len is above every DomainID in use.
func (t *Topology) Len() int { return len(t.domains) }

func (t *Topology) locate(n *Node) {
	for int(n.ID) >= len(t.domainOf) {
		t.domainOf = append(t.domainOf, NoDomain)
	}
	from, to := t.domainOf[n.ID], NoDomain
	if n.Exists() {
		if value, ok := n.Object.Labels[t.Key]; ok {
			to = t.domainFor(value)
		}
	}
	if from == to {
		return
	}
	t.domainOf[n.ID] = to
	if to != NoDomain {
		t.domains[to].nodes = append(t.domains[to].nodes, n.ID)
	}
	if from != NoDomain {
		t.leave(from, n.ID)
	}
}

func (t *Topology) domainFor(value string) DomainID {
	if id, ok := t.byValue[value]; ok {
		return id
	}
	id := DomainID(len(t.domains))
	if last := len(t.freeIDs) - 1; last >= 0 {
		id, t.freeIDs = t.freeIDs[last], t.freeIDs[:last]
	} else {
		t.domains = append(t.domains, domain{})
	}
	t.domains[id].value = value
	t.byValue[value] = id
	return id
}

func (t *Topology) leave(id DomainID, node NodeID) {
	d := &t.domains[id]
	d.nodes = without(d.nodes, node)
	if len(d.nodes) == 0 && id != EmptyDomain {
		delete(t.byValue, d.value)
		t.freeIDs = append(t.freeIDs, id)
	}
}
