package gangs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const (
	runFor    = "sandbox.stencil.sh/run-for"
	succeeded = "Succeeded Scheduled=True/Scheduled"
)

// history returns a function that gives each later version of the group, up to its latest.
func (t *team) history(group *v1alpha1.PodGroup) func() []string {
	t.Helper()
	changes, err := t.client.Watch(t.Context(), &v1alpha1.PodGroupList{}, client.InNamespace(t.namespace),
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: group.ResourceVersion}})
	must(t.T, err)
	return func() (versions []string) {
		defer changes.Stop()
		for event := range changes.ResultChan() {
			version, ok := event.Object.(*v1alpha1.PodGroup)
			if !ok {
				t.Fatalf("watching the group: %v", event.Object)
			}
			if versions = append(versions, standing(version)); version.ResourceVersion == group.ResourceVersion {
				break
			}
		}
		return versions
	}
}

func TestTheLongWayThroughAGroupsLifeTakesFourWrites(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	const size = 30
	group := team.addGroup("train", size)
	history := team.history(group)
	await(team, group, pending(v1alpha1.ReasonGangIncomplete), standing)

	member := team.member("train", 1)
	member.Annotations[runFor] = "3s"
	team.addPods(size, member)
	await(team, group, pending(v1.PodReasonUnschedulable), standing)
	team.addNodes(1, size/3)
	team.addNodes(1, size/3)
	team.addNodes(1, size/3)
	await(team, group, succeeded, standing)

	// Tidying up changes nothing.
	team.delete(team.sb.WaitForPods(t, team.namespace, "", size, harness.Bound)[0])
	team.staysBound("train", size-1)
	await(team, group, succeeded, standing)

	want := []string{pending(v1alpha1.ReasonGangIncomplete), pending(v1.PodReasonUnschedulable), running, succeeded}
	if got := history(); !slices.Equal(got, want) {
		t.Errorf("the versions were %q, want %q", got, want)
	}
}

func TestAGroupWhoseMembersAreGoneIsPendingAgain(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 4)
	group := team.addGroup("train", 2)
	team.addPods(2, team.member("train", 1))
	await(team, group, running, standing)
	for _, pod := range team.awaitRunning("train", 2) {
		team.delete(pod)
	}
	await(team, group, pending(v1alpha1.ReasonGangIncomplete), standing)
}

// writes counts the API server's write requests on these resources, whatever came of them.
func (t *team) writes(resources ...string) (n float64) {
	t.Helper()
	metrics, err := t.sb.Process(sandbox.APIServerName).Metrics(t.Context())
	must(t.T, err)
	for _, resource := range resources {
		for _, verb := range []string{"POST", "PUT", "PATCH", "APPLY", "DELETE"} {
			n += metrics.Sum("apiserver_request_total", "resource", resource, "verb", verb)
		}
	}
	return n
}

// queueVersions returns a function that counts each queue's later versions, up to those that it is given.
func (t *team) queueVersions() func(latest ...*v1alpha1.Queue) map[string]int {
	t.Helper()
	var queues v1alpha1.QueueList
	must(t.T, t.client.List(t.Context(), &queues))
	changes, err := t.client.Watch(t.Context(), &queues, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: queues.ResourceVersion}})
	must(t.T, err)
	return func(latest ...*v1alpha1.Queue) map[string]int {
		defer changes.Stop()
		counts := map[string]int{}
		for len(latest) > 0 {
			version, ok := (<-changes.ResultChan()).Object.(*v1alpha1.Queue)
			if !ok {
				t.Fatal("the watch of the queues has ended")
			}
			counts[version.Name]++
			latest = slices.DeleteFunc(latest, func(q *v1alpha1.Queue) bool { return q.ResourceVersion == version.ResourceVersion })
		}
		return counts
	}
}

// awaitTeardown waits until the namespaces of earlier tests are gone, since deleting
// one writes to its groups. Their nodes went first, so no kubelet will end their pods.
func (t *team) awaitTeardown() {
	t.Helper()
	harness.Eventually(t, "no namespace is being deleted", func(ctx context.Context) error {
		var doomed v1.NamespaceList
		if err := t.client.List(ctx, &doomed, client.MatchingFields{"status.phase": string(v1.NamespaceTerminating)}); err != nil || len(doomed.Items) == 0 {
			return err
		}
		name := doomed.Items[0].Name
		return errors.Join(fmt.Errorf("%s is", name),
			t.client.DeleteAllOf(ctx, &v1.Pod{}, client.InNamespace(name), client.GracePeriodSeconds(0)))
	})
}

// Not parallel: it counts the whole cluster's writes.
func TestStatusIsCoalescedAndThenNothingIsWritten(t *testing.T) {
	team := newTeam(t)
	team.addNodes(1, 32)
	parent := team.addBranch("parent", v1alpha1.QueueSpec{})
	queue := team.addQueue(v1alpha1.QueueSpec{Parent: parent.Name, Guarantee: cpus(1)})
	team.setNamespaceLabel(v1alpha1.QueueLabel, queue.Name)
	team.create(withMinimum(team.job(2, team.template("runs", 1)), "2"))
	team.create(withMinimum(team.job(2, team.template("waits", 20)), "2"))
	groups := team.awaitGroups("Job 2 "+queue.Name, "Job 2 "+queue.Name)
	await(team, &groups[0], running, standing)
	await(team, &groups[1], pending(v1.PodReasonUnschedulable), standing)

	start, before := time.Now(), team.writes("queues")
	versions := team.queueVersions()
	for i := range 12 {
		team.addPods(1, team.template("web", 1))
		team.awaitRunning("web", i+1)
	}
	await(team, queue, "14", allocatedCPU)
	await(team, parent, "14", allocatedCPU)
	written, requests := versions(queue, parent), team.writes("queues")-before
	if most := int(time.Since(start)/queueStatusInterval + 1); max(written[queue.Name], written[parent.Name]) > most || int(requests) > 2*most {
		t.Errorf("%v requests in %v wrote %v, want at most %d for each queue", requests, time.Since(start), written, most)
	}

	team.awaitWaiting("waits", 2, v1.PodReasonUnschedulable, "")
	team.awaitTeardown()
	settled := team.writes("podgroups", "queues")
	harness.Consistently(t, "no group or queue is written to", 2*queueStatusInterval, func(context.Context) error {
		if now := team.writes("podgroups", "queues"); now != settled {
			return fmt.Errorf("there were %v writes", now-settled)
		}
		return nil
	})
}
