package v1alpha1

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Reservation records room that a scheduler holds for a pod or a gang. Only the
// scheduler's leader writes it, for its successor and for the commands that
// explain a wait. To end a reservation, delete its owner.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=stencil
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name=Namespace,type=string,JSONPath=`.spec.owner.namespace`
// +kubebuilder:printcolumn:name=Owner,type=string,JSONPath=`.spec.owner.name`
// +kubebuilder:printcolumn:name=Queue,type=string,JSONPath=`.spec.queue`
// +kubebuilder:printcolumn:name=Until,type=string,JSONPath=`.spec.until`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Start,type=string,priority=1,JSONPath=`.spec.start`
// +kubebuilder:printcolumn:name=Scheduler,type=string,priority=1,JSONPath=`.spec.schedulerName`
type Reservation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec ReservationSpec `json:"spec"`
}

// ReservationSpec says what is held, for whom, and until when.
type ReservationSpec struct {
	// SchedulerName is the Stencil instance that holds the room.
	SchedulerName string `json:"schedulerName"`

	// Kind says why the room is held.
	Kind ReservationKind `json:"kind"`

	// Owner is the Pod or PodGroup that may use the room.
	Owner ReservationOwner `json:"owner"`

	// Queue is the owner's.
	Queue string `json:"queue"`

	// Priority is the owner's.
	Priority int32 `json:"priority"`

	// Since is when the owner began to wait, or for MinResources when the room was set aside.
	Since metav1.Time `json:"since"`

	// Start is when the owner is expected to start. It is absent while a pod
	// in the way has no expected end, and for MinResources.
	Start *metav1.Time `json:"start,omitempty"`

	// QuotaOnly is set while the owner waits for its queue's cap. The amounts
	// are then held under that cap, and the nodes stay open to all.
	QuotaOnly bool `json:"quotaOnly,omitempty"`

	// Until is when the reservation ends, unless it makes progress first. It may lag by some minutes.
	Until metav1.Time `json:"until"`

	// Rooms are what is held.
	//
	// +listType=atomic
	Rooms []ReservedRoom `json:"rooms"`
}

// ReservationKind says why room is held.
//
// +kubebuilder:validation:Enum=Starvation;MinResources
type ReservationKind string

const (
	// ReservationStarvation collects room for work that has waited long, as running pods end.
	ReservationStarvation ReservationKind = "Starvation"
	// ReservationMinResources keeps the part of a group's minResources whose pods have yet to come.
	ReservationMinResources ReservationKind = "MinResources"
)

// ReservationOwner names a Pod, or a PodGroup of any API.
type ReservationOwner struct {
	// APIGroup is empty for a Pod.
	APIGroup  string    `json:"apiGroup,omitempty"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

// ReservedRoom is an amount on one node.
type ReservedRoom struct {
	Node string `json:"node"`

	// Pods are those of the owner's namespace that the room is for. It has none
	// if they are yet to be created.
	//
	// +listType=atomic
	Pods []string `json:"pods,omitempty"`

	Resources v1.ResourceList `json:"resources,omitempty"`
}

// ReservationList is a list of Reservations.
//
// +kubebuilder:object:root=true
type ReservationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Reservation `json:"items"`
}
