package nodeshard

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func TestTheConditionSaysWhyAMinimumIsNotMet(t *testing.T) {
	for _, tc := range []struct {
		// Batch has all three nodes to begin with.
		batchMin, agentsMin int
		invalid             error
		want                string
	}{
		{want: "True EnoughNodes"},
		{agentsMin: 1, want: "False NodesMoving"},
		{agentsMin: 4, want: "False TooFewNodes: minNodes is 4, and only 3 node(s) match"},
		{batchMin: 2, agentsMin: 2, want: "False NodesTaken: minNodes is 2, and only 1 node(s) are left"},
		{agentsMin: 1, invalid: errors.New("spec.nodeSelector: bad"), want: "False InvalidShard: spec.nodeSelector: bad"},
	} {
		r := newRig(t, 3)
		r.edit("batch", func(s *planned) { s.asks.Min = tc.batchMin })
		r.edit("agents", func(s *planned) { s.asks.Min, s.asks.Frozen, s.invalid = tc.agentsMin, tc.invalid != nil, tc.invalid })
		r.books.takeCensus(&r.reporter.census, r.volcano.mirrors)

		c := r.statusOf(r.planner.objects["agents"], v1alpha1.NodeShardStatus{}, r.clock.Now()).Conditions[0]
		if got := fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message); !strings.HasPrefix(got, tc.want) {
			t.Errorf("got %s, want %s", got, tc.want)
		}
	}
}
