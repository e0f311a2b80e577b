package perfsuite

import (
	"errors"
	"math"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// Traits are what follows from a workload's steps. They go by the first object of each step.
type Traits struct {
	// Nodes and Pods are those that it creates, apart from churn and replacements.
	Nodes, Pods int
	// APIVersions are those of the objects that it creates from any template.
	APIVersions sets.Set[string]
	// Evicts says that pods of several priorities want more CPU than the nodes have.
	Evicts bool
	// WritesClaims says that pods get devices.
	WritesClaims bool
	// Waits says that the timed pods are made to wait for later steps.
	Waits bool
}

// survey adds up the steps.
type survey struct {
	Traits
	// timedParts is the number that have begun, and timing says that one has not ended.
	timedParts int
	timing     bool
	timedPods  int

	nodeCPU, largestCPU float64
	// wantedCPU is by the size of a pod.
	wantedCPU  map[float64]float64
	priorities sets.Set[int32]
}

func traitsOf(steps []Step) (Traits, error) {
	s := survey{Traits: Traits{APIVersions: sets.New[string]()}, wantedCPU: map[float64]float64{}, priorities: sets.New[int32]()}
	for _, step := range steps {
		if err := s.add(step); err != nil {
			return Traits{}, err
		}
	}
	var wanted float64
	for size, cpu := range s.wantedCPU {
		if size <= s.largestCPU { // A pod that fits no empty node evicts nobody.
			wanted += cpu
		}
	}
	s.Evicts = len(s.priorities) > 1 && wanted > s.nodeCPU
	switch {
	case s.timedParts != 1 || s.timing:
		return Traits{}, errors.New("does not have exactly one timed part")
	case s.timedPods == 0:
		return Traits{}, errors.New("creates no pod in its timed part")
	}
	return s.Traits, nil
}

func (s *survey) add(step Step) error {
	switch step := step.(type) {
	case *StartCollecting:
		s.timedParts++
		s.timing = true
	case *StopCollecting:
		s.timing = false
	case *CreateNodes:
		return s.addNodes(step)
	case *CreatePods:
		return s.addPods(step)
	case *CreateAny:
		return s.addObjects(&step.Template, float64(step.Count))
	case *Churn:
		count := float64(step.Number)
		if count == 0 {
			count = math.Inf(1)
		}
		for _, template := range step.Templates {
			if err := s.addObjects(&template, count); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) addNodes(step *CreateNodes) error {
	node, err := step.Template.Render(0, step.Count)
	if err != nil || step.Count == 0 {
		return err
	}
	cpu := float64(node.Status.Capacity.Cpu().MilliValue())
	s.Nodes += step.Count
	s.nodeCPU += cpu * float64(step.Count)
	s.largestCPU = max(s.largestCPU, cpu)
	return nil
}

func (s *survey) addPods(step *CreatePods) error {
	if step.CollectMetrics {
		s.timedParts++
	}
	if step.CollectMetrics || s.timing {
		s.timedPods += step.Count
	}
	s.Pods += step.Count
	s.Waits = s.Waits || s.timing && step.SkipWait
	pod, err := step.Template.Render(0, max(1, step.Count))
	if err == nil {
		s.want(pod, float64(step.Count))
	}
	return err
}

func (s *survey) addObjects(template *Template[unstructured.Unstructured], count float64) error {
	object, err := template.Render(0, 1)
	if err != nil {
		return err
	}
	s.APIVersions.Insert(object.GetAPIVersion())
	switch object.GetKind() {
	case "DeviceClass":
		s.WritesClaims = true
	case "Pod":
		var pod v1.Pod
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod)
		s.want(&pod, count)
	}
	return err
}

func (s *survey) want(pod *v1.Pod, count float64) {
	s.priorities.Insert(corev1helpers.PodPriority(pod))
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	if cpu := float64(requests.Cpu().MilliValue()); cpu > 0 {
		s.wantedCPU[cpu] += cpu * count
	}
}
