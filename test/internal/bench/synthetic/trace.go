package synthetic

import (
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

// Trace is a workload from a real cluster. Pods with equal requests are one Job's.
type Trace struct {
	Nodes []trace.Node
	Pods  []trace.Pod
	Form  trace.Form
}

func (g *generator) addTrace(w *Workload) {
	t := w.Spec.Trace
	for i, row := range t.Nodes {
		node := g.node(i, Spec{})
		row.Equip(node, t.Form)
		node.Labels[v1.LabelHostname] = node.Name
		node.Status.Capacity[v1.ResourcePods] = *resource.NewQuantity(podsPerNode, resource.DecimalSI)
		node.Status.Allocatable = node.Status.Capacity.DeepCopy()
		w.Nodes = append(w.Nodes, node)
	}
	templates := map[string]template{}
	for i, row := range t.Pods {
		key := row.Key(t.Form)
		if _, ok := templates[key]; !ok {
			name := fmt.Sprintf("app-%04d", len(templates))
			pod := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appLabel: name}}, Spec: row.Spec(t.Form)}
			templates[key] = g.own(w, Job, Namespace, name, pod, len(t.Pods))
		}
		w.Pending = append(w.Pending, g.pod(templates[key], fmt.Sprintf("pod-%07d", i)))
	}
}

// CheckTrace is Check for a trace, of which some pods may rightly wait.
func (w *Workload) CheckTrace(outcome Outcome) (trace.Verdict, error) {
	var nodes []v1.Node
	for _, node := range w.Nodes {
		nodes = append(nodes, *node)
	}
	var pods []v1.Pod
	for _, pod := range w.Pending {
		if node := outcome.Nodes[pod.Name]; node != "" || !outcome.Partial {
			pod := *pod
			pod.Spec.NodeName, pod.Annotations = node, outcome.Annotations[pod.Name]
			pods = append(pods, pod)
		}
	}
	switch verdict := trace.Check(nodes, pods); {
	case len(verdict.Problems) > 0:
		return verdict, errors.New(verdict.Problems[0])
	case verdict.Placed == 0:
		return verdict, errors.New("no pod was placed")
	default:
		return verdict, nil
	}
}
