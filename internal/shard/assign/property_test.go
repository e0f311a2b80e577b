package assign

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
)

// world is a small random cluster, in which the shards are short of nodes as often as not.
type world struct {
	shards []Shard
	nodes  []*Node
	rules  Rules
}

func randomWorld(r *rand.Rand) world {
	w := world{rules: undamped()}
	sometimes := func(oneIn int) bool { return r.IntN(oneIn) == 0 }
	traits := []string{"warm", "gpu", "ssd"}
	for i := range 1 + r.IntN(5) {
		s := shardOf(fmt.Sprint("s", i), priority(r.Int32N(3)), atLeast(r.IntN(2)*r.IntN(6)))
		s.PreferWarm, s.Frozen = sometimes(3), sometimes(20)
		if sometimes(2) {
			s.Max = s.Min + r.IntN(4)
		}
		if sometimes(2) {
			selects(traits[r.IntN(len(traits))])(&s)
		}
		for _, resource := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceCPU, gpu} {
			if low := r.IntN(10) * 10; sometimes(3) {
				using(resource, float64(low), float64(min(100, low+r.IntN(8)*10)))(&s)
			}
		}
		w.shards = append(w.shards, s)
	}
	for i := range r.IntN(16) {
		has := slices.DeleteFunc(slices.Clone(traits), func(string) bool { return sometimes(2) })
		n := nodeOf(fmt.Sprintf("n%02d", i), r.Int64N(111), has...)
		n.Requested[gpu], n.Since = r.Int64N(9), now.Add(-time.Duration(r.IntN(120))*time.Second)
		n.Closed = sometimes(5)
		if !sometimes(3) {
			n.Owner = fmt.Sprint("s", r.IntN(len(w.shards)+1))
		}
		w.nodes = append(w.nodes, n)
	}
	return w
}

func TestAssignmentKeepsItsPromises(t *testing.T) {
	for seed := range uint64(5000) {
		r := rand.New(rand.NewPCG(seed, 7))
		w := randomWorld(r)
		damped := seed%2 == 0
		if damped {
			w.rules.MinimumStay, w.rules.Allowance = time.Minute, r.IntN(4)
		}
		plan := Assign(w.shards, w.nodes, w.rules)
		fail := func(format string, args ...any) {
			t.Helper()
			t.Fatalf("seed %d: %s\nplan: %s", seed, fmt.Sprintf(format, args...), describe(plan))
		}

		r.Shuffle(len(w.shards), reflect.Swapper(w.shards))
		r.Shuffle(len(w.nodes), reflect.Swapper(w.nodes))
		if again := Assign(w.shards, w.nodes, w.rules); !reflect.DeepEqual(plan, again) {
			fail("in another order the plan is %s", describe(again))
		}
		w.checkMoves(plan, fail)
		apply(w.nodes, plan)
		w.checkBounds(plan, fail)
		if damped {
			w.rules.Allowance -= plan.Spent
		} else {
			w.checkPriority(fail)
		}
		if again := Assign(w.shards, w.nodes, w.rules); len(again.Moves) > 0 {
			fail("with nothing changed, it goes on to move %s", describe(again))
		}
	}
}

type failer func(format string, args ...any)

func (w world) shard(name string) *Shard {
	if i := slices.IndexFunc(w.shards, func(s Shard) bool { return s.Name == name }); i >= 0 {
		return &w.shards[i]
	}
	return nil
}

func (w world) count(s *Shard) (owned int) {
	for _, n := range w.nodes {
		if n.Owner == s.Name {
			owned++
		}
	}
	return owned
}

// serving counts the shard's nodes that are not closed.
func (w world) serving(s *Shard) int {
	w.nodes = slices.DeleteFunc(slices.Clone(w.nodes), func(n *Node) bool { return n.Closed })
	return w.count(s)
}

func (w world) checkMoves(plan Plan, fail failer) {
	moved, forLoad := map[string]bool{}, 0
	for _, m := range plan.Moves {
		n := w.nodes[slices.IndexFunc(w.nodes, func(n *Node) bool { return n.Name == m.Node })]
		if moved[m.Node] || m.From != n.Owner || m.From == m.To {
			fail("%s gets two owners, or does not come from its own", m.Node)
		}
		moved[m.Node] = true
		for _, s := range []*Shard{w.shard(m.From), w.shard(m.To)} {
			if s != nil && s.Frozen {
				fail("%s changes, though it is invalid", s.Name)
			}
		}
		if m.Cause == Utilization || m.Cause == Priority {
			if forLoad++; w.rules.Now.Sub(n.Since) < w.rules.MinimumStay {
				fail("%s moves before its stay is over", m.Node)
			}
		}
	}
	if forLoad > plan.Spent || plan.Spent > w.rules.Allowance {
		fail("%d moves count as %d, of %d that are allowed", forLoad, plan.Spent, w.rules.Allowance)
	}
}

func (w world) checkBounds(plan Plan, fail failer) {
	for _, n := range w.nodes {
		if s := w.shard(n.Owner); n.Owner != "" && (s == nil || !s.Frozen && !s.Selector.Matches(n.Labels)) {
			fail("%s may not own %s", n.Owner, n.Name)
		}
	}
	for i := range w.shards {
		s := &w.shards[i]
		if s.Frozen {
			continue
		}
		owned := w.count(s)
		if _, short := plan.Short[s.Name]; owned > s.Max || short != (owned < s.Min) {
			fail("%s has %d nodes for bounds of %d and %d, and short is %v", s.Name, owned, s.Min, s.Max, short)
		}
		if owned < s.Min && w.minimumsFit(s.Priority) {
			fail("%s is short, though the minimums of its priority and above can all be met", s.Name)
		}
		for _, n := range w.nodes {
			owner := w.shard(n.Owner)
			spare := owner == nil || !owner.Frozen && w.serving(owner) > owner.Min
			if spare && !n.Closed && s.Fit(n, 0) >= Outside && w.serving(s) < s.Min {
				fail("closed nodes make up the minimum of %s, though it could have %s", s.Name, n.Name)
			}
		}
	}
}

// minimumsFit applies Hall's theorem: every set of shards must have enough nodes between them.
func (w world) minimumsFit(lowest int32) bool {
	shards := slices.DeleteFunc(slices.Clone(w.shards), func(s Shard) bool { return s.Frozen || s.Priority < lowest })
	for set := range 1 << len(shards) {
		need, usable := 0, map[*Node]bool{}
		for i, s := range shards {
			if set&(1<<i) == 0 {
				continue
			}
			need += s.Min
			for _, n := range w.nodes {
				if owner := w.shard(n.Owner); s.Fit(n, 0) >= Outside && (owner == nil || !owner.Frozen) {
					usable[n] = true
				}
			}
		}
		if need > len(usable) {
			return false
		}
	}
	return true
}

func (w world) checkPriority(fail failer) {
	for i := range w.shards {
		s := &w.shards[i]
		for _, n := range w.nodes {
			fit, owner := s.Fit(n, w.rules.Hysteresis), w.shard(n.Owner)
			switch {
			case w.count(s) >= s.Max:
			case owner == nil && fit >= Inside:
				fail("%s is left unowned, though %s asks for it", n.Name, s.Name)
			case owner != nil && fit == Deep && !owner.Frozen && owner.Priority < s.Priority && w.serving(owner) > owner.Min:
				fail("%s can spare %s, which %s asks for with a higher priority", owner.Name, n.Name, s.Name)
			}
		}
	}
}
