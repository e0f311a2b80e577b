package get

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

type group struct {
	Namespace       string                   `json:"namespace"`
	Name            string                   `json:"name"`
	API             gang.API                 `json:"api"`
	Phase           v1alpha1.PodGroupPhase   `json:"phase"`
	Queue           string                   `json:"queue,omitempty"`
	MinMember       int                      `json:"minMember"`
	Topology        v1alpha1.Topology        `json:"topology,omitzero"`
	ShortfallPolicy v1alpha1.ShortfallPolicy `json:"shortfallPolicy"`
	Roles           []role                   `json:"roles,omitempty"`
	counts
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// Reason is that of a member that waits.
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
	// Start is set for a gang that waits for other pods to end.
	Start *model.Start `json:"start,omitempty"`

	of *gang.Group
	// waiter is a member that waits and has no gate, if any is.
	waiter *v1.Pod
}

type role struct {
	Name      string `json:"name"`
	MinMember int    `json:"minMember"`
	counts
	// Deferred is how many of the minimum are created only once others are bound.
	Deferred      int               `json:"deferred,omitempty"`
	Topology      v1alpha1.Topology `json:"topology,omitzero"`
	SliceSize     int               `json:"sliceSize,omitempty"`
	SliceTopology v1alpha1.Topology `json:"sliceTopology,omitzero"`
}

// String reads as "worker 4/8 (8 deferred; slices of 4, required rack)".
func (r role) String() string {
	var notes []string
	if r.Deferred > 0 {
		notes = append(notes, term.Number(r.Deferred)+" deferred")
	}
	notes = append(notes, levels(r.Topology)...)
	if r.SliceSize > 0 {
		notes = append(notes, strings.Join(append([]string{"slices of " + term.Number(r.SliceSize)}, levels(r.SliceTopology)...), ", "))
	}
	text := r.Name + " " + term.Number(r.Placed) + "/" + term.Number(r.MinMember)
	if len(notes) == 0 {
		return text
	}
	return text + " (" + strings.Join(notes, "; ") + ")"
}

func levels(t v1alpha1.Topology) (words []string) {
	if t.Required != "" {
		words = append(words, "required "+t.Required)
	}
	if t.Preferred != "" {
		words = append(words, "preferred "+t.Preferred)
	}
	return words
}

func (g *group) rolesCell() string {
	cells := make([]string, len(g.Roles))
	for i, r := range g.Roles {
		cells[i] = r.String()
	}
	return cmp.Or(strings.Join(cells, ", "), none)
}

func newGroup(g *gang.Group, created time.Time) *group {
	item := &group{
		Namespace: g.Namespace, Name: g.Name, API: g.API, Queue: g.Queue, MinMember: g.MinMember, Created: created,
		Topology: g.Topology, ShortfallPolicy: v1alpha1.ShortfallWait, of: g,
	}
	if g.Restarts {
		item.ShortfallPolicy = v1alpha1.ShortfallRestart
	}
	for _, r := range g.Roles {
		item.Roles = append(item.Roles, role{
			Name: r.Name, MinMember: r.MinMember, Deferred: r.Deferred, Topology: r.Topology, SliceSize: r.SliceSize, SliceTopology: r.SliceTopology,
		})
	}
	return item
}

var groups = &table[*group]{
	plural: "groups", aliases: []string{"podgroups", "podgroup", "gangs", "gang"}, named: "group", labelled: "groups", namespaced: true,
	offered: snapshot.Groups,
	short:   "List the gangs, with their members",
	long: `List the PodGroups of every API that Stencil reads. The bar shows how much of a
gang's minimum is placed or has succeeded. -o wide adds its topology, and for
each role the placed pods and the minimum. While a gang waits for other pods to
end, further columns say about when it will start, when at the latest, and what
it waits for.`,
	example: `  stencil get groups -n team-a
  stencil get groups -A -o wide`,
	query: snapshot.Query{
		Kinds:    slices.Concat(snapshot.Owners, snapshot.Groups[:1], []snapshot.Kind{snapshot.Pods}),
		Optional: slices.Concat([]snapshot.Kind{snapshot.Namespaces}, snapshot.Groups[1:]),
	},
	list:       listGroups,
	columns:    []string{"NAMESPACE", "NAME", "PHASE", "MIN", "PLACED", "WAITING", "OF MINIMUM"},
	wide:       []string{"SUCCEEDED", "FAILED", "QUEUE", "REASON", "API", "AGE", "SHORTFALL", "TOPOLOGY", "ROLES"},
	occasional: []string{"STARTS", "AT THE LATEST", "WAITS FOR"},
	row: func(g *group) []string {
		return append([]string{
			g.Namespace, g.Name, string(g.Phase), term.Number(g.MinMember), term.Number(g.Placed), term.Number(g.Waiting),
			term.Bar(min(1, float64(g.Placed+g.Succeeded)/float64(g.MinMember))),
			term.Number(g.Succeeded), term.Number(g.Failed), cmp.Or(g.Queue, none), cmp.Or(g.Reason, none), string(g.API),
			duration.HumanDuration(time.Since(g.Created)),
			string(g.ShortfallPolicy), cmp.Or(strings.Join(levels(g.Topology), ", "), none), g.rolesCell(),
		}, startCells(g.Start, g.Namespace)...)
	},
}

