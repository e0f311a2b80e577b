package upstream

import (
	"context"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
)

// sharingBinder keeps a claim assumed for as long as any pod has reserved it. Upstream's binder
// forgets it with the first pod to unreserve, and a search does that after each trial placement.
type sharingBinder struct {
	volumebinding.SchedulerVolumeBinder

	mu        sync.Mutex
	byVolumes map[*volumebinding.PodVolumes]*assumption
	// byClaim has the oldest first.
	byClaim map[string][]*assumption
}

// assumption is what one pod has asked the binder to assume.
type assumption struct {
	pod     *v1.Pod
	node    string
	volumes volumebinding.PodVolumes
}

func newSharingBinder(binder volumebinding.SchedulerVolumeBinder) *sharingBinder {
	return &sharingBinder{SchedulerVolumeBinder: binder, byVolumes: map[*volumebinding.PodVolumes]*assumption{}, byClaim: map[string][]*assumption{}}
}

func (b *sharingBinder) AssumePodVolumes(log klog.Logger, pod *v1.Pod, node string, volumes *volumebinding.PodVolumes) (allBound bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := &assumption{pod, node, *volumes}
	if allBound, err = b.SchedulerVolumeBinder.AssumePodVolumes(log, pod, node, volumes); allBound || err != nil {
		return allBound, err
	}
	b.byVolumes[volumes] = a
	for claim := range framework.PodPVCKeys(pod) {
		b.byClaim[claim] = append(b.byClaim[claim], a)
	}
	return false, nil
}

func (b *sharingBinder) BindPodVolumes(ctx context.Context, pod *v1.Pod, volumes *volumebinding.PodVolumes) error {
	if err := b.SchedulerVolumeBinder.BindPodVolumes(ctx, pod, volumes); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.end(volumes)
	return nil
}

func (b *sharingBinder) RevertAssumedPodVolumes(volumes *volumebinding.PodVolumes) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.SchedulerVolumeBinder.RevertAssumedPodVolumes(volumes)
	for _, sharer := range b.end(volumes) {
		// One at a time, since the binder refuses all if one has been written by now, and so needs no assuming.
		for binding := range slices.Chunk(sharer.volumes.StaticBindings, 1) {
			b.assumeAgain(sharer, volumebinding.PodVolumes{StaticBindings: binding})
		}
		for provision := range slices.Chunk(sharer.volumes.DynamicProvisions, 1) {
			b.assumeAgain(sharer, volumebinding.PodVolumes{DynamicProvisions: provision})
		}
	}
}

func (b *sharingBinder) assumeAgain(a *assumption, part volumebinding.PodVolumes) {
	_, _ = b.SchedulerVolumeBinder.AssumePodVolumes(klog.Logger{}, a.pod, a.node, &part)
}

// end drops an assumption, and returns the oldest one that is left for each of its claims.
func (b *sharingBinder) end(volumes *volumebinding.PodVolumes) (sharers []*assumption) {
	ended := b.byVolumes[volumes]
	if ended == nil {
		return nil
	}
	delete(b.byVolumes, volumes)
	for claim := range framework.PodPVCKeys(ended.pod) {
		rest := slices.DeleteFunc(b.byClaim[claim], func(a *assumption) bool { return a == ended })
		if len(rest) == 0 {
			delete(b.byClaim, claim)
			continue
		}
		b.byClaim[claim], sharers = rest, append(sharers, rest[0])
	}
	return sharers
}
