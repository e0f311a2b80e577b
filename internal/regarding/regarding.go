// Package regarding names the object that an event about many pods is put on.
package regarding

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Owner returns the reference to a pod's controller, if it has one that could exist. The API server
// takes an owner's name of a megabyte, and a reference is kept after its pod has left its namespace's quota.
func Owner(pod *v1.Pod) (v1.ObjectReference, bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || max(len(owner.APIVersion), len(owner.Kind), len(owner.Name), len(owner.UID)) > validation.DNS1123SubdomainMaxLength {
		return v1.ObjectReference{}, false
	}
	return v1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}, true
}
