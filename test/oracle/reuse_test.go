package oracle

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

func TestASharedOwnerAndStampDoNotMakePodsAlike(t *testing.T) {
	s := newScenario(t, fixture.Node("in-x", fixture.Zone("x")), fixture.Node("in-y", fixture.Zone("y")))
	web := s.owner("ReplicaSet")
	s.apply(replicas("warm", 3, web, fixture.Selects(v1.LabelTopologyZone, "x"))...)
	s.settle()

	s.apply(
		pod("needs-y", web, fixture.Selects(v1.LabelTopologyZone, "y")),
		pod("needs-x", web, fixture.Selects(v1.LabelTopologyZone, "x")),
	)
	s.expect("needs-x on in-x", "needs-y on in-y")
}

func TestNoAnswerOutlivesTheStateItCameFrom(t *testing.T) {
	for name, judgedFirst := range map[string]bool{
		"the node is freed just before the pod is judged": false,
		"the node is freed just after the pod is judged":  true,
	} {
		t.Run(name, func(t *testing.T) {
			old := pod("old", fixture.CPU("4"), fixture.On("n"))
			s := newScenario(t, fixture.Node("n"), old, pod("new", fixture.CPU("4")))
			if judgedFirst {
				if d, _ := s.next(); d.Reason != v1.PodReasonUnschedulable {
					t.Fatalf("on a full node the pod got %+v, error %v", d, s.err)
				}
			}
			s.delete(old)
			s.expect("new on n")
		})
	}
}

// At this size the oracle would take far longer than the scheduler, so the
// decisions go unchecked.
func TestNoRankingIsKeptForPodsThatAllDiffer(t *testing.T) {
	const pods = 5000
	s := newScenario(t, nodes(1000, fixture.Has(v1.ResourceCPU, "64"))...)
	web := s.owner("ReplicaSet")
	for i := range pods {
		s.apply(pod(fmt.Sprint("web-", i), web, fixture.CPU(fmt.Sprint(100+i, "m"))))
	}
	if s.err != nil {
		t.Fatal(s.err)
	}

	scanned := 0
	for d, ok := s.simulation.Next(); ok; d, ok = s.simulation.Next() {
		if d.Node == "" || d.Path != "scan" {
			t.Fatalf("%s %s by the path %q, want it placed by a scan", d.Pod.Name, outcome(d), d.Path)
		}
		scanned++
	}
	if scanned != pods {
		t.Errorf("%d pods were placed, want %d", scanned, pods)
	}
}

func TestReplicasThatRepelEachOtherNeverShareTheOnlyNode(t *testing.T) {
	node := fixture.Node("n")
	s := newScenario(t, node)
	s.apply(replicas("web", 2, s.owner("ReplicaSet"), fixture.Avoids("app", "web"))...)
	s.expectCounts(map[string]int{"on n": 1, "waits": 1})

	// Each of these is a reason to try again, first before and then after the
	// placement is confirmed.
	for i := range 2 {
		other := pod("other", fixture.On("n"), fixture.Label("app", "web"))
		s.apply(other)
		s.delete(other)
		update(s.cluster, node, fixture.NodeLabel("round", fmt.Sprint(i)))
		s.clock.Step(longAfter)
		s.expect()
		for _, p := range s.podsWhere((*podRecord).unconfirmed) {
			s.confirm(p)
		}
	}
	s.expect()
}

func TestHardSpreadFillsEveryZoneBeforeAnyGetsASecondPod(t *testing.T) {
	// The scores all point away from the third zone.
	s := newScenario(t, nodes(3)...)
	update(s.cluster, s.node("n2"), func(node *v1.Node) {
		node.Spec.Taints = []v1.Taint{{Key: "spot", Effect: v1.TaintEffectPreferNoSchedule}}
	})
	web := s.owner("ReplicaSet")
	for _, batch := range []string{"first", "second", "third"} {
		s.apply(replicas(batch, 3, web, func(pod *v1.Pod) {
			pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: fixture.Selector("app", "web"),
			}}
		})...)
		s.expectCounts(map[string]int{"on n0": 1, "on n1": 1, "on n2": 1})
	}
}

func TestAWarmClassAvoidsTheNodeOfANewPodThatRepelsIt(t *testing.T) {
	s := newScenario(t, fixture.Node("best", fixture.Has(v1.ResourceCPU, "64")), fixture.Node("other"))
	web := []fixture.PodOption{s.owner("Job"), fixture.CPU("1")}
	s.apply(replicas("warm", 3, web...)...)
	s.expectCounts(map[string]int{"on best": 3})

	s.apply(pod("loner", fixture.On("best"), fixture.Avoids("app", "web")), pod("next", web...))
	s.expect("next on other")
}

