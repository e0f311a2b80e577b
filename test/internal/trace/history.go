package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// The limits of a history.
const (
	MaxJobs = 1_000_000

	// Sums of such times stay far below the 292 years that a time.Duration holds.
	maxSeconds = 20 * 365 * 24 * 3600
	maxJobGPUs = 1_000_000
)

// DefaultNodeGPUs is the size of the nodes of Philly and Helios.
const DefaultNodeGPUs = 8

// Job is a piece of work that needs all of its GPUs at once.
type Job struct {
	Tenant string
	GPUs   int
	// Arrival counts from that of the history's first job.
	Arrival, Duration time.Duration
	// Requested is the time that its user asked for, or 0 if that is unknown.
	Requested time.Duration
}

// Sizes gives each tenant's number of nodes.
type Sizes map[string]int

// Tenants returns the names in order.
func (s Sizes) Tenants() []string { return slices.Sorted(maps.Keys(s)) }

// Total returns the number of all nodes.
func (s Sizes) Total() (nodes int) {
	for _, n := range s {
		nodes += n
	}
	return nodes
}

// checkTenants is for sizes that the user has given, where a name that no job has is a slip.
func (s Sizes) checkTenants(source string, jobs []Job) error {
	known := sets.New[string]()
	for _, job := range jobs {
		known.Insert(job.Tenant)
	}
	for _, tenant := range s.Tenants() {
		if !known.Has(tenant) {
			return fmt.Errorf("%s: nodes are given for the tenant %q, which has no job; the tenants are: %.200s", source, tenant, strings.Join(sets.List(known), ", "))
		}
	}
	return nil
}

// History is a cluster, and the jobs that came to it.
type History struct {
	Name     string
	Nodes    Sizes
	NodeGPUs int
	// Jobs are in the order of their arrival. Each fits on its tenant's nodes,
	// and one of several nodes takes them whole.
	Jobs []Job
	// Notes say how the history differs from its source.
	Notes []string
}

// leftOut notes that some of the source's jobs are missing.
func (h *History) leftOut(jobs int, why string) {
	if jobs > 0 {
		h.Notes = append(h.Notes, fmt.Sprintf("Jobs left out, since %s: %d.", why, jobs))
	}
}

// drop leaves out the jobs that match.
func (h *History) drop(why string, match func(Job) bool) {
	before := len(h.Jobs)
	h.Jobs = slices.DeleteFunc(h.Jobs, match)
	h.leftOut(before-len(h.Jobs), why)
}

// complete makes the jobs, as their source has them, what the type promises.
func (h *History) complete(source string) (*History, error) {
	for _, tenant := range h.Nodes.Tenants() {
		if h.Nodes[tenant] < 1 || h.Nodes[tenant] > MaxNodes {
			return nil, fmt.Errorf("%s: tenant %q has %d nodes; want 1 to %d", source, tenant, h.Nodes[tenant], MaxNodes)
		}
	}
	if total := h.Nodes.Total(); total > MaxNodes {
		return nil, fmt.Errorf("%s: the tenants have %d nodes; want at most %d", source, total, MaxNodes)
	}
	h.drop("they used no GPU or no time", func(j Job) bool { return j.GPUs <= 0 || j.Duration <= 0 })
	h.drop("their tenant has no nodes", func(j Job) bool { return h.Nodes[j.Tenant] == 0 })
	h.drop("they are larger than their tenant's nodes", func(j Job) bool { return j.GPUs > h.Nodes[j.Tenant]*h.NodeGPUs })
	if len(h.Jobs) == 0 {
		return nil, fmt.Errorf("%s: no job is left to replay. %s", source, strings.Join(h.Notes, " "))
	}

	slices.SortStableFunc(h.Jobs, func(a, b Job) int { return cmp.Compare(a.Arrival, b.Arrival) })
	first, rounded := h.Jobs[0].Arrival, 0
	for i := range h.Jobs {
		job := &h.Jobs[i]
		job.Arrival -= first
		if job.GPUs > h.NodeGPUs && job.GPUs%h.NodeGPUs != 0 {
			job.GPUs = h.nodesFor(job.GPUs) * h.NodeGPUs
			rounded++
		}
	}
	if rounded > 0 {
		h.Notes = append(h.Notes, fmt.Sprintf("Jobs of several nodes that were rounded up to whole ones: %d.", rounded))
	}
	return h, nil
}

func (h *History) nodesFor(gpus int) int { return (gpus + h.NodeGPUs - 1) / h.NodeGPUs }

// Pods returns the number of a job's pods, and the GPUs of each.
func (h *History) Pods(job Job) (pods, gpus int) {
	return h.nodesFor(job.GPUs), min(job.GPUs, h.NodeGPUs)
}

// GPUSeconds returns the work that the jobs need.
func (h *History) GPUSeconds() (sum float64) {
	for _, job := range h.Jobs {
		sum += float64(job.GPUs) * job.Duration.Seconds()
	}
	return sum
}
