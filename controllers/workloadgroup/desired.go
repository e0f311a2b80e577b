package workloadgroup

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// desired returns the group that a workload should have, or nil.
func (r *reconciler) desired(ctx context.Context, req request, workload client.Object, exists bool) (*v1alpha1.PodGroup, error) {
	if needed, err := r.needsGroup(ctx, workload, exists); !needed {
		return nil, err
	}
	minimum, err := gang.Minimum(workload)
	if err != nil {
		return nil, reconcile.TerminalError(err)
	}
	var namespace v1.Namespace
	if err := r.client.Get(ctx, client.ObjectKey{Name: req.Namespace}, &namespace); err != nil {
		return nil, err
	}
	group := &v1alpha1.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, Name: req.Key(req.Namespace).Name},
		Spec:       v1alpha1.PodGroupSpec{MinMember: minimum, Queue: queueOf(workload, &namespace)},
	}
	// Blocking the owner's deletion would take a right to every workload's finalizers.
	return group, controllerutil.SetControllerReference(workload, group, r.client.Scheme(), controllerutil.WithBlockOwnerDeletion(false))
}

// needsGroup is also true for a workload that has dropped the annotation while
// pods of an earlier revision may still wait for the group. Its minimum is then 1.
func (r *reconciler) needsGroup(ctx context.Context, workload client.Object, exists bool) (bool, error) {
	if r.asks(workload) {
		return true, nil
	}
	switch w := workload.(type) {
	case *appsv1.StatefulSet:
		return exists && (w.Status.ObservedGeneration < w.Generation || w.Status.CurrentRevision != w.Status.UpdateRevision), nil
	case *appsv1.Deployment:
		var sets appsv1.ReplicaSetList
		err := r.client.List(ctx, &sets, client.InNamespace(w.Namespace), client.UnsafeDisableDeepCopy)
		return slices.ContainsFunc(sets.Items, func(set appsv1.ReplicaSet) bool {
			return metav1.IsControlledBy(&set, w) && ptr.Deref(set.Spec.Replicas, 1) > 0 && r.asks(&set)
		}), err
	}
	return false, nil
}

// asks reports whether a pod's direct owner, or a Deployment, asks Stencil for a gang.
func (r *reconciler) asks(owner client.Object) bool {
	if _, annotated := gang.WorkloadOf(owner); !annotated {
		return false
	}
	template := gang.Template(owner)
	pod := &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	if _, named := gang.Named(pod); named {
		return false
	}
	// Volcano's annotation alone may be meant for Volcano. Pods that name no
	// scheduler may be routed here.
	return gang.Annotated(pod) || gang.Annotated(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: owner.GetAnnotations()}}) ||
		pod.Spec.SchedulerName == v1.DefaultSchedulerName || slices.Contains(r.SchedulerNames, pod.Spec.SchedulerName)
}

// queueOf leaves out a name that no queue can have, which the API would refuse.
// The pods then say themselves that their queue does not exist.
func queueOf(workload client.Object, namespace *v1.Namespace) string {
	name := gang.QueueName(gang.AskedQueue(gang.QueueOn(gang.Template(workload)), gang.QueueOn(workload), namespace.Labels), nil, namespace.Labels)
	if name == v1alpha1.DefaultQueue || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return ""
	}
	return name
}
