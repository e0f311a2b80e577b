// Package reservation keeps the room that is held on nodes for pods that have no
// place there yet, and says whom it keeps out.
package reservation

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Kind says why room is held, and so whom it blocks.
type Kind uint8

const (
	// Nomination is room that evictions are freeing for a pod. The pod's status shows it.
	Nomination Kind = iota
	// Binding is the room of a gang's member whose bind has to wait: for a claim
	// that it shares, or for another try. The pod's status shows it too.
	Binding
	// Starvation is room that comes free, as pods end, for a unit that has waited
	// long. Were it shown as a nomination, autoscalers would add no node for the unit.
	Starvation
	// MinResources is the room of a gang's pods that are yet to be created, or to be made again.
	MinResources
	// Destination is the room for the replacement of a pod that is being moved. It becomes that pod's Nomination.
	Destination
	// ForeignNomination is another scheduler's nomination, or room that is left to its waiting pod.
	ForeignNomination
	// ForeignBinding is room to which another scheduler is binding a pod, or is likely to.
	ForeignBinding
	// ForeignAssignment is the cards that HAMi's scheduler has given a pod, which it binds whatever comes.
	ForeignAssignment
)

// Nominates reports whether the room shows in the status of this scheduler's pod.
func (k Kind) Nominates() bool { return k == Nomination || k == Binding }

// Recorded reports whether the kind is kept as a Reservation object.
func (k Kind) Recorded() bool { return k == Starvation || k == MinResources }

// Foreign reports whether the room is for another scheduler's pod.
func (k Kind) Foreign() bool { return k >= ForeignNomination }

// Owner is the pod, or else the gang, that may use the room.
type Owner struct {
	Pod *workload.Pod
	// Gang is also set for a pod that is a member of one.
	Gang          *workload.Gang
	Queue         string
	Priority      int32
	Unpreemptible bool
}

// OwnerOfPod returns a pod as it is now.
func OwnerOfPod(p *workload.Pod) Owner {
	return Owner{Pod: p, Gang: p.Gang, Queue: p.Queue(), Priority: p.Priority(), Unpreemptible: p.Unpreemptible}
}

// OwnerOfGang returns a gang as it is now.
func OwnerOfGang(g *workload.Gang) Owner {
	return Owner{Gang: g, Queue: g.Queue, Priority: g.Priority, Unpreemptible: g.Unpreemptible()}
}

// OwnerOf returns a unit's gang, or its one pod.
func OwnerOf(u *workload.Unit) Owner {
	if u.Gang != nil {
		return OwnerOfGang(u.Gang)
	}
	return OwnerOfPod(u.Members[0])
}

// Namespace is the owner's.
func (o Owner) Namespace() string {
	if o.Pod != nil {
		return o.Pod.Object.Namespace
	}
	return o.Gang.Key.Namespace
}

// String names the owner for a message.
func (o Owner) String() string {
	if o.Pod != nil {
		return "pod " + o.Namespace() + "/" + o.Pod.Object.Name
	}
	return "gang " + o.Namespace() + "/" + o.Gang.Key.Name
}

// Reservation is room that is held for one owner.
type Reservation struct {
	Kind  Kind
	Owner Owner
	Rooms []*Room
	// Charge is what they count for in the owner's queue.
	Charge resources.Demand
	// QuotaOnly is set for a Starvation that holds only its Charge, under its queue's caps. Idle nodes would take that queue past them.
	QuotaOnly bool
	// Guaranteed says against whom a guarantee secures the room, or has Reclaimed it.
	Guaranteed quota.Cover
	Reclaimed  bool
	// KeepsDevices is set for a Nomination whose victims free DRA devices.
	KeepsDevices bool
	// Overrides are the Starvation reservations that a Nomination's owner went before when it chose its victims. It still does once its turn has passed.
	Overrides []*Reservation
	// Since is when the owner began to wait. Ends is zero for another scheduler's nomination, whose end is not ours to set.
	Since, Ends time.Time
	// Progress is when the reservation was made, or last came closer to its use.
	Progress time.Time
	// Blockers are the pods that have to end before a starving owner fits.
	Blockers []*cluster.Pod
	// Start follows from their ends.
	Start Start
	// Overlaid is set once another has been planned on its nodes, so that its Start may be too early.
	Overlaid bool
	// Backfilled are pods that use the room meanwhile, and are not among the Blockers. Some may have ended.
	Backfilled []*cluster.Pod
	// Upsets counts the events that may have changed when to recall them, and call for a review.
	Upsets int
	// VictimNodes are those, beside its own, that a Nomination's victims have to leave. One of a gang's has them all.
	VictimNodes []string
	// FewestBlockers is the lowest that their number has been, or 0 before they are known.
	FewestBlockers int

	// serial is the order in which reservations were first added.
	serial uint64
	active bool
}

