// Package trace reads cluster traces, also after a spreadsheet has saved them: the
// nodes and pods of Alibaba's cluster-trace-gpu-v2023 ("openb"), the network of its
// Lingjun cluster, and histories of jobs. Every error names the file and, where
// there is one, the line.
package trace

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// The limits of a trace.
const (
	MaxNodes = 50_000
	MaxPods  = 150_000

	maxFileSize = 64 << 20
	maxAmount   = 1_000_000_000
)

// Resources is what a node has, or what a pod asks for.
type Resources struct {
	MilliCPU  int64
	MemoryMiB int64
	GPUs      int64
}

// Node is one row of a node list.
type Node struct {
	Name string
	Resources
	// Model is the model of its GPUs, or empty.
	Model string
}

// Pod is one row of a pod list.
type Pod struct {
	Name string
	Resources
	// GPUMilli is the share of each GPU that it uses, in thousandths.
	GPUMilli int64
	// Models are the GPU models it accepts, sorted. Empty accepts any node.
	Models []string
}

// ReadNodes reads the columns sn, cpu_milli, memory_mib, gpu and, if it is there, model.
func ReadNodes(path string) ([]Node, error) {
	layout := layout{rows: "nodes", limit: MaxNodes, required: []string{"sn", "cpu_milli", "memory_mib", "gpu"}}
	return readTable(path, layout, func(r *row) Node {
		node := Node{Name: r.name("sn"), Resources: r.resources("gpu"), Model: r.text("model")}
		r.checkModel("model", node.Model)
		return node
	})
}

// ReadPods reads the columns name, cpu_milli, memory_mib, num_gpu and, if they
// are there, gpu_milli and gpu_spec.
func ReadPods(path string) ([]Pod, error) {
	layout := layout{rows: "pods", limit: MaxPods, required: []string{"name", "cpu_milli", "memory_mib", "num_gpu"}}
	return readTable(path, layout, func(r *row) Pod {
		pod := Pod{Name: r.name("name"), Resources: r.resources("num_gpu"), GPUMilli: 1000}
		if r.text("gpu_milli") != "" {
			pod.GPUMilli = r.number("gpu_milli", 1000)
			if pod.GPUMilli > 0 && pod.GPUs == 0 {
				r.failf("gpu_milli", "asks for part of a GPU, but num_gpu is 0")
			}
		}
		for model := range strings.SplitSeq(r.text("gpu_spec"), "|") {
			if model = strings.TrimSpace(model); model != "" {
				r.checkModel("gpu_spec", model)
				pod.Models = append(pod.Models, model)
			}
		}
		slices.Sort(pod.Models)
		pod.Models = slices.Compact(pod.Models)
		return pod
	})
}

func (r *row) resources(gpuColumn string) Resources {
	return Resources{
		MilliCPU:  r.number("cpu_milli", maxAmount),
		MemoryMiB: r.number("memory_mib", maxAmount),
		GPUs:      r.number(gpuColumn, maxAmount),
	}
}

func (r *row) checkModel(column, model string) {
	if len(validation.IsValidLabelValue(model)) > 0 {
		r.failf(column, "%.80q is not a GPU model: want up to 63 letters, digits, '-', '_' or '.'", model)
	}
}
