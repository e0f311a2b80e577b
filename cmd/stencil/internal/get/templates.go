package get

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

type template struct {
	Workload podowner.Ref `json:"workload"`
	// Stamp is empty for pods that admission did not stamp.
	Stamp     string `json:"stamp,omitempty"`
	Scheduler string `json:"scheduler"`
	counts
	Nodes int `json:"nodes"`
	// Requests are those of one pod.
	Requests v1.ResourceList `json:"requests,omitempty"`

	nodes sets.Set[string]
}

var templates = &table[*template]{
	plural: "templates", named: "workload", labelled: "pods", namespaced: true,
	offered: []snapshot.Kind{snapshot.Deployments, snapshot.StatefulSets, snapshot.Jobs},
	short:   "List the templates that Stencil's pods are stamped with",
	long: `List the templates of the pods that Stencil schedules: one for each revision of
a workload that has pods. Pods without a controller have no template.`,
	example: `  stencil get templates -n team-a
  stencil get templates -A -l app=web -o wide`,
	query:   snapshot.Query{Kinds: []snapshot.Kind{snapshot.Pods}},
	list:    listTemplates,
	columns: []string{"NAMESPACE", "WORKLOAD", "STAMP", "PLACED", "WAITING", "PROGRESS"},
	wide:    []string{"NODES", "SCHEDULER", "REQUESTS"},
	row: func(t *template) []string {
		const shown = 8 // A revision is told apart by the end.
		return []string{
			t.Workload.Namespace, t.Workload.Short(), cmp.Or(t.Stamp[max(0, len(t.Stamp)-shown):], none), term.Number(t.Placed), term.Number(t.Waiting),
			term.Bar(float64(t.Placed) / float64(t.Placed+t.Waiting)), term.Number(t.Nodes), t.Scheduler, describe(t.Requests),
		}
	},
}

func listTemplates(_ context.Context, v *view) (items []*template, _ error) {
	type key struct {
		podowner.Ref
		stamp string
	}
	byKey := map[key]*template{}
	for _, pod := range snapshot.All[*v1.Pod](v.objects) {
		k := key{podowner.Of(pod), pod.Labels[v1alpha1.TemplateUIDLabel]}
		if k.Kind == "Pod" || !model.Active(pod) || k.stamp == "" && !v.scheduler.Answers(pod) || !v.wants(k.Name, pod.Labels) {
			continue
		}
		t := byKey[k]
		if t == nil {
			t = &template{
				Workload: k.Ref, Stamp: k.stamp, Scheduler: pod.Spec.SchedulerName, nodes: sets.New[string](),
				Requests: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}),
			}
			byKey[k], items = t, append(items, t)
		}
		if t.add(pod); pod.Spec.NodeName != "" {
			t.Nodes = t.nodes.Insert(pod.Spec.NodeName).Len()
		}
	}
	slices.SortFunc(items, func(a, b *template) int { return cmp.Or(a.Workload.Compare(b.Workload), cmp.Compare(a.Stamp, b.Stamp)) })
	return items, nil
}
