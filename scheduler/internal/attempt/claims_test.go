package attempt_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
)

// holder returns a pod on n0 that has one of its devices.
func holder(device int, options ...ct.Option) []any {
	name := fmt.Sprint("holder-", device)
	claim := ct.Claim(name)
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: name, UID: types.UID(name)}}
	claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
		Results: []resourcev1.DeviceRequestAllocationResult{{Request: "device", Driver: "example.com", Pool: "n0", Device: fmt.Sprint("device-", device)}},
	}}
	return []any{claim, ct.Pod(name, "", append(options, ct.On("n0"), ct.Uses(name))...)}
}

// starvedOfDevices has a pod that wants all three devices of a node wait for long.
func starvedOfDevices(t *testing.T, holders ...any) *rig {
	all := ct.Claim("all")
	all.Spec.Devices.Requests[0].Exactly.Count = 3
	r := newRig(t, ct.Nodes(1, "cpu=4"), ct.Devices("n0", 3), holders, all, ct.Pod("all", "", ct.Uses("all")), ct.WithDevice("young", ""), ct.Pod("plain", "cpu=1"))
	r.ctx = t.Context
	r.Elapsed = r.try("all").Refusal.WakeAt.Sub(ct.Start)
	r.try("all")
	return r
}

func TestAPodThatStarvesForDevicesKeepsOthersFromThem(t *testing.T) {
	r := starvedOfDevices(t, holder(0), holder(1))
	r.expectHeld("after the wait", "starvation of pod team/all on n0")
	ct.Expect(t, "blockers", len(r.Reservations.All()[0].Blockers), 2)
	ct.Expect(t, "a pod that wants the free device", summary(r.try("young")), "Reserved")
	ct.Expect(t, "one that wants none", summary(r.try("plain")), "n0")
	ct.Expect(t, "the owner, meanwhile", summary(r.try("all")), "Unschedulable")

	r.Delete("holder-0", "holder-1")
	for _, name := range []string{"holder-0", "holder-1"} {
		deallocated := ct.Claim(name)
		deallocated.ResourceVersion = "2"
		r.Apply(deallocated)
	}
	ct.Expect(t, "the owner, in the end", summary(r.try("all")), "n0")
}

func TestNoDeviceIsReservedBehindAPodThatRunsForEver(t *testing.T) {
	r := starvedOfDevices(t, holder(0), holder(1, ct.RunsForEver))
	r.expectHeld("after the wait", "")
	ct.Expect(t, "a pod that wants the free device", summary(r.try("young")), "n0")
}

// sharingAVolume has a gang of three, two of which fit on the best node, alone in zone a. Zone b has nodes for one each.
func sharingAVolume(t *testing.T, inZoneB int) *rig {
	const class = "late"
	r := newRig(t, ct.Node("a0", "cpu=16", "zone=a"),
		&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: class}, Provisioner: "example.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)},
		&v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: ct.Namespace, Name: "data", UID: "data", ResourceVersion: "1"}, Spec: v1.PersistentVolumeClaimSpec{
			StorageClassName: new(class), AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteMany},
		}},
		ct.Gang("g", 3, "cpu=7", func(p *v1.Pod) {
			p.Spec.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		}))
	for i := range inZoneB {
		r.Apply(ct.Node(fmt.Sprint("b", i), "cpu=8", "zone=b"))
	}
	return r
}

func TestMembersKeepToTheReachOfTheVolumeThatTheFirstHasMatched(t *testing.T) {
	for inZoneB, want := range map[int]string{3: "b0 b1 b2", 2: "Unschedulable"} {
		r := sharingAVolume(t, inZoneB)
		for _, zone := range []string{"a", "b"} {
			term := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: "zone", Operator: v1.NodeSelectorOpIn, Values: []string{zone}}}}
			r.Apply(&v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: zone, ResourceVersion: "1"}, Spec: v1.PersistentVolumeSpec{
				StorageClassName: "late", AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteMany},
				NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term}}},
			}, Status: v1.PersistentVolumeStatus{Phase: v1.VolumeAvailable}})
		}
		ct.Expect(t, fmt.Sprint("with ", inZoneB, " nodes in zone b"), summary(r.try("g")), want)
	}
}

func TestANewVolumeIsMadeInTheZoneThatHoldsAllMembersIfOneDoes(t *testing.T) {
	for inZoneB, want := range map[int]string{3: "b", 1: "a"} {
		r := sharingAVolume(t, inZoneB)
		for n := range r.Cluster.Nodes() {
			r.Apply(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: n.Name}, Spec: storagev1.CSINodeSpec{
				Drivers: []storagev1.CSINodeDriver{{Name: "example.com", TopologyKeys: []string{"zone"}}},
			}})
		}
		made := r.try("g").Provisions
		if len(made) != 1 || made[0].Node[:1] != want {
			t.Errorf("with %d nodes in zone b, it is made for %v, want in zone %s", inZoneB, made, want)
		}
	}
}
