package simulate

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
)

// addClaimsOfSet gives a StatefulSet's pod its own claims, which an earlier pod may have left.
func (p *plan) addClaimsOfSet(pod *v1.Pod, set *appsv1.StatefulSet) {
	pod.Spec.Volumes = slices.Clip(pod.Spec.Volumes) // Its siblings share them.
	for _, template := range set.Spec.VolumeClaimTemplates {
		name := template.Name + "-" + pod.Name
		source := v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: template.Name, VolumeSource: source})
		if find[*v1.PersistentVolumeClaim](p.store, pod.Namespace, name) == nil {
			p.provision(&v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}, Spec: template.Spec})
		}
	}
}

// claimsMatter reports whether the claims of a set's pod could bear on any placement. The set may be nil.
func (p *plan) claimsMatter(set *appsv1.StatefulSet, pod string) bool {
	for i := 0; set != nil && i < len(set.Spec.VolumeClaimTemplates); i++ {
		template := &set.Spec.VolumeClaimTemplates[i]
		name := types.NamespacedName{Namespace: set.Namespace, Name: template.Name + "-" + pod}
		if template.Spec.VolumeName != "" || p.waitsForPod(&template.Spec) || p.mentions().claims.Has(name) ||
			find[*v1.PersistentVolumeClaim](p.store, name.Namespace, name.Name) != nil {
			return true
		}
	}
	return false
}

func hasClaimTemplates(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Ephemeral != nil }) ||
		slices.ContainsFunc(pod.Spec.ResourceClaims, func(c v1.PodResourceClaim) bool { return c.ResourceClaimTemplateName != nil })
}

// claimFor makes the claims that controllers make from a new pod's templates.
func (p *plan) claimFor(pod *v1.Pod) {
	ownedBy := func(suffix string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name + "-" + suffix,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, snapshot.Pods.GroupVersionKind)},
		}
	}
	for _, v := range pod.Spec.Volumes {
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			p.provision(&v1.PersistentVolumeClaim{ObjectMeta: ownedBy(v.Name), Spec: v.Ephemeral.VolumeClaimTemplate.Spec})
		}
	}
	for _, c := range pod.Spec.ResourceClaims {
		if template := find[*resourcev1.ResourceClaimTemplate](p.store, pod.Namespace, ptr.Deref(c.ResourceClaimTemplateName, "")); template != nil {
			claim := &resourcev1.ResourceClaim{ObjectMeta: ownedBy(c.Name), Spec: template.Spec.Spec}
			p.put(claim)
			pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, v1.PodResourceClaimStatus{Name: c.Name, ResourceClaimName: &claim.Name})
		}
	}
}

// provision stores a new claim. One that waits for its first pod is the
// scheduler's to bind. Any other is taken to get a volume that every node can reach.
func (p *plan) provision(claim *v1.PersistentVolumeClaim) {
	p.put(claim)
	if claim.Spec.StorageClassName == nil && p.admission.defaultStorage != nil {
		claim.Spec.StorageClassName = &p.admission.defaultStorage.Name
	}
	if p.waitsForPod(&claim.Spec) {
		return
	}
	if claim.Spec.VolumeName == "" {
		claim.Spec.VolumeName = "pvc-" + string(claim.UID)
		p.put(&v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}, Status: v1.PersistentVolumeStatus{Phase: v1.VolumeBound}})
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
	claim.Status.Phase = v1.ClaimBound
}

func (p *plan) waitsForPod(claim *v1.PersistentVolumeClaimSpec) bool {
	class := p.admission.defaultStorage
	if claim.StorageClassName != nil {
		class = find[*storagev1.StorageClass](p.store, "", *claim.StorageClassName)
	}
	return claim.VolumeName == "" && class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// releaseDevices frees the devices that were a pod's alone.
func (p *plan) releaseDevices(pod *v1.Pod) {
	for _, status := range pod.Status.ResourceClaimStatuses {
		if claim := find[*resourcev1.ResourceClaim](p.store, pod.Namespace, ptr.Deref(status.ResourceClaimName, "")); claim != nil {
			claim.Status = resourcev1.ResourceClaimStatus{}
		}
	}
}
