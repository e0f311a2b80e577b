package nodeshard

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
)

func TestANodesGPULoadFollowsRequestsAndNotAnnotations(t *testing.T) {
	var config configv1alpha1.Configuration
	config.SetDefaults()
	b := newBooks(config.Shards, clock.RealClock{}, func() {})
	asks := func(name v1.ResourceName, amount string) *v1.Pod {
		requests := v1.ResourceList{hami.ResourceCount: resource.MustParse("1"), name: resource.MustParse(amount)}
		return &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{hami.AllocatedAnnotation: "GPU-0,NVIDIA,16000,100:;"}},
			Spec:       v1.PodSpec{NodeName: "n", Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: requests}}}},
		}
	}
	want := func(memory int64) {
		t.Helper()
		if got := b.nodes["n"].Requested; got[hami.ResourceMemory] != memory || got[hami.ResourceCores] != 0 {
			t.Errorf("got %v, want %d MiB and no cores", got, memory)
		}
	}
	quarter := asks(hami.ResourceMemoryPercent, "25")
	b.podChanged(nil, quarter)
	b.podChanged(nil, asks(hami.ResourceMemory, "100"))
	b.nodeChanged(nil, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Annotations: map[string]string{hami.RegisterAnnotation: "GPU-0,10,16000,100,T4,0,true:"}}})
	want(4100)
	b.podChanged(quarter, nil)
	want(100)
}
