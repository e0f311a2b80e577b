package siblings

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func pod(owner, cpu string) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{UID: types.UID(owner), Controller: new(true)}}},
		Spec:       v1.PodSpec{Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu)}}}}},
	}
}

func TestSiblingsShareOnlyWhatIsEqual(t *testing.T) {
	var x Index
	first, stranger, second, resized := pod("web", "1"), pod("db", "1"), pod("web", "1"), pod("web", "2")
	for _, p := range []*v1.Pod{first, stranger, second, resized} {
		want := p.DeepCopy()
		x.Share(p)
		if diff := cmp.Diff(want, p); diff != "" {
			t.Errorf("the pod has changed:\n%s", diff)
		}
	}
	if &second.Spec.Containers[0] != &first.Spec.Containers[0] || &resized.OwnerReferences[0] != &first.OwnerReferences[0] {
		t.Error("equal parts are not shared")
	}
}

func TestControllersWithoutPodsAreForgotten(t *testing.T) {
	var x Index
	for i := range 5000 {
		x.Share(pod(strconv.Itoa(i), "1"))
		if i%100 == 0 {
			runtime.GC()
		}
	}
	if len(x.latest) > 500 {
		t.Errorf("it knows %d controllers", len(x.latest))
	}
}
