package state

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Nominate holds room on a node for one pod.
func (s *State) Nominate(kind reservation.Kind, p *workload.Pod, node string) {
	if r, room := s.Reservations.OfPod(p); r != nil && r.Kind == kind && room.Node == node {
		return
	}
	s.Reserve(&reservation.Reservation{
		Kind: kind, Owner: reservation.OwnerOfPod(p), Since: s.Clock.Now(), Rooms: []*reservation.Room{{Node: node, Pod: p}},
	})
}

// Hold keeps a room for another scheduler's pod, until a time.
func (s *State) Hold(kind reservation.Kind, p *workload.Pod, room *reservation.Room, until time.Time) *reservation.Reservation {
	r := &reservation.Reservation{Kind: kind, Owner: reservation.OwnerOfPod(p), Ends: until, Rooms: []*reservation.Room{room}}
	s.Reserve(r)
	return r
}

// SetVictims notes where the victims are that a pod's nomination waits for.
func (s *State) SetVictims(nomination *reservation.Reservation, victims []*cluster.Pod) {
	nodes := sets.New[string]()
	for _, victim := range victims {
		nodes.Insert(victim.Node.Name)
	}
	nomination.VictimNodes = sets.List(nodes.Delete(nomination.Rooms[0].Node))
}

// ReleaseNominations ends those of a pod's unit.
func (s *State) ReleaseNominations(p *workload.Pod) {
	members := []*workload.Pod{p}
	if !p.GoesAlone() {
		members = slices.SortedFunc(p.Gang.Members(), workload.CompareAge)
		if r := s.Reservations.OfGang(p.Gang); r != nil && r.Kind == reservation.MinResources && p.Gang.Holding() == 0 {
			s.Release(r)
		}
	}
	for _, member := range members {
		if s.Reservations.Nominated(member) != "" {
			s.ReleaseRoomOf(member)
		}
	}
}

// adoptNomination holds the room that a pod's own object claims: room that a
// scheduler has freed for its pod is not ours to give to another.
func (s *State) adoptNomination(p *Pod) {
	obj := p.Object
	nominated, assigned := obj.Status.NominatedNodeName, obj.Annotations[hami.NodeAnnotation]
	held, _ := s.Reservations.OfPod(&p.Pod)
	switch {
	case p.Scheduler == workload.ThisInstance:
		if p.State == workload.Waiting && nominated != "" {
			s.Nominate(reservation.Nomination, &p.Pod, nominated)
		}
	case p.Placed != nil || p.Leaving():
		s.ReleaseRoomOf(&p.Pod)
	case held != nil && held.Kind == reservation.ForeignBinding:
	case assigned != "" && hami.RequestOf(obj) != nil && s.mayHoldCards(p):
		if held == nil || held.Kind != reservation.ForeignAssignment || held.Rooms[0].Node != assigned {
			s.Hold(reservation.ForeignAssignment, &p.Pod, &reservation.Room{Node: assigned, Pod: &p.Pod}, p.since.Add(assignmentTime))
		}
	case nominated != "" && !s.lapsed(obj, s.Cluster.Node(nominated)):
		s.Nominate(reservation.ForeignNomination, &p.Pod, nominated)
	default:
		s.ReleaseRoomOf(&p.Pod)
	}
}

// HAMi's scheduler binds a pod just after it has written its cards on it, but anyone
// can write those. So they are held for assignmentTime, once in assignmentPeriod.
const (
	assignmentTime   = time.Minute
	assignmentPeriod = 10 * time.Minute
)

func (s *State) mayHoldCards(p *Pod) bool {
	now := s.Clock.Now()
	if now.Sub(p.since) >= assignmentPeriod {
		p.since = now
	}
	return now.Sub(p.since) < assignmentTime
}

// lapsed reports whether a pod's nomination is another instance's, on a node that
// is now ours. That instance cannot use the room, and if it is dead it never says so.
func (s *State) lapsed(obj *v1.Pod, n *cluster.Node) bool {
	if n == nil || !n.Exists() || s.schedulerOf(obj) != workload.OtherInstance {
		return false
	}
	record, _ := shard.RecordOf(n.Object)
	return record.Scheduler == s.Name
}

func (s *State) dropLapsedNominations(n *cluster.Node) {
	for _, p := range slices.Clone(n.Nominees) {
		if r := s.Reservations.Of(p); r.Kind.Foreign() && s.lapsed(p.Object, n) {
			s.Release(r)
		}
	}
}

// SetInstances names the other Stencil instances. Their bound pods count toward the queues' caps.
func (s *State) SetInstances(names sets.Set[string]) {
	if len(s.instances)+len(names) > 0 {
		s.unresolved.Insert(metav1.NamespaceAll)
	}
	s.instances = names
	for _, n := range slices.Clone(s.Cluster.Nominated()) {
		s.dropLapsedNominations(n)
	}
}
