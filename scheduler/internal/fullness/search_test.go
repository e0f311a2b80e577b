package fullness_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fullness"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// world is a cluster of nodes in many sizes, which pods of many sizes fill unevenly.
type world struct {
	*ct.World
	random *rand.Rand
	nodes  int
	pods   int
	// sites is how many there are beyond the first.
	sites int
}

func (w *world) SiteOf(id nodeset.ID) int { return int(id) % (w.sites + 1) }
func (w *world) SitesVersion() int        { return w.sites }

func newWorld(t *testing.T, nodes int) *world {
	w := &world{World: ct.New(t), random: rand.New(rand.NewPCG(1, 1)), nodes: nodes}
	for i := range nodes {
		w.resize(i)
	}
	for range 4 * nodes {
		w.addPod()
	}
	return w
}

func (w *world) resize(node int) {
	size := fmt.Sprintf("cpu=%dm memory=%dGi", []int{3920, 8000, 16000, 63500}[w.random.IntN(4)], 16<<w.random.IntN(4))
	if w.random.IntN(3) == 0 {
		size += " example.com/gpu=8"
	}
	w.Apply(ct.Node(fmt.Sprint("n", node), size))
}

func (w *world) pod(options ...ct.Option) *v1.Pod {
	requests := []string{"cpu=%dm memory=%dMi", "cpu=%dm memory=%dMi example.com/gpu=1", "cpu=%[1]dm", "memory=%[2]dMi"}[w.random.IntN(4)]
	w.pods++
	return ct.Pod(fmt.Sprint("p", w.pods), fmt.Sprintf(requests, 1+w.random.IntN(2000), 1+w.random.IntN(8000)), options...)
}

func (w *world) addPod() { w.Apply(w.pod(ct.On(fmt.Sprint("n", w.random.IntN(w.nodes))))) }

func (w *world) newClass() *class.Class {
	c := w.Classes.Join(w.T.Context(), w.pod())
	w.Classes.Refresh(c)
	return c
}

// search returns the steps that it took to find the best node, after it has compared that with a look at each.
func (w *world) search(ix *fullness.Index, c *class.Class) int {
	var scorer fullness.Scorer
	whole, wanted := c.Request.WholeGPUs()
	ix.Prepare(&scorer, c, fullness.GPUs{Wanted: wanted, Whole: whole})
	var fitting nodeset.Set
	best := int64(fullness.None)
	for n := range w.Cluster.Nodes() {
		if c.Fit.On(&n.Usage) {
			fitting.Put(n.ID, true)
			best = max(best, scorer.Score(&n.Usage))
		}
	}
	found := slices.Clone(w.Cluster.Existing())
	for want := range c.Fit.Wants() {
		ix.KeepWith(&found, fullness.Free, want)
	}
	ct.Expect(w.T, "the nodes with room are those that fit", found.Covers(fitting) && fitting.Covers(found), true)

	s := fullness.Search{Scorer: &scorer, Steps: math.MaxInt, Least: fullness.None}
	ix.Run(&s, found, 0)
	ct.Expect(w.T, fmt.Sprint("the top score for ", c.Request.Demand), scorer.Score(&w.Cluster.Slots()[s.Node].Usage), best)
	return math.MaxInt - s.Steps
}

func TestASearchFindsTheTopScoreOfEveryStrategyAsTheClusterChanges(t *testing.T) {
	resources := []config.ResourceSpec{{Name: "cpu", Weight: 3}, {Name: "memory", Weight: 1}, {Name: "example.com/gpu", Weight: 2}}
	peak := &config.RequestedToCapacityRatioParam{Shape: []config.UtilizationShapePoint{{Utilization: 10}, {Utilization: 70, Score: 10}, {Utilization: 95, Score: 3}}}
	scoring := func(strategy config.ScoringStrategy) func(*upstream.Profile) {
		return func(p *upstream.Profile) { p.Fit = config.NodeResourcesFitArgs{ScoringStrategy: &strategy} }
	}
	for name, change := range map[string]func(*upstream.Profile){
		"default": func(*upstream.Profile) {},
		"least":   scoring(config.ScoringStrategy{Type: config.LeastAllocated, Resources: resources}),
		"most":    scoring(config.ScoringStrategy{Type: config.MostAllocated, Resources: resources}),
		"shaped":  scoring(config.ScoringStrategy{Type: config.RequestedToCapacityRatio, Resources: resources, RequestedToCapacityRatio: peak}),
		"three in balance": func(p *upstream.Profile) {
			p.Balance = config.NodeResourcesBalancedAllocationArgs{Resources: resources}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 400)
			profile := *w.Plugins.Profile
			change(&profile)
			ix := fullness.New(w.Cluster, &profile, w)
			for i := range 300 {
				w.search(ix, w.newClass())
				w.sites = i / 100 * 10
				w.addPod()
				w.resize(w.random.IntN(w.nodes))
				w.Delete(fmt.Sprint("p", i+1))
			}
		})
	}
}

func TestASearchVisitsAboutAsMuchOfALargeClusterAsOfASmallOne(t *testing.T) {
	steps := func(nodes int) (sum int) {
		w := newWorld(t, nodes)
		ix := fullness.New(w.Cluster, w.Plugins.Profile, w)
		for range 100 {
			sum += w.search(ix, w.newClass())
		}
		return sum / 100
	}
	if small, large := steps(500), steps(8000); large > 3*small || large > 250 {
		t.Errorf("a search takes %d steps among 500 nodes, and %d among 8,000", small, large)
	}
}
