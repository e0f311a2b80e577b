package v1alpha1

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Queue is a share of the cluster. Pods, PodGroups and namespaces name the
// queue that they draw on.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=stencil
// +kubebuilder:printcolumn:name=Weight,type=integer,JSONPath=`.spec.weight`
// +kubebuilder:printcolumn:name=Closed,type=boolean,JSONPath=`.spec.closed`
// +kubebuilder:printcolumn:name=CPU,type=string,JSONPath=`.status.allocated.cpu`
// +kubebuilder:printcolumn:name=Memory,type=string,JSONPath=`.status.allocated.memory`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Reclaimable,type=boolean,priority=1,JSONPath=`.spec.reclaimable`
// +kubebuilder:printcolumn:name=Guarantee,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="GuaranteeFeasible")].reason`
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || size(self.metadata.name) <= 63",optionalOldSelf=true,message="metadata.name must have at most 63 characters, since pods and namespaces give it in a label"
type Queue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	// +kubebuilder:default={}
	Spec QueueSpec `json:"spec,omitzero"`
	// +optional
	Status QueueStatus `json:"status,omitzero"`
}

// QueueSpec says how much of the cluster a queue gets, and who may use it.
//
// +kubebuilder:validation:XValidation:rule="!has(self.guarantee) || !has(self.capability) || self.guarantee.all(r, !(r in self.capability) || (type(self.guarantee[r]) == int ? quantity('0').add(int(self.guarantee[r])) : quantity(self.guarantee[r])).compareTo((type(self.capability[r]) == int ? quantity('0').add(int(self.capability[r])) : quantity(self.capability[r]))) <= 0)",fieldPath=".guarantee",message="must not be above spec.capability for any resource"
type QueueSpec struct {
	// Weight is the queue's share, relative to the other queues that have work.
	//
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Weight int32 `json:"weight,omitempty"`

	// Capability is a hard cap on the requests of the queue's pods. A resource
	// that it leaves out is not capped.
	//
	// +kubebuilder:validation:MaxProperties=32
	Capability v1.ResourceList `json:"capability,omitempty"`

	// Guarantee is what the queue gets whatever the others' weights. While it is
	// idle, reclaimable queues may borrow it.
	//
	// +kubebuilder:validation:MaxProperties=32
	Guarantee v1.ResourceList `json:"guarantee,omitempty"`

	// Reclaimable lets other queues evict this one's pods to get back their share.
	//
	// +kubebuilder:default=true
	Reclaimable *bool `json:"reclaimable,omitempty"`

	// Closed stops new work. What runs keeps running.
	Closed bool `json:"closed,omitempty"`

	// NamespaceSelector says which namespaces may use the queue. Default: all.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// QueueStatus says what a queue holds.
type QueueStatus struct {
	// Allocated sums the requests of the queue's bound pods. It lags by up to
	// the configured interval.
	Allocated v1.ResourceList `json:"allocated,omitempty"`

	// Conditions holds GuaranteeFeasible, if the queue has a guarantee.
	//
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// QueueGuaranteeFeasible is the condition that says whether a queue's guarantee can be met.
const QueueGuaranteeFeasible = "GuaranteeFeasible"

// QueueList is a list of Queues.
//
// +kubebuilder:object:root=true
type QueueList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Queue `json:"items"`
}
