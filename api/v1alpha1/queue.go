package v1alpha1

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Queue is a share of the cluster. Pods, PodGroups and namespaces name the
// queue that they draw on.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=stencil
// +kubebuilder:printcolumn:name=Parent,type=string,JSONPath=`.spec.parent`
// +kubebuilder:printcolumn:name=Weight,type=integer,JSONPath=`.spec.weight`
// +kubebuilder:printcolumn:name=Closed,type=boolean,JSONPath=`.spec.closed`
// +kubebuilder:printcolumn:name=CPU,type=string,JSONPath=`.status.allocated.cpu`
// +kubebuilder:printcolumn:name=Memory,type=string,JSONPath=`.status.allocated.memory`
// +kubebuilder:printcolumn:name=GPUs,type=string,JSONPath=`.status.allocated.nvidia\.com/gpu`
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
	// Parent is the queue above this one, whose amounts bound this one's. Its
	// namespaceSelector, priorityClasses, reclaimPolicy, minRuntime and defragment hold here
	// too, unless this queue narrows them. Only a queue without children runs work.
	//
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$`
	Parent string `json:"parent,omitempty"`

	// Weight is the queue's share, relative to its siblings that have work.
	//
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Weight int32 `json:"weight,omitempty"`

	// Capability is a hard cap on the requests of the pods in the queue and below
	// it. A resource that it leaves out is not capped. nvidia.com/gpu counts cards.
	//
	// +kubebuilder:validation:MaxProperties=32
	Capability v1.ResourceList `json:"capability,omitempty"`

	// Guarantee is what the queue gets whatever the others' weights. While it is
	// idle, reclaimable queues may borrow it.
	//
	// +kubebuilder:validation:MaxProperties=32
	Guarantee v1.ResourceList `json:"guarantee,omitempty"`

	// Pools are amounts that count only on some nodes, such as those with one model of GPU.
	//
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Pools []QueuePool `json:"pools,omitempty"`

	// ReclaimPolicy says what the queue may take back from others by eviction.
	// Default: the parent's, or else Guarantee.
	ReclaimPolicy ReclaimPolicy `json:"reclaimPolicy,omitempty"`

	// MinRuntime is how long the queue's work runs before other queues can
	// reclaim it or it is moved, such as 30m. Default: the parent's, or else 0.
	//
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]{1,6}([.][0-9]+)?(h|m|s|ms))+)$') && duration(self) <= duration('8760h')",message="must be a duration from 0s to 8760h, such as 90s, 30m or 1h30m"
	MinRuntime *metav1.Duration `json:"minRuntime,omitempty"`

	// Defragment lets Stencil move the queue's running GPU pods to other nodes, to
	// make room for work that waits. A move is an eviction. Default: the parent's, or else false.
	Defragment *bool `json:"defragment,omitempty"`

	// PriorityClasses are those that the queue's work may use. A pod with no class
	// is always allowed. If absent, pods may use any, and a PodGroup's class only
	// orders its turn.
	//
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	PriorityClasses []string `json:"priorityClasses,omitzero"`

	// Reclaimable lets other queues evict this one's pods, as their reclaimPolicy allows.
	//
	// +kubebuilder:default=true
	Reclaimable *bool `json:"reclaimable,omitempty"`

	// Closed stops new work. What runs keeps running.
	Closed bool `json:"closed,omitempty"`

	// NamespaceSelector says which namespaces may use the queue. Default: all.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// QueuePool is what a queue may have of some nodes. A pod counts in every pool that selects its node, and in the queue's own amounts.
//
// +kubebuilder:validation:XValidation:rule="!has(self.guarantee) || !has(self.capability) || self.guarantee.all(r, !(r in self.capability) || (type(self.guarantee[r]) == int ? quantity('0').add(int(self.guarantee[r])) : quantity(self.guarantee[r])).compareTo((type(self.capability[r]) == int ? quantity('0').add(int(self.capability[r])) : quantity(self.capability[r]))) <= 0)",fieldPath=".guarantee",message="must not be above the pool's capability for any resource"
type QueuePool struct {
	// Name tells the pool from the queue's others, in status, messages and metrics.
	//
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// NodeSelector says which nodes are in the pool.
	//
	// +required
	NodeSelector *metav1.LabelSelector `json:"nodeSelector"`

	// Capability is a hard cap on those nodes.
	//
	// +kubebuilder:validation:MaxProperties=8
	Capability v1.ResourceList `json:"capability,omitempty"`

	// Guarantee is what the queue gets of those nodes.
	//
	// +kubebuilder:validation:MaxProperties=8
	Guarantee v1.ResourceList `json:"guarantee,omitempty"`
}

// ReclaimPolicy says what a queue may take back by eviction.
//
// +kubebuilder:validation:Enum=Never;Guarantee;FairShare
type ReclaimPolicy string

const (
	// ReclaimNever evicts no pod of another queue.
	ReclaimNever ReclaimPolicy = "Never"
	// ReclaimGuarantee takes back the queue's guarantee.
	ReclaimGuarantee ReclaimPolicy = "Guarantee"
	// ReclaimFairShare also takes back its share by weight.
	ReclaimFairShare ReclaimPolicy = "FairShare"
)

// QueueStatus says what a queue holds.
type QueueStatus struct {
	// Allocated sums the requests of the bound pods in the queue and below it. It
	// lags by up to the configured interval.
	Allocated v1.ResourceList `json:"allocated,omitempty"`

	// Pools is the same for each pool, in the resources that the pool names.
	//
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Pools []QueuePoolStatus `json:"pools,omitempty"`

	// Usage is what those pods have held over time.
	Usage *QueueUsage `json:"usage,omitempty"`

	// Conditions holds GuaranteeFeasible, if the queue has a guarantee. Held,
	// OverCapability, OpenToAll and UnknownResources are there only while they are true.
	//
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// QueuePoolStatus says what a queue holds in one of its pools.
type QueuePoolStatus struct {
	Name      string          `json:"name"`
	Allocated v1.ResourceList `json:"allocated,omitempty"`
}

// QueueUsage is a queue's use up to the last change in what it holds. The use since
// then follows from the status, so a queue at rest needs no write.
type QueueUsage struct {
	// Until is the time of that change.
	Until metav1.Time `json:"until"`

	// GPUs is how many the queue's own pods have held since, of any vendor.
	//
	// +optional
	GPUs resource.Quantity `json:"gpus,omitzero"`

	// CPUs is the same for those.
	//
	// +optional
	CPUs resource.Quantity `json:"cpus,omitzero"`

	// Recent is the mean of what it has held with the queues below it, in which the past fades with scheduler.usageHalfLife.
	Recent v1.ResourceList `json:"recent,omitempty"`

	// Days are those of the last 62 on which its own pods held GPUs or CPUs, the oldest
	// first. They leave out the queues below it, so that no hour counts twice after a move.
	//
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=62
	Days []DailyUsage `json:"days,omitempty"`
}

// MaxUsageDays is how many days a QueueUsage looks back.
const MaxUsageDays = 62

// DailyUsage is a queue's use on one day.
type DailyUsage struct {
	// Date is in UTC, such as 2026-03-31.
	Date       string `json:"date"`
	GPUSeconds int64  `json:"gpuSeconds,omitempty"`
	CPUSeconds int64  `json:"cpuSeconds,omitempty"`
}

// The conditions of a Queue.
const (
	// QueueHeld says that work in the queue cannot start, for a fault in the tree of queues.
	QueueHeld = "Held"
	// QueueOverCapability says that the queue holds more than a cap allows, as after it was lowered.
	QueueOverCapability = "OverCapability"
	// QueueGuaranteeFeasible says whether the guarantee can be met.
	QueueGuaranteeFeasible = "GuaranteeFeasible"
	// QueueOpenToAll says that every namespace may use the guarantee.
	QueueOpenToAll = "OpenToAll"
	// QueueUnknownResources says that an amount in the spec bears on no pod.
	QueueUnknownResources = "UnknownResources"
)

// QueueList is a list of Queues.
//
// +kubebuilder:object:root=true
type QueueList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Queue `json:"items"`
}
