package trace

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// SWFTenant has all jobs of a log in the Standard Workload Format, which says nothing of shares.
const SWFTenant = "all"

const swfFields = 18

// swfField is a field of a job's line, numbered from 1 as in the format's definition.
type swfField struct {
	number int
	name   string
	limit  float64
}

var (
	swfSubmit     = swfField{2, "submit time", maxSeconds}
	swfRun        = swfField{4, "run time", maxSeconds}
	swfAllocated  = swfField{5, "allocated processors", maxJobGPUs}
	swfProcessors = swfField{8, "requested processors", maxJobGPUs}
	swfRequested  = swfField{9, "requested time", maxSeconds}

	swfComment  = regexp.MustCompile(`^[\s"]*;`)
	swfMaxProcs = regexp.MustCompile(`(?im)^[\s"]*;[\s",;]*MaxProcs:[\s",;]*(\d{1,9})\b`)
)

// ReadSWF reads a log in the Standard Workload Format of the Parallel Workloads Archive. Its processors
// become GPUs, on nodes of nodeGPUs. Without sizes, the cluster has exactly the header's MaxProcs, on smaller nodes if need be.
func ReadSWF(path string, sizes Sizes, nodeGPUs int) (*History, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	h := &History{
		Name: filepath.Base(path), Nodes: sizes, NodeGPUs: nodeGPUs,
		Notes: []string{"Processors have become GPUs, and all jobs are of one tenant."},
	}
	for i, line := range strings.Split(text, "\n") {
		fields := swfSplit(line)
		if len(fields) == 0 || swfComment.MatchString(line) {
			continue
		}
		if len(h.Jobs) == MaxJobs {
			return nil, fmt.Errorf("%s:%d: more than %d jobs", path, i+1, MaxJobs)
		}
		job, err := swfJob(fields)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		h.Jobs = append(h.Jobs, job)
	}
	if len(sizes) == 0 {
		match := swfMaxProcs.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("%s: no line such as %q gives the cluster's size", path, "; MaxProcs: 128")
		}
		processors, _ := strconv.Atoi(match[1]) // The pattern admits only what fits.
		// Unlike other divisors, a common one rounds up no job that nodes of nodeGPUs would not.
		if h.NodeGPUs = gcd(processors, nodeGPUs); h.NodeGPUs != nodeGPUs {
			h.Notes = append(h.Notes, fmt.Sprintf("The nodes are of size %d, since %d does not divide the log's MaxProcs of %d.", h.NodeGPUs, nodeGPUs, processors))
		}
		h.Nodes = Sizes{SWFTenant: h.nodesFor(processors)}
	}
	if err := sizes.checkTenants(path, h.Jobs); err != nil {
		return nil, err
	}
	return h.complete(path)
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// swfSplit also takes the separators and quotes of a spreadsheet. On a line that
// has other separators, a comma is part of a number.
func swfSplit(line string) []string {
	fields := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t;\"", r) })
	if len(fields) >= swfFields && !strings.Contains(line, ", ") && !strings.Contains(line, `","`) {
		return fields
	}
	return strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t;\",", r) })
}

func swfJob(fields []string) (Job, error) {
	if len(fields) != swfFields {
		return Job{}, fmt.Errorf("want %d fields, not %d", swfFields, len(fields))
	}
	var err error
	// read returns 0 for -1, which stands for an unknown value.
	read := func(f swfField) int {
		text := fields[f.number-1]
		if isRounded(text) {
			err = cmp.Or(err, fmt.Errorf("field %d (%s): %.80q %s", f.number, f.name, text, roundedByFormat))
		}
		value, parseErr := strconv.ParseFloat(text, 64)
		if known := value >= 0 && value <= f.limit; parseErr == nil && (known || value == -1 && f != swfSubmit) {
			return int(math.Ceil(max(value, 0)))
		}
		err = cmp.Or(err, fmt.Errorf("field %d (%s): want a number from 0 to %.0f, not %.80q", f.number, f.name, f.limit, text))
		return 0
	}
	job := Job{
		Tenant: SWFTenant, Arrival: time.Duration(read(swfSubmit)) * time.Second, Duration: time.Duration(read(swfRun)) * time.Second,
		GPUs: cmp.Or(read(swfAllocated), read(swfProcessors)), Requested: time.Duration(read(swfRequested)) * time.Second,
	}
	return job, err
}
