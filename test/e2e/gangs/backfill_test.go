package gangs

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// timedJob has one pod of 1 CPU, which ends within a second of its deadline.
func (t *team) timedJob(app string, deadline int64, labels ...string) *batchv1.Job {
	job := t.job(1, t.template(app, 1, labels...))
	job.Spec.ActiveDeadlineSeconds, job.Spec.Template.Spec.TerminationGracePeriodSeconds = &deadline, new(int64(1))
	return job
}

// drain has the pod "large" reserve a node of 4 CPUs behind a Job that has ten minutes, which it returns.
func (t *team) drain() *batchv1.Job {
	t.Helper()
	t.addNodes(1, 4)
	blocker := t.timedJob("blocker", 600)
	t.create(blocker)
	t.awaitRunning("blocker", 1)
	t.addPods(1, t.template("large", 4))
	t.awaitReservations("Starvation Pod 4")
	return blocker
}

func TestAJobBackfillsAndIsHeldToItsDeadlineAsItStood(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	queue := team.addBranch("short", v1alpha1.QueueSpec{})
	team.drain()
	team.create(team.timedJob("long", 3600))
	team.awaitWaiting("long", 1, v1alpha1.ReasonReserved, "pod "+team.namespace+"/large-")

	short := team.timedJob("short", 10, v1alpha1.QueueLabel, queue.Name)
	team.create(short)
	pod := team.awaitRunning("short", 1)[0]
	team.patch(short, `{"spec":{"activeDeadlineSeconds":3600}}`)

	team.awaitEvent(pod, v1.EventTypeNormal, "Preempted", "had to be gone by "+pod.Annotations[v1alpha1.BackfillUntilAnnotation]+",")
	team.awaitMetric(1, "stencil_evictions_total", "queue", queue.Name, "rule", "Backfill")
}

func TestAPodBackfillsUntilTheKubeletEndsIt(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.drain()
	short := team.template("short", 3)
	short.Spec.ActiveDeadlineSeconds = new(int64(1))
	team.addPods(2, short)
	team.sb.WaitForPods(t, team.namespace, "app=short", 2, func(pod *v1.Pod) bool {
		return pod.Status.Reason == "DeadlineExceeded" && pod.Annotations[v1alpha1.BackfillUntilAnnotation] != ""
	})
}

func TestAPreemptiblePodIsRecalledWhenTheOwnerIsDue(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	blocker := team.drain()
	team.create(team.deployment(1, team.template("guest", 1, v1alpha1.PreemptibleLabel, "true")))
	guest := team.awaitRunning("guest", 1)[0]

	team.delete(blocker)

	team.awaitEvent(guest, v1.EventTypeNormal, "Preempted", "by the rule Backfill")
	team.awaitRunning("large", 1)
	team.sb.WaitForPods(t, team.namespace, "app=guest", 1, harness.Waiting)
}

func TestADeploymentsPodIsMovedToItsBookedNode(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	queue := team.addBranch("serve", v1alpha1.QueueSpec{Defragment: new(true)})
	team.addGPUNode("large", 2)
	team.create(team.deployment(1, team.onGPU("serve")))
	moved := team.awaitRunning("serve", 1)[0]
	small := team.addGPUNode("small", 1)

	large := team.template("large", 0)
	large.Spec.Containers[0].Resources.Limits = team.gpus(2)
	team.addPods(1, large)

	team.awaitRunning("large", 1)
	team.sb.WaitForPods(t, team.namespace, "app=serve", 1, func(pod *v1.Pod) bool { return harness.Running(pod) && pod.Spec.NodeName == small })
	team.awaitEvent(moved, v1.EventTypeNormal, "Preempted", "by the rule Defragment")
	team.awaitMetric(1, "stencil_evictions_total", "queue", queue.Name, "rule", "Defragment")
}
