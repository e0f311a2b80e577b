package gangs

import (
	"testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func allocatedCPU(queue *v1alpha1.Queue) string { return queue.Status.Allocated.Cpu().String() }

func TestPodsHeldByACapDoNotAskForNodes(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 16)
	queue := team.addQueue(v1alpha1.QueueSpec{Capability: cpus(2)})
	team.addPods(6, team.template("web", 1, v1alpha1.QueueLabel, queue.Name))
	team.awaitWaiting("web", 4, v1alpha1.ReasonQueueFull, queue.Name)
	await(team, queue, "2", allocatedCPU)

	team.patch(queue, `{"spec":{"capability":{"cpu":6}}}`)
	for _, pod := range team.awaitRunning("web", 6) {
		team.delete(pod)
	}
	await(team, queue, "0", allocatedCPU)
}

func TestAPodSaysExactlyWhatIsWrongWithItsQueue(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 4)
	team.addPods(1, team.template("web", 1, v1alpha1.QueueLabel, team.namespace))
	team.awaitWaiting("web", 1, v1alpha1.ReasonQueueNotFound, team.namespace)

	queue := team.addQueue(v1alpha1.QueueSpec{Closed: true})
	team.awaitWaiting("web", 1, v1alpha1.ReasonQueueClosed, queue.Name)

	team.patch(queue, `{"spec":{"closed":false,"namespaceSelector":{"matchLabels":{"team":"research"}}}}`)
	team.awaitWaiting("web", 1, v1alpha1.ReasonQueueForbidden, queue.Name)

	team.setNamespaceLabel("team", "research")
	team.awaitRunning("web", 1)
}

func TestANamespaceWithAQueueCannotFallBackToTheDefault(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 4)
	team.setNamespaceLabel(v1alpha1.QueueLabel, team.namespace)
	team.addPods(1, team.template("first", 1))
	team.awaitWaiting("first", 1, v1alpha1.ReasonQueueNotFound, team.namespace)

	team.addPods(1, team.template("web", 1, v1alpha1.QueueLabel, v1alpha1.DefaultQueue))
	team.awaitWaiting("web", 1, v1alpha1.ReasonQueueNotFound, team.namespace)
}

// Not parallel: a guarantee bears on every other queue.
func TestAQueueSaysWhenItsGuaranteeCannotBeMet(t *testing.T) {
	team := newTeam(t)
	team.addNodes(1, 8)
	queue := team.addQueue(v1alpha1.QueueSpec{Guarantee: cpus(12)})
	feasibility := func(q *v1alpha1.Queue) string { return conditions(q.Status.Conditions) }
	await(team, queue, "GuaranteeFeasible=False/ClusterTooSmall OpenToAll=True/NoNamespaceSelector", feasibility)

	team.addNodes(1, 8)
	await(team, queue, "GuaranteeFeasible=True/GuaranteeFits OpenToAll=True/NoNamespaceSelector", feasibility)

	team.patch(queue, `{"spec":{"capability":{"cpus":12},"namespaceSelector":{"matchLabels":{"team":"research"}}}}`)
	await(team, queue, "GuaranteeFeasible=True/GuaranteeFits UnknownResources=True/NotOffered", feasibility)
}
