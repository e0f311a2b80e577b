package ranking

import (
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

var (
	outOfScope       = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were outside the gang's topology domain")
	outsideShard     = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) belong to another shard")
	onlyOutsideShard = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) would fit but belong to another shard")
)

// View is how two units of one class can differ: in the nodes that they may use, and the reservations that they heed.
type View struct {
	Scope    Scope
	Claimant cluster.Claimant
}

// Scope narrows the candidates to the nodes with one value of a label. Spread
// and affinity still count the whole cluster. The zero Scope narrows nothing.
type Scope struct {
	Key, Value string
}

// Has reports whether a node that exists is a candidate.
func (s Scope) Has(n *cluster.Node) bool {
	if s.Key == "" {
		return true
	}
	value, ok := n.Object.Labels[s.Key]
	return ok && value == s.Value
}

// setView changes the view, and regroups the nodes that this affects.
func (r *Ranking) setView(view View) {
	old := r.view
	r.view = view
	switch {
	case old.Scope == view.Scope:
	case old.Scope.Key == "" || view.Scope.Key == "":
		r.startOver()
		return
	default:
		r.regroupEach(r.cluster.NodesWith(old.Scope.Key, old.Scope.Value))
		r.regroupEach(r.cluster.NodesWith(view.Scope.Key, view.Scope.Value))
	}
	if nominated := r.cluster.Nominated(); len(nominated) > 0 && old.Claimant != view.Claimant {
		for _, n := range nominated {
			r.regroup(n)
		}
	}
}
