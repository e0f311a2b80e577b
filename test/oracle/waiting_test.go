package oracle

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// longAfter is past every backoff, and past the life of an idle ranking.
const longAfter = time.Hour

func TestAGatedPodHoldsNoRoomAndIsReadAfreshOnRelease(t *testing.T) {
	s := newScenario(t, nodes(3)...)
	gated := replicas("web", 2, s.owner("Job"), fixture.CPU("4"), fixture.Gated("quota"), fixture.Gated("topology"))
	s.apply(gated...)
	s.apply(pod("plain", fixture.CPU("4"), fixture.Selects(v1.LabelHostname, "n0")))
	s.expect("plain on n0")

	first, second := gated[0].(*v1.Pod), gated[1].(*v1.Pod)
	update(s.cluster, first, func(pod *v1.Pod) { pod.Spec.SchedulingGates = pod.Spec.SchedulingGates[1:] })
	s.expect()

	for pod, node := range map[*v1.Pod]string{first: "n2", second: "n1"} {
		update(s.cluster, pod, func(pod *v1.Pod) {
			pod.Spec.SchedulingGates = nil
			fixture.Selects(v1.LabelHostname, node)(pod)
		})
	}
	s.expect("web-0 on n2", "web-1 on n1")
}

func TestAGatedPodPreemptsNobody(t *testing.T) {
	s := newScenario(t, fixture.Node("n"), running("low", "n", "4", 0), urgent("gated", "4", fixture.Gated("quota")))
	s.expect()
}

func TestEveryWaitingPodGetsKubeSchedulersMessage(t *testing.T) {
	s := newScenario(t, nodes(5)...)
	for _, name := range []string{"n0", "n1"} {
		update(s.cluster, s.node(name), func(node *v1.Node) { node.Spec.Taints = taints[:1] })
	}
	s.apply(running("a", "n2", "3", 0), running("b", "n3", "3", 0), running("c", "n4", "3", 0))
	s.apply(replicas("web", 3, fixture.CPU("2"))...)

	const want = "0/5 nodes are available: 2 node(s) had untolerated taint(s), 3 Insufficient cpu. " +
		"preemption: 0/5 nodes are available: 2 Preemption is not helpful for scheduling, 3 No preemption victims found for incoming pod."
	for _, d := range s.expect("web-0 waits", "web-1 waits", "web-2 waits") {
		if d.Message != want {
			t.Errorf("%s:\n got %s\nwant %s", d.Pod.Name, d.Message, want)
		}
	}
}

func TestAWaitIsNotReportedAgainForANewMessage(t *testing.T) {
	s := newScenario(t, nodes(1)...)
	s.apply(replicas("web", 20, fixture.CPU("8"))...)
	s.expectCounts(map[string]int{"waits": 20})

	s.apply(fixture.Node("more"), fixture.Node("cordoned", func(node *v1.Node) { node.Spec.Unschedulable = true }))
	s.expect()
	s.delete(s.node("n0"))
	s.clock.Step(longAfter)
	s.expect()

	s.apply(fixture.Node("large", fixture.Has(v1.ResourceCPU, "24")))
	s.expectCounts(map[string]int{"on large": 3})
}

func TestASleepingClassWakesOnAChangeThatHelps(t *testing.T) {
	needsDB := func(pod *v1.Pod) {
		podAffinity(pod).RequiredDuringSchedulingIgnoredDuringExecution = []v1.PodAffinityTerm{{
			TopologyKey: v1.LabelHostname, LabelSelector: fixture.Selector("app", "db"), NamespaceSelector: fixture.Selector("team", "red"),
		}}
	}
	db := func() *v1.Pod { return pod("db", fixture.On("n"), fixture.Label("app", "db")) }
	joinRedTeam := func(s *scenario) {
		ns, _ := s.upstream.informers.Core().V1().Namespaces().Lister().Get(namespace)
		update(s.cluster, ns, func(ns *v1.Namespace) { ns.Labels["team"] = "red" })
	}
	changeNode := func(change fixture.NodeOption) func(*scenario) {
		return func(s *scenario) { update(s.cluster, s.node("n"), change) }
	}
	tainted := changeNode(func(node *v1.Node) { node.Spec.Taints = taints[:1] })

	tests := map[string]struct {
		pod          fixture.PodOption
		before, help func(*scenario)
	}{
		"a node gets the label": {
			pod: fixture.Selects("disk", "ssd"), help: changeNode(fixture.NodeLabel("disk", "ssd")),
		},
		"a node grows": {
			pod: fixture.CPU("8"), help: changeNode(fixture.Has(v1.ResourceCPU, "8")),
		},
		"a node loses its taint": {
			pod: fixture.CPU("1"), before: tainted, help: changeNode(func(node *v1.Node) { node.Spec.Taints = nil }),
		},
		"the pod gets a toleration": {
			pod: fixture.CPU("1"), before: tainted,
			help: func(s *scenario) {
				update(s.cluster, s.pods[0].Pod, func(pod *v1.Pod) { pod.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} })
			},
		},
		"the pod it needs arrives": {
			pod: needsDB, before: joinRedTeam, help: func(s *scenario) { s.apply(db()) },
		},
		"a namespace comes to match": {
			pod: needsDB, before: func(s *scenario) { s.apply(db()) }, help: joinRedTeam,
		},
		"the pod it avoids is relabelled": {
			pod: fixture.Avoids("app", "db"), before: func(s *scenario) { s.apply(db()) },
			help: func(s *scenario) { update(s.cluster, s.pods[0].Pod, fixture.Label("app", "retired")) },
		},
		"its claim is created": {
			pod:    fixture.Mounts("data"),
			before: func(s *scenario) { s.apply(fixture.StorageClass("disks", fixture.DiskDriver)) },
			help:   func(s *scenario) { s.apply(fixture.Claim(namespace, "data", "disks")) },
		},
		"the node of the pod that holds its exclusive claim is deleted": {
			pod: fixture.Mounts("data"),
			before: func(s *scenario) {
				claim := fixture.Claim(namespace, "data", "disks")
				claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{v1.ReadWriteOncePod}
				s.apply(fixture.StorageClass("disks", fixture.DiskDriver), claim)
				s.apply(fixture.Node("lost"), pod("holder", fixture.On("lost"), fixture.Mounts("data")))
			},
			help: func(s *scenario) { s.delete(s.node("lost")) },
		},
		"a node publishes a device": {
			pod: fixture.Uses("device"),
			before: func(s *scenario) {
				s.apply(fixture.DeviceClass(deviceClass, fixture.DeviceDriver), fixture.DeviceClaim(namespace, "device", deviceClass, 1))
			},
			help: func(s *scenario) { s.apply(fixture.Devices("n", 1)) },
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, fixture.Node("n"))
			if test.before != nil {
				test.before(s)
			}
			s.apply(pod("web", test.pod))
			s.expect("web waits")
			s.clock.Step(longAfter)
			s.expect()

			test.help(s)
			s.expect("web on n")
		})
	}
}

