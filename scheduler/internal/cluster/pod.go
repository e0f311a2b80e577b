package cluster

import (
	"math"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// Pod is a pod that holds room on a node, or to which room is promised.
type Pod struct {
	// Object has no node name until the pod is seen bound.
	Object     *v1.Pod
	Node       *Node
	Request    *Request
	LabelGroup *LabelGroup
	Priority   int32
	// Ref is for whoever has placed the pod, to find its own record by.
	Ref int32
	// Started is in Unix nanoseconds. For a pod that has not started, it is later than any other's.
	Started int64

	inLabelGroup int
	deviceGPUs   int64
}

// Place counts a pod on the named node.
func (c *Cluster) Place(obj *v1.Pod, node string) *Pod {
	return c.PlaceOn(obj, c.slot(node), nil, TermsOf(obj), nil)
}

// PlaceOn is Place for a caller that already has the node and the pod's terms. The
// request and the guess at its label group save work too, and may be nil.
func (c *Cluster) PlaceOn(obj *v1.Pod, n *Node, request *Request, terms *Terms, guess *LabelGroup) *Pod {
	p := &Pod{Node: n, Request: request, LabelGroup: guess, Priority: corev1helpers.PodPriority(obj)}
	p.setObject(obj)
	c.attach(p, terms)
	return p
}

// Update takes a newer object for a placed pod.
func (c *Cluster) Update(p *Pod, obj *v1.Pod) {
	request, terms := requestLike(obj, p), p.LabelGroup.Terms
	switch {
	case request.GPUs == nil:
	case obj.Spec.NodeName == "": // Its cards are not in its annotations until it is bound.
		request = request.holdingLike(p.Request.Cards, p.Request)
	default:
		obj = hami.WithFirstCards(p.Object, obj)
		request = request.annotated(obj, p.Node, p.Request)
	}
	if request == p.Request && p.LabelGroup.describes(obj, terms) {
		p.setObject(obj)
		return
	}
	c.detach(p, request != p.Request)
	p.setObject(obj)
	p.Request = request
	c.attach(p, terms)
}

func (p *Pod) setObject(obj *v1.Pod) {
	p.Object, p.Started = obj, math.MaxInt64
	if started := obj.Status.StartTime; started != nil {
		p.Started = started.UnixNano()
	}
}

// Remove frees a placed pod's room.
func (c *Cluster) Remove(p *Pod) {
	c.detach(p, true)
	c.releaseIfUnused(p.Node)
}

// Restore undoes a Remove within a what-if.
func (c *Cluster) Restore(p *Pod) { c.attach(p, p.LabelGroup.Terms) }

func (c *Cluster) attach(p *Pod, terms *Terms) {
	n := p.Node
	c.labelGroups.join(p, terms)
	if sibling := p.LabelGroup.Pods[0]; p.Request == nil && sibling != p {
		p.Request = requestLike(p.Object, sibling).annotated(p.Object, n, nil)
	} else if p.Request == nil {
		p.Request = RequestOf(p.Object).annotated(p.Object, n, nil)
	}
	n.Pods = append(n.Pods, p)
	n.Usage.Add(p.Request)
	n.Usage.deviceGPUs.Requested += p.deviceGPUs
	c.indexPorts(n, p.Request)
	n.Info.AddPodInfo(p)
	c.countClaims(p, 1)
	c.record(Change{Kind: PodAdded, Node: n.ID, LabelGroup: p.LabelGroup})
}

func (c *Cluster) detach(p *Pod, frees bool) {
	n := p.Node
	c.labelGroups.leave(p)
	n.Pods = without(n.Pods, p)
	n.Usage.Remove(p.Request)
	n.Usage.deviceGPUs.Requested -= p.deviceGPUs
	c.indexPorts(n, p.Request)
	// This fails only for a pod that attach did not add.
	_ = n.Info.RemovePod(klog.Background(), p.Object)
	c.countClaims(p, -1)
	c.record(Change{Kind: PodRemoved, Node: n.ID, LabelGroup: p.LabelGroup, Frees: frees})
}

// countClaims leaves out the pods of a node that is gone, as kube-scheduler does.
func (c *Cluster) countClaims(p *Pod, delta int) {
	if !p.Node.Exists() {
		return
	}
	for key := range framework.PodPVCKeys(p.Object) {
		count(c.claims, key, delta)
	}
}

var _ fwk.PodInfo = (*Pod)(nil)

// GetPod implements fwk.PodInfo.
func (p *Pod) GetPod() *v1.Pod { return p.Object }

// CalculateResource implements fwk.PodInfo.
func (p *Pod) CalculateResource() fwk.PodResource { return p.Request.upstream }

// GetRequiredAffinityTerms implements fwk.PodInfo.
func (p *Pod) GetRequiredAffinityTerms() []fwk.AffinityTerm { return p.LabelGroup.Terms.Affinity }

// GetRequiredAntiAffinityTerms implements fwk.PodInfo.
func (p *Pod) GetRequiredAntiAffinityTerms() []fwk.AffinityTerm {
	return p.LabelGroup.Terms.AntiAffinity
}

// GetPreferredAffinityTerms implements fwk.PodInfo.
func (p *Pod) GetPreferredAffinityTerms() []fwk.WeightedAffinityTerm {
	return p.LabelGroup.Terms.PreferredAffinity
}

// GetPreferredAntiAffinityTerms implements fwk.PodInfo.
func (p *Pod) GetPreferredAntiAffinityTerms() []fwk.WeightedAffinityTerm {
	return p.LabelGroup.Terms.PreferredAntiAffinity
}
