package gangs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// awaitReservations waits until the team's Reservation objects are those
// described, as "<kind> <owner's kind> <CPUs>".
func (t *team) awaitReservations(want ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the reservations are %q", want), func(ctx context.Context) error {
		var all v1alpha1.ReservationList
		if err := t.client.List(ctx, &all); err != nil {
			return err
		}
		var got []string
		for _, r := range all.Items {
			var cpu resource.Quantity
			for _, room := range r.Spec.Rooms {
				cpu.Add(*room.Resources.Cpu())
			}
			if r.Spec.Owner.Namespace == t.namespace {
				got = append(got, fmt.Sprint(r.Spec.Kind, " ", r.Spec.Owner.Kind, " ", &cpu))
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("they are %q", got)
		}
		return nil
	})
}

// starve has the pod "large" reserve a node of 4 CPUs, and returns the two pods
// of 1 CPU that it waits for. It does not rely on the Reservation's CRD.
func (t *team) starve() []*v1.Pod {
	t.Helper()
	t.addNodes(1, 4)
	batch := t.template("batch", 1)
	batch.Spec.RestartPolicy = v1.RestartPolicyNever
	t.addPods(2, batch)
	blockers := t.awaitRunning("batch", 2)
	t.addPods(1, t.template("large", 4))
	t.awaitWaiting("large", 1, v1.PodReasonUnschedulable, "")

	probes := t.template("probe", 1)
	probes.Spec.RestartPolicy = v1.RestartPolicyNever // Nothing is reserved behind a pod that runs for ever.
	harness.Eventually(t, "a small pod is kept out", func(context.Context) error {
		t.addPods(1, probes)
		probe := t.sb.WaitForPods(t, t.namespace, "app=probe", 1, func(pod *v1.Pod) bool { return harness.Bound(pod) || harness.Waiting(pod) })[0]
		t.delete(probe)
		t.sb.WaitForPods(t, t.namespace, "app=probe", 0, func(*v1.Pod) bool { return true })
		if harness.Bound(probe) {
			return fmt.Errorf("it was bound to %s", probe.Spec.NodeName)
		}
		return nil
	})
	return blockers
}

func TestAPodThatHasWaitedForDevicesGetsThemBeforeAYoungerOne(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 4)
	team.create(fixture.DeviceClass(team.namespace, fixture.DeviceDriver))
	team.create(fixture.Devices(team.namespace+"-1", 2))
	withDevices := func(app string, devices int64) v1.PodTemplateSpec {
		claim := fixture.DeviceClaim("", "", team.namespace, devices)
		team.create(&resourcev1.ResourceClaimTemplate{ObjectMeta: team.meta(app), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim.Spec}})
		template := team.template(app, 1)
		template.Spec.RestartPolicy = v1.RestartPolicyNever
		template.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "device", ResourceClaimTemplateName: &app}}
		return template
	}
	team.addPods(1, withDevices("batch", 1))
	holder := team.awaitRunning("batch", 1)[0]
	team.addPods(1, withDevices("large", 2))
	team.awaitReservations("Starvation Pod 1")
	team.addPods(1, withDevices("small", 1))
	team.awaitWaiting("small", 1, v1alpha1.ReasonReserved, "pod "+team.namespace+"/large-")

	team.delete(holder)
	team.awaitRunning("large", 1)
}

func TestALonePodThatHasWaitedGetsADrainingNodeBeforeYoungerPods(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	blockers := team.starve()
	team.addPods(2, team.template("small", 1))
	team.awaitWaiting("small", 2, v1alpha1.ReasonReserved, "pod "+team.namespace+"/large-")
	team.awaitReservations("Starvation Pod 4")

	for _, blocker := range blockers {
		team.delete(blocker)
	}

	team.awaitRunning("large", 1)
	team.awaitWaiting("small", 2, v1.PodReasonUnschedulable, "Insufficient cpu")
	team.awaitReservations()
}

// addDriver starts a group with one pod of 1 CPU, whose others are yet to come.
func (t *team) addDriver(group string, minCPU int, class string) {
	t.Helper()
	t.create(&v1alpha1.PodGroup{ObjectMeta: t.meta(group), Spec: v1alpha1.PodGroupSpec{MinMember: 1, MinResources: cpus(minCPU), PriorityClassName: class}})
	t.addPods(1, t.member(group, 1))
}

func TestAGroupPreemptsForItsMinResourcesAndItsVictimsDoNotComeBack(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(1, 6)
	class := team.addClass(100, v1.PreemptLowerPriority)
	team.ownQueue(v1alpha1.QueueSpec{PriorityClasses: []string{class}})
	team.create(team.deployment(6, team.template("low", 1)))
	team.awaitRunning("low", 6)

	team.addDriver("query", 4, class)

	team.awaitRunning("query", 1)
	team.awaitWaiting("low", 4, v1alpha1.ReasonReserved, "gang "+team.namespace+"/query")
	team.addPods(3, team.member("query", 1))
	team.awaitRunning("query", 4)
	team.awaitRunning("low", 2)
}

func TestTwoGroupsAreNotPromisedOneRoom(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addNodes(2, 3)
	team.addDriver("first", 4, "")
	team.awaitRunning("first", 1)
	team.addDriver("second", 4, "")
	team.awaitWaiting("second", 1, v1alpha1.ReasonReserved, "gang "+team.namespace+"/first")
	team.awaitReservations("MinResources PodGroup 3")
	if table := team.sb.Kubectl(t, "get", "reservations.stencil.sh").Must(t); !strings.Contains(strings.Join(strings.Fields(table), " "), "MinResources "+team.namespace+" first default ") {
		t.Errorf("kubectl shows:\n%s", table)
	}

	team.addPods(3, team.member("first", 1))

	team.awaitRunning("first", 4)
	team.awaitWaiting("second", 1, v1.PodReasonUnschedulable, "minResources")
	team.awaitReservations()
}
