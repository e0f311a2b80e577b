package assign

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

const gpu = "nvidia.com/gpu"

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func undamped() Rules { return Rules{Now: now, Hysteresis: 3, Allowance: math.MaxInt32} }

func shardOf(name string, options ...func(*Shard)) Shard {
	s := Shard{Name: name, Max: math.MaxInt32, Selector: labels.Everything()}
	for _, option := range options {
		option(&s)
	}
	return s
}

func using(resource v1.ResourceName, low, high float64) func(*Shard) {
	return func(s *Shard) { s.Ranges = append(s.Ranges, Range{resource, low, high}) }
}
func atLeast(n int) func(*Shard)    { return func(s *Shard) { s.Min = n } }
func atMost(n int) func(*Shard)     { return func(s *Shard) { s.Max = n } }
func priority(n int32) func(*Shard) { return func(s *Shard) { s.Priority = n } }
func prefersWarm(s *Shard)          { s.PreferWarm = true }
func selects(key string) func(*Shard) {
	return func(s *Shard) { s.Selector = labels.SelectorFromSet(labels.Set{key: ""}) }
}

func batch(options ...func(*Shard)) Shard {
	return shardOf("batch", append(options, using(v1.ResourceCPU, 0, 60))...)
}

func agents(options ...func(*Shard)) Shard {
	return shardOf("agents", append(options, using(v1.ResourceCPU, 70, 100))...)
}

// nodeOf reads a trait as an owner if it starts with "@", and otherwise as a label.
func nodeOf(name string, cpuPercent int64, traits ...string) *Node {
	n := &Node{
		Name: name, Labels: labels.Set{}, Warm: slices.Contains(traits, "warm"), Closed: slices.Contains(traits, "closed"),
		Allocatable: map[v1.ResourceName]int64{v1.ResourceCPU: 100}, Requested: map[v1.ResourceName]int64{v1.ResourceCPU: cpuPercent},
	}
	for _, trait := range traits {
		if owner, ok := strings.CutPrefix(trait, "@"); ok {
			n.Owner = owner
		} else {
			n.Labels[trait] = ""
		}
	}
	if n.Labels.Has("gpu") {
		n.Allocatable[gpu] = 8
	}
	return n
}

func describe(plan Plan) string {
	var moves []string
	for _, m := range plan.Moves {
		moves = append(moves, fmt.Sprintf("%s>%s (%s)", m.Node, m.To, m.Cause))
	}
	return strings.Join(moves, ", ")
}