func listGroups(ctx context.Context, v *view) (items []*group, err error) {
	sim, err := v.scheduler.Load(ctx, v.objects)
	if err != nil {
		return nil, err
	}
	byKey := map[gang.Key]*group{}
	for _, obj := range v.objects {
		g, ok := gang.GroupOf(obj)
		if !ok || !v.scheduler.Reads(obj) || !v.wants(g.Name, obj.GetLabels()) {
			continue
		}
		item := newGroup(g, obj.GetCreationTimestamp().UTC())
		if own, ok := obj.(*v1alpha1.PodGroup); ok {
			item.Phase = own.Status.Phase
		} else if g.Started {
			item.Phase = v1alpha1.PodGroupRunning
		}
		byKey[g.Key], items = item, append(items, item)
	}
	for _, pod := range snapshot.All[*v1.Pod](v.objects) {
		resolved := sim.Resolve(pod)
		if key, named := gang.Named(pod); named && resolved.Gang == (gang.Key{}) { // It counts also if another scheduler has it.
			resolved.Gang = key
		}
		if g := byKey[resolved.Gang]; g != nil && !resolved.OfEarlierRun {
			g.Queue = cmp.Or(resolved.Queue, g.Queue)
			g.addMember(pod)
		}
	}
	for _, g := range items {
		g.settlePhase()
	}
	slices.SortStableFunc(items, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return items, addStarts(ctx, v, items)
}

// addStarts reads no more of the cluster unless a gang waits with all the members that it needs.
func addStarts(ctx context.Context, v *view, groups []*group) error {
	var (
		asking  []*group
		waiters []*v1.Pod
	)
	for _, g := range groups {
		if lacking := g.MinMember - g.Placed - g.Succeeded; g.waiter != nil && lacking > 0 && g.Waiting+g.of.Deferred() >= lacking {
			asking, waiters = append(asking, g), append(waiters, g.waiter)
		}
	}
	if len(waiters) == 0 {
		return nil
	}
	starts, err := v.forecast(ctx, waiters)
	for _, g := range asking {
		g.Start = starts[g.waiter.UID]
	}
	return err
}

func (g *group) addMember(pod *v1.Pod) {
	name := g.of.SeatOf(pod).Role
	if i := slices.IndexFunc(g.Roles, func(r role) bool { return r.Name == name }); i >= 0 {
		g.Roles[i].add(pod)
	}
	switch g.add(pod); pod.Status.Phase {
	case v1.PodSucceeded:
		g.Succeeded++
	case v1.PodFailed:
		g.Failed++
	default:
	}
	if g.waiter == nil && model.Waits(pod) && len(pod.Spec.SchedulingGates) == 0 {
		g.waiter = pod
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == v1.PodScheduled && model.Waits(pod) {
			g.Reason = cmp.Or(g.Reason, c.Reason)
		}
	}
}

// settlePhase goes by the members where the status lags, or nobody writes it.
func (g *group) settlePhase() {
	switch {
	case g.Placed+g.Waiting == 0 && g.Succeeded >= g.MinMember:
		g.Phase = v1alpha1.PodGroupSucceeded
	case g.Placed > 0 && g.Placed+g.Succeeded >= g.MinMember:
		g.Phase = v1alpha1.PodGroupRunning
	case g.Phase == "":
		g.Phase = v1alpha1.PodGroupPending
	}
}