func TestPodsOfOneTemplateShareARanking(t *testing.T) {
	const count = 30
	tests := map[string]struct {
		owner string
		vary  func(pod *v1.Pod, i int)
	}{
		"a StatefulSet's pods differ in name, hostname and index": {"StatefulSet", indexStatefulPod},
		"an Indexed Job's pods differ in hostname and index":      {"Job", indexJobPod},
		"a ReplicaSet's pods differ in their token volume": {"ReplicaSet", func(pod *v1.Pod, i int) {
			pod.Name += fmt.Sprint(i)
		}},
		"pods that are alike need no stamp": {"ReplicaSet", func(pod *v1.Pod, i int) {
			pod.Name += fmt.Sprint(i)
			delete(pod.Labels, v1alpha1.TemplateUIDLabel)
		}},
		"pods that are alike need no owner": {"ReplicaSet", func(pod *v1.Pod, i int) {
			pod.Name += fmt.Sprint(i)
			pod.Labels, pod.OwnerReferences = nil, nil
		}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, nodes(6)...)
			web := s.owner(test.owner)
			// They come one by one, as a StatefulSet's do.
			var decisions []scheduler.Decision
			for i := range count {
				replica := pod("web", web, fixture.CPU("100m"))
				test.vary(replica, i)
				mountToken(replica, fmt.Sprint(i))
				s.apply(replica)
				decisions = append(decisions, s.settle()...)
			}
			if paths := countBy(decisions, path); paths["reuse"] < count-2 {
				t.Errorf("the paths were %v, want reuse from the third pod on", paths)
			}
		})
	}
}

func TestAnIndexLabelCountsOnceSomethingSelectsIt(t *testing.T) {
	s := newScenario(t, fixture.Node("best", fixture.Has(v1.ResourceCPU, "64")), fixture.Node("other"))
	job := s.owner("Job")
	member := func(i int) *v1.Pod {
		return pod("web", job, fixture.CPU("1"), func(pod *v1.Pod) { indexJobPod(pod, i) })
	}
	s.apply(member(0), member(1), member(2))
	s.expectCounts(map[string]int{"on best": 3})

	// The pods are queued before the label comes to matter.
	s.apply(member(3), member(4), member(5))
	s.apply(pod("loner", fixture.On("best"), fixture.Avoids(indexLabels[1], "4")))
	s.expect("web-3 on best", "web-4 on other", "web-5 on best")
}

func TestAServiceForEachPodEndsAStatefulSetsSpreading(t *testing.T) {
	s := newScenario(t, fixture.Node("best", fixture.Has(v1.ResourceCPU, "64")), fixture.Node("other"))
	set := s.owner("StatefulSet")
	var pods []object
	for i := range 6 {
		member := pod("web", set, fixture.CPU("500m"), func(pod *v1.Pod) { indexStatefulPod(pod, i) })
		pods = append(pods, member, &v1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: member.Name},
			Spec:       v1.ServiceSpec{Selector: map[string]string{appsv1.StatefulSetPodNameLabel: member.Name}},
		})
	}
	// Upstream spreads a pod among those that match all its selectors: here, itself.
	s.apply(pods...)
	s.expectCounts(map[string]int{"on best": 6})
}

func TestHardConstraintsStayOnTheFastPath(t *testing.T) {
	term := v1.PodAffinityTerm{TopologyKey: v1.LabelTopologyZone, LabelSelector: fixture.Selector("app", "web")}
	for name, constrain := range map[string]fixture.PodOption{
		"hostname anti-affinity": fixture.Avoids("app", "web"),
		"hard zone spread": func(pod *v1.Pod) {
			pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: term.TopologyKey, LabelSelector: term.LabelSelector, WhenUnsatisfiable: v1.DoNotSchedule},
			}
		},
		"required affinity": func(pod *v1.Pod) {
			podAffinity(pod).RequiredDuringSchedulingIgnoredDuringExecution = []v1.PodAffinityTerm{term}
		},
		"preferred affinity": func(pod *v1.Pod) {
			podAffinity(pod).PreferredDuringSchedulingIgnoredDuringExecution = []v1.WeightedPodAffinityTerm{{Weight: 50, PodAffinityTerm: term}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, nodes(30)...)
			s.apply(replicas("web", 20, s.owner("ReplicaSet"), constrain)...)
			if paths := countBy(s.settle(), path); paths["reuse"] < 18 {
				t.Errorf("the paths were %v, want reuse from the third pod on", paths)
			}
		})
	}
}
