package class_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
)

// Each builds a spec that has n of a thing, and has them in every field that counts.
var limits = []struct {
	what  string
	most  int
	build func(s *v1.PodSpec, n int)
}{
	{"topology spread constraints", 128, func(s *v1.PodSpec, n int) {
		for i := range n {
			s.TopologySpreadConstraints = append(s.TopologySpreadConstraints, v1.TopologySpreadConstraint{TopologyKey: fmt.Sprint("key", i), MaxSkew: 1, WhenUnsatisfiable: v1.ScheduleAnyway})
		}
	}},
	{"pod affinity and anti-affinity terms", 128, func(s *v1.PodSpec, n int) {
		term := v1.PodAffinityTerm{TopologyKey: v1.LabelHostname}
		preferred := []v1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}}
		s.Affinity = &v1.Affinity{
			PodAffinity: &v1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferred},
			PodAntiAffinity: &v1.PodAntiAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: preferred,
				RequiredDuringSchedulingIgnoredDuringExecution:  slices.Repeat([]v1.PodAffinityTerm{term}, n-2),
			},
		}
	}},
	{"node selector and node affinity requirements", 2048, func(s *v1.PodSpec, n int) {
		s.NodeSelector, s.Affinity = map[string]string{v1.LabelHostname: "n"}, nodeAffinity(n-2, 1)
	}},
	{"values in its node affinity", 32768, func(s *v1.PodSpec, n int) { s.Affinity = nodeAffinity(1, n-1) }},
	{"tolerations", 2048, func(s *v1.PodSpec, n int) { s.Tolerations = make([]v1.Toleration, n) }},
	{"containers and image volumes", 1024, func(s *v1.PodSpec, n int) {
		s.InitContainers = make([]v1.Container, n-2)
		s.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{Image: &v1.ImageVolumeSource{}}}, {VolumeSource: v1.VolumeSource{EmptyDir: &v1.EmptyDirVolumeSource{}}}}
	}},
	{"host ports", 16384, func(s *v1.PodSpec, n int) {
		for port := range int32(n) + 1 { // Port 0 is none.
			s.Containers[0].Ports = append(s.Containers[0].Ports, v1.ContainerPort{HostPort: port})
		}
	}},
	{"kinds of resource", 60, func(s *v1.PodSpec, n int) {
		s.Overhead, s.Containers[0].Resources.Requests = ct.List("cpu=1"), devices(n-1)
	}},
}

// nodeAffinity has that many required terms of that many values, and prefers one more value.
func nodeAffinity(terms, values int) *v1.Affinity {
	term := func(values int) v1.NodeSelectorTerm {
		return v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: "key", Operator: v1.NodeSelectorOpNotIn, Values: slices.Repeat([]string{"x"}, values)}}}
	}
	return &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution:  &v1.NodeSelector{NodeSelectorTerms: slices.Repeat([]v1.NodeSelectorTerm{term(values)}, terms)},
		PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 1, Preference: term(1)}},
	}}
}

func devices(kinds int) v1.ResourceList {
	list := v1.ResourceList{}
	for i := range kinds {
		list[v1.ResourceName(fmt.Sprint("example.com/device-", i))] = resource.MustParse("1")
	}
	return list
}

// whyNot tries a pod on a node that has all that it could ask for. It is empty if the pod fits.
func whyNot(t *testing.T, pod *v1.Pod) string {
	node := ct.Node("n", "cpu=4T memory=4Pi")
	maps.Copy(node.Status.Allocatable, devices(64))
	s := ct.New(t, node, pod).Search(pod.Name, nil)
	if s.Find(placement.Approach{}) != nil {
		return ""
	}
	message, _ := s.Explain()
	return message
}

func TestAPodAtALimitIsPlacedAndOnePastItIsToldTheLimit(t *testing.T) {
	for _, limit := range limits {
		t.Run(limit.what, func(t *testing.T) {
			with := func(n int) *v1.Pod { return ct.Pod("p", "", func(p *v1.Pod) { limit.build(&p.Spec, n) }) }
			ct.Expect(t, "at the limit", whyNot(t, with(limit.most)), "")
			ct.ExpectIn(t, whyNot(t, with(limit.most+1)), fmt.Sprintf("the pod has %d %s, and Stencil's limit is %d", limit.most+1, limit.what, limit.most))
		})
	}
}

func TestARequestPastTheLimitIsNamed(t *testing.T) {
	ct.Expect(t, "at the limits", whyNot(t, ct.Pod("p", "cpu=1T memory=1Pi")), "")
	for requests, name := range map[string]string{"cpu=1000000000001": "cpu", "memory=1125899906842625": "memory", "memory=1e30 cpu=1e30": "cpu"} {
		ct.ExpectIn(t, whyNot(t, ct.Pod("p", requests)), "the pod's request for "+name+" is past Stencil's limit of 1Pi, or 1T for cpu")
	}
}
