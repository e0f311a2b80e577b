package cluster

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/scheduler/internal/labelindex"
)

func podWith(generation int64, node, cpu, app string) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: "uid", Generation: generation, Labels: map[string]string{"app": app}},
		Spec: v1.PodSpec{NodeName: node, Containers: []v1.Container{{
			Resources: v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu)}},
		}}},
	}
}

func TestAResizeThatArrivesWithTheBindingIsCounted(t *testing.T) {
	for name, generations := range map[string][2]int64{"with generations": {1, 2}, "without": {0, 0}} {
		c := New()
		p := c.Place(podWith(generations[0], "", "1", "web"), "node")
		c.Update(p, podWith(generations[1], "node", "3", "web"))
		if got := p.Node.Usage.CPU.Requested; got != 3000 {
			t.Errorf("%s: the node holds %dm, want 3000m", name, got)
		}
	}
}

func TestAWrongOrStaleGuessAtTheLabelGroupIsNotTaken(t *testing.T) {
	c := New()
	place := func(app string, guess *LabelGroup) *Pod {
		pod := podWith(1, "", "1", app)
		return c.PlaceOn(pod, c.slot("node"), nil, TermsOf(pod), guess)
	}
	web := place("web", nil)
	c.Remove(web)
	db := place("db", place("web", web.LabelGroup).LabelGroup)

	found := map[string]int{}
	for _, labelGroup := range c.AppendRelated(nil, db.Object, []labelindex.Selection{{Selector: labels.Everything()}}) {
		found[labelGroup.Labels["app"]] += len(labelGroup.Pods)
	}
	if found["web"] != 1 || found["db"] != 1 || db.LabelGroup.Labels["app"] != "db" {
		t.Errorf("the label groups hold %v, want one pod of each", found)
	}
}

func TestALabelGroupOfAnySizeTakesOnlyPodsWithExactlyItsLabels(t *testing.T) {
	others := []map[string]string{
		nil,
		{"app": "web"},
		{"app": "db", "canary": ""},
		{"app": "web", "stable": ""},
		{"app": "web", "canary": "", "tier": "front"},
	}
	c := New()
	place := func(labels map[string]string, guess *LabelGroup) *LabelGroup {
		pod := podWith(1, "", "1", "")
		pod.Labels = labels
		return c.PlaceOn(pod, c.slot("node"), nil, TermsOf(pod), guess).LabelGroup
	}
	var web *LabelGroup
	for size := 1; size <= 3; size++ {
		if web = place(map[string]string{"app": "web", "canary": ""}, web); len(web.Pods) != size {
			t.Fatalf("the label group has %d pods, want %d", len(web.Pods), size)
		}
		for _, labels := range others {
			if place(labels, web) == web {
				t.Fatalf("a label group of %d took a pod with the labels %v", size, labels)
			}
		}
	}
}
