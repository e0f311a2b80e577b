package cluster

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// NodeID is a small number that indexes arrays. It is used again once its node
// and that node's pods are gone.
type NodeID = nodeset.ID

// Node is a node name and what is placed under it. Watches are not ordered, so
// pods may arrive before their node and outlive it.
type Node struct {
	// Object is nil while the node does not exist. It offers no device that Stencil cannot assign.
	Object *v1.Node
	ID     NodeID
	// Version changes with whatever filters and scores read in Object.
	Version uint32
	// Outside is set for a node of another shard. Its pods count, but it takes none of ours.
	Outside bool
	// Nominees are pending pods to which room here is promised. They are not in Usage.
	Nominees []*Pod
	Usage    Usage

	Name string
	Pods []*Pod
	// Info is the same node in upstream's bookkeeping, for upstream's plugins.
	Info *framework.NodeInfo

	images []*Image
	// suspectLock is the value that the GPU lock had when a pod timed out on it. While it has that value, it counts as stuck.
	suspectLock string
	// cardsLost is what registration says of Object.
	cardsLost    bool
	registration hami.Registration
}

// Exists reports whether the API server has a node of this name.
func (n *Node) Exists() bool { return n.Object != nil }

// InService reports whether a node that exists is for ordinary work. Kubernetes' own taints tell of one that is cordoned, unwell or for the control plane.
func (n *Node) InService() bool {
	return !n.Object.Spec.Unschedulable && !slices.ContainsFunc(n.Object.Spec.Taints, func(t v1.Taint) bool {
		reserved := t.Key == "node-role.kubernetes.io/control-plane" || t.Key == "node-role.kubernetes.io/master" || t.Key == "CriticalAddonsOnly"
		return t.Effect != v1.TaintEffectPreferNoSchedule && (reserved || strings.HasPrefix(t.Key, "node.kubernetes.io/"))
	})
}

// SetNode adds or updates a node.
func (c *Cluster) SetNode(obj *v1.Node) *Node {
	n := c.slot(obj.Name)
	obj, n.Usage.foreign = hami.WithoutForeign(obj)
	c.withForeign.Put(n.ID, n.Usage.foreign != nil)
	wereLost := n.cardsLost
	n.cardsLost = n.registration.Observe(obj)
	if n.Exists() && n.cardsLost == wereLost && sameForScheduling(n.Object, obj) {
		n.Object = obj
		n.Info.SetNode(obj)
	} else {
		if !n.Exists() {
			c.size++
		}
		c.replaceObject(n, obj)
		n.Info.SetNode(obj)
		n.Usage.setAllocatable(n.Info.Allocatable, n.Pods)
		c.indexGPUs(n)
	}
	c.reviewLock(n)
	return n
}

// SetOutside takes a node that exists out of the shard, or puts it back.
func (c *Cluster) SetOutside(n *Node, outside bool) {
	if n.Outside == outside {
		return
	}
	n.Outside = outside
	c.outside.Put(n.ID, outside)
	c.record(Change{Kind: AccessChanged, Node: n.ID, Frees: true})
}

// DeleteNode removes a node. Its pods stay until they are removed themselves.
func (c *Cluster) DeleteNode(name string) {
	n := c.Node(name)
	if n == nil {
		return
	}
	c.size--
	c.SetOutside(n, false)
	c.withForeign.Put(n.ID, false)
	n.cardsLost, n.registration = false, hami.Registration{}
	c.replaceObject(n, nil)
	n.Info.RemoveNode()
	c.indexGPUs(n)
	c.releaseIfUnused(n)
}

func (c *Cluster) replaceObject(n *Node, obj *v1.Node) {
	for _, p := range n.Pods {
		c.countClaims(p, -1)
		c.record(Change{Kind: PodRemoved, Node: n.ID, LabelGroup: p.LabelGroup})
	}
	c.version++
	old := n.Object
	n.Object, n.Version = obj, c.version
	c.countResourceNames(old, -1)
	c.countResourceNames(obj, 1)
	c.indexKind(n)
	c.indexImages(n)
	c.readCards(n)
	c.relabel(n, old)
	c.record(Change{Kind: NodeChanged, Node: n.ID, Frees: true})
	for _, p := range n.Pods {
		c.countClaims(p, 1)
		c.record(Change{Kind: PodAdded, Node: n.ID, LabelGroup: p.LabelGroup})
	}
}

// slot returns the Node for a name, making one if need be.
func (c *Cluster) slot(name string) *Node {
	if n := c.byName[name]; n != nil {
		return n
	}
	n := &Node{Name: name, ID: NodeID(len(c.nodes)), Info: framework.NewNodeInfo()}
	if last := len(c.freeIDs) - 1; last >= 0 {
		n.ID, c.freeIDs = c.freeIDs[last], c.freeIDs[:last]
		c.nodes[n.ID] = n
	} else {
		c.nodes = append(c.nodes, n)
	}
	c.byName[name] = n
	return n
}

// releaseIfUnused frees the ID of a missing node that nothing refers to, except during a what-if, which may yet restore its pods.
func (c *Cluster) releaseIfUnused(n *Node) {
	if c.whatIf == nil && !n.Exists() && len(n.Pods) == 0 && len(n.Nominees) == 0 {
		delete(c.byName, n.Name)
		c.freeIDs = append(c.freeIDs, n.ID)
	}
}

// sameForScheduling ignores heartbeats and most annotations, so that they cost the rankings nothing.
func sameForScheduling(a, b *v1.Node) bool {
	return a.Spec.Unschedulable == b.Spec.Unschedulable &&
		maps.Equal(a.Labels, b.Labels) &&
		cards.SameLayout(a, b) &&
		resources.Same(a.Status.Allocatable, b.Status.Allocatable) &&
		slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures) &&
		slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, func(x, y v1.Taint) bool {
			return x.Key == y.Key && x.Value == y.Value && x.Effect == y.Effect
		}) &&
		slices.EqualFunc(a.Status.Images, b.Status.Images, func(x, y v1.ContainerImage) bool {
			return x.SizeBytes == y.SizeBytes && slices.Equal(x.Names, y.Names)
		})
}
