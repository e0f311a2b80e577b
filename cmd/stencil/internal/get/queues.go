package get

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

type queue struct {
	Name string `json:"name"`
	// State is Open or Closed, or Missing for a name that pods give and no Queue has.
	State  string `json:"state"`
	Weight int32  `json:"weight"`
	counts
	Allocated  v1.ResourceList `json:"allocated,omitempty"`
	Capability v1.ResourceList `json:"capability,omitempty"`
	Guarantee  v1.ResourceList `json:"guarantee,omitempty"`

	labels map[string]string
	// limits are the capability, and the cluster's size for what that leaves out.
	limits v1.ResourceList
}

var queues = &table[*queue]{
	plural: "queues", named: "queue", labelled: "queues",
	offered: snapshot.Queues,
	short:   "List the queues, with their pods and usage",
	long: `List the queues, with their placed and waiting pods. The bar shows the resource
of which a queue uses the largest part: of its capability where that caps the
resource, and else of the cluster.`,
	example: `  stencil get queues
  stencil get queues default -o wide`,
	query: snapshot.Query{Kinds: slices.Concat(
		[]snapshot.Kind{snapshot.Namespaces, snapshot.Nodes}, snapshot.Owners, snapshot.Groups, snapshot.Queues, []snapshot.Kind{snapshot.Pods})},
	list:    listQueues,
	columns: []string{"NAME", "STATE", "WEIGHT", "PLACED", "WAITING", "USAGE"},
	wide:    []string{"ALLOCATED", "CAPABILITY", "GUARANTEE"},
	row: func(q *queue) []string {
		name, share := fullest(q.Allocated, q.limits)
		usage := term.Bar(share)
		if share > 0 {
			usage += fmt.Sprintf(" of %s %s", term.Rough(name, q.limits[name]), name[strings.LastIndex(string(name), "/")+1:])
		}
		return []string{
			q.Name, q.State, strconv.Itoa(int(q.Weight)), term.Number(q.Placed), term.Number(q.Waiting), usage,
			describe(q.Allocated), describe(q.Capability), describe(q.Guarantee),
		}
	},
}

func listQueues(ctx context.Context, v *view) ([]*queue, error) {
	sim, err := v.scheduler.Load(ctx, v.objects)
	if err != nil {
		return nil, err
	}
	byName := map[string]*queue{v1alpha1.DefaultQueue: {Name: v1alpha1.DefaultQueue, State: "Open", Weight: 1}}
	for _, obj := range slices.Backward(v.objects) { // Stencil's come first, and hide Volcano's.
		if q, ok := gang.QueueOf(obj); ok && v.scheduler.Reads(obj) {
			byName[q.Name] = &queue{Name: q.Name, State: "Open", Weight: q.Spec.Weight, Capability: q.Spec.Capability, Guarantee: q.Spec.Guarantee, labels: obj.GetLabels()}
			if q.Spec.Closed {
				byName[q.Name].State = "Closed"
			}
		}
	}
	for _, pod := range snapshot.All[*v1.Pod](v.objects) {
		name := sim.Resolve(pod).Queue
		if name == "" || !model.Active(pod) {
			continue
		}
		if byName[name] == nil {
			byName[name] = &queue{Name: name, State: "Missing", Weight: 1}
		}
		byName[name].add(pod)
	}
	holdings, capacity := sim.Holdings(), v1.ResourceList{}
	for _, offered := range holdings.Capacities {
		model.Add(capacity, offered)
	}
	var items []*queue
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if q := byName[name]; v.wants(name, q.labels) {
			q.Allocated, q.limits = holdings.Queues[name], maps.Clone(capacity)
			maps.Copy(q.limits, q.Capability)
			items = append(items, q)
		}
	}
	return items, nil
}
