package class

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// owner is a controller whose pods kube-scheduler spreads by default.
type owner struct {
	apiVersion, kind, name string
}

// spreadingOwner returns the zero owner for a pod whose controller is of another kind.
func spreadingOwner(pod *v1.Pod) owner {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil || !SpreadsByDefault(ref) {
		return owner{}
	}
	return owner{ref.APIVersion, ref.Kind, ref.Name}
}

// SpreadsByDefault reports whether a controller is of a kind whose pods are spread by default.
func SpreadsByDefault(ref *metav1.OwnerReference) bool {
	return ref.APIVersion == "apps/v1" && (ref.Kind == "ReplicaSet" || ref.Kind == "StatefulSet") ||
		ref.APIVersion == "v1" && ref.Kind == "ReplicationController"
}

func (o owner) reference() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: o.apiVersion, Kind: o.kind, Name: o.name, Controller: new(true)}
}
