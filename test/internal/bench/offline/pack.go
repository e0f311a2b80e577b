package offline

import (
	"context"

	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

// Pack is Stencil as a density.Policy: it gets a pod only when it has decided about the one before.
func Pack(ctx context.Context, nodes []trace.Node, pods []trace.Pod) (int64, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w := synthetic.Generate(synthetic.Spec{Trace: &synthetic.Trace{Nodes: nodes, Pods: pods, Form: trace.Shared}})
	s := &simulated{work: w, outcome: newOutcome(w)}
	if err := s.load(ctx); err != nil {
		return 0, err
	}
	for i := range w.Pending {
		if _, err := s.place(w.Pending[i : i+1]); err != nil {
			return 0, err
		}
	}
	verdict, err := w.CheckTrace(s.outcome)
	return verdict.GPUs.Allocated, err
}
