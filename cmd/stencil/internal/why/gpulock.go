package why

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// lockCause names the nodes that refuse the pod for nothing but their lock.
func (t *trial) lockCause(fit verdict.Fit) (cause, bool) {
	var nodes []string
	for _, n := range fit.Nodes {
		if t.stalled[n.Object.Name] && len(n.Cards) > 0 && len(obstaclesOn(fit.Pod, n)) == 1 {
			nodes = append(nodes, n.Object.Name)
		}
	}
	return cause{
		v1alpha1.ReasonGPULockStalled,
		fmt.Sprintf("the GPU lock has been held for over %s on %s", t.Config.Scheduler.GPULockTimeout.Duration, term.List(nodes, 3)),
		"The node's event of that name says who holds it, and what to do.",
	}, len(nodes) > 0
}
