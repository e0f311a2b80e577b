package get

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// queue has the figures of those below it too.
type queue struct {
	Name   string `json:"name"`
	Parent string `json:"parent,omitempty"`
	// State is Open, Closed or Held, or Missing for a name that pods give and no Queue has.
	State  string `json:"state"`
	Weight int32  `json:"weight"`
	counts
	amounts
	Pools []pool `json:"pools,omitempty"`

	// These four are as inherited. PriorityClasses is nil if pods may use any.
	ReclaimPolicy   v1alpha1.ReclaimPolicy `json:"reclaimPolicy"`
	MinRuntime      metav1.Duration        `json:"minRuntime,omitzero"`
	Defragment      bool                   `json:"defragment,omitempty"`
	PriorityClasses []string               `json:"priorityClasses,omitzero"`

	// Reasons name what is amiss, as the Queue's conditions do. Warnings spell it out.
	Reasons []string `json:"reasons,omitempty"`
	// Unoffered are the names in the capability and the guarantee that no node or DeviceClass offers.
	Unoffered []string `json:"unoffered,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`

	// above is nil at the top of the tree, where a queue with a missing parent or in a cycle is too.
	above *queue
	// shown is the resource that matters most.
	shown v1.ResourceName
	// bounded is set if an amount of this queue, or of one above it, names that resource.
	bounded bool
}

type pool struct {
	Name         string               `json:"name"`
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`
	amounts
}

type amounts struct {
	Allocated v1.ResourceList `json:"allocated,omitempty"`
	// Capability and Guarantee are the spec's.
	Capability v1.ResourceList `json:"capability,omitempty"`
	Guarantee  v1.ResourceList `json:"guarantee,omitempty"`
	// EffectiveGuarantee is the children's sum where the spec names none, and less where the parent has too little.
	EffectiveGuarantee v1.ResourceList `json:"effectiveGuarantee,omitempty"`
	// Borrowed is what is allocated beyond that, of the resources that any queue is guaranteed on the same nodes.
	Borrowed v1.ResourceList `json:"borrowed,omitempty"`
}

var queues = &table[*queue]{
	plural: "queues", named: "queue", labelled: "queues",
	offered: snapshot.Queues,
	short:   "Draw the tree of queues, with their pods, guarantees and usage",
	long: `Draw the tree of queues, with each one's [pools] below it. A queue's figures
include those of the queues below it. They are for one resource: one that has a
guarantee or a cap, GPUs first, or else the one of which the queue holds the
largest part. BORROWED is the use beyond the guarantee. GPUs count in cards.

The table fits 80 columns, and -o wide has all names and resources in full.
Warnings say why a queue is Held, is OverCap, or has its guarantee Scaled down.`,
	example: `  stencil get queues
  stencil get queues default -o wide`,
	query: snapshot.Query{
		Kinds: slices.Concat([]snapshot.Kind{snapshot.Namespaces, snapshot.Nodes}, snapshot.Devices,
			snapshot.Owners, snapshot.Groups, snapshot.Queues, []snapshot.Kind{snapshot.Pods}),
		Dispensable: snapshot.Devices,
	},
	list:  listQueues,
	write: writeQueues,
}

// listQueues returns each queue before those below it.
func listQueues(ctx context.Context, v *view) (items []*queue, _ error) {
	sim, err := v.scheduler.Load(ctx, v.objects)
	if err != nil {
		return nil, err
	}
	own := map[string]counts{v1alpha1.DefaultQueue: {}}
	for _, pod := range snapshot.All[*v1.Pod](v.objects) {
		if name := sim.Resolve(pod).Queue; name != "" && model.Active(pod) {
			c := own[name]
			c.add(pod)
			own[name] = c
		}
	}
	objects, standings, capacity := v.scheduler.Queues(v.objects), sim.Queues(), v1.ResourceList{}
	for _, offered := range sim.Holdings().Capacities {
		model.Add(capacity, offered)
	}
	labels := v.queueLabels()
	byName, faults := map[string]*queue{}, map[string][]string{}
	for _, at := range inTreeOrder(objects, sets.KeySet(own)) {
		q := newQueue(at.name, objects, standings[at.name])
		byName[q.Name], q.above = q, byName[at.parent]
		q.chooseResource(capacity)
		for sum := q; sum != nil; sum = sum.above {
			sum.Placed, sum.Waiting = sum.Placed+own[q.Name].Placed, sum.Waiting+own[q.Name].Waiting
		}
		if v.wants(q.Name, labels[q.Name]) {
			items, faults[q.Name] = append(items, q), q.Warnings
		}
	}
	for _, warning := range model.QueueWarnings(faults) {
		v.warnf("%s", warning)
	}
	return items, nil
}

func newQueue(name string, objects queuetree.Queues, standing verdict.Queue) *queue {
	terms, spec := objects.Lineage(name).Terms(), v1alpha1.QueueSpec{Weight: 1}
	q := &queue{
		Name: name, State: "Open",
		ReclaimPolicy: terms.ReclaimPolicy, MinRuntime: metav1.Duration{Duration: terms.MinRuntime},
		Defragment: terms.Defragment, PriorityClasses: terms.PriorityClasses,
	}
	if obj := objects[name]; obj != nil {
		spec, q.Parent = obj.Spec, objects.ParentOf(obj)
	}
	switch {
	case objects[name] == nil && name != v1alpha1.DefaultQueue:
		q.State = "Missing"
	case standing.Held != nil:
		q.State = "Held"
	case terms.ClosedBy != "":
		q.State = "Closed"
	}
	q.Weight, q.amounts = spec.Weight, newAmounts(standing.Amounts, spec.Capability, spec.Guarantee)
	for _, p := range spec.Pools {
		if i := slices.IndexFunc(standing.Pools, func(s verdict.Pool) bool { return s.Name == p.Name }); i >= 0 {
			q.Pools = append(q.Pools, pool{p.Name, *p.NodeSelector, newAmounts(standing.Pools[i].Amounts, p.Capability, p.Guarantee)})
		}
	}
	q.noteFaults(standing)
	return q
}

func newAmounts(standing verdict.Amounts, capability, guarantee v1.ResourceList) amounts {
	return amounts{standing.Allocated, capability, guarantee, standing.Guarantee, standing.Borrowed}
}

func (q *queue) noteFaults(standing verdict.Queue) {
	for _, fault := range []*queuetree.Fault{standing.Held, standing.GuaranteeProblem} {
		if fault != nil {
			q.Reasons = append(q.Reasons, fault.Reason)
		}
	}
	if standing.Excess != "" {
		q.Reasons = append(q.Reasons, v1alpha1.QueueOverCapability)
	}
	for _, u := range standing.Unoffered {
		if u.Resource != "" {
			q.Unoffered = append(q.Unoffered, string(u.Resource))
		}
	}
	q.Unoffered, q.Warnings = slices.Compact(q.Unoffered), model.QueueFaults(standing)
	if standing.OpenGuarantee != "" {
		q.Warnings = append(q.Warnings, standing.OpenGuarantee)
	}
}
