package class

import (
	"fmt"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// limits bound what is judged for each node, and so the time and memory of one decision.
var limits = []struct {
	what  string
	most  int
	count func(*v1.PodSpec) int
}{
	{"topology spread constraints", 128, func(s *v1.PodSpec) int { return len(s.TopologySpreadConstraints) }},
	{"pod affinity and anti-affinity terms", 128, podAffinityTerms},
	{"node selector and node affinity requirements", 2048, func(s *v1.PodSpec) int {
		return len(s.NodeSelector) + sumOverNodeRequirements(s, func(v1.NodeSelectorRequirement) int { return 1 })
	}},
	{"values in its node affinity", 32768, func(s *v1.PodSpec) int {
		return sumOverNodeRequirements(s, func(r v1.NodeSelectorRequirement) int { return len(r.Values) })
	}},
	{"tolerations", 2048, func(s *v1.PodSpec) int { return len(s.Tolerations) }},
	// A template's only volumes are images.
	{"containers and image volumes", 1024, func(s *v1.PodSpec) int { return len(s.InitContainers) + len(s.Containers) + len(s.Volumes) }},
	{"host ports", 16384, hostPorts},
	{"kinds of resource", 60, resourceKinds},
}

// maxCPUs is a round number that is still below cluster.MaxRequest in millicores.
const maxCPUs = 1e12

// checkLimits names the first limit that a template is past.
func checkLimits(pod *v1.Pod) error {
	for _, limit := range limits {
		if n := limit.count(&pod.Spec); n > limit.most {
			return fmt.Errorf("the pod has %d %s, and Stencil's limit is %d", n, limit.what, limit.most)
		}
	}
	var tooLarge []string
	for name, amount := range requests(&pod.Spec) {
		if amount.AsApproximateFloat64() > cluster.MaxRequest || name == v1.ResourceCPU && amount.AsApproximateFloat64() > maxCPUs {
			tooLarge = append(tooLarge, string(name))
		}
	}
	if len(tooLarge) > 0 {
		return fmt.Errorf("the pod's request for %s is past Stencil's limit of 1Pi, or 1T for cpu", slices.Min(tooLarge))
	}
	return nil
}

func podAffinityTerms(s *v1.PodSpec) (terms int) {
	if s.Affinity == nil {
		return 0
	}
	if a := s.Affinity.PodAffinity; a != nil {
		terms += len(a.RequiredDuringSchedulingIgnoredDuringExecution) + len(a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := s.Affinity.PodAntiAffinity; a != nil {
		terms += len(a.RequiredDuringSchedulingIgnoredDuringExecution) + len(a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}

func sumOverNodeRequirements(s *v1.PodSpec, weight func(v1.NodeSelectorRequirement) int) (sum int) {
	if s.Affinity == nil || s.Affinity.NodeAffinity == nil {
		return 0
	}
	add := func(term v1.NodeSelectorTerm) {
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			sum += weight(r)
		}
	}
	if required := s.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for _, term := range required.NodeSelectorTerms {
			add(term)
		}
	}
	for _, term := range s.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		add(term.Preference)
	}
	return sum
}

func hostPorts(s *v1.PodSpec) (ports int) {
	for c := range podutil.ContainerIter(s, podutil.InitContainers|podutil.Containers) {
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				ports++
			}
		}
	}
	return ports
}

func resourceKinds(s *v1.PodSpec) int {
	names := sets.New[v1.ResourceName]()
	for name := range requests(s) {
		names.Insert(name)
	}
	return len(names)
}

// requests yields every request of a pod and of its containers.
func requests(s *v1.PodSpec) iter.Seq2[v1.ResourceName, resource.Quantity] {
	return func(yield func(v1.ResourceName, resource.Quantity) bool) {
		for list := range requestLists(s) {
			for name, amount := range list {
				if !yield(name, amount) {
					return
				}
			}
		}
	}
}

// requestLists yields the overhead, the pod's own requests, and then those of each container. Any may be empty.
func requestLists(s *v1.PodSpec) iter.Seq[v1.ResourceList] {
	return func(yield func(v1.ResourceList) bool) {
		if !yield(s.Overhead) || !yield(ptr.Deref(s.Resources, v1.ResourceRequirements{}).Requests) {
			return
		}
		for c := range podutil.ContainerIter(s, podutil.InitContainers|podutil.Containers) {
			if !yield(c.Resources.Requests) {
				return
			}
		}
	}
}
