package gangs

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func TestAPodWaitsForItsGroupAndSaysSo(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 4)
	team.addPods(1, team.member("late", 1))
	team.awaitWaiting("late", 1, v1alpha1.ReasonPodGroupNotFound, "late")

	group := team.addGroup("late", 1)
	team.awaitRunning("late", 1)
	await(team, group, running, standing)
}

func TestAGangThatLacksNodesTellsTheAutoscalerOnEveryMember(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 4)
	group := team.addGroup("train", 3)
	team.addPods(3, team.member("train", 4))
	team.awaitWaiting("train", 3, v1.PodReasonUnschedulable, "")
	await(team, group, pending(v1.PodReasonUnschedulable), standing)
	if got := message(group); !strings.Contains(got, "1 of") || !strings.Contains(got, "cpu") {
		t.Errorf("the message %q does not give the shortfall", got)
	}

	team.addNodes(2, 4)
	team.awaitRunning("train", 3)
	await(team, group, running, standing)
	if row := team.sb.Kubectl(t, "get", "gangs", "-n", team.namespace, "--no-headers").Must(t); !strings.HasPrefix(strings.Join(strings.Fields(row), " "), "train Running 3 Scheduled ") {
		t.Errorf("kubectl shows %q", row)
	}
}

func TestARaisedMinimumHoldsBackPodsCreatedRightAfter(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 7)
	group := team.addGroup("grow", 2)
	team.addPods(2, team.member("grow", 2))
	team.awaitRunning("grow", 2)

	team.patch(group, `{"spec":{"minMember":4}}`)
	team.addPods(2, team.member("grow", 2))
	team.awaitWaiting("grow", 2, v1.PodReasonUnschedulable, "")
	team.staysBound("grow", 2)
}

func TestDeletingAGroupAndItsQueueEvictsNothing(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 4)
	queue := team.addQueue(v1alpha1.QueueSpec{})
	group := &v1alpha1.PodGroup{ObjectMeta: team.meta("train"), Spec: v1alpha1.PodGroupSpec{MinMember: 2, Queue: queue.Name}}
	team.create(group)
	team.addPods(2, team.member("train", 1))
	team.awaitRunning("train", 2)

	team.delete(queue)
	team.delete(group)
	team.addPods(1, team.member("train", 1))
	team.awaitWaiting("train", 1, v1alpha1.ReasonPodGroupNotFound, "train")
	team.staysBound("train", 2)
}
