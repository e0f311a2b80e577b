package workloadgroup

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// sources are the events that can change what a workload's group should be.
func (r *reconciler) sources(ctx context.Context, from cache.Cache) ([]source.TypedSource[request], error) {
	relabelled, err := loop.Kind(ctx, from, &v1.Namespace{}, r.namespaceChanged)
	if err != nil {
		return nil, err
	}
	sources := []source.TypedSource[request]{relabelled, loop.Func(func(ctx context.Context, enqueue func(request)) {
		r.Gangs.Watch(ctx, func(obj client.Object) { enqueueOwner(obj, enqueue) })
	})}
	for _, kind := range []client.Object{&batchv1.Job{}, &appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.ReplicaSet{}} {
		changed, err := loop.Kind(ctx, from, kind, r.workloadChanged)
		if err != nil {
			return nil, err
		}
		sources = append(sources, changed)
	}
	return sources, nil
}

func (r *reconciler) workloadChanged(_ context.Context, before, after client.Object, enqueue func(request)) {
	for _, obj := range []client.Object{before, after} {
		if obj == nil {
			continue
		}
		workload, annotated := gang.WorkloadOf(obj)
		if annotated || r.Gangs.GroupObject(workload.Key(obj.GetNamespace())) != nil {
			enqueue(request{obj.GetNamespace(), workload})
		}
	}
}

func (r *reconciler) namespaceChanged(_ context.Context, before, after client.Object, enqueue func(request)) {
	if before == nil || after == nil || before.GetLabels()[v1alpha1.QueueLabel] == after.GetLabels()[v1alpha1.QueueLabel] {
		return
	}
	for _, group := range r.Gangs.GroupObjects(after.GetName()) {
		enqueueOwner(group, enqueue)
	}
}

// enqueueOwner passes over every group that this controller did not make.
func enqueueOwner(obj client.Object, enqueue func(request)) {
	ref := metav1.GetControllerOfNoCopy(obj)
	if _, ok := obj.(*v1alpha1.PodGroup); !ok || ref == nil {
		return
	}
	workload := gang.Workload{Kind: ref.Kind, Name: ref.Name, UID: ref.UID}
	if workload.NewObject() != nil && workload.Key(obj.GetNamespace()).Name == obj.GetName() {
		enqueue(request{obj.GetNamespace(), workload})
	}
}
