package scheduling

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

var roomy = fixture.Has(v1.ResourceCPU, "64")

// addClass adds a WaitForFirstConsumer class and returns its name.
func (p *pool) addClass(provisioner string) string {
	p.t.Helper()
	p.create(fixture.StorageClass(p.namespace, provisioner))
	return p.namespace
}

// awaitSelectedNode returns the node that the scheduler asks a volume for.
func (p *pool) awaitSelectedNode(claim *v1.PersistentVolumeClaim) string {
	p.t.Helper()
	p.await(claim, "has a selected node", func() bool { return claim.Annotations[volume.AnnSelectedNode] != "" })
	return claim.Annotations[volume.AnnSelectedNode]
}

// provision does the part of a CSI driver's provisioner.
func (p *pool) provision(claim *v1.PersistentVolumeClaim) (node string) {
	p.t.Helper()
	node = p.awaitSelectedNode(claim)
	pv := fixture.Volume(p.name(claim.Name), *claim.Spec.StorageClassName, "1Gi", v1.LabelHostname, node)
	pv.Spec.ClaimRef = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	p.create(pv)
	return node
}

func TestAPodGoesToTheNodeOfItsVolumeAndBindsIt(t *testing.T) {
	p := newPool(t)
	p.addNode("best", roomy)
	first, second := p.addNode("first"), p.addNode("second")
	class := p.addClass(volume.NotSupportedProvisioner)

	start := func(name string) (*v1.Pod, *v1.PersistentVolumeClaim) {
		claim := fixture.Claim(p.namespace, name, class)
		p.create(claim)
		return p.addPod(name, fixture.CPU("1"), fixture.Mounts(name)), claim
	}
	disk := fixture.Volume(first, class, "1Gi", v1.LabelHostname, first)
	p.create(disk)
	pod, claim := start("db-0")
	p.awaitNode(pod, first)
	p.must(p.read(t.Context(), claim))
	if claim.Spec.VolumeName != disk.Name {
		t.Errorf("the pod is bound but its claim has the volume %q, want %s", claim.Spec.VolumeName, disk.Name)
	}

	pod, _ = start("db-1")
	p.awaitWaiting(pod, v1.PodReasonUnschedulable)
	p.create(fixture.Volume(second, class, "1Gi", v1.LabelHostname, second))
	p.awaitNode(pod, second)
}

func TestSlowProvisioningHoldsUpNoOtherPod(t *testing.T) {
	// More than the binds that may be in flight at once.
	const slowPods = 70
	p := newPool(t)
	node := p.addNode("only")
	class := p.addClass(fixture.DiskDriver)

	var pods []*v1.Pod
	var claims []*v1.PersistentVolumeClaim
	for i := range slowPods {
		claim := fixture.Claim(p.namespace, fmt.Sprint("slow-", i), class)
		p.create(claim)
		claims = append(claims, claim)
		pods = append(pods, p.addPod(claim.Name, fixture.CPU("50m"), fixture.Mounts(claim.Name)))
	}
	for _, claim := range claims {
		p.awaitSelectedNode(claim)
	}

	p.awaitNode(p.addPod("quick", fixture.CPU("100m")), node)
	// The slow pods hold 3.5 of the 4 CPUs meanwhile.
	p.awaitWaiting(p.addPod("large", fixture.CPU("1")), v1.PodReasonUnschedulable)
	p.WaitForPods(t, p.namespace, "", 1, harness.Bound)

	p.awaitWaiting(pods[0], v1alpha1.ReasonClaimsPending)

	p.provision(claims[0])
	p.awaitNode(pods[0], node)
}

func TestAPodDeletedWhileItsVolumeIsProvisionedGivesItsRoomBack(t *testing.T) {
	p := newPool(t)
	node := p.addNode("only")
	claim := fixture.Claim(p.namespace, "data", p.addClass(fixture.DiskDriver))
	p.create(claim)
	slow := p.addPod("slow", fixture.CPU("4"), fixture.Mounts(claim.Name))
	p.awaitSelectedNode(claim)
	next := p.addPod("next", fixture.CPU("4"))
	p.awaitWaiting(next, v1.PodReasonUnschedulable)

	p.delete(slow)
	p.awaitNode(next, node)
}

func TestAPodIsPlacedAgainWhenProvisioningFails(t *testing.T) {
	p := newPool(t)
	best, other := p.addNode("best", roomy), p.addNode("other")
	claim := fixture.Claim(p.namespace, "data", p.addClass(fixture.DiskDriver))
	p.create(claim)
	pod := p.addPod("db", fixture.CPU("1"), fixture.Mounts(claim.Name))
	node := fixture.Node(p.awaitSelectedNode(claim))
	if node.Name == other { // either is right for a pod with claims
		other = best
	}

	// Pods can reach the scheduler before an earlier change to a node, so the probe needs a label that comes with the cordon.
	p.change(node, func() { node.Spec.Unschedulable, node.Labels["cordoned"] = true, "true" })
	toleratesAll := func(pod *v1.Pod) { pod.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} }
	p.awaitNode(p.addPod("probe", fixture.Selects("cordoned", "true"), toleratesAll), node.Name)
	// A provisioner gives up by removing the annotation.
	p.change(claim, func() { delete(claim.Annotations, volume.AnnSelectedNode) })

	p.provision(claim)
	p.awaitNode(pod, other)
}

func TestAnEphemeralVolumeIsProvisionedWhereItsPodGoes(t *testing.T) {
	p := newPool(t)
	p.addNode("a")
	p.addNode("b")
	scratch := fixture.Scratch(p.addClass(fixture.DiskDriver))

	// Their specs are equal, yet each has a claim of its own.
	pods := []*v1.Pod{p.addPod("first", fixture.CPU("3"), scratch), p.addPod("second", fixture.CPU("3"), scratch)}
	for _, pod := range pods {
		p.awaitNode(pod, p.provision(fixture.Claim(p.namespace, pod.Name+"-scratch", "")))
	}
}

func TestAReadWriteOncePodClaimServesOnePodAtATime(t *testing.T) {
	p := newPool(t)
	p.addNode("best", roomy)
	node := p.addNode("disk")
	class := p.addClass(volume.NotSupportedProvisioner)
	disk, claim := fixture.Volume(node, class, "1Gi", v1.LabelHostname, node), fixture.Claim(p.namespace, "data", class)
	disk.Spec.AccessModes = []v1.PersistentVolumeAccessMode{v1.ReadWriteOncePod}
	claim.Spec.AccessModes = disk.Spec.AccessModes
	p.create(disk, claim)

	first := p.addPod("first", fixture.Mounts(claim.Name))
	p.awaitNode(first, node)
	second := p.addPod("second", fixture.Mounts(claim.Name))
	wantContains(t, p.awaitWaiting(second, v1.PodReasonUnschedulable), "ReadWriteOncePod")

	p.delete(first)
	p.awaitNode(second, node)
}