func TestWhoGetsWhichNode(t *testing.T) {
	for name, tc := range map[string]struct {
		shards []Shard
		nodes  []*Node
		want   string
	}{
		"each takes its range, ends included, and a node in no range stays unowned": {
			[]Shard{batch(), agents()}, []*Node{nodeOf("a", 60), nodeOf("b", 65), nodeOf("c", 70), nodeOf("d", 130)},
			"a>batch (unowned), c>agents (unowned), d>agents (unowned)",
		},
		"an owned node in no range stays": {
			[]Shard{batch(), agents()}, []*Node{nodeOf("a", 65, "@batch"), nodeOf("b", 65, "@agents")}, "",
		},
		"a node moves once it is well within the other range": {
			[]Shard{batch(), agents(priority(1))}, []*Node{nodeOf("a", 72, "@batch"), nodeOf("b", 73, "@batch"), nodeOf("c", 58, "@agents"), nodeOf("d", 0, "@agents")},
			"b>agents (utilization), d>batch (utilization)",
		},
		"a node without the resource is out of range, even for a minimum": {
			[]Shard{shardOf("gpus", using(gpu, 0, 100), atLeast(2))}, []*Node{nodeOf("a", 0), nodeOf("b", 0, "gpu")}, "b>gpus (unowned)",
		},
		"a minimum is made up by the nodes nearest to the range": {
			[]Shard{agents(atLeast(2))}, []*Node{nodeOf("a", 10), nodeOf("b", 50), nodeOf("c", 90)}, "b>agents (unowned), c>agents (unowned)",
		},
		"a minimum is made up by a closed node only if there is no other": {
			[]Shard{agents(atLeast(1)), shardOf("gpus", using(gpu, 50, 100), atLeast(1))},
			[]*Node{nodeOf("a", 50, "closed"), nodeOf("b", 0), nodeOf("c", 0, "gpu", "closed")}, "b>agents (unowned), c>gpus (unowned)",
		},
		"a node that closes gets a stand-in": {
			[]Shard{batch(), agents(atLeast(1))}, []*Node{nodeOf("a", 90, "closed", "@agents"), nodeOf("b", 0, "@batch")}, "b>agents (minimum)",
		},
		"a full shard gives up the closed node for its stand-in": {
			[]Shard{batch(), agents(atLeast(1), atMost(1))}, []*Node{nodeOf("a", 90, "closed", "@agents"), nodeOf("b", 0, "@batch")},
			"a> (maximum), b>agents (minimum)",
		},
		"no stand-in is taken from another minimum": {
			[]Shard{batch(atLeast(1)), agents(atLeast(1))}, []*Node{nodeOf("a", 90, "closed", "@agents"), nodeOf("b", 0, "@batch"), nodeOf("c", 0, "closed", "@batch")}, "",
		},
		"a stand-in is given back when the node opens": {
			[]Shard{batch(), agents(atLeast(1))}, []*Node{nodeOf("a", 90, "@agents"), nodeOf("b", 0, "@agents")}, "b>batch (utilization)",
		},
		"a closed node that no minimum needs stays": {
			[]Shard{batch(atMost(1))}, []*Node{nodeOf("a", 0, "closed", "@batch"), nodeOf("b", 0)}, "",
		},
		"warm nodes go to the shard that prefers them": {
			[]Shard{shardOf("any", atMost(1), priority(1)), shardOf("quick", atMost(1), prefersWarm)},
			[]*Node{nodeOf("a", 0, "warm"), nodeOf("b", 0), nodeOf("c", 0)}, "a>quick (unowned), b>any (unowned)",
		},
		"a minimum comes before a higher priority's wishes": {
			[]Shard{shardOf("high", priority(9)), shardOf("low", atLeast(1))}, []*Node{nodeOf("a", 0, "@high"), nodeOf("b", 0, "@high")}, "a>low (minimum)",
		},
		"a shard gives way so that both minimums are met": {
			[]Shard{shardOf("any", priority(9), atLeast(1), atMost(1)), shardOf("gpus", selects("gpu"), atLeast(1))},
			[]*Node{nodeOf("a", 0, "gpu", "@any"), nodeOf("b", 0)}, "a>gpus (minimum), b>any (unowned)",
		},
		"of two minimums that cannot both be met, the higher priority's is": {
			[]Shard{shardOf("high", priority(1), atLeast(1)), shardOf("low", atLeast(1))}, []*Node{nodeOf("a", 0, "@low")}, "a>high (minimum)",
		},
		"a minimum is not made up with what a higher priority asks for": {
			[]Shard{shardOf("gpus", selects("gpu"), priority(1)), agents(atLeast(1))},
			[]*Node{nodeOf("a", 0, "gpu"), nodeOf("b", 0)}, "a>gpus (unowned), b>agents (unowned)",
		},
		"a higher priority takes a free node before another's": {
			[]Shard{shardOf("high", priority(1), atMost(2)), shardOf("low")}, []*Node{nodeOf("a", 0, "@low"), nodeOf("b", 0, "@low"), nodeOf("c", 0)},
			"a>high (priority), c>high (unowned)",
		},
		"an equal priority takes nothing away": {
			[]Shard{shardOf("first"), shardOf("second")}, []*Node{nodeOf("a", 0, "@second")}, "",
		},
		"a full shard trades a node that has left its range": {
			[]Shard{batch(atMost(1))}, []*Node{nodeOf("a", 95, "@batch"), nodeOf("b", 0)}, "a> (utilization), b>batch (unowned)",
		},
		"two shards at their bounds swap": {
			[]Shard{batch(atLeast(1), atMost(1)), agents(atLeast(1), atMost(1))}, []*Node{nodeOf("a", 90, "@batch"), nodeOf("b", 0, "@agents")},
			"a>agents (utilization), b>batch (utilization)",
		},
		"a lowered maximum costs the node that suits least": {
			[]Shard{batch(atMost(1))}, []*Node{nodeOf("a", 90, "@batch"), nodeOf("b", 0, "@batch")}, "a> (maximum)",
		},
		"a deleted shard and a changed selector free their nodes": {
			[]Shard{shardOf("gpus", selects("gpu"))}, []*Node{nodeOf("a", 0, "@gone"), nodeOf("b", 0, "@gpus"), nodeOf("c", 0, "gpu", "@gone")},
			"a> (deleted), b> (selector), c>gpus (deleted)",
		},
		"an invalid shard keeps its nodes and takes none": {
			[]Shard{{Name: "broken", Priority: 9, Min: 5, Frozen: true}, shardOf("sound", atLeast(2))},
			[]*Node{nodeOf("a", 0, "@broken"), nodeOf("b", 0)}, "b>sound (unowned)",
		},
	} {
		if got := describe(Assign(tc.shards, tc.nodes, undamped())); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestLoadMovesWaitForTheStayAndTheAllowance(t *testing.T) {
	shards := []Shard{batch(), agents()}
	nodes := []*Node{nodeOf("a", 90, "@batch"), nodeOf("b", 90, "@batch"), nodeOf("c", 90, "@batch"), nodeOf("d", 90)}
	nodes[0].Since = now.Add(-time.Second)
	rules := Rules{Now: now, MinimumStay: time.Minute, Allowance: 1}

	plan := Assign(shards, nodes, rules)
	if got, want := describe(plan), "b>agents (utilization), d>agents (unowned)"; got != want || plan.Spent != 1 || !plan.Capped || plan.Review.Sub(now) != 59*time.Second {
		t.Errorf("got %+v, want %s, the allowance spent and a review in 59s", plan, want)
	}
	shards[1].Changed = now
	if got, want := describe(Assign(shards, nodes, rules)), "a>agents (utilization), d>agents (unowned)"; got != want {
		t.Errorf("after an edit: got %s, want %s", got, want)
	}
}

func TestJitterAroundAThresholdMovesNoNode(t *testing.T) {
	for _, shards := range [][]Shard{
		{batch(), agents(priority(1))},
		{batch(priority(1)), shardOf("agents", using(v1.ResourceCPU, 60, 100))},
		{shardOf("batch"), agents(priority(1))},
	} {
		for _, threshold := range []int64{60, 70} {
			for start := threshold - 2; start <= threshold+2; start++ {
				nodes := []*Node{nodeOf("a", start)}
				apply(nodes, Assign(shards, nodes, undamped()))
				for load := threshold - 2; load <= threshold+2 && nodes[0].Owner != ""; load++ {
					nodes[0].Requested[v1.ResourceCPU] = load
					if plan := Assign(shards, nodes, undamped()); len(plan.Moves) > 0 {
						t.Errorf("from %d%% to %d%%: %s", start, load, describe(plan))
					}
				}
			}
		}
	}
}

func TestAnUnusableSpecNamesItsField(t *testing.T) {
	for field, spec := range map[string]v1alpha1.NodeShardSpec{
		"spec.minNodes":           {MinNodes: 2, MaxNodes: new(int32(1))},
		`spec.utilization["cpu"]`: {Utilization: map[v1.ResourceName]v1alpha1.UtilizationRange{"cpu": {Min: 101}}},
		"spec.nodeSelector":       {NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"a b": "c"}}},
	} {
		if s, err := ShardOf(&v1alpha1.NodeShard{Spec: spec}); !s.Frozen || err == nil || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%s: frozen is %v, with error %v", field, s.Frozen, err)
		}
	}
}

func apply(nodes []*Node, plan Plan) {
	for _, m := range plan.Moves {
		nodes[slices.IndexFunc(nodes, func(n *Node) bool { return n.Name == m.Node })].Owner = m.To
	}
}
