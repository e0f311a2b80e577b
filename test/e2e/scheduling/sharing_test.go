package scheduling

import (
	"context"
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// addGroup creates the pool's PodGroup, and returns the option for its members.
func (p *pool) addGroup(minMember int) fixture.PodOption {
	p.t.Helper()
	p.MustApply(p.t, p.namespace, fmt.Sprintf("{apiVersion: stencil.sh/v1alpha1, kind: PodGroup, metadata: {name: train}, spec: {minMember: %d}}", minMember))
	return fixture.Label(v1alpha1.PodGroupLabel, "train")
}

// sharers are a gang of two that needs both nodes of its pool, and one new volume.
type sharers struct {
	*pool
	claim  *v1.PersistentVolumeClaim
	member []fixture.PodOption
	// asker is the member on whose node the volume has been asked for.
	asker, other *v1.Pod
}

// newSharers returns once both members wait for the provisioner.
func newSharers(t *testing.T) *sharers {
	t.Helper()
	s := &sharers{pool: newPool(t)}
	s.addNode("a")
	s.addNode("b")
	s.claim = fixture.Claim(s.namespace, "data", s.addClass(fixture.DiskDriver))
	s.claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{v1.ReadWriteMany}
	s.create(s.claim)
	s.member = []fixture.PodOption{s.addGroup(2), fixture.CPU("3"), fixture.Mounts(s.claim.Name)}
	s.asker, s.other = s.addPod("first", s.member...), s.addPod("second", s.member...)
	s.awaitWaiting(s.asker, v1alpha1.ReasonClaimsPending)
	s.awaitWaiting(s.other, v1alpha1.ReasonClaimsPending)
	if s.other.Status.NominatedNodeName == s.awaitSelectedNode(s.claim) {
		s.asker, s.other = s.other, s.asker
	}
	return s
}

// provisionAndStart makes a volume that all of the pool's nodes can reach, and sees the gang bound.
func (s *sharers) provisionAndStart() {
	s.t.Helper()
	s.awaitSelectedNode(s.claim)
	pv := fixture.Volume(s.name("data"), *s.claim.Spec.StorageClassName, "1Gi", poolLabel, s.namespace)
	pv.Spec.AccessModes = s.claim.Spec.AccessModes
	pv.Spec.ClaimRef = &v1.ObjectReference{Namespace: s.namespace, Name: s.claim.Name, UID: s.claim.UID}
	s.create(pv)
	if pods := s.WaitForPods(s.t, s.namespace, v1alpha1.PodGroupLabel, 2, harness.Bound); pods[0].Spec.NodeName == pods[1].Spec.NodeName {
		s.t.Errorf("both members are on %s", pods[0].Spec.NodeName)
	}
}

// wantFree checks that a pod can have the whole of a node.
func (p *pool) wantFree(node string) {
	p.t.Helper()
	pod := p.addPod("whole-"+node, fixture.CPU("4"), fixture.Selects(v1.LabelHostname, node))
	p.awaitNode(pod, node)
	p.delete(pod)
}

func (p *pool) setCordon(name string, on bool) {
	p.t.Helper()
	node := fixture.Node(name)
	p.change(node, func() { node.Spec.Unschedulable = on })
	if on {
		// The node's watch may lag behind the others, but the taint takes longer still.
		p.await(node, "is tainted", func() bool { return len(node.Spec.Taints) > 0 })
	}
}

func TestAGangThatSharesANewVolumeKeepsItsRoomAndStartsOnceThatIsMade(t *testing.T) {
	s := newSharers(t)
	s.awaitWaiting(s.addPod("later", fixture.CPU("2")), v1.PodReasonUnschedulable)
	s.WaitForPods(t, s.namespace, "", 0, harness.Bound)

	s.provisionAndStart()
}

func TestNoMemberIsBoundUntilEachHasItsOwnVolume(t *testing.T) {
	p := newPool(t)
	p.addNode("a")
	p.addNode("b")
	class, group := p.addClass(fixture.DiskDriver), p.addGroup(2)
	quick, slow := fixture.Claim(p.namespace, "quick", class), fixture.Claim(p.namespace, "slow", class)
	p.create(quick, slow)
	first, second := p.addPod("first", group, fixture.CPU("3"), fixture.Mounts(quick.Name)), p.addPod("second", group, fixture.CPU("3"), fixture.Mounts(slow.Name))

	node := p.provision(quick)
	p.await(quick, "is bound", func() bool { return quick.Status.Phase == v1.ClaimBound })
	p.awaitWaiting(first, v1alpha1.ReasonClaimsPending)
	p.WaitForPods(t, p.namespace, "", 0, harness.Bound)

	p.awaitNode(second, p.provision(slow))
	p.awaitNode(first, node)
}

func TestAGangWhoseSharedVolumeCannotBeMadeKeepsNoRoom(t *testing.T) {
	s := newSharers(t)
	failing, other := s.asker.Status.NominatedNodeName, s.other.Status.NominatedNodeName

	s.setCordon(failing, true)
	// A provisioner gives up by removing the annotation.
	s.change(s.claim, func() { delete(s.claim.Annotations, volume.AnnSelectedNode) })

	for _, pod := range []*v1.Pod{s.asker, s.other} {
		s.awaitWaiting(pod, v1.PodReasonUnschedulable)
		s.awaitNomination(pod, "")
	}
	s.wantFree(other)
	s.setCordon(failing, false)
	s.provisionAndStart()
}

func TestAGangThatLosesAMemberWhileItsVolumeIsMadeKeepsNoRoom(t *testing.T) {
	for name, pick := range map[string]func(*sharers) (lost, left *v1.Pod){
		"the one that asked": func(s *sharers) (_, _ *v1.Pod) { return s.asker, s.other },
		"the other":          func(s *sharers) (_, _ *v1.Pod) { return s.other, s.asker },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSharers(t)
			lost, left := pick(s)

			s.delete(lost)

			s.awaitWaiting(left, v1alpha1.ReasonGangIncomplete)
			s.awaitNomination(left, "")
			s.wantFree(s.name("a"))
			s.wantFree(s.name("b"))
			s.addPod("third", s.member...)
			s.provisionAndStart()
		})
	}
}

