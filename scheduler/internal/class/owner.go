package class

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Owner is a controller whose pods kube-scheduler spreads by default.
type Owner struct {
	APIVersion, Kind, Name string
}

// OwnerOf returns the pod's controller if it is a ReplicaSet, StatefulSet or
// ReplicationController, and otherwise the zero Owner.
func OwnerOf(pod *v1.Pod) Owner {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil {
		return Owner{}
	}
	if ref.APIVersion == "apps/v1" && (ref.Kind == "ReplicaSet" || ref.Kind == "StatefulSet") ||
		ref.APIVersion == "v1" && ref.Kind == "ReplicationController" {
		return Owner{ref.APIVersion, ref.Kind, ref.Name}
	}
	return Owner{}
}

// spreadingOwner leaves out the owner of a pod that brings its own constraints.
func spreadingOwner(pod *v1.Pod) Owner {
	if len(pod.Spec.TopologySpreadConstraints) > 0 {
		return Owner{}
	}
	return OwnerOf(pod)
}

func (o Owner) reference() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name, Controller: new(true)}
}
