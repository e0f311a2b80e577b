package gangs

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// The world plays the drivers and the claim controllers. A node has one device at most.

const deviceClass = "accelerator"

// ownDevice has each pod get a claim of its own, for one device.
var ownDevice = fixture.Uses("")

func hasOwnDevice(pod *v1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 && *pod.Spec.ResourceClaims[0].ResourceClaimName == pod.Name
}

func (w *world) addDevice(node string) {
	w.note("%s has a device", node)
	if class := fixture.DeviceClass(deviceClass, fixture.DeviceDriver); w.objects[keyOf(class)] == nil {
		w.apply(class)
	}
	w.apply(fixture.Devices(node, 1))
}

// makeDeviceClaim is for a new pod, which may be a copy of another.
func (w *world) makeDeviceClaim(pod *v1.Pod) {
	if len(pod.Spec.ResourceClaims) == 0 {
		return
	}
	if name := *pod.Spec.ResourceClaims[0].ResourceClaimName; name == "" || strings.HasPrefix(name, appOf(pod)+"-") {
		pod.Spec.ResourceClaims[0].ResourceClaimName = new(pod.Name)
		w.apply(fixture.DeviceClaim(namespace, pod.Name, deviceClass, 1))
	}
}

func (w *world) deviceClaimOf(pod *v1.Pod) *resourcev1.ResourceClaim {
	claim, _ := w.objects[keyOf(fixture.DeviceClaim(namespace, pod.Name, "", 0))].(*resourcev1.ResourceClaim)
	return claim
}

func (w *world) deleteDeviceClaim(pod *v1.Pod) {
	if claim := w.deviceClaimOf(pod); claim != nil {
		w.delete(claim)
	}
}

// allocateDevice does what PreBind would.
func (w *world) allocateDevice(pod *v1.Pod, node string) {
	claim := w.deviceClaimOf(pod).DeepCopy()
	if claim == nil {
		return
	}
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
		Results: []resourcev1.DeviceRequestAllocationResult{{Request: "device", Driver: fixture.DeviceDriver, Pool: node, Device: "device-0"}},
	}}
	w.apply(claim)
}

// releaseDevices frees the claims that were allocated for a node's nominees. Stencil would write that to an API server.
func (w *world) releaseDevices(node string) {
	for _, pod := range w.where(w.waits) {
		if w.told[pod.Name].Nominated == node {
			w.releaseDevice(pod)
		}
	}
}

func (w *world) releaseDevice(pod *v1.Pod) {
	if claim := w.deviceClaimOf(pod).DeepCopy(); claim != nil {
		claim.Status = resourcev1.ResourceClaimStatus{}
		w.apply(claim)
	}
}

// sharedVolume makes a claim that waits for its first pod, and has pods mount it.
func (w *world) sharedVolume(name string, mode v1.PersistentVolumeAccessMode) fixture.PodOption {
	if class := fixture.StorageClass("late", fixture.DiskDriver); w.objects[keyOf(class)] == nil {
		w.apply(class)
	}
	claim := fixture.Claim(namespace, name, "late")
	claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{mode}
	w.apply(claim)
	return fixture.Mounts(name)
}

// provisionVolume does what PreBind and the driver would.
func (w *world) provisionVolume(pod *v1.Pod) {
	for _, mounted := range pod.Spec.Volumes {
		claim, _ := w.objects[keyOf(fixture.Claim(namespace, mounted.PersistentVolumeClaim.ClaimName, ""))].(*v1.PersistentVolumeClaim)
		if claim.Spec.VolumeName != "" {
			continue
		}
		claim = claim.DeepCopy()
		claim.Spec.VolumeName, claim.Status.Phase = claim.Name, v1.ClaimBound
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		w.apply(&v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}, Status: v1.PersistentVolumeStatus{Phase: v1.VolumeBound}})
		w.apply(claim)
	}
}
