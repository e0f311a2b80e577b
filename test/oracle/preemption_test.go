package oracle

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// running returns a bound pod. Those made later have started later.
func running(name, node, cpu string, priority int32, options ...fixture.PodOption) *v1.Pod {
	return pod(name, append(options, fixture.On(node), fixture.CPU(cpu), fixture.Priority(priority))...)
}

func urgent(name, cpu string, options ...fixture.PodOption) *v1.Pod {
	return pod(name, append([]fixture.PodOption{fixture.CPU(cpu), fixture.Priority(100)}, options...)...)
}

func nomineeOfAnother(node string) fixture.PodOption {
	return func(pod *v1.Pod) {
		pod.Spec.SchedulerName, pod.Status.NominatedNodeName = v1.DefaultSchedulerName, node
	}
}

func TestPreemptionPicksTheCheapestVictims(t *testing.T) {
	guarded := fixture.Label("app", "db")
	spent := func() object {
		return &budget{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db"},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: fixture.Selector("app", "db")},
		}
	}
	never := func(pod *v1.Pod) { pod.Spec.PreemptionPolicy = ptr.To(v1.PreemptNever) }

	// There are two nodes of 4 CPUs.
	tests := map[string]struct {
		objects []object
		want    string
	}{
		"the lowest priority goes first": {
			[]object{running("low", "n0", "4", 1), running("mid", "n1", "4", 2), urgent("p", "4")},
			"p preempts [low] on n0",
		},
		"many low pods go before one higher pod": {
			[]object{running("a", "n0", "2", 1), running("b", "n0", "2", 1), running("mid", "n1", "4", 2), urgent("p", "4")},
			"p preempts [a b] on n0",
		},
		"among equals the fewest go": {
			[]object{running("big", "n1", "4", 1), running("a", "n0", "2", 1), running("b", "n0", "2", 1), urgent("p", "4")},
			"p preempts [big] on n1",
		},
		"among equals the youngest goes": {
			[]object{running("old", "n0", "4", 1), running("young", "n1", "4", 1), urgent("p", "4")},
			"p preempts [young] on n1",
		},
		"a pod that need not go is spared": {
			[]object{running("small", "n0", "1", 1), running("large", "n0", "3", 2), running("peer", "n1", "4", 100), urgent("p", "3")},
			"p preempts [large] on n0",
		},
		"a disruption budget outweighs priority": {
			[]object{spent(), running("db", "n0", "4", 1, guarded), running("mid", "n1", "4", 2), urgent("p", "4")},
			"p preempts [mid] on n1",
		},
		"a disruption budget yields when there is no other way": {
			[]object{spent(), running("db", "n0", "4", 1, guarded), running("peer", "n1", "4", 100), urgent("p", "4")},
			"p preempts [db] on n0",
		},
		"a pod that repels the preemptor goes, whatever its size": {
			[]object{running("loner", "n0", "0", 1, fixture.Avoids("app", "db")), running("peer", "n1", "4", 100), urgent("p", "1", guarded)},
			"p preempts [loner] on n0",
		},
		"nobody of equal priority goes": {
			[]object{running("a", "n0", "4", 100), running("b", "n1", "4", 100), urgent("p", "1")},
			"p waits",
		},
		"nobody goes for a pod that never preempts": {
			[]object{running("a", "n0", "4", 1), running("b", "n1", "4", 1), urgent("p", "1", never)},
			"p waits",
		},
		"nobody goes if anti-affinity would still keep the pod out": {
			[]object{
				running("low", "n0", "4", 1), running("db", "n0", "0", 100, guarded), running("peer", "n1", "4", 100),
				urgent("p", "1", fixture.Avoids("app", "db")),
			},
			"p waits",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, nodes(2)...)
			s.apply(test.objects...)
			s.expect(test.want)
		})
	}
}

// preempting returns a node of 4 CPUs on which the pod "urgent" waits for its
// two victims, and those.
func preempting(t *testing.T) (s *scenario, a, b *v1.Pod) {
	t.Helper()
	a, b = running("a", "n", "2", 0), running("b", "n", "2", 0)
	s = newScenario(t, fixture.Node("n"), a, b, urgent("urgent", "4"))
	s.expect("urgent preempts [a b] on n")
	s.terminate(a, preempted)
	s.terminate(b, preempted)
	s.expect()
	return s, a, b
}

