package arbiter

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

func sideBySide(t *testing.T, tests map[string]func(*stage)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newStage(t))
		})
	}
}

func TestArbitrating(t *testing.T) {
	sb := harness.Shared(t)
	// On a starved machine a review can take more than the second after which the bind goes on.
	sb.Kubectl(t, "patch", "validatingwebhookconfiguration", v1alpha1.ArbiterName(v1alpha1.DefaultSchedulerName),
		"-p", `{"webhooks": [{"name": "arbiter.stencil.sh", "timeoutSeconds": 10}]}`).Must(t)
	harness.AwaitArbitration(t, runStencil(t))
	sideBySide(t, map[string]func(*stage){
		"freed room is booked once":              freedRoomIsBookedOnce,
		"a preemptor gets the room that it made": aPreemptorGetsItsRoom,
		"a DaemonSet's pod is not kept out":      aDaemonIsNotKeptOut,
		"the schedulers do not evict each other": nobodyIsEvictedInTurn,
	})
}

func TestGivingWay(t *testing.T) {
	runStencil(t, "--components=-arbiter")
	sideBySide(t, map[string]func(*stage){
		"freed room is booked once":        freedRoomIsBookedOnce,
		"kube-scheduler's pods are spared": anothersPodIsSpared,
	})
}

// The oldest pod waits for Stencil, the next for kube-scheduler, and so on.
func freedRoomIsBookedOnce(s *stage) {
	const slots = 8
	for i := range slots {
		s.add(fmt.Sprint("old-", i), "500m", fixture.On(s.name), fixture.Label("old", "true"))
	}
	s.WaitForPods(s.t, s.name, "old", slots, harness.Running)
	for i := range slots {
		s.add(fmt.Sprint("new-", i), "500m", by([]string{v1alpha1.DefaultSchedulerName, v1.DefaultSchedulerName}[i%2]))
	}
	s.WaitForPods(s.t, s.name, "!old", slots, harness.Waiting)

	for i := range slots {
		s.delete(fmt.Sprint("old-", i))
		s.WaitForPods(s.t, s.name, "!old", i+1, harness.Running)
	}
	s.wantNo("rejected", rejected)
}

func aPreemptorGetsItsRoom(s *stage) {
	s.addWorkload("Deployment", "web", "4")
	s.await("web", harness.Running)
	_, urgent := s.priority(100)
	s.add("urgent", "4", urgent)

	s.await("urgent", harness.Running)
	s.await("web", harness.Waiting)
	s.wantNo("rejected", rejected)
}

func aDaemonIsNotKeptOut(s *stage) {
	s.add("victim", "3", slowToStop)
	s.await("victim", harness.Running)
	_, urgent := s.priority(100)
	s.add("urgent", "4", urgent)
	s.await("victim", terminating)

	// The free CPU is promised to the preemptor, of which kube-scheduler knows nothing.
	s.add("plain", "1", byKube)
	s.await("plain", func(pod *v1.Pod) bool {
		_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
		return scheduled != nil && strings.Contains(scheduled.Message, "has promised the room")
	})
	s.delete("plain")
	s.addWorkload("DaemonSet", "agent", "1")
	if agent := s.await("agent", harness.Running); s.wasRefused(agent) {
		s.t.Error("the DaemonSet's pod was refused")
	}
	s.stop("victim")
}

func (s *stage) wasRefused(pod *v1.Pod) bool {
	events := s.Kubectl(s.t, "get", "events", "-n", s.name, "--field-selector=involvedObject.name="+pod.Name).Must(s.t)
	return strings.Contains(events, "arbiter.stencil.sh")
}

// The group's class is above kube-scheduler's pod, and its members' own priority below.
func nobodyIsEvictedInTurn(s *stage) {
	class, _ := s.priority(1000)
	_, middling := s.priority(500)
	s.MustApply(s.t, s.name, "{apiVersion: stencil.sh/v1alpha1, kind: PodGroup, metadata: {name: g}, spec: {minMember: 1, priorityClassName: "+class+"}}")
	member := fixture.Label(v1alpha1.PodGroupLabel, "g")
	s.add("first", "4", member)
	s.await("first", harness.Running)

	s.add("theirs", "4", byKube, middling)
	s.add("second", "4", member)
	s.await("theirs", harness.Running)
	s.await("second", harness.Waiting)
	s.wantNo("evicted or rejected", func(pod *v1.Pod) bool { return terminating(pod) || rejected(pod) })
	s.await("theirs", harness.Running)
}

func anothersPodIsSpared(s *stage) {
	s.add("theirs", "4", byKube)
	s.await("theirs", harness.Running)
	_, urgent := s.priority(100)
	s.add("urgent", "4", urgent)
	s.await("urgent", harness.Waiting)
	s.wantNo("bound in its place", func(pod *v1.Pod) bool { return terminating(pod) || pod.Name == "urgent" && harness.Bound(pod) })
}
