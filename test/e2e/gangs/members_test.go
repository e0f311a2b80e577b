package gangs

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

func TestAGangOfMixedSizesStartsThoughItsLargestPodLikesTheWrongNode(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	// The head has to take the smaller node, and the workers fill the larger.
	team.addNodes(1, 9)
	team.addNodes(1, 5)
	group := team.addGroup("train", 4)
	team.addPods(1, team.member("train", 5))
	team.addPods(3, team.member("train", 3))
	team.awaitRunning("train", 4)
	await(team, group, running, standing)
}

func TestAGangThatHasFallenShortGetsAReturningNodeBeforeAnOlderPod(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(3, 2)
	team.create(withMinimum(team.deployment(3, team.template("train", 2)), "3"))
	lost := team.awaitRunning("train", 3)[0]
	await(team, &team.awaitGroups("Deployment 3 ")[0], running, standing)
	team.addPods(1, team.template("older", 2))
	team.awaitWaiting("older", 1, v1.PodReasonUnschedulable, "")

	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: lost.Spec.NodeName}}
	team.patch(node, `{"spec":{"unschedulable":true}}`)
	// Nodes and pods come by separate watches, so the pod must not go before the scheduler has seen the cordon.
	await(team, node, "tainted", func(node *v1.Node) string {
		if len(node.Spec.Taints) == 0 {
			return "not tainted"
		}
		return "tainted"
	})
	team.delete(lost)
	team.awaitWaiting("train", 1, v1.PodReasonUnschedulable, "")
	team.patch(node, `{"spec":{"unschedulable":false}}`)

	team.awaitRunning("train", 3)
	team.awaitWaiting("older", 1, v1.PodReasonUnschedulable, "")
}

func TestAGangStartsOnceItsMemberWithAMisspeltQueueIsReplaced(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 2)
	queue := team.addQueue(v1alpha1.QueueSpec{})
	in := func(queue string) v1.PodTemplateSpec {
		member := team.member("train", 1)
		member.Labels[v1alpha1.QueueLabel] = queue
		return member
	}
	team.addGroup("train", 2)
	team.addPods(1, in("no-such-queue"))
	misspelt := team.awaitWaiting("train", 1, v1alpha1.ReasonQueueNotFound, "no-such-queue")[0]
	team.addPods(1, in(queue.Name))
	team.awaitWaiting("train", 2, v1alpha1.ReasonQueueNotFound, "no-such-queue")

	team.delete(misspelt)
	team.addPods(1, in(queue.Name))

	team.awaitRunning("train", 2)
	await(team, queue, "2", allocatedCPU)
}

func TestAGangThatIsRolledOutToALowerPriorityNoLongerPreempts(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 2)
	team.addGroup("train", 2)
	urgent := team.member("train", 1)
	urgent.Spec.PriorityClassName = team.addClass(100, v1.PreemptLowerPriority)
	team.addPods(1, urgent)
	// That member has been seen by the time a later pod runs.
	team.addPods(1, team.template("web", 2))
	team.awaitRunning("web", 1)

	must(t, team.client.DeleteAllOf(t.Context(), &v1.Pod{}, client.InNamespace(team.namespace), client.MatchingLabels{"app": "train"}))
	team.addPods(2, team.member("train", 1))

	for _, pod := range team.awaitWaiting("train", 2, v1.PodReasonUnschedulable, "") {
		if node := pod.Status.NominatedNodeName; node != "" {
			t.Errorf("%s is nominated to %s", pod.Name, node)
		}
	}
	team.awaitRunning("web", 1)
}

func TestTheFinishedPodsOfAnotherJobDoNotFillAGroupsMinimum(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 2)
	team.addGroup("nightly", 2)
	monday := team.template("monday", 1, v1alpha1.PodGroupLabel, "nightly")
	monday.Annotations[runFor] = "1ms"
	team.create(team.job(2, monday))
	team.sb.WaitForPods(t, team.namespace, "app=monday", 2, func(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodSucceeded })

	team.create(team.job(2, team.template("tuesday", 2, v1alpha1.PodGroupLabel, "nightly")))

	team.awaitWaiting("tuesday", 2, v1.PodReasonUnschedulable, "")
	team.addNodes(1, 2)
	team.sb.WaitForPods(t, team.namespace, "app=tuesday", 2, harness.Bound)
}
