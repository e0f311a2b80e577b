package get

import (
	"cmp"
	"context"
	"slices"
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
	Namespace string                 `json:"namespace"`
	Name      string                 `json:"name"`
	API       gang.API               `json:"api"`
	Phase     v1alpha1.PodGroupPhase `json:"phase"`
	Queue     string                 `json:"queue,omitempty"`
	MinMember int                    `json:"minMember"`
	counts
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// Reason is that of a member that waits.
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
}

var groups = &table[*group]{
	plural: "groups", aliases: []string{"podgroups", "podgroup", "gangs", "gang"}, named: "group", labelled: "groups", namespaced: true,
	offered: snapshot.Groups,
	short:   "List the gangs, with their members",
	long: `List the PodGroups of every API that Stencil reads. The bar shows how much of a
gang's minimum is placed or has succeeded.`,
	example: `  stencil get groups -n team-a
  stencil get groups -A -o wide`,
	query: snapshot.Query{
		Kinds:    slices.Concat(snapshot.Owners, snapshot.Groups[:1], []snapshot.Kind{snapshot.Pods}),
		Optional: slices.Concat([]snapshot.Kind{snapshot.Namespaces}, snapshot.Groups[1:]),
	},
	list:    listGroups,
	columns: []string{"NAMESPACE", "NAME", "PHASE", "MIN", "PLACED", "WAITING", "OF MINIMUM"},
	wide:    []string{"SUCCEEDED", "FAILED", "QUEUE", "REASON", "API", "AGE"},
	row: func(g *group) []string {
		return []string{
			g.Namespace, g.Name, string(g.Phase), term.Number(g.MinMember), term.Number(g.Placed), term.Number(g.Waiting),
			term.Bar(min(1, float64(g.Placed+g.Succeeded)/float64(g.MinMember))),
			term.Number(g.Succeeded), term.Number(g.Failed), cmp.Or(g.Queue, none), cmp.Or(g.Reason, none), string(g.API),
			duration.HumanDuration(time.Since(g.Created)),
		}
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
		item := &group{Namespace: g.Namespace, Name: g.Name, API: g.API, Queue: g.Queue, MinMember: g.MinMember, Created: obj.GetCreationTimestamp().UTC()}
		if own, ok := obj.(*v1alpha1.PodGroup); ok {
			item.Phase = own.Status.Phase
		} else if g.Started {
			item.Phase = v1alpha1.PodGroupRunning
		}
		byKey[g.Key], items = item, append(items, item)
	}
	for _, pod := range snapshot.All[*v1.Pod](v.objects) {
		resolved := sim.Resolve(pod)
		if key, named := gang.Named(pod); named { // It counts also if another scheduler has it.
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
	return items, nil
}

func (g *group) addMember(pod *v1.Pod) {
	switch g.add(pod); pod.Status.Phase {
	case v1.PodSucceeded:
		g.Succeeded++
	case v1.PodFailed:
		g.Failed++
	default:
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
