// Package coscheduling declares as much of the coscheduling plugin's PodGroup
// as Stencil reads. The module that defines it is tied to one release of
// Kubernetes, so it cannot be imported.
//
// +groupName=scheduling.x-k8s.io
// +versionName=v1alpha1
// +kubebuilder:object:generate=true
package coscheduling

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen object paths=.

// GroupVersion is the API group and version of PodGroup.
var GroupVersion = schema.GroupVersion{Group: "scheduling.x-k8s.io", Version: "v1alpha1"}

// PodGroupLabel makes a pod a member of the named PodGroup.
const PodGroupLabel = "scheduling.x-k8s.io/pod-group"

// PodGroup is a gang.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, for tests"
type PodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec PodGroupSpec `json:"spec"`
	// +optional
	Status PodGroupStatus `json:"status,omitzero"`
}

// PodGroupSpec says what the gang needs.
type PodGroupSpec struct {
	MinMember              int32           `json:"minMember,omitempty"`
	MinResources           v1.ResourceList `json:"minResources,omitempty"`
	ScheduleTimeoutSeconds int32           `json:"scheduleTimeoutSeconds,omitempty"`
}

// PodGroupStatus is kept by the plugin's own controller, if that runs.
type PodGroupStatus struct {
	Phase string `json:"phase,omitempty"`
}
