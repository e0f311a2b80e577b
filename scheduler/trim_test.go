package scheduler

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

func resizingPod() *v1.Pod {
	memory := func(amount string) v1.ResourceList {
		return v1.ResourceList{v1.ResourceMemory: resource.MustParse(amount)}
	}
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "db", ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}},
		Spec: v1.PodSpec{
			Containers: []v1.Container{{
				Name: "db", Env: []v1.EnvVar{{Name: "PASSWORD", Value: "secret"}},
				Ports: []v1.ContainerPort{{HostPort: 5432}}, Resources: v1.ResourceRequirements{Requests: memory("8Gi")},
			}},
			Volumes: []v1.Volume{
				{Name: "token", VolumeSource: v1.VolumeSource{Projected: &v1.ProjectedVolumeSource{}}},
				{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}},
			},
		},
		Status: v1.PodStatus{ContainerStatuses: []v1.ContainerStatus{{Name: "db", Resources: &v1.ResourceRequirements{Requests: memory("16Gi")}}}},
	}
}

func trimmed(t *testing.T, pod *v1.Pod) *v1.Pod {
	if _, err := Trim(pod); err != nil || pod.ManagedFields != nil {
		t.Fatalf("got the error %v and the managed fields %v", err, pod.ManagedFields)
	}
	return pod
}

func TestTrimLeavesAPendingPodsSpecWhole(t *testing.T) {
	if diff := cmp.Diff(resizingPod().Spec, trimmed(t, resizingPod()).Spec); diff != "" {
		t.Error(diff)
	}
}

func TestTrimKeepsAllThatABoundPodTakesFromItsNode(t *testing.T) {
	pod := resizingPod()
	pod.Spec.NodeName = "n1"
	trimmed(t, pod)
	if r := cluster.RequestOf(pod); r.Memory != 16<<30 || len(r.Ports) != 1 {
		t.Errorf("the pod takes %d bytes and the ports %v, want 16Gi and one port", r.Memory, r.Ports)
	}
	if len(pod.Spec.Volumes) != 1 || pod.Spec.Volumes[0].Name != "data" || pod.Spec.Containers[0].Env != nil {
		t.Errorf("the spec is %v, want the claim and no token or environment", &pod.Spec)
	}
}

func TestTrimCutsAFinishedPodDownToAStub(t *testing.T) {
	pod := resizingPod()
	pod.Spec.NodeName, pod.Spec.SchedulerName, pod.Status.Phase = "n1", "stencil", v1.PodSucceeded
	want := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       v1.PodSpec{NodeName: "n1", SchedulerName: "stencil"},
		Status:     v1.PodStatus{Phase: v1.PodSucceeded},
	}
	if diff := cmp.Diff(want, trimmed(t, pod)); diff != "" {
		t.Error(diff)
	}
}

func TestTrimKeepsWhereABoundPodMayRunOnlyIfItCouldBeMoved(t *testing.T) {
	for name, wantKept := range map[v1.ResourceName]bool{v1.ResourceCPU: false, "nvidia.com/gpu": true, "amd.com/gpu": true} {
		pod := resizingPod()
		spec := &pod.Spec
		spec.NodeName, spec.Containers[0].Resources.Requests[name] = "n1", resource.MustParse("1")
		spec.NodeSelector, spec.Tolerations = map[string]string{"pool": "a"}, []v1.Toleration{{Key: "pool"}}
		spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{}}
		trimmed(t, pod)
		if (spec.NodeSelector != nil) != wantKept || (spec.Tolerations != nil) != wantKept || (spec.Affinity.NodeAffinity != nil) != wantKept {
			t.Errorf("with %s the spec is %v, want its selectors and tolerations kept: %t", name, spec, wantKept)
		}
	}
}

func TestTrimKeepsHowLongAPodTookToSucceed(t *testing.T) {
	endedAt := func(second int64) v1.ContainerStatus {
		return v1.ContainerStatus{State: v1.ContainerState{Terminated: &v1.ContainerStateTerminated{FinishedAt: metav1.Unix(second, 0)}}}
	}
	pod := resizingPod()
	pod.Status = v1.PodStatus{Phase: v1.PodSucceeded, StartTime: new(metav1.Unix(10, 0)), ContainerStatuses: []v1.ContainerStatus{endedAt(90), endedAt(30)}}
	want := v1.PodStatus{Phase: v1.PodSucceeded, StartTime: new(metav1.Unix(10, 0)), ContainerStatuses: []v1.ContainerStatus{endedAt(90)}}
	if diff := cmp.Diff(want, trimmed(t, trimmed(t, pod)).Status); diff != "" {
		t.Error(diff)
	}
}

func TestBoundSiblingsShareMemoryThatASecondTrimLeavesAlone(t *testing.T) {
	transform := NewTransform()
	sibling := func() *v1.Pod {
		pod := resizingPod()
		pod.Spec.NodeName, pod.OwnerReferences = "n1", []metav1.OwnerReference{{UID: "db", Controller: new(true)}}
		pod.Annotations, pod.Spec.Affinity = map[string]string{"a": "b"}, &v1.Affinity{}
		if _, err := transform(pod); err != nil {
			t.Fatal(err)
		}
		return pod
	}
	first, second := sibling(), sibling()
	if &first.Spec.Containers[0] != &second.Spec.Containers[0] || &first.Status.ContainerStatuses[0] != &second.Status.ContainerStatuses[0] {
		t.Error("each has its own containers")
	}
	read := make(chan *v1.Pod)
	go func() { read <- first.DeepCopy() }() // The race detector sees a write.
	_, err := transform(second)
	if diff := cmp.Diff(<-read, second); err != nil || diff != "" {
		t.Errorf("got the error %v, and the change:\n%s", err, diff)
	}
}
