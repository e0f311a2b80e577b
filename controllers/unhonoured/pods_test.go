package unhonoured

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

func TestMadeUpOwnersFillNeitherTheLineNorTheMemory(t *testing.T) {
	r := newPodReporter(Options{SchedulerNames: []string{"stencil"}, Events: &events.FakeRecorder{}}, rate.NewLimiter(rate.Inf, 0))
	var line []podReport
	create := func(namespace, owner string) {
		r.podChanged(t.Context(), nil, &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: "p", Annotations: map[string]string{volcano.CooldownTime: "1m"},
				OwnerReferences: []metav1.OwnerReference{{Kind: "Job", Name: owner, UID: types.UID(owner), Controller: new(true)}},
			},
			Spec: v1.PodSpec{SchedulerName: "stencil"},
		}, func(report podReport) { line = append(line, report) })
	}
	create("tenant", strings.Repeat("x", 1<<20))
	for i := range 1000 {
		create("tenant", fmt.Sprint(i))
	}
	create("other", "train")
	if len(line) != maxInLine+1 || line[0].regarding.Kind != "Pod" || line[maxInLine].regarding.Name != "train" {
		t.Fatalf("%d reports wait, the first on a %s; want %d of the tenant's, the first on its pod, and then the other's", len(line), line[0].regarding.Kind, maxInLine)
	}

	if _, err := r.Reconcile(t.Context(), line[0]); err != nil {
		t.Fatal(err)
	}
	create("tenant", "999")
	if last := line[len(line)-1].regarding.Name; last != "999" {
		t.Errorf("the last report is on %s, want the owner that was passed over", last)
	}
}
