package play

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/bench/perfsuite"
)

// giveVolume creates a claim and a volume that are bound to each other, and has the pod use them.
func (p *player) giveVolume(ctx context.Context, step *perfsuite.CreatePods, pod *v1.Pod, index int) error {
	claim, claimErr := step.Claim.Render(index, step.Count)
	volume, volumeErr := step.Volume.Render(index, step.Count)
	if err := errors.Join(claimErr, volumeErr); err != nil {
		return err
	}
	// Other templates refer to the claim by this name.
	claim.Name, volume.Name = fmt.Sprintf("pvc-%d", index), fmt.Sprintf("%s-vol-%d", pod.Namespace, index)
	claim.Spec.VolumeName, claim.Status.Phase = volume.Name, v1.ClaimBound
	volume.Spec.ClaimRef = &v1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: pod.Namespace, Name: claim.Name}
	volume.Status.Phase = v1.VolumeBound
	if csi := volume.Spec.CSI; csi != nil {
		csi.VolumeHandle = volume.Name
	}
	if disk := volume.Spec.AWSElasticBlockStore; disk != nil {
		disk.VolumeID = fmt.Sprintf("vol-%d", index)
	}
	pod.Spec.Volumes = []v1.Volume{{Name: "vol", VolumeSource: v1.VolumeSource{
		PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
	}}}
	if err := createWithStatus(ctx, p.Client.CoreV1().PersistentVolumeClaims(pod.Namespace), claim); err != nil {
		return err
	}
	return createWithStatus(ctx, p.Client.CoreV1().PersistentVolumes(), volume)
}

type statusWriter[T any] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	UpdateStatus(context.Context, T, metav1.UpdateOptions) (T, error)
}

func createWithStatus[T any](ctx context.Context, api statusWriter[T], object T) error {
	if _, err := api.Create(ctx, object, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := api.UpdateStatus(ctx, object, metav1.UpdateOptions{})
	return err
}
