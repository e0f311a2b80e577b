package preempt

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// What a node answers if preemption is not even tried there.
var (
	NotHelpful = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "Preemption is not helpful for scheduling")
	NoVictims  = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "No preemption victims found for incoming pod")
)

// NodeTrial is a Trial of one pod on one node.
type NodeTrial interface {
	Trial
	Refusal() *fwk.Status
}

// Search looks for the node where one pod does the least harm.
type Search struct {
	Cluster  *cluster.Cluster
	Args     *config.DefaultPreemptionArgs
	Priority int32
	// Start is the node ID at which to begin. It spreads the harm in a cluster
	// too large to search whole.
	Start int
	Try   func(*cluster.Node) NodeTrial
	// Refused is told why each node that was tried will not do.
	Refused func(*fwk.Status)
}

// Plan is a node and the pods that must leave it.
type Plan struct {
	Node    *cluster.Node
	Victims []*cluster.Pod

	cost Cost
}

// Find returns the best plan among as many nodes as kube-scheduler compares, or nil.
func (c *Chooser) Find(s Search) *Plan {
	wanted := max(int(s.Args.MinCandidateNodesAbsolute), s.Cluster.Size()*int(s.Args.MinCandidateNodesPercentage)/100)
	var (
		best  *Plan
		lower []*cluster.Pod
	)
	nodes := s.Cluster.Slots()
	for i := range nodes {
		n := nodes[(s.Start+i)%len(nodes)]
		if !n.Exists() {
			continue
		}
		trial := s.Try(n)
		if trial.Refusal().Code() != fwk.Unschedulable {
			s.Refused(NotHelpful)
			continue
		}
		if lower = appendLower(lower[:0], n, s.Priority); len(lower) == 0 {
			s.Refused(NoVictims)
			continue
		}
		victims, cost, ok := c.Choose(trial, lower)
		if !ok {
			s.Refused(trial.Refusal())
			continue
		}
		if best == nil || cost.Less(best.cost) {
			best = &Plan{Node: n, Victims: slices.Clone(victims), cost: cost}
		}
		if wanted--; wanted <= 0 && best.cost.overdrafts == 0 {
			break
		}
	}
	return best
}

func appendLower(pods []*cluster.Pod, n *cluster.Node, priority int32) []*cluster.Pod {
	for _, p := range n.Pods {
		if p.Priority < priority {
			pods = append(pods, p)
		}
	}
	return pods
}
