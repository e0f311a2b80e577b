package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of Stencil's kinds.
var GroupVersion = schema.GroupVersion{Group: "stencil.sh", Version: "v1alpha1"}

// AddToScheme registers Stencil's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&NodeShard{}, &NodeShardList{},
		&PodGroup{}, &PodGroupList{},
		&Queue{}, &QueueList{},
		&Reservation{}, &ReservationList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
