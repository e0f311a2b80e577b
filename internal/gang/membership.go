package gang

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volcanobatch "volcano.sh/apis/pkg/apis/batch/v1alpha1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/operator"
)

// Membership is what a pod has by its owners, and the group that it is in.
type Membership struct {
	// Key is the group, or zero. Owner is the workload that it is made for, or zero if the pod names it.
	Key   Key
	Owner Workload
	// Gang says what that group is to be. For a Deployment, it is as the pod's ReplicaSet has it.
	Gang operator.Gang

	// Top is the highest workload that is known, and Run tells its pods from those of another run.
	Top Workload
	Run types.UID
	// Series is the same for the runs of one workload, and empty for a pod that has none.
	Series Series
	Says

	// Missing is a workload that should be known and is not. Watches are not
	// ordered, so until it is sure not to exist, the rest may be wrong.
	Missing Workload
}

// Series names a workload whichever run it is: by its CronJob, or else by the prefix of its generated name, or its name.
type Series struct{ Kind, Name string }

// Says is what workloads say of their pods, in their own metadata.
type Says struct {
	Queue                      string
	Unpreemptible, Preemptible bool
	Runtime                    time.Duration
}

// SaidBy returns what one workload says.
func SaidBy(o *operator.Object) (s Says) {
	s.Queue, s.Runtime = QueueOn(o), RuntimeOn(o)
	if asks, says := Unpreemptible(o); says {
		s.Unpreemptible = asks
		s.Preemptible, _ = Preemptible(o)
	}
	return s
}

// MembershipOf is the one place that finds a pod's gang. enabled is for its namespace.
func MembershipOf(pod *v1.Pod, owners Owners, enabled bool) (m Membership) {
	controller := ControllerOf(pod)
	m.Run = controller.UID
	var direct *operator.Object
	if controller.BuiltIn() || controller.isReplicationController() {
		direct = m.find(owners, pod.Namespace, controller)
	}
	claim, claimed := ClaimOn(pod)
	var described *operator.Object
	if claimed {
		described = m.find(owners, pod.Namespace, claim)
	}
	if described == nil {
		if m.climb(owners, direct); !claimed || controller.BuiltIn() {
			m.joinControllers(pod, controller, direct)
		}
	} else {
		m.inherit(direct)
		top := m.climb(owners, described)
		if g, member := described.GangOf(pod, top, enabled); member {
			m.join(pod, WorkloadOf(described), g)
		} else if described.LeavesGangsToJobs(top) && controller.BuiltIn() {
			m.joinControllers(pod, controller, direct)
		}
	}
	if key, named := Named(pod); named && (m.Key == Key{} || !IsMakeshift(key, controller)) {
		m.Key, m.Owner, m.Gang = key, Workload{}, operator.Gang{}
	}
	return m
}

// IsMakeshift reports whether a group is the one that Volcano's controller gives to the pods of
// an owner that name none. It comes after the pods, and knows nothing of the owner's own gang.
func IsMakeshift(key Key, owner Workload) bool {
	return key.API == Volcano && key.Name == volcanobatch.PodgroupNamePrefix+string(owner.UID) && !strings.HasPrefix(owner.APIVersion, volcanobatch.GroupName)
}

// ClaimOn returns the operator's object that a pod says it was made for.
func ClaimOn(pod *v1.Pod) (Workload, bool) {
	claim, ok := operator.ClaimOn(pod)
	if !ok {
		return Workload{}, false
	}
	return Workload{claim.Kind.APIVersion, claim.Kind.Name, claim.Name, claim.UID}, true
}

// find notes the last that is missing, which is the highest.
func (m *Membership) find(owners Owners, namespace string, w Workload) *operator.Object {
	o := owners.Find(namespace, w)
	if o == nil {
		m.Missing = w
	}
	return o
}

func (m *Membership) inherit(from *operator.Object) {
	if from == nil {
		return
	}
	s := SaidBy(from)
	m.Queue, m.Runtime = cmp.Or(s.Queue, m.Queue), cmp.Or(m.Runtime, s.Runtime)
	m.Unpreemptible, m.Preemptible = m.Unpreemptible || s.Unpreemptible, m.Preemptible || s.Preemptible
	m.Series = Series{from.Kind, cmp.Or(from.GenerateName, from.Name)}
}