func TestAGangThatSharesADeviceClaimStartsWhereAllOfItFits(t *testing.T) {
	p := newPool(t)
	p.addNode("best", roomy)
	tight, wide := p.addNode("tight"), p.addNode("wide", fixture.Has(v1.ResourceCPU, "6"))
	p.create(fixture.DeviceClass(p.namespace, fixture.DeviceDriver), fixture.Devices(tight, 1), fixture.Devices(wide, 1),
		fixture.DeviceClaim(p.namespace, "shared", p.namespace, 1))
	member := []fixture.PodOption{p.addGroup(3), fixture.CPU("2"), fixture.Uses("shared")}

	for _, pod := range []*v1.Pod{p.addPod("first", member...), p.addPod("second", member...), p.addPod("third", member...)} {
		p.awaitNode(pod, wide)
		p.allocatedClaim(pod, "shared")
	}
}

// addClaimants creates a lone pod and a gang of two. The first two pods that it
// returns, one of each, use the claims "lone" and "member".
func (p *pool) addClaimants() []*v1.Pod {
	p.t.Helper()
	member := p.addGroup(2)
	return []*v1.Pod{p.addPod("lone", fixture.Uses("lone")), p.addPod("member", member, fixture.Uses("member")), p.addPod("peer", member)}
}

func (p *pool) wantAllocatedOn(node string, pods []*v1.Pod) {
	p.t.Helper()
	p.WaitForPods(p.t, p.namespace, "", len(pods), harness.Bound)
	for _, pod := range pods[:2] {
		p.awaitNode(pod, node)
		if got := p.allocatedClaim(pod, pod.Name).Status.Allocation.Devices.Results[0].Pool; got != node {
			p.t.Errorf("%s has a device of %s, want one of %s", pod.Name, got, node)
		}
	}
}

func TestADeviceOnACordonedNodeIsGivenUpByAMemberAsByALonePod(t *testing.T) {
	p := newPool(t)
	cordoned, open := p.addNode("cordoned"), p.addNode("open")
	p.create(fixture.DeviceClass(p.namespace, fixture.DeviceDriver), fixture.Devices(cordoned, 2), fixture.Devices(open, 2))
	for i, name := range []string{"lone", "member"} {
		// This is what a bind leaves that fails after its devices were allocated.
		claim := fixture.DeviceClaim(p.namespace, name, p.namespace, 1)
		claim.Finalizers = []string{resourcev1.Finalizer}
		p.create(claim)
		claim.Status.Allocation = &resourcev1.AllocationResult{
			Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{
				{Request: "device", Driver: fixture.DeviceDriver, Pool: cordoned, Device: fmt.Sprint("device-", i)},
			}},
			NodeSelector: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{fixture.NodeTerm(v1.LabelHostname, v1.NodeSelectorOpIn, cordoned)}},
		}
		p.must(p.api.Status().Update(t.Context(), claim))
	}
	p.setCordon(cordoned, true)

	p.wantAllocatedOn(open, p.addClaimants())
}

func TestADeviceThatFailsToAttachIsGivenUpByAMemberAsByALonePod(t *testing.T) {
	const attached, failed = "example.com/attached", "example.com/failed"
	p := newPool(t)
	faulty, sound := p.addNode("faulty"), p.addNode("sound")
	slice := fixture.Devices(faulty, 2)
	for i := range slice.Spec.Devices {
		slice.Spec.Devices[i].BindingConditions, slice.Spec.Devices[i].BindingFailureConditions = []string{attached}, []string{failed}
	}
	claims := []*resourcev1.ResourceClaim{fixture.DeviceClaim(p.namespace, "lone", p.namespace, 1), fixture.DeviceClaim(p.namespace, "member", p.namespace, 1)}
	p.create(fixture.DeviceClass(p.namespace, fixture.DeviceDriver), slice, claims[0], claims[1])
	pods := p.addClaimants()
	for _, claim := range claims {
		p.await(claim, "is allocated", func() bool { return claim.Status.Allocation != nil })
	}

	// The driver withdraws the devices, and says that they have failed.
	p.delete(slice)
	p.create(fixture.Devices(sound, 2))
	for _, claim := range claims {
		harness.Eventually(t, "the failure is reported", func(ctx context.Context) error {
			if err := p.read(ctx, claim); err != nil {
				return err
			}
			device := claim.Status.Allocation.Devices.Results[0]
			claim.Status.Devices = []resourcev1.AllocatedDeviceStatus{{
				Driver: device.Driver, Pool: device.Pool, Device: device.Device,
				Conditions: []metav1.Condition{{Type: failed, Status: metav1.ConditionTrue, Reason: "NoFabric", LastTransitionTime: metav1.Now()}},
			}}
			return p.api.Status().Update(ctx, claim)
		})
	}

	p.wantAllocatedOn(sound, pods)
}
