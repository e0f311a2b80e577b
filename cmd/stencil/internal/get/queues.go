package get

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/verdict"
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

	ReclaimPolicy v1alpha1.ReclaimPolicy `json:"reclaimPolicy"`
	MinRuntime    metav1.Duration        `json:"minRuntime,omitzero"`
	// PriorityClasses is nil if pods may use any.
	PriorityClasses []string `json:"priorityClasses,omitzero"`

	// Unoffered are the names in the capability and the guarantee that no node or DeviceClass offers.
	Unoffered []string `json:"unoffered,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`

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
resource, and else of the cluster. It warns of an amount that nothing in the
cluster offers, and of a guarantee that every namespace may use.`,
	example: `  stencil get queues
  stencil get queues default -o wide`,
	query: snapshot.Query{
		Kinds: slices.Concat([]snapshot.Kind{snapshot.Namespaces, snapshot.Nodes, snapshot.DeviceClasses},
			snapshot.Owners, snapshot.Groups, snapshot.Queues, []snapshot.Kind{snapshot.Pods}),
		Dispensable: []snapshot.Kind{snapshot.DeviceClasses},
	},
	list:    listQueues,
	columns: []string{"NAME", "STATE", "WEIGHT", "PLACED", "WAITING", "USAGE"},
	wide:    []string{"ALLOCATED", "CAPABILITY", "GUARANTEE", "RECLAIM POLICY", "MIN RUNTIME", "PRIORITY CLASSES"},
	row: func(q *queue) []string {
		name, share := fullest(q.Allocated, q.limits)
		usage := term.Bar(share)
		if share > 0 {
			usage += fmt.Sprintf(" of %s %s", term.Rough(name, q.limits[name]), name[strings.LastIndex(string(name), "/")+1:])
		}
		if len(q.Unoffered) > 0 {
			usage += " (not offered: " + term.List(q.Unoffered, 2) + ")"
		}
		classes := "<any>"
		if q.PriorityClasses != nil {
			classes = cmp.Or(strings.Join(q.PriorityClasses, ","), none)
		}
		return []string{
			q.Name, q.State, strconv.Itoa(int(q.Weight)), term.Number(q.Placed), term.Number(q.Waiting), usage,
			describe(q.Allocated), describe(q.Capability), describe(q.Guarantee),
			string(q.ReclaimPolicy), q.MinRuntime.Duration.String(), classes,
		}
	},
}

func listQueues(ctx context.Context, v *view) ([]*queue, error) {
	sim, err := v.scheduler.Load(ctx, v.objects)
	if err != nil {
		return nil, err
	}
	byName := map[string]*queue{v1alpha1.DefaultQueue: withoutObject(v1alpha1.DefaultQueue, "Open")}
	for _, obj := range slices.Backward(v.objects) { // Stencil's come first, and hide Volcano's.
		if q, ok := gang.QueueOf(obj); ok && v.scheduler.Reads(obj) {
			byName[q.Name] = &queue{
				Name: q.Name, State: "Open", Weight: q.Spec.Weight, Capability: q.Spec.Capability, Guarantee: q.Spec.Guarantee, labels: obj.GetLabels(),
				ReclaimPolicy: q.Spec.ReclaimPolicy, MinRuntime: ptr.Deref(q.Spec.MinRuntime, metav1.Duration{}), PriorityClasses: q.Spec.PriorityClasses,
			}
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
			byName[name] = withoutObject(name, "Missing")
		}
		byName[name].add(pod)
	}
	holdings, standings, capacity := sim.Holdings(), sim.Queues(), v1.ResourceList{}
	for _, offered := range holdings.Capacities {
		model.Add(capacity, offered)
	}
	var items []*queue
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if q := byName[name]; v.wants(name, q.labels) {
			q.Allocated, q.limits = standings[name].Allocated, maps.Clone(capacity)
			maps.Copy(q.limits, q.Capability)
			q.noteFaults(standings[name])
			for _, warning := range q.Warnings {
				v.warnf("queue %s: %s", name, warning)
			}
			items = append(items, q)
		}
	}
	return items, nil
}

func withoutObject(name, state string) *queue {
	return &queue{Name: name, State: state, Weight: 1, ReclaimPolicy: v1alpha1.ReclaimGuarantee}
}

func (q *queue) noteFaults(standing verdict.Queue) {
	for _, u := range standing.Unoffered {
		q.Unoffered, q.Warnings = append(q.Unoffered, string(u.Resource)), append(q.Warnings, u.Message)
	}
	q.Unoffered = slices.Compact(q.Unoffered)
	if standing.OpenGuarantee != "" {
		q.Warnings = append(q.Warnings, standing.OpenGuarantee)
	}
}