// Room is held on one node: for a Pod, for any pod that is Like another scheduler's or one that is moved,
// or as Amounts for pods that are yet to come.
type Room struct {
	Node    string
	Pod     *workload.Pod
	Like    *v1.Pod
	Amounts resources.Amounts
	// Seat, if it has a role, says that the Amounts are those of one deferred pod. A record does not keep it.
	Seat gang.Seat

	nominee *cluster.Pod
}

// Slot returns the room's node, which need not exist. The room must be in a Book.
func (r *Room) Slot() *cluster.Node { return r.nominee.Node }

// MoveTo gives a reservation that is not active other rooms. It then counts as a new one toward those that are there already.
func (r *Reservation) MoveTo(rooms []*Room) { r.Rooms, r.serial = rooms, 0 }

// Before reports whether a reservation has had its rooms for longer than another.
func (r *Reservation) Before(other *Reservation) bool { return r.serial < other.serial }

// Active reports whether the reservation is in a Book.
func (r *Reservation) Active() bool { return r.active }

// Describe names the owner of a recorded kind, and says why it has the room.
func (r *Reservation) Describe() string {
	switch {
	case r.Kind != MinResources:
		return r.Owner.String() + ", which has waited long for it"
	case r.Owner.Gang.Lost() || r.Owner.Gang.Restarted:
		return r.Owner.String() + ", whose lost pods are yet to be replaced"
	case r.Owner.Gang.Group != nil && r.Owner.Gang.Group.Deferred() > 0:
		return r.Owner.String() + ", some of whose pods are yet to come"
	default:
		return r.Owner.String() + ", whose minResources cover pods that are yet to come"
	}
}

// Demand adds up the rooms of an active reservation.
func (r *Reservation) Demand() resources.Demand {
	sum := resources.Amounts{}
	for _, room := range r.Rooms {
		sum.Add(room.demand(), 1)
	}
	return sum.Demand()
}

// Request returns that of the room's Pod. The room must be in a Book.
func (r *Room) Request() *cluster.Request { return r.nominee.Request }

func (r *Room) demand() resources.Demand {
	if r.Pod != nil {
		return r.nominee.Request.Demand
	}
	return r.Amounts.Demand()
}

// standIn returns as much of a room's pod as the kind holds. Anyone can write
// HAMi's annotations, so they hold the cards that they name and nothing else.
func (k Kind) standIn(pod *v1.Pod) *v1.Pod {
	if k != ForeignAssignment {
		return pod
	}
	cardsOf := func(containers []v1.Container) (kept []v1.Container) {
		for _, c := range containers {
			kept = append(kept, v1.Container{RestartPolicy: c.RestartPolicy, Resources: v1.ResourceRequirements{
				Requests: sharedGPUsIn(c.Resources.Requests), Limits: sharedGPUsIn(c.Resources.Limits),
			}})
		}
		return kept
	}
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Annotations: pod.Annotations},
		Spec:       v1.PodSpec{InitContainers: cardsOf(pod.Spec.InitContainers), Containers: cardsOf(pod.Spec.Containers)},
	}
}

func sharedGPUsIn(list v1.ResourceList) v1.ResourceList {
	kept := maps.Clone(list)
	maps.DeleteFunc(kept, func(name v1.ResourceName, _ resource.Quantity) bool {
		return name != hami.ResourceCount && !hami.IsSliceResource(name)
	})
	return kept
}

// Placeholder returns a pod that asks for the amounts, to stand for pods that are yet to come.
func Placeholder(amounts resources.Amounts) *v1.Pod {
	requests := amounts.List()
	delete(requests, hami.ResourceMemory)
	delete(requests, hami.ResourceCores)
	pod := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: requests}}}}}
	// A container asks for each of its slices on another card, and these may share one.
	slices := amounts[resources.GPUs]
	if slices == 0 || amounts[resources.GPUMemory]+amounts[resources.GPUCores] == 0 {
		return pod
	}
	delete(requests, hami.ResourceCount)
	slice := resources.Amounts{resources.GPUs: 1}
	slice.Add(resources.Demand{
		{Name: resources.GPUMemory, Amount: amounts[resources.GPUMemory] / slices},
		{Name: resources.GPUCores, Amount: amounts[resources.GPUCores] / slices},
	}, 1)
	for range min(slices, maxSlices) {
		pod.Spec.Containers = append(pod.Spec.Containers, v1.Container{Resources: v1.ResourceRequirements{Requests: slice.List()}})
	}
	return pod
}

// maxSlices is more than any node has, and bounds the containers of a Placeholder.
const maxSlices = 1024
