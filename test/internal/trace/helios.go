package trace

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

var (
	heliosSizesLine = regexp.MustCompile(`(?i)#.*pool sizes.*`)
	heliosSize      = regexp.MustCompile(`([\w.-]+)=(\d+)`)
)

// ReadHelios reads the columns tenant, submit_time, num_chips and duration_s of fleetsim's slice of
// SenseTime's Helios log (Hu et al., SC 2021). Without sizes, it takes them from a comment above the header.
func ReadHelios(path string, sizes Sizes) (*History, error) {
	layout := layout{rows: "jobs", limit: MaxJobs, required: []string{"tenant", "submit_time", "num_chips", "duration_s"}}
	jobs, err := readTable(path, layout, func(r *row) Job {
		return Job{
			Tenant: r.tenant("tenant"), Arrival: time.Duration(r.number("submit_time", maxSeconds*1_000_000)) * time.Microsecond,
			GPUs: int(r.number("num_chips", maxJobGPUs)), Duration: r.seconds("duration_s"),
		}
	})
	if err != nil {
		return nil, err
	}
	if err := sizes.checkTenants(path, jobs); err != nil {
		return nil, err
	}
	if len(sizes) == 0 {
		if sizes, err = readHeliosSizes(path); err != nil {
			return nil, err
		}
	}
	return (&History{Name: "Helios", Nodes: sizes, NodeGPUs: DefaultNodeGPUs, Jobs: jobs}).complete(path)
}

func readHeliosSizes(path string) (Sizes, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	sizes := Sizes{}
	for _, match := range heliosSize.FindAllStringSubmatch(heliosSizesLine.FindString(text), -1) {
		if sizes[match[1]], err = strconv.Atoi(match[2]); err != nil {
			return nil, fmt.Errorf("%s: the nodes of tenant %s: %w", path, match[1], err)
		}
	}
	if len(sizes) == 0 {
		return nil, fmt.Errorf("%s: no line such as %q gives the tenants' nodes", path, "# pool sizes: a=20, b=2")
	}
	return sizes, nil
}
