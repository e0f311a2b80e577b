package v1alpha1

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// DefaultSchedulerName is the spec.schedulerName that Stencil answers to
	// unless it is started under another.
	DefaultSchedulerName = "stencil"
	// SystemNamespace is where Stencil is installed and keeps its Leases.
	SystemNamespace = "stencil-system"
	// DefaultQueue takes the pods that name no queue. It needs no Queue object.
	DefaultQueue = "default"
	// FieldManager marks the Bindings of every Stencil instance, so that they are not sent for review.
	FieldManager = "stencil"
)

// Labels on namespaces.
const (
	// SchedulingLabel, set to SchedulingEnabled, has the namespace's new pods
	// routed to Stencil and stamped.
	SchedulingLabel = "stencil.sh/scheduling"
	// SchedulingEnabled is the one value of SchedulingLabel that has an effect.
	SchedulingEnabled = "enabled"
	// SchedulerLabel routes to the named Stencil instance instead of the default one.
	SchedulerLabel = "stencil.sh/scheduler"
)

// Routes reports whether a namespace's new pods go to Stencil.
func Routes(namespace *v1.Namespace) bool {
	return namespace.Labels[SchedulingLabel] == SchedulingEnabled && !Exempt(namespace.Name)
}

// Exempt reports whether the policies leave a namespace alone, whatever its labels.
func Exempt(namespace string) bool {
	return namespace == metav1.NamespaceSystem || namespace == SystemNamespace
}

// AliasesAnnotation, on a scheduler's Lease, lists its aliases with commas.
const AliasesAnnotation = "stencil.sh/aliases"

// Labels on pods.
const (
	// TemplateUIDLabel is the stamp: the UID of the pod's controlling owner,
	// plus the revision's hash where one owner has several templates. It is a
	// hint, and the scheduler checks it against the pod's content.
	TemplateUIDLabel = "stencil.sh/template-uid"
	// PodGroupLabel makes the pod a member of the named PodGroup.
	PodGroupLabel = "stencil.sh/pod-group"
	// RoleLabel names the pod's role in its PodGroup.
	RoleLabel = "stencil.sh/role"
	// QueueLabel names the pod's queue. On a workload or a namespace it names the
	// queue of the pods that have no label of their own.
	QueueLabel = "stencil.sh/queue"
	// PreemptibleLabel, set to "false" on a pod, its workload or its PodGroup, keeps
	// the pod from being reclaimed as far as its queue's guarantee covers such pods.
	// Set to "true", it lets the pod use reserved room until that room's owner is due.
	PreemptibleLabel = "stencil.sh/preemptible"
)

const (
	// ChargedQueueAnnotation is the queue in which a pod was bound. It comes with
	// the Binding, and keeps the pod there whatever becomes of its group.
	ChargedQueueAnnotation = "stencil.sh/charged-queue"
	// NamespacesQueue is its value for a pod that is in its namespace's queue, and moves with the namespace.
	NamespacesQueue = "@namespace"
)

const (
	// ExpectedRuntimeAnnotation, on a pod or its workload, is how long a pod is expected to run, such as "90m".
	ExpectedRuntimeAnnotation = "stencil.sh/expected-runtime"
	// BackfillUntilAnnotation comes with the Binding of a pod that uses reserved room
	// because of its deadline. It is the time by which the pod has to be gone.
	BackfillUntilAnnotation = "stencil.sh/backfill-until"
	// BackfillForAnnotation comes with the Binding of a pod that uses reserved room because
	// it is preemptible. It names the owners that may have it evicted, with commas between.
	BackfillForAnnotation = "stencil.sh/backfill-for"
)

// Annotations on workloads.
const (
	// MinMemberAnnotation, on a workload or its pod template, makes a gang of its pods.
	MinMemberAnnotation = "stencil.sh/min-member"
	// GangAnnotation, set to "true" or "false", turns a workload's gang on or off.
	GangAnnotation = "stencil.sh/gang"
	// TopologyRequiredAnnotation is the gang's topology.required, or on a role's pod template, that role's.
	TopologyRequiredAnnotation = "stencil.sh/topology-required"
	// TopologyPreferredAnnotation is likewise topology.preferred.
	TopologyPreferredAnnotation = "stencil.sh/topology-preferred"
	// ShortfallPolicyAnnotation is the gang's shortfallPolicy.
	ShortfallPolicyAnnotation = "stencil.sh/shortfall-policy"
)

// Annotations on the PodGroups that Stencil makes.
const (
	// PartAnnotation tells apart the groups of one workload, such as those of a LeaderWorkerSet's replicas.
	PartAnnotation = "stencil.sh/part"
	// FoundRunningAnnotation marks a group that was made for pods that ran already. Its minimum is 1 for as long as any does.
	FoundRunningAnnotation = "stencil.sh/found-running"
)

// ShardLabel names the one NodeShard that owns a node.
const ShardLabel = "stencil.sh/shard"