func TestRoomFreedByPreemptionIsKeptForThePreemptor(t *testing.T) {
	s, a, b := preempting(t)
	s.delete(a)
	s.apply(pod("small", fixture.CPU("1")))
	s.expect("small waits")

	s.delete(b)
	s.expect("urgent on n")
}

func TestAPreemptorEvictsNoMoreWhileItsVictimsTerminate(t *testing.T) {
	s, _, _ := preempting(t)
	s.apply(running("cheaper", "m", "4", -10), fixture.Node("m"))
	s.clock.Step(longAfter)
	s.expect()
}

func TestANomineeTakesRoomElsewhereAndFreesItsNode(t *testing.T) {
	s, a, _ := preempting(t)
	s.delete(a)
	s.apply(pod("small", fixture.CPU("1")))
	s.expect("small waits")

	s.apply(fixture.Node("m"))
	s.expect("urgent on m", "small on n")
}

func TestANominationIsClearedWhenItNoLongerHolds(t *testing.T) {
	for name, spoil := range map[string]func(s *scenario, a, b *v1.Pod){
		"the node is deleted": func(s *scenario, _, _ *v1.Pod) { s.delete(s.node("n")) },
		"the node is cordoned": func(s *scenario, _, _ *v1.Pod) {
			update(s.cluster, s.node("n"), func(node *v1.Node) { node.Spec.Unschedulable = true })
		},
		"another scheduler's pod takes the room": func(s *scenario, a, b *v1.Pod) {
			s.delete(a, b)
			s.apply(running("agent", "n", "1", 1000))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, a, b := preempting(t)
			s.apply(fixture.Node("tiny", fixture.Has(v1.ResourceCPU, "1")))
			s.expect()
			spoil(s, a, b)
			s.expect("urgent waits")
		})
	}
}

// The victim's anti-affinity could be lifted, and must not hide the refusal that cannot.
func TestANominationIsClearedWhenItsNodeNoLongerReachesTheVolume(t *testing.T) {
	node := fixture.Node("n")
	node.Labels["rack"] = "a"
	volume, claim := fixture.Volume("disk", "disks", "1Gi", "rack", "a"), fixture.Claim(namespace, "data", "disks")
	claim.Spec.VolumeName, claim.Annotations = volume.Name, map[string]string{storagehelpers.AnnBindCompleted: "yes"}
	victim := running("victim", "n", "0", 0, fixture.Label("app", "web"))
	s := newScenario(t, node, fixture.StorageClass("disks", fixture.DiskDriver), volume, claim, victim)
	s.apply(urgent("urgent", "0", fixture.Mounts("data"), fixture.Avoids("app", "web")))
	s.expect("urgent preempts [victim] on n")
	s.terminate(victim, preempted)
	s.expect()

	update(s.cluster, s.node("n"), func(node *v1.Node) { node.Labels["rack"] = "b" })
	s.expect("urgent waits")
}

func TestAHigherPreemptorDisplacesANominee(t *testing.T) {
	s, a, b := preempting(t)
	s.apply(urgent("critical", "4", fixture.Priority(1000)))
	s.expect("critical preempts [a b] on n", "urgent waits")

	s.delete(a, b)
	s.expect("critical on n")
}

func TestADisplacedNomineeThatLeavesMeanwhileIsToldNothing(t *testing.T) {
	for name, leave := range map[string]func(*scenario, *v1.Pod){
		"terminating": func(s *scenario, pod *v1.Pod) { s.terminate(pod) },
		"deleted":     func(s *scenario, pod *v1.Pod) { s.delete(pod) },
	} {
		t.Run(name, func(t *testing.T) {
			s, _, _ := preempting(t)
			s.apply(urgent("critical", "4", fixture.Priority(1000)))
			if d, _ := s.next(); len(d.Victims) == 0 || len(s.displaced) != 1 {
				t.Fatalf("got %s, which displaced %v, want a preemption that displaces one", outcome(d), s.displaced)
			}

			leave(s, s.displaced[0].Pod)
			s.expect()
		})
	}
}

