package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// maxTries bounds the changes that are tried out, each at the cost of judging every node.
const maxTries = 20

// candidate is a node that refuses the pod.
type candidate struct {
	verdict.Node
	obstacles  []obstacle
	distance   float64
	exclusions []obstacle
}

// candidates returns the nodes that refuse the pod, the nearest first.
func (t *trial) candidates(fit verdict.Fit) (candidates []candidate) {
	for _, n := range fit.Nodes {
		c := candidate{Node: n, obstacles: obstaclesOn(fit.Pod, n), exclusions: exclusions(fit.Pod, n)}
		if n.ReservedFor != "" {
			c.obstacles = t.byIdleRoom(c.obstacles, n.Object)
		}
		for _, o := range c.obstacles {
			c.distance += o.size()
		}
		if len(c.obstacles) > 0 {
			candidates = append(candidates, c)
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), len(a.exclusions)-len(b.exclusions), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	return candidates
}

// reportOnNodes takes a way to judge the nodes again, for a changed pod.
func reportOnNodes(fit verdict.Fit, candidates []candidate, judge func(*v1.Pod) verdict.Fit, listed int) *nodesReport {
	r := &nodesReport{Total: len(fit.Nodes), Fitting: len(fit.Nodes) - len(candidates)}
	if r.Fitting > 0 {
		return r
	}
	r.Refusals = countRefusals(candidates)
	for _, c := range candidates[:min(len(candidates), listed)] {
		near := nearby{Node: c.Object.Name}
		for _, o := range c.obstacles {
			near.Obstacles = append(near.Obstacles, o.text)
		}
		r.Nearest = append(r.Nearest, near)
	}
	if fit.Fitted > 0 {
		r.Change = fmt.Sprintf("Make room for %s, or lower the gang's minimum by that many.", term.Count(fit.Needed-fit.Fitted, "more pod"))
	} else if r.Change = smallestChange(fit.Pod, candidates, judge); fit.Needed > 1 {
		r.Change += fmt.Sprintf(" The gang needs room for %d at once.", fit.Needed)
	}
	return r
}

// decisive leaves out what a node lacks if the pod may not go there anyway, and its reservation if it lacks room anyway.
func (c candidate) decisive() []obstacle {
	switch {
	case len(c.exclusions) > 0:
		return c.exclusions
	case slices.ContainsFunc(c.obstacles, func(o obstacle) bool { return o.shortage != nil }):
		return slices.DeleteFunc(slices.Clone(c.obstacles), isReserved)
	default:
		return c.obstacles
	}
}

func countRefusals(candidates []candidate) []refusal {
	counts := map[string]int{}
	short, mostFree := map[string]int{}, map[string]*verdict.Shortage{}
	for _, c := range candidates {
		for _, o := range c.decisive() {
			s := o.shortage
			if s == nil || s.Resource == v1.ResourcePods || s.Allocatable.IsZero() {
				counts[o.text]++
			} else if short[o.unit]++; mostFree[o.unit] == nil || s.Free.Cmp(mostFree[o.unit].Free) > 0 {
				mostFree[o.unit] = s
			}
		}
	}
	for unit, s := range mostFree {
		counts[fmt.Sprintf("too little %s: %s wanted, at most %s free", unit, term.Amount(s.Resource, s.Wanted), term.Amount(s.Resource, s.Free))] = short[unit]
	}
	var refusals []refusal
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		refusals = append(refusals, refusal{counts[reason], reason})
	}
	slices.SortStableFunc(refusals, func(a, b refusal) int { return b.Nodes - a.Nodes })
	return refusals
}

// smallestChange takes the nearest node for whose obstacles there are remedies,
// and has the scheduler confirm that they are enough.
func smallestChange(pod *v1.Pod, candidates []candidate, judge func(*v1.Pod) verdict.Fit) string {
	tries := 0
	for _, c := range candidates {
		if slices.ContainsFunc(c.obstacles, func(o obstacle) bool { return o.remedy == "" }) {
			continue
		}
		if tries++; tries > maxTries {
			break
		}
		changed := pod.DeepCopy()
		var remedies []string
		for _, o := range c.obstacles {
			if remedies = append(remedies, o.remedy); o.try != nil {
				o.try(changed)
			}
		}
		if slices.ContainsFunc(judge(changed).Nodes, func(n verdict.Node) bool { return n.Object == c.Object && cleared(changed, n) }) {
			text := strings.Join(remedies, ", and ")
			return fmt.Sprintf("%s%s. It then fits on %s.", strings.ToUpper(text[:1]), text[1:], c.Object.Name)
		}
	}
	if i := slices.IndexFunc(candidates, func(c candidate) bool { return c.Pool != "" && len(c.obstacles) == 1 }); i >= 0 {
		return fmt.Sprintf("None to the pod. Only its queue keeps it off %s.", candidates[i].Object.Name)
	}
	return "None found. It needs another node, or what the nearest nodes lack."
}

// cleared lets a node's limit of pods pass, since no change to the pod stands in for ending another.
func cleared(pod *v1.Pod, n verdict.Node) bool {
	return !slices.ContainsFunc(obstaclesOn(pod, n), func(o obstacle) bool { return o.shortage == nil || o.shortage.Resource != v1.ResourcePods })
}
