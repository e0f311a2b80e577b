package get

import (
	"context"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

type reservation struct {
	// Kind is Starvation or MinResources, or Nomination for the room that a pod's status shows.
	Kind      string       `json:"kind"`
	Owner     podowner.Ref `json:"owner"`
	Scheduler string       `json:"scheduler"`
	Queue     string       `json:"queue"`
	Priority  int32        `json:"priority"`
	Nodes     []string     `json:"nodes"`
	// Resources are the sum over the nodes.
	Resources v1.ResourceList `json:"resources"`
	// A nomination has no times on record.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

var reservations = &table[reservation]{
	plural: "reservations", named: "owner", labelled: "reservations",
	short: "List the room that is held for pods and gangs",
	long: `List the room that is held for pods and gangs, in all namespaces. Starvation is
for work that has waited long, MinResources for a group's pods that are yet to
come, and Nomination for a pod that waits for its victims or its claims.
ENDS is when a reservation runs out, unless it makes progress first.`,
	example: `  stencil get reservations
  stencil get reservations -o wide`,
	query: snapshot.Query{
		Kinds:    slices.Concat([]snapshot.Kind{snapshot.Reservations, snapshot.Namespaces}, snapshot.Owners, snapshot.Groups[:1], []snapshot.Kind{snapshot.Pods}),
		Optional: snapshot.Groups[1:],
	},
	list:    listReservations,
	columns: []string{"NAMESPACE", "OWNER", "KIND", "NODES", "RESOURCES", "ENDS"},
	wide:    []string{"QUEUE", "PRIORITY", "WAITED", "SCHEDULER", "NODE NAMES"},
	row: func(r reservation) []string {
		ends, waited := none, none
		if !r.Until.IsZero() {
			ends, waited = "in "+duration.HumanDuration(max(0, time.Until(r.Until))), duration.HumanDuration(max(0, time.Since(r.Since)))
		}
		return []string{
			r.Owner.Namespace, r.Owner.Short(), r.Kind, term.Number(len(r.Nodes)), describe(r.Resources), ends,
			r.Queue, strconv.Itoa(int(r.Priority)), waited, r.Scheduler, term.List(r.Nodes, 3),
		}
	},
}

func listReservations(ctx context.Context, v *view) (items []reservation, _ error) {
	for _, obj := range snapshot.All[*v1alpha1.Reservation](v.objects) {
		if r := recorded(&obj.Spec); v.wantsOwner(r.Owner, obj.Labels) {
			items = append(items, r)
		}
	}
	sim, err := v.scheduler.Load(ctx, v.objects)
	if err != nil {
		return nil, err
	}
	for _, pod := range snapshot.All[*v1.Pod](v.objects) {
		owner := podowner.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
		if node := pod.Status.NominatedNodeName; node != "" && model.Waits(pod) && v.scheduler.Answers(pod) && v.wantsOwner(owner, nil) {
			resolved := sim.Resolve(pod)
			items = append(items, reservation{
				Kind: "Nomination", Owner: owner,
				Scheduler: pod.Spec.SchedulerName, Queue: resolved.Queue, Priority: resolved.Priority,
				Nodes: []string{node}, Resources: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}),
			})
		}
	}
	slices.SortStableFunc(items, func(a, b reservation) int { return a.Owner.Compare(b.Owner) })
	return items, nil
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
		Resources: v1.ResourceList{}, Since: spec.Since.UTC(), Until: spec.Until.UTC(),
	}
	nodes := sets.New[string]()
	for _, room := range spec.Rooms {
		nodes.Insert(room.Node)
		model.Add(r.Resources, room.Resources)
	}
	r.Nodes = sets.List(nodes)
	return r
}
