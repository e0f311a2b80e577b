package cluster

import (
	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// Nominate promises room on the named node to a pending pod. Pods of the given
// or a lower priority must leave that room free.
func (c *Cluster) Nominate(obj *v1.Pod, node string, priority int32) *Pod {
	n := c.slot(node)
	p := &Pod{
		Object:   obj,
		Node:     n,
		Request:  nomineeRequest(RequestOf(obj), obj, n, nil),
		Cohort:   newCohort(obj, TermsOf(obj)),
		Priority: priority,
	}
	n.Nominees = append(n.Nominees, p)
	c.nominees++
	c.record(Change{Kind: NomineesChanged, Node: n.ID})
	return p
}

// nomineeRequest counts the cards that HAMi's scheduler writes on a pod before it binds it.
func nomineeRequest(r *Request, obj *v1.Pod, n *Node, earlier *Request) *Request {
	if obj.Annotations[hami.NodeAnnotation] != n.Name {
		return r
	}
	// A pod that is on no node must not be able to close one.
	if held := r.annotated(obj, earlier); !held.Cards.Unknown {
		return held
	}
	return r
}

// Withdraw undoes Nominate.
func (c *Cluster) Withdraw(p *Pod) {
	n := p.Node
	n.Nominees = without(n.Nominees, p)
	c.nominees--
	c.record(Change{Kind: NomineesChanged, Node: n.ID, Frees: true})
	c.releaseIfUnused(n)
}

// HasNominees reports whether room is promised on a node. In most clusters it need not look at the node.
func (c *Cluster) HasNominees(id NodeID) bool { return c.nominees > 0 && len(c.nodes[id].Nominees) > 0 }

// SetAside hides a nominee, or shows it again. While its own place is decided, a
// pod must not stand in its own way.
func (c *Cluster) SetAside(p *Pod, aside bool) {
	p.setAside = aside
	c.record(Change{Kind: NomineesChanged, Node: p.Node.ID})
}

// IsAside reports whether a nominee is hidden.
func (p *Pod) IsAside() bool { return p.setAside }

// Describes reports whether a newer object changes nothing for other pods.
func (p *Pod) Describes(obj *v1.Pod) bool {
	return p.Cohort.describes(obj, p.Cohort.Terms) && nomineeRequest(requestLike(obj, p), obj, p.Node, p.Request) == p.Request
}

// Outranks reports whether the nominee p keeps its room against another pod.
func (p *Pod) Outranks(priority int32) bool {
	return !p.setAside && (p.Priority >= priority || p.Priority >= p.Node.lowestHeeded(priority))
}

// lowestHeeded returns the lowest priority of the promises that a pod must heed.
// A promise may hold above its pod's own priority, while that pod yields to lesser
// promises. Whoever heeds it heeds those too, or would take the room it counts on.
func (n *Node) lowestHeeded(priority int32) int32 {
	for {
		lowest := priority
		for _, p := range n.Nominees {
			if p.Priority >= priority && !p.setAside {
				lowest = min(lowest, corev1helpers.PodPriority(p.Object))
			}
		}
		if lowest == priority {
			return lowest
		}
		priority = lowest
	}
}

// InfoAgainst returns Info with the nominees that outrank a priority counted as placed.
func (n *Node) InfoAgainst(priority int32) fwk.NodeInfo {
	info := n.Info
	for _, p := range n.Nominees {
		if p.Outranks(priority) {
			if info == n.Info {
				info = info.SnapshotConcrete()
			}
			info.AddPodInfo(p)
		}
	}
	return info
}