func TestPodsOfOneClassPreemptOnDifferentNodes(t *testing.T) {
	s := newScenario(t, nodes(3)...)
	s.apply(running("a", "n0", "4", 0), running("b", "n1", "4", 0), running("c", "n2", "4", 0))
	s.apply(replicas("urgent", 4, fixture.CPU("4"), fixture.Priority(100))...)
	s.expectCounts(map[string]int{"preempts [a] on n0": 1, "preempts [b] on n1": 1, "preempts [c] on n2": 1, "waits": 1})
}

func TestANominationFromBeforeARestartIsHonoured(t *testing.T) {
	s := newScenario(t, fixture.Node("small"), fixture.Node("best", fixture.Has(v1.ResourceCPU, "64")))
	s.apply(urgent("urgent", "2", func(pod *v1.Pod) { pod.Status.NominatedNodeName = "small" }))
	s.expect("urgent on small")
}

func TestANomineeFromBeforeARestartWaitsForAPodThatIsLeavingAnyway(t *testing.T) {
	leaving := running("leaving", "n", "4", 0)
	s := newScenario(t, fixture.Node("n"), leaving)
	s.terminate(leaving)
	s.apply(urgent("urgent", "4", func(pod *v1.Pod) { pod.Status.NominatedNodeName = "n" }))
	s.expect("urgent preempts [leaving] on n")

	s.delete(leaving)
	s.expect("urgent on n")
}

func TestANomineeThatMayNotPreemptKeepsTheRoomThatIsComing(t *testing.T) {
	victim := running("victim", "n", "4", 0)
	s := newScenario(t, fixture.Node("n"), victim)
	s.terminate(victim, preempted)
	s.apply(urgent("meek", "4", func(pod *v1.Pod) { pod.Spec.PreemptionPolicy, pod.Status.NominatedNodeName = new(v1.PreemptNever), "n" }))
	if d := s.settle()[0]; d.Nominated != "n" {
		t.Errorf("it is nominated to %q, want n", d.Nominated)
	}
}

func TestAnotherSchedulersNomineeKeepsItsRoomFromLowerPods(t *testing.T) {
	agent := urgent("agent", "4", nomineeOfAnother("n"))
	s := newScenario(t, fixture.Node("n"), agent)
	s.apply(urgent("equal", "1"), urgent("higher", "1", fixture.Priority(101)))
	s.expect("equal waits", "higher on n")

	s.delete(agent)
	s.expect("equal on n")
}

// kube-scheduler skips the whole filter until a placed pod objects as well.
func TestANomineesAntiAffinityCountsOnlyWhereKubeSchedulerHearsIt(t *testing.T) {
	web, repels := fixture.Label("app", "web"), fixture.Avoids("app", "web")
	s := newScenario(t, fixture.Node("n"), urgent("nominee", "0", repels, nomineeOfAnother("n")))
	s.apply(pod("first", web))
	s.expect("first on n")

	s.apply(fixture.Node("m"), running("placed", "m", "0", 0, repels), pod("second", web))
	s.expect("second waits")
}

func TestSharingANomineesVolumeIsNoWayPastTheAttachLimit(t *testing.T) {
	s := newScenario(t, fixture.Node("n"), attachLimit("n", 1), fixture.StorageClass("disks", fixture.DiskDriver))
	s.apply(fixture.Claim(namespace, "attached", "disks"), fixture.Claim(namespace, "shared", "disks"))
	s.apply(running("holder", "n", "0", 0, fixture.Mounts("attached")))
	s.apply(urgent("nominee", "0", fixture.Mounts("shared"), nomineeOfAnother("n")))

	s.apply(pod("web", fixture.Mounts("shared")))
	s.expect("web waits")
}

func TestHigherPriorityIsServedFirst(t *testing.T) {
	s := newScenario(t, pod("early", fixture.CPU("4")), urgent("late", "4"), fixture.Node("n"))
	s.expect("late on n", "early waits")
}
