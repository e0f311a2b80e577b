package trace

import (
	"path/filepath"
	"time"
)

// The extract has too few of Philly's jobs to fill its nodes, and thins out before and after these two months.
const phillyShrink = 4

var (
	phillyFrom  = time.Date(2017, time.October, 1, 0, 0, 0, 0, time.UTC)
	phillyUntil = phillyFrom.AddDate(0, 2, 0)
)

// ReadPhilly reads October and November 2017 from the columns timestamp, duration, num_gpus and cluster
// of the Pollux authors' extract of Microsoft's Philly log (Jeon et al., USENIX ATC 2019).
// Without sizes, each tenant gets a quarter of the nodes that philly_vc.csv beside the file gives it.
func ReadPhilly(path string, sizes Sizes) (*History, error) {
	layout := layout{rows: "jobs", limit: MaxJobs, required: []string{"timestamp", "duration", "num_gpus", "cluster"}}
	jobs, err := readTable(path, layout, func(r *row) Job {
		return Job{
			Arrival: r.time("timestamp").Sub(phillyFrom), Duration: r.seconds("duration"),
			GPUs: int(r.number("num_gpus", maxJobGPUs)), Tenant: r.tenant("cluster"),
		}
	})
	if err != nil {
		return nil, err
	}
	if err := sizes.checkTenants(path, jobs); err != nil {
		return nil, err
	}
	h := &History{Name: "Philly", Nodes: sizes, NodeGPUs: DefaultNodeGPUs, Jobs: jobs}
	if len(sizes) == 0 {
		if h.Nodes, err = readPhillySizes(filepath.Join(filepath.Dir(path), "philly_vc.csv")); err != nil {
			return nil, err
		}
		h.Notes = append(h.Notes, "Each tenant has a quarter of its real nodes.")
	}
	h.drop("they came before October or after November 2017", func(j Job) bool {
		return j.Arrival < 0 || j.Arrival >= phillyUntil.Sub(phillyFrom)
	})
	return h.complete(path)
}

func readPhillySizes(path string) (Sizes, error) {
	sizes := Sizes{}
	_, err := readTable(path, layout{rows: "tenants", limit: MaxNodes, required: []string{"vc", "node_num"}}, func(r *row) string {
		tenant := r.tenant("vc")
		r.checkUnique("vc", tenant)
		sizes[tenant] = int(r.number("node_num", MaxNodes)+phillyShrink-1) / phillyShrink
		return tenant
	})
	return sizes, err
}
