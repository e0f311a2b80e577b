package oracle

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// A record is the oracle's own account of nodes and pods. It keeps no sums:
// what upstream's plugins read of a node is built anew from the objects
// whenever one of them has changed.
type record struct {
	nodes []*v1.Node
	pods  []*podRecord // those that have not finished, oldest first
	byUID map[types.UID]*podRecord

	infos map[string]*framework.NodeInfo // lacks the nodes that have changed
	list  []fwk.NodeInfo
}

// A podRecord is a pod and what has been decided about it.
type podRecord struct {
	*v1.Pod // as last applied

	node      string             // where it is bound or placed
	info      *framework.PodInfo // the pod on that node
	nominated string
	reason    string         // of the last wait reported
	victim    bool           // of some preemption
	reserved  fwk.CycleState // set from placement to confirmation
	absent    bool           // deleted, finished, or thought away for a moment
}

func (p *podRecord) priority() int32   { return corev1helpers.PodPriority(p.Pod) }
func (p *podRecord) ours() bool        { return p.Spec.SchedulerName == v1alpha1.DefaultSchedulerName }
func (p *podRecord) unconfirmed() bool { return p.node != "" && p.Spec.NodeName == "" }
func (p *podRecord) bound() bool       { return p.Spec.NodeName != "" }
func (p *podRecord) pending() bool     { return p.node == "" }
func (p *podRecord) String() string    { return p.Namespace + "/" + p.Name }

// due reports whether the scheduler owes the pod a place.
func (p *podRecord) due() bool {
	return p.ours() && p.pending() && !p.absent && p.DeletionTimestamp == nil && len(p.Spec.SchedulingGates) == 0
}

func newRecord() *record {
	return &record{byUID: map[types.UID]*podRecord{}, infos: map[string]*framework.NodeInfo{}}
}

func (r *record) node(name string) *v1.Node {
	if i := slices.IndexFunc(r.nodes, func(n *v1.Node) bool { return n.Name == name }); i >= 0 {
		return r.nodes[i]
	}
	return nil
}

func (r *record) setNode(node *v1.Node) {
	r.deleteNode(node.Name)
	r.nodes = append(r.nodes, node)
}

// deleteNode keeps the node's pods, which count again if it comes back.
func (r *record) deleteNode(name string) {
	r.nodes = slices.DeleteFunc(r.nodes, func(n *v1.Node) bool { return n.Name == name })
	clear(r.infos) // every node's image states depend on all nodes
	r.list = nil
}

func (r *record) setPod(pod *v1.Pod) {
	p, known := r.byUID[pod.UID]
	if !known {
		p = &podRecord{}
		r.byUID[pod.UID] = p
		r.pods = append(r.pods, p)
	}
	p.Pod = pod
	if !known || !p.ours() {
		p.nominated = pod.Status.NominatedNodeName
	}
	if p.bound() {
		p.reserved = nil
		r.place(p, pod.Spec.NodeName)
	} else {
		r.place(p, p.node)
	}
}

func (r *record) deletePod(p *podRecord) {
	r.setAbsent(p, true)
	delete(r.byUID, p.UID)
	r.pods = slices.DeleteFunc(r.pods, func(other *podRecord) bool { return other == p })
}

// place puts the pod on a node, or on none.
func (r *record) place(p *podRecord, node string) {
	r.changed(p.node)
	r.changed(node)
	placed := *p.Pod
	placed.Spec.NodeName = node
	p.node = node
	p.info, _ = framework.NewPodInfo(&placed) // upstream too carries on with the terms that parse
	if node != "" {
		p.nominated = ""
	}
}

func (r *record) setAbsent(p *podRecord, absent bool) {
	p.absent = absent
	r.changed(p.node)
}

func (r *record) changed(node string) {
	if node != "" {
		delete(r.infos, node)
		r.list = nil
	}
}

func (r *record) podsWhere(keep func(*podRecord) bool) []*podRecord {
	var pods []*podRecord
	for _, p := range r.pods {
		if keep(p) {
			pods = append(pods, p)
		}
	}
	return pods
}

// List returns every node as upstream's plugins read it.
func (r *record) List() ([]fwk.NodeInfo, error) { return r.nodeInfos(), nil }

func (r *record) nodeInfos() []fwk.NodeInfo {
	if r.list == nil {
		for _, node := range r.nodes {
			if r.infos[node.Name] == nil {
				r.infos[node.Name] = r.build(node)
			}
			r.list = append(r.list, r.infos[node.Name])
		}
	}
	return r.list
}

func (r *record) build(node *v1.Node) *framework.NodeInfo {
	info := framework.NewNodeInfo()
	info.SetNode(node)
	for _, p := range r.pods {
		if p.node == node.Name && !p.absent {
			info.AddPodInfo(p.info)
		}
	}
	for _, image := range node.Status.Images {
		for _, name := range image.Names {
			info.ImageStates[name] = &fwk.ImageStateSummary{Size: image.SizeBytes, NumNodes: r.holders(name)}
		}
	}
	return info
}

func (r *record) holders(name string) (count int) {
	for _, node := range r.nodes {
		if slices.ContainsFunc(node.Status.Images, func(i v1.ContainerImage) bool { return slices.Contains(i.Names, name) }) {
			count++
		}
	}
	return count
}

func (r *record) Get(name string) (fwk.NodeInfo, error) {
	r.nodeInfos()
	if info := r.infos[name]; info != nil {
		return info, nil
	}
	return nil, fmt.Errorf("no node %q", name)
}

func (r *record) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) {
	return r.having(fwk.NodeInfo.GetPodsWithAffinity), nil
}

func (r *record) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return r.having(fwk.NodeInfo.GetPodsWithRequiredAntiAffinity), nil
}

func (r *record) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return r.having(fwk.NodeInfo.GetPodsWithRequiredNonHostScopedAntiAffinity), nil
}

func (r *record) having(pods func(fwk.NodeInfo) []fwk.PodInfo) []fwk.NodeInfo {
	return slices.DeleteFunc(slices.Clone(r.nodeInfos()), func(n fwk.NodeInfo) bool { return len(pods(n)) == 0 })
}

func (r *record) IsPVCUsedByPods(key string) bool {
	return slices.ContainsFunc(r.nodeInfos(), func(n fwk.NodeInfo) bool { return n.GetPVCRefCounts()[key] > 0 })
}

func (r *record) NominatedPodsForNode(node string) []fwk.PodInfo {
	var nominees []fwk.PodInfo
	for _, p := range r.pods {
		if p.nominated == node && p.DeletionTimestamp == nil {
			nominees = append(nominees, p.info)
		}
	}
	return nominees
}

// nominatedNodes returns the nodes that some pod is nominated to.
func (r *record) nominatedNodes() sets.Set[string] {
	nodes := sets.New[string]()
	for _, p := range r.pods {
		if p.nominated != "" {
			nodes.Insert(p.nominated)
		}
	}
	return nodes
}
