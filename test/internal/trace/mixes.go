package trace

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Mix is a kind of cluster from which histories can be drawn. Its figures are made up.
type Mix struct {
	Name  string
	nodes Sizes
	jobs  int
	// load is the share of its own GPUs that a tenant asks for in the long run.
	load float64
	// burst is the mean number of like jobs that are submitted together.
	burst   float64
	longest time.Duration
	kinds   []jobKind
}

// jobKind is jobs of some sizes, with log-normal durations.
type jobKind struct {
	share  float64
	gpus   []int
	median time.Duration
	sigma  float64
}

// Mixes differ from Philly, where nearly all jobs have one GPU, and from Helios, where one tenant has nearly all nodes.
var Mixes = []Mix{
	{
		Name: "gangs", nodes: Sizes{"a": 64, "b": 32, "c": 16, "d": 16}, jobs: 6000, load: 0.7, burst: 1.5, longest: 7 * 24 * time.Hour,
		kinds: []jobKind{
			{0.3, []int{1, 2, 4, 8}, 20 * time.Minute, 1.5},
			{0.4, []int{16, 24, 32}, time.Hour, 1.4},
			{0.3, []int{64, 96, 128, 256}, 2 * time.Hour, 1.2},
		},
	},
	{
		Name: "hpc", nodes: Sizes{"a": 24, "b": 16, "c": 8}, jobs: 15000, load: 0.75, burst: 3, longest: 18 * time.Hour,
		kinds: []jobKind{
			{0.3, []int{1, 2, 4, 8, 16, 32, 64}, 30 * time.Second, 1},
			{0.3, []int{1}, 2 * time.Hour, 1.5},
			{0.25, []int{2, 3, 4, 5, 6, 8}, time.Hour, 1.5},
			{0.15, []int{16, 24, 32, 64, 128}, time.Hour, 1.5},
		},
	},
}

// Draw returns a history. Each tenant's bursts of jobs come at random, over the same span of time.
func (m Mix) Draw(random *rand.Rand) (*History, error) {
	h := &History{Name: m.Name, Nodes: m.nodes, NodeGPUs: DefaultNodeGPUs, Notes: []string{"The whole history is synthetic."}}
	var span float64
	for _, tenant := range m.nodes.Tenants() {
		gpus := m.nodes[tenant] * h.NodeGPUs
		var bursts [][]Job
		// The first tenant gets its share of the jobs, which sets the span that the others fill.
		jobs, work := 0, 0.0
		for span == 0 && jobs < m.jobs*m.nodes[tenant]/m.nodes.Total() || work < span*m.load*float64(gpus) {
			burst := m.drawBurst(random, tenant, gpus)
			for _, job := range burst {
				work += float64(job.GPUs) * job.Duration.Seconds()
			}
			bursts, jobs = append(bursts, burst), jobs+len(burst)
		}
		if span == 0 {
			span = work / m.load / float64(gpus)
		}
		for _, burst := range bursts {
			arrival := time.Duration(random.Float64()*span) * time.Second
			for _, job := range burst {
				job.Arrival = arrival
				h.Jobs = append(h.Jobs, job)
			}
		}
	}
	return h.complete(fmt.Sprintf("mix %q", m.Name))
}

func (m Mix) drawBurst(random *rand.Rand, tenant string, maxGPUs int) []Job {
	kind := m.drawKind(random)
	gpus := min(kind.gpus[random.IntN(len(kind.gpus))], maxGPUs)
	var burst []Job
	for len(burst) == 0 || random.Float64() > 1/m.burst {
		seconds := min(kind.median.Seconds()*math.Exp(kind.sigma*random.NormFloat64()), m.longest.Seconds())
		burst = append(burst, Job{Tenant: tenant, GPUs: gpus, Duration: time.Duration(math.Ceil(seconds)) * time.Second})
	}
	return burst
}

func (m Mix) drawKind(random *rand.Rand) jobKind {
	left := random.Float64()
	for _, kind := range m.kinds {
		if left -= kind.share; left < 0 {
			return kind
		}
	}
	return m.kinds[len(m.kinds)-1]
}
