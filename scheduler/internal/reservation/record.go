package reservation

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

var recordedKinds = map[Kind]v1alpha1.ReservationKind{
	Starvation:   v1alpha1.ReservationStarvation,
	MinResources: v1alpha1.ReservationMinResources,
}

// Record returns the object for an active reservation of a recorded kind.
func (r *Reservation) Record(scheduler string) *v1alpha1.Reservation {
	record := &v1alpha1.Reservation{
		ObjectMeta: metav1.ObjectMeta{Name: r.Owner.RecordName(scheduler)},
		Spec: v1alpha1.ReservationSpec{
			SchedulerName: scheduler, Kind: recordedKinds[r.Kind], Owner: r.Owner.reference(), Queue: r.Owner.Queue, Priority: r.Owner.Priority,
			Since: metav1.NewTime(r.Since).Rfc3339Copy(), Until: metav1.NewTime(r.Ends).Rfc3339Copy(), QuotaOnly: r.QuotaOnly,
		},
	}
	if !r.Start.Open && !r.Start.At.IsZero() {
		record.Spec.Start = new(metav1.NewTime(r.Start.At).Rfc3339Copy())
	}
	type place struct {
		node    string
		forPods bool
	}
	pods, amounts := map[place][]string{}, map[place]resources.Amounts{}
	for _, room := range r.Rooms {
		at := place{room.Node, room.Pod != nil}
		if amounts[at] == nil {
			amounts[at] = resources.Amounts{}
		}
		amounts[at].Add(room.demand(), 1)
		if room.Pod != nil {
			pods[at] = append(pods[at], room.Pod.Object.Name)
		}
	}
	for at, sum := range amounts {
		delete(sum, resources.Pods)
		slices.Sort(pods[at])
		record.Spec.Rooms = append(record.Spec.Rooms, v1alpha1.ReservedRoom{Node: at.node, Pods: pods[at], Resources: sum.List()})
	}
	slices.SortFunc(record.Spec.Rooms, func(a, b v1alpha1.ReservedRoom) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(len(b.Pods), len(a.Pods)))
	})
	return record
}

// RecordName is the same for all reservations of one owner, so that a new one replaces the last.
func (o Owner) RecordName(scheduler string) string {
	identity := o.String()
	if o.Pod == nil {
		identity = o.Gang.Key.String()
	}
	return fmt.Sprintf("%s-%.8x", scheduler, sha256.Sum256([]byte(identity)))
}

func (o Owner) reference() v1alpha1.ReservationOwner {
	if o.Pod != nil {
		return v1alpha1.ReservationOwner{Kind: "Pod", Namespace: o.Namespace(), Name: o.Pod.Object.Name, UID: o.Pod.Object.UID}
	}
	return v1alpha1.ReservationOwner{APIGroup: string(o.Gang.Key.API), Kind: "PodGroup", Namespace: o.Namespace(), Name: o.Gang.Key.Name, UID: o.Gang.Group.UID}
}

// FromRecord returns the reservation that an object describes, or nil if it names a pod that does not wait.
func FromRecord(record *v1alpha1.Reservation, owner Owner) *Reservation {
	r := &Reservation{Kind: Starvation, Owner: owner, Since: record.Spec.Since.Time, Ends: record.Spec.Until.Time, QuotaOnly: record.Spec.QuotaOnly}
	if record.Spec.Start != nil {
		r.Start.At = record.Spec.Start.Time
	}
	if record.Spec.Kind == v1alpha1.ReservationMinResources {
		r.Kind = MinResources
	}
	candidates := slices.Values([]*workload.Pod{owner.Pod})
	if owner.Pod == nil {
		candidates = owner.Gang.Members()
	}
	waiting := map[string]*workload.Pod{}
	for p := range candidates {
		if p.State == workload.Waiting && r.Kind == Starvation {
			waiting[p.Object.Name] = p
		}
	}
	for _, room := range record.Spec.Rooms {
		if len(room.Pods) == 0 {
			r.Rooms = append(r.Rooms, &Room{Node: room.Node, Amounts: resources.AmountsOf(room.Resources)})
		}
		for _, name := range room.Pods {
			if waiting[name] == nil {
				return nil
			}
			r.Rooms = append(r.Rooms, &Room{Node: room.Node, Pod: waiting[name]})
			delete(waiting, name)
		}
	}
	return r
}
