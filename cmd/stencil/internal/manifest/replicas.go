package manifest

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// KeepReplicas takes the count of the workload that this one replaces, if the
// manifest gives none. So does "kubectl apply", which leaves room for an autoscaler.
func (o Object) KeepReplicas(old client.Object) {
	if o.unsized {
		*replicasOf(o.Object) = *replicasOf(old)
	}
}

func lacksReplicas(obj client.Object) bool {
	field := replicasOf(obj)
	return field != nil && *field == nil
}

// replicasOf returns the field spec.replicas, if the kind has one.
func replicasOf(obj client.Object) **int32 {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return &obj.Spec.Replicas
	case *appsv1.ReplicaSet:
		return &obj.Spec.Replicas
	case *appsv1.StatefulSet:
		return &obj.Spec.Replicas
	case *v1.ReplicationController:
		return &obj.Spec.Replicas
	}
	return nil
}
