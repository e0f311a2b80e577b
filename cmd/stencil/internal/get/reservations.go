package get

import (
	"context"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler"
)

type reservation struct {
	// Kind is Starvation or MinResources, or Nomination for the room that a pod's status shows.
	Kind      string       `json:"kind"`
	Owner     podowner.Ref `json:"owner"`
	Scheduler string       `json:"scheduler"`
	Queue     string       `json:"queue"`
	Priority  int32        `json:"priority"`
	Nodes     []string     `json:"nodes"`
	// Resources are the sum over the nodes. Their GPUs are cards.
	Resources v1.ResourceList `json:"resources"`
	// A nomination has no times on record.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Start is when the owner is expected to start, if that is known.
	Start time.Time `json:"start,omitzero"`
	// QuotaOnly is set if the resources are held under the queue's cap, and the nodes are open to all.
	QuotaOnly bool `json:"quotaOnly,omitempty"`
}

var reservations = &table[reservation]{
	plural: "reservations", named: "owner", labelled: "reservations",
	short: "List the room that is held for pods and gangs",
	long: `List the room that is held for pods and gangs, in all namespaces. Starvation is
for work that has waited long, MinResources for a group's pods that are yet to
come, and Nomination for a pod that waits for its victims or its claims.
ENDS is when a reservation runs out, unless it makes progress first. STARTS is
when its owner is expected to start. "quota only" holds no nodes, but a part of
its queue's cap.`,
	example: `  stencil get reservations
  stencil get reservations -o wide`,
	query: snapshot.Query{
		Kinds:    slices.Concat([]snapshot.Kind{snapshot.Reservations, snapshot.Namespaces}, snapshot.Owners, snapshot.Groups[:1], []snapshot.Kind{snapshot.Pods}),
		Optional: slices.Concat(snapshot.Groups[1:], []snapshot.Kind{snapshot.Nodes}), // Without its node, a slice counts as a whole card.
	},
	list:       listReservations,
	columns:    []string{"NAMESPACE", "OWNER", "KIND", "NODES", "RESOURCES", "ENDS"},
	wide:       []string{"QUEUE", "PRIORITY", "WAITED", "SCHEDULER", "NODE NAMES"},
	occasional: []string{"STARTS"},
	row: func(r reservation) []string {
		ends, waited := none, none
		if !r.Until.IsZero() {
			ends, waited = "in "+duration.HumanDuration(max(0, time.Until(r.Until))), duration.HumanDuration(max(0, time.Since(r.Since)))
		}
		nodes, names, starts := term.Number(len(r.Nodes)), term.List(r.Nodes, 3), none
		if r.QuotaOnly {
			nodes, names = "quota only", none
		}
		if left := time.Until(r.Start); left > 0 {
			starts = "in about " + term.Span(left)
		} else if !r.Start.IsZero() {
			starts = "overdue"
		}
		return []string{
			r.Owner.Namespace, r.Owner.Short(), r.Kind, nodes, describe(r.Resources), ends,
			r.Queue, strconv.Itoa(int(r.Priority)), waited, r.Scheduler, names, starts,
		}
	},
}

func listReservations(ctx context.Context, v *view) (items []reservation, _ error) {
	sim, err := v.scheduler.Load(ctx, v.objects)
	if err != nil {
		return nil, err
	}
	waiting := map[types.NamespacedName]*v1.Pod{}
	for _, pod := range snapshot.All[*v1.Pod](v.objects) {
		if model.Waits(pod) {
			waiting[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = pod
		}
	}
	for _, obj := range snapshot.All[*v1alpha1.Reservation](v.objects) {
		if r := recorded(&obj.Spec); v.wantsOwner(r.Owner, obj.Labels) {
			setCards(r.Resources, reservedCards(sim, &obj.Spec, waiting))
			items = append(items, r)
		}
	}
	for _, pod := range waiting {
		owner := podowner.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
		if node := pod.Status.NominatedNodeName; node != "" && v.scheduler.Answers(pod) && v.wantsOwner(owner, nil) {
			resolved, requests := sim.Resolve(pod), resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
			setCards(requests, sim.CardsOfPod(pod, node))
			items = append(items, reservation{
				Kind: "Nomination", Owner: owner,
				Scheduler: pod.Spec.SchedulerName, Queue: resolved.Queue, Priority: resolved.Priority,
				Nodes: []string{node}, Resources: requests,
			})
		}
	}
	slices.SortStableFunc(items, func(a, b reservation) int { return a.Owner.Compare(b.Owner) })
	return items, nil
}

// reservedCards goes by the pods where it can, since a room's sum of slots and memory does not say which slices are whole.
func reservedCards(sim *scheduler.Simulation, spec *v1alpha1.ReservationSpec, waiting map[types.NamespacedName]*v1.Pod) (cards resource.Quantity) {
	for _, room := range spec.Rooms {
		var ofPods resource.Quantity
		known := 0
		for _, name := range room.Pods {
			if pod := waiting[types.NamespacedName{Namespace: spec.Owner.Namespace, Name: name}]; pod != nil {
				ofPods.Add(sim.CardsOfPod(pod, room.Node))
				known++
			}
		}
		if known == 0 || known < len(room.Pods) {
			ofPods = sim.CardsOfRoom(room.Resources, room.Node)
		}
		cards.Add(ofPods)
	}
	return cards
}

// setCards replaces the slots that pods ask for.
func setCards(list v1.ResourceList, cards resource.Quantity) {
	if !cards.IsZero() {
		list[hami.ResourceCount] = cards
	}
}

// wantsOwner takes a name with or without its kind.
func (v *view) wantsOwner(owner podowner.Ref, set labels.Set) bool {
	byName, withKind := v.wants(owner.Name, set), v.wants(owner.Short(), set)
	return byName || withKind
}

func recorded(spec *v1alpha1.ReservationSpec) reservation {
	r := reservation{
		Kind: string(spec.Kind), Owner: podowner.Ref{Kind: spec.Owner.Kind, Namespace: spec.Owner.Namespace, Name: spec.Owner.Name},
		Scheduler: spec.SchedulerName, Queue: spec.Queue, Priority: spec.Priority,
		Resources: v1.ResourceList{}, Since: spec.Since.UTC(), Until: spec.Until.UTC(), QuotaOnly: spec.QuotaOnly,
	}
	if spec.Start != nil {
		r.Start = spec.Start.UTC()
	}
	nodes := sets.New[string]()
	for _, room := range spec.Rooms {
		nodes.Insert(room.Node)
		model.Add(r.Resources, room.Resources)
	}
	r.Nodes = sets.List(nodes)
	return r
}