// climb takes in a workload, which may be nil, and the one that it was made for. It returns the higher.
func (m *Membership) climb(owners Owners, o *operator.Object) *operator.Object {
	if o == nil {
		return nil
	}
	m.inherit(o)
	m.Top, m.Run = WorkloadOf(o), o.UID
	above := ControllerOf(o)
	if above.Kind == "CronJob" { // Each of its Jobs is a run of its own.
		m.Series = Series{above.Kind, above.Name}
	} else if above.UID != "" {
		m.Run = above.UID
	}
	var top *operator.Object
	switch {
	case above.Followed():
		m.Top, top = above, m.find(owners, o.Namespace, above)
	case GroupOwnerOf(o) == above: // No pod waits for its Deployment.
		m.Top, top = above, owners.Find(o.Namespace, above)
	}
	m.inherit(top)
	return cmp.Or(top, o)
}

// GroupOwnerOf returns the Deployment of a ReplicaSet, and else the workload itself.
func GroupOwnerOf(o *operator.Object) Workload {
	if above := ControllerOf(o); o.Kind == "ReplicaSet" && above.APIVersion == "apps/v1" && above.Kind == "Deployment" {
		return above
	}
	return WorkloadOf(o)
}

// joinControllers puts a pod in the gang of its direct owner, if that has one.
func (m *Membership) joinControllers(pod *v1.Pod, controller Workload, direct *operator.Object) {
	if controller.UID != "" && !controller.BuiltIn() {
		if direct = nil; operator.Annotated(pod) {
			direct = operator.AsToldBy(pod, metav1.GetControllerOfNoCopy(pod))
		}
	}
	if direct == nil || !direct.Asks() && !operator.Annotated(pod) {
		return
	}
	if g, member := direct.GangOf(pod, direct, false); member && controller.BuiltIn() {
		m.join(pod, GroupOwnerOf(direct), g)
	} else if member {
		m.join(pod, controller, g)
	}
}

func (m *Membership) join(pod *v1.Pod, owner Workload, g operator.Gang) {
	m.Key, m.Owner, m.Gang = owner.Key(pod.Namespace, g.Part), owner, g
}

// Fault says why the pod's group cannot be made, or is empty.
func (m *Membership) Fault() string {
	if m.Gang.Fault == nil {
		return ""
	}
	return fmt.Sprintf("%.63s %.253s: %.500s", m.Owner.Kind, m.Owner.Name, m.Gang.Fault)
}

// Group returns the PodGroup that the Owner is to have, but for its queue.
//
// Pods that were bound with no group are left as they are: under running, it has
// a minimum of 1, so that none of them is evicted as half bound and a replacement goes alone.
func (m *Membership) Group(running bool) (*v1alpha1.PodGroup, error) {
	spec, err := m.Gang.Spec()
	group := NewGroup(m.Key, m.Owner, spec)
	if m.Gang.Part != "" {
		metav1.SetMetaDataAnnotation(&group.ObjectMeta, v1alpha1.PartAnnotation, m.Gang.Part)
	}
	if running {
		metav1.SetMetaDataAnnotation(&group.ObjectMeta, v1alpha1.FoundRunningAnnotation, "true")
		group.Spec = v1alpha1.PodGroupSpec{MinMember: 1}
	}
	return group, err
}

// Respecify sets the fields of a group that follow from its workload, but for the queue. What was added by hand stays.
func Respecify(to, from *v1alpha1.PodGroupSpec) {
	to.MinMember, to.ExpectedMembers, to.Roles = from.MinMember, from.ExpectedMembers, from.Roles
	to.Topology, to.ShortfallPolicy = from.Topology, from.ShortfallPolicy
}

// NewGroup returns a workload's PodGroup.
func NewGroup(key Key, owner Workload, spec v1alpha1.PodGroupSpec) *v1alpha1.PodGroup {
	return &v1alpha1.PodGroup{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name,
		// Blocking the owner's deletion would take a right to every workload's finalizers.
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID, Controller: new(true), BlockOwnerDeletion: new(false),
		}},
	}}
}
