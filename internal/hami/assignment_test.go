package hami

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// container takes pairs such as "gpumem=100".
func container(name string, requests ...string) v1.Container {
	c := v1.Container{Name: name, Resources: v1.ResourceRequirements{Requests: v1.ResourceList{}}}
	for _, request := range requests {
		key, value, _ := strings.Cut(request, "=")
		c.Resources.Requests[v1.ResourceName("nvidia.com/"+key)] = resource.MustParse(value)
	}
	return c
}

func TestAContainerGetsHAMisDefaults(t *testing.T) {
	for requests, want := range map[string]Load{
		"gpu=1":                                  {1, 1000, 100},
		"gpu=1 gpucores=30":                      {1, 1000, 30},
		"gpu=1 gpucores=0":                       {1, 1000, 0},
		"gpu=1 gpucores=250":                     {1, 1000, 100},
		"gpu=1 gpumem=300":                       {1, 300, 0},
		"gpu=1 gpumem=0":                         {1, 1000, 0},
		"gpu=1 gpumem=300 gpumem-percentage=50":  {1, 300, 0},
		"gpu=1 gpumem-percentage=25":             {1, 250, 0},
		"gpu=1 gpumem-percentage=100":            {1, 1000, 100},
		"gpu=1 gpumem-percentage=170 gpucores=5": {1, 1000, 5},
		"gpu=1 gpumem=4Gi":                       {1, 4 << 30, 0},
	} {
		r := RequestOf(&v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{container("c", strings.Fields(requests)...)}}})
		if got := r.Containers[0].On(1000); got != want || r.Sliced != (requests != "gpu=1") {
			t.Errorf("%s: takes %v of 1000 MiB and is sliced: %t, want %v", requests, got, r.Sliced, want)
		}
	}
	if got := (&Container{Percent: 1}).On(50).Memory; got != 1 {
		t.Errorf("1%% of 50 MiB is %d, want 1, since 0 would mean no limit", got)
	}
}

func mixedPod(allocated string) *v1.Pod {
	sidecar := container("sidecar", "gpu=1", "gpumem=100", "gpucores=10")
	sidecar.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{AllocatedAnnotation: allocated}},
		Spec: v1.PodSpec{
			InitContainers: []v1.Container{container("plain"), sidecar, container("init", "gpu=1", "gpumem-percentage=90")},
			Containers:     []v1.Container{container("app", "gpu=2", "gpumem=200", "gpucores=30"), container("other")},
		},
	}
}

func charges(pod *v1.Pod) ([]Charge, error) {
	return RequestOf(pod).ChargesOf(pod, []Card{{ID: "a", Memory: 1000}, {ID: "b", Memory: 1000}})
}

const mixedCards = ";a,NVIDIA,100,10:;a,NVIDIA,900,0:;a,NVIDIA,200,30:b,NVIDIA,200,30:;;"

func TestAnAssignmentIsReadWithOrWithoutItsEmptyEntries(t *testing.T) {
	for _, value := range []string{mixedCards, strings.Trim(mixedCards, ";")} {
		if a, err := AssignmentOf(mixedPod(value)); err != nil || a.String() != mixedCards {
			t.Errorf("%q was read as %q, %v", value, a, err)
		}
	}
}

func TestAPodIsChargedItsPeakUntilItsInitContainersHaveEnded(t *testing.T) {
	exited := func(name string, code int32) v1.ContainerStatus {
		return v1.ContainerStatus{Name: name, State: v1.ContainerState{Terminated: &v1.ContainerStateTerminated{ExitCode: code}}}
	}
	peak := []Charge{{"a", Load{2, 1000, 40}}, {"b", Load{1, 200, 30}}}
	for name, tc := range map[string]struct {
		statuses []v1.ContainerStatus
		want     []Charge
	}{
		"none has run":   {nil, peak},
		"one has failed": {[]v1.ContainerStatus{exited("plain", 0), exited("init", 1)}, peak},
		"all have ended": {[]v1.ContainerStatus{exited("plain", 0), exited("init", 0)}, []Charge{{"a", Load{2, 300, 40}}, peak[1]}},
	} {
		pod := mixedPod(mixedCards)
		pod.Status.InitContainerStatuses = tc.statuses
		if got, err := charges(pod); err != nil || !cmp.Equal(tc.want, got) {
			t.Errorf("%s: got %v, %v, want %v", name, got, err, tc.want)
		}
	}
}

func TestAMalformedAssignmentIsAnError(t *testing.T) {
	for value, want := range map[string]string{
		"a,NVIDIA,1:;":                      "want <card>",
		"a,NVIDIA,4Gi,0:;":                  `"4Gi" is not a whole number`,
		"a,NVIDIA,-5,0:;":                   "negative",
		"a,NVIDIA,1,0:;":                    "fewer containers",
		"":                                  "fewer containers",
		mixedCards + "a,NVIDIA,1,0:;":       "more containers",
		strings.Repeat("a,NVIDIA,1,0:;", 3): "1 cards for a container that asks for 2",
		strings.ReplaceAll(mixedCards, "b,", "a,"): "one card twice",
		strings.ReplaceAll(mixedCards, "b,", "c,"): "no card of the node",
	} {
		if _, err := charges(mixedPod(value)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", value, err, want)
		}
	}
}

func FuzzAssignmentOf(f *testing.F) {
	f.Add(mixedCards)
	f.Fuzz(func(t *testing.T, value string) {
		a, err := AssignmentOf(mixedPod(value))
		if a == nil {
			return
		}
		if again, errAgain := AssignmentOf(mixedPod(a.String())); err != nil || errAgain != nil || !cmp.Equal(a, again) {
			t.Fatalf("%v (%v) came back as %v (%v)", a, err, again, errAgain)
		}
		held, err := charges(mixedPod(value))
		var memory int64
		for _, c := range held {
			memory += c.Memory
		}
		if err == nil && (memory < 1200 || memory > 1400) {
			t.Fatalf("%v is not what the pod asks for", held)
		}
	})
}
