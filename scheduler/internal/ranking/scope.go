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

// Scope narrows the candidates to the nodes with one value of a label. Spread
// and affinity still count the whole cluster. A nil Scope narrows nothing.
type Scope struct {
	Key, Value string
}

// Has reports whether a node that exists is a candidate.
func (s *Scope) Has(n *cluster.Node) bool {
	if s == nil {
		return true
	}
	value, ok := n.Object.Labels[s.Key]
	return ok && value == s.Value
}

func (s *Scope) equal(o *Scope) bool { return s == o || s != nil && o != nil && *s == *o }