// A volume counts once toward a node's attach limit, however many pods mount it.
func TestAPodWakesWhenItsVolumeIsAttachedForAnother(t *testing.T) {
	for name, test := range map[string]struct {
		// holder has the node's only attachment, and sharer gets past that.
		holder, sharer *v1.Pod
		want           []string
	}{
		"that is created on the node": {
			holder: pod("holder", fixture.Mounts("other"), fixture.On("n")),
			sharer: pod("sharer", fixture.Mounts("shared"), fixture.On("n")),
			want:   []string{"web on n"},
		},
		"that is placed ahead of a nominee": {
			holder: pod("holder", fixture.Mounts("other"), nomineeOfAnother("n")),
			sharer: urgent("sharer", "0", fixture.Mounts("shared")),
			want:   []string{"sharer on n", "web on n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, fixture.Node("n"), attachLimit("n", 1), fixture.StorageClass("disks", fixture.DiskDriver))
			s.apply(fixture.Claim(namespace, "other", "disks"), fixture.Claim(namespace, "shared", "disks"))
			s.apply(test.holder, pod("web", fixture.Mounts("shared")))
			s.expect("web waits")
			s.clock.Step(longAfter)
			s.expect()

			s.apply(test.sharer)
			s.expect(test.want...)
		})
	}
}

func TestPodsWaitForTheFirstNode(t *testing.T) {
	s := newScenario(t, pod("web"))
	if d, _ := s.simulation.Next(); d.Reason != v1.PodReasonUnschedulable || d.Message != "no nodes available to schedule pods" {
		t.Fatalf("with no nodes the pod waits with %q: %q", d.Reason, d.Message)
	}
	s.apply(fixture.Node("n"))
	s.expect("web on n")
}

func TestAPodThatMakesAPluginFailBacksOffAndStopsNoOther(t *testing.T) {
	s := newScenario(t, fixture.Node("n0"), fixture.Node("n1", fixture.Has(v1.ResourceCPU, "8")))
	broken := pod("broken", fixture.Unscorable)
	s.apply(broken, pod("sound", fixture.CPU("6")))
	s.expect("broken fails", "sound on n1")

	for range 5 {
		s.clock.Step(10 * time.Second)
		s.expect()
	}

	// Only a gated pod's affinity can be mended, but with one node there is
	// nothing to score.
	s.delete(s.node("n1"))
	s.expect()
	s.clock.Step(10 * time.Second)
	s.expect("broken on n0")
}

// Both nodes have room, but kube-scheduler scores only if more than one is left to choose from.
func TestAPodThatCannotBeScoredIsPlacedIfThereIsNoChoice(t *testing.T) {
	for name, test := range map[string]struct {
		pod     fixture.PodOption
		objects []object
	}{
		"it is nominated": {
			pod: func(pod *v1.Pod) { pod.Status.NominatedNodeName = "n1" },
		},
		"only one node reaches its volume": {
			pod: fixture.Mounts("data"),
			objects: []object{
				fixture.StorageClass("local", "kubernetes.io/no-provisioner"),
				fixture.Volume("disk", "local", "1Gi", v1.LabelHostname, "n1"),
				fixture.Claim(namespace, "data", "local"),
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, nodes(2)...)
			s.apply(test.objects...)
			s.apply(pod("broken", fixture.Unscorable, test.pod))
			s.expect("broken on n1")
		})
	}
}
