package cluster

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// Claimant is the unit that asks for room. Its dynamic type must be comparable,
// and two that are equal must give the same answers.
type Claimant interface {
	// Heeds appends the nominees of a node for which the unit has to leave room.
	Heeds(nominees []*Pod, n *Node) []*Pod
}

// Nominate notes that room on the named node is reserved for a pod. It takes no
// room by itself: each Claimant says whether it has to leave it free.
func (c *Cluster) Nominate(obj *v1.Pod, node string) *Pod {
	n := c.slot(node)
	p := &Pod{
		Object:     obj,
		Node:       n,
		Request:    nomineeRequest(RequestOf(obj), obj, n, nil),
		LabelGroup: newLabelGroup(obj, TermsOf(obj)),
	}
	if len(n.Nominees) == 0 {
		c.nominated = append(c.nominated, n)
	}
	n.Nominees = append(n.Nominees, p)
	c.record(Change{Kind: NomineesChanged, Node: n.ID})
	return p
}

// nomineeRequest counts the cards that HAMi's scheduler writes on a pod before it binds it.
func nomineeRequest(r *Request, obj *v1.Pod, n *Node, earlier *Request) *Request {
	if obj.Annotations[hami.NodeAnnotation] != n.Name {
		return r
	}
	if held := r.annotated(obj, n, earlier); held.Cards.Unlisted == nil {
		return held
	}
	return r
}

// Withdraw undoes Nominate.
func (c *Cluster) Withdraw(p *Pod) {
	n := p.Node
	n.Nominees = without(n.Nominees, p)
	if len(n.Nominees) == 0 {
		c.nominated = without(c.nominated, n)
	}
	c.record(Change{Kind: NomineesChanged, Node: n.ID, Frees: true})
	c.releaseIfUnused(n)
}

// Nominated returns the nodes that have nominees. Some may not exist.
func (c *Cluster) Nominated() []*Node { return c.nominated }

// Describes reports whether a nominee's newer object still has the same labels and request.
func (p *Pod) Describes(obj *v1.Pod) bool {
	return p.LabelGroup.describes(obj, p.LabelGroup.Terms) && nomineeRequest(requestLike(obj, p), obj, p.Node, p.Request) == p.Request
}

// InfoAgainst returns Info with the nominees that a claimant heeds counted as placed.
func (n *Node) InfoAgainst(claimant Claimant) fwk.NodeInfo {
	if len(n.Nominees) == 0 {
		return n.Info
	}
	info := n.Info.SnapshotConcrete()
	for _, p := range claimant.Heeds(nil, n) {
		info.AddPodInfo(p)
	}
	return info
}
