package v1alpha1

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeShard gives one scheduler nodes of its own. The nodes that it owns carry
// its name in the label stencil.sh/shard.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=shard;shards,categories=stencil
// +kubebuilder:printcolumn:name=Scheduler,type=string,JSONPath=`.spec.schedulerName`
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name=Min,type=integer,JSONPath=`.spec.minNodes`
// +kubebuilder:printcolumn:name=Max,type=integer,JSONPath=`.spec.maxNodes`
// +kubebuilder:printcolumn:name=Priority,type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="MinimumMet")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="MinimumMet")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must have at most 63 characters, since nodes give it in a label"
type NodeShard struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec NodeShardSpec `json:"spec"`
	// +optional
	Status NodeShardStatus `json:"status,omitzero"`
}

// NodeShardSpec says which nodes a shard asks for.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minNodes) || !has(self.maxNodes) || self.minNodes <= self.maxNodes",fieldPath=".minNodes",message="must not be above spec.maxNodes"
type NodeShardSpec struct {
	// SchedulerName is the scheduler that places pods on the shard's nodes: a
	// Stencil instance, or another product.
	//
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="!format.dns1123Subdomain().validate(self).hasValue()",message="must be the name of a scheduler: lower-case letters, digits, '-' and '.'"
	SchedulerName string `json:"schedulerName"`

	// NodeSelector says which nodes the shard may own at all. Default: all.
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// Utilization asks for nodes whose pods request this share of each named
	// resource. A node that has none of a resource is outside its range.
	//
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(name, name.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$'))",message="each key must be the name of a resource, such as cpu or nvidia.com/gpu"
	Utilization map[v1.ResourceName]UtilizationRange `json:"utilization,omitempty"`

	// PreferWarm has the shard take warm nodes before others.
	PreferWarm bool `json:"preferWarm,omitempty"`

	// MinNodes is met for every shard before any gets more. If too few nodes are
	// in range, others that match the selector make up the number.
	//
	// +kubebuilder:validation:Minimum=0
	MinNodes int32 `json:"minNodes,omitempty"`

	// MaxNodes is the most nodes that the shard owns. Default: no limit.
	//
	// +kubebuilder:validation:Minimum=0
	MaxNodes *int32 `json:"maxNodes,omitempty"`

	// Priority orders the shards: the higher one chooses first.
	Priority int32 `json:"priority,omitempty"`
}

// UtilizationRange is a share of what a node can allocate, in percent. Both ends belong to it.
//
// +kubebuilder:validation:XValidation:rule="!has(self.min) || !has(self.max) || self.min <= self.max",fieldPath=".min",message="must not be above max"
type UtilizationRange struct {
	// Min is the lower end. Default: 0.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Min int32 `json:"min,omitempty"`

	// Max is the upper end. Default: 100.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Max *int32 `json:"max,omitempty"`
}

// NodeShardStatus says what a shard owns. It lists no nodes, so it does not grow with the cluster.
type NodeShardStatus struct {
	// Nodes is the number of nodes that carry the shard's label.
	//
	// +optional
	Nodes int32 `json:"nodes"`

	// Conditions holds one condition, MinimumMet.
	//
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodeShardMinimumMet is the condition that says whether a shard has its minNodes.
const NodeShardMinimumMet = "MinimumMet"

// Reasons of a NodeShard's MinimumMet condition.
const (
	// ReasonEnoughNodes says that the shard has its minimum.
	ReasonEnoughNodes = "EnoughNodes"
	// ReasonTooFewNodes says that too few nodes match the selector and have the resources.
	ReasonTooFewNodes = "TooFewNodes"
	// ReasonNodesTaken says that other shards need the nodes for their own minimums.
	ReasonNodesTaken = "NodesTaken"
	// ReasonNodesMoving says that the missing nodes are on their way.
	ReasonNodesMoving = "NodesMoving"
	// ReasonInvalidShard says that the spec cannot be used. The shard keeps the nodes that it has.
	ReasonInvalidShard = "InvalidShard"
)

// ReasonShardMoved is the reason of the Event on a Node whose ShardLabel has a
// new value, or none. Its note reads "from shard batch to shard agents: <cause>",
// with "no shard" for either end.
const ReasonShardMoved = "ShardMoved"

// Annotations on the nodes of a cluster with shards.
const (
	// ShardRecordAnnotation is the shard controller's record, in JSON: which
	// scheduler may bind to the node, since when, and any move that is under way.
	ShardRecordAnnotation = "stencil.sh/shard-record"
	// ShardReleasedPrefix, followed by a scheduler's name, is that scheduler's
	// answer to a move: its last bind to the node has landed.
	ShardReleasedPrefix = "shard-released.stencil.sh/"
)

// NodeShardList is a list of NodeShards.
//
// +kubebuilder:object:root=true
type NodeShardList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []NodeShard `json:"items"`
}
