// Package cluster is the scheduler's picture of the cluster: its nodes, the
// pods that hold room on them, and a log of what changed.
//
// It has one writer and no locks. Whatever is derived from it, such as a
// class's ranking, keeps a cursor into the log and catches up when it is next
// used, so a change costs the same however many rankings there are.
package cluster

import (
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// Cluster holds the nodes and the pods on them.
type Cluster struct {
	// GPULockOff takes all shared GPUs out of use. It must be set before the first node.
	GPULockOff bool

	nodes   []*Node // by ID, never nil
	byName  map[string]*Node
	freeIDs []NodeID
	size    int
	outside nodeset.List
	version uint32

	// nominated are the nodes that have nominees.
	nominated []*Node

	labelKeys    map[string]int // nodes by the keys of their labels
	keyChanges   KeyChanges
	labelVersion int
	// relabelled has the node of each of the latest versions.
	relabelled [64]*Node
	// resourceNames counts the nodes by the names in their allocatable.
	resourceNames map[v1.ResourceName]int

	labelGroups labelGroups
	kinds       nodeset.Partition[string]
	ports       map[int32]nodeset.List
	withCards   nodeset.Set
	withForeign nodeset.Set
	withGPUs    nodeset.List
	images      map[string]*Image
	topologies  map[string]*Topology
	namespaces  map[string]labels.Set
	claims      map[string]int // placed pods by the claim that they mount
	// largestCards counts the nodes that share GPUs by the memory of their largest card.
	largestCards map[int64]int
	// cardSizes counts them by each size that their cards have.
	cardSizes      map[cards.Size]int
	cardSizesAdded int

	log changeLog
	// whatIf is set between BeginWhatIf and EndWhatIf.
	whatIf *whatIf
}

// New returns an empty cluster.
func New() *Cluster {
	return &Cluster{
		labelKeys:    map[string]int{},
		byName:       map[string]*Node{},
		labelGroups:  newLabelGroups(),
		ports:        map[int32]nodeset.List{},
		images:       map[string]*Image{},
		topologies:   map[string]*Topology{},
		namespaces:   map[string]labels.Set{},
		claims:       map[string]int{},
		largestCards: map[int64]int{},
		cardSizes:    map[cards.Size]int{},

		resourceNames: map[v1.ResourceName]int{},
	}
}

// Size is the number of nodes that exist.
func (c *Cluster) Size() int { return c.size }

// NodeVersion rises with each change to a node's object that filters or scores could notice.
func (c *Cluster) NodeVersion() uint32 { return c.version }

// Sharded reports whether any node belongs to another shard.
func (c *Cluster) Sharded() bool { return len(c.outside) > 0 }

// Outside returns the nodes of other shards.
func (c *Cluster) Outside() nodeset.List { return c.outside }

// Existing returns the nodes that exist.
func (c *Cluster) Existing() nodeset.Set { return c.kinds.All() }

// Slots returns the Node of every ID. Those of missing or deleted nodes are among them.
func (c *Cluster) Slots() []*Node { return c.nodes }

// Nodes yields the nodes that exist.
func (c *Cluster) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, n := range c.nodes {
			if n.Exists() && !yield(n) {
				return
			}
		}
	}
}

// Node returns the named node, or nil if it does not exist.
func (c *Cluster) Node(name string) *Node {
	if n := c.byName[name]; n != nil && n.Exists() {
		return n
	}
	return nil
}

// ResourceNames returns, in no order, the resources that any node lists, whichever shard has it.
func (c *Cluster) ResourceNames() []v1.ResourceName {
	return slices.Collect(maps.Keys(c.resourceNames))
}

// HasResource reports whether any node lists a resource.
func (c *Cluster) HasResource(name v1.ResourceName) bool { return c.resourceNames[name] > 0 }

func (c *Cluster) countResourceNames(node *v1.Node, delta int) {
	if node != nil {
		for name := range node.Status.Allocatable {
			count(c.resourceNames, name, delta)
		}
	}
}

// IsPVCUsedByPods reports whether a placed pod mounts the claim "namespace/name".
func (c *Cluster) IsPVCUsedByPods(key string) bool { return c.claims[key] > 0 }

// Namespace returns a namespace's labels, and whether it exists.
func (c *Cluster) Namespace(name string) (labels.Set, bool) {
	set, ok := c.namespaces[name]
	return set, ok
}

// SetNamespace records a namespace's labels, and reports whether they have changed.
func (c *Cluster) SetNamespace(name string, set labels.Set) bool {
	if old, ok := c.namespaces[name]; ok && maps.Equal(old, set) {
		return false
	}
	c.namespaces[name] = set
	c.record(Change{Kind: NamespaceChanged})
	return true
}

// DeleteNamespace forgets a namespace.
func (c *Cluster) DeleteNamespace(name string) {
	delete(c.namespaces, name)
	c.record(Change{Kind: NamespaceChanged})
}

// count adds delta to an entry, and drops the entry at zero.
func count[K comparable](m map[K]int, key K, delta int) {
	if n := m[key] + delta; n != 0 {
		m[key] = n
	} else {
		delete(m, key)
	}
}
