package gangs

import (
	"testing"

	eventsv1 "k8s.io/api/events/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func (t *team) wantEvents(reason string, want int) {
	t.Helper()
	var events eventsv1.EventList
	must(t.T, t.client.List(t.Context(), &events, client.InNamespace(t.namespace), client.MatchingFields{"reason": reason}))
	if len(events.Items) != want || want > 0 && events.Items[0].Series != nil {
		t.Errorf("want %d %s events, got %v", want, reason, events.Items)
	}
}

func TestVolcanosPodAnnotationsAreReportedOnceForAWorkload(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 4)
	template := team.template("train", 1)
	template.Annotations[volcano.CooldownTime], template.Annotations["volcano.sh/task-spec"] = "1m", "worker"
	job := team.job(3, template)
	team.create(job)
	team.addPods(1, team.template("web", 1))

	team.awaitRunning("train", 3)
	team.awaitRunning("web", 1)
	team.awaitWarning(job, "FieldsNotHonoured", "annotation volcano.sh/cooldown-time")
	team.wantEvents("FieldsNotHonoured", 1)
}

func TestAGroupWhosePriorityClassDoesNotExistSaysSo(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	addGroup := func(name, class string) *v1alpha1.PodGroup {
		group := &v1alpha1.PodGroup{ObjectMeta: team.meta(name), Spec: v1alpha1.PodGroupSpec{MinMember: 1, PriorityClassName: class}}
		team.create(group)
		return group
	}
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: team.namespace}, Value: 10}
	team.create(class)
	right, wrong := addGroup("right", class.Name), addGroup("wrong", "no-such-class")

	team.awaitWarning(wrong, "PriorityClassNotFound", `"no-such-class" does not exist`)
	team.wantEvents("PriorityClassNotFound", 1)
	team.delete(class)
	team.awaitWarning(right, "PriorityClassNotFound", class.Name)
}
