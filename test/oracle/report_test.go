package oracle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/scheduler"
)

// A tally counts what a run has covered.
type tally map[string]int

func (t tally) add(other tally) {
	for what, count := range other {
		t[what] += count
	}
}

func (t tally) String() string {
	var b strings.Builder
	for _, what := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&b, "\n%9d %s", t[what], what)
	}
	return b.String()
}

// An event is a change to an object, or a decision.
type event struct {
	verb     string
	object   object
	decision scheduler.Decision
}

func (e event) String() string {
	switch obj := e.object.(type) {
	case *v1.Pod:
		return fmt.Sprintf("%s pod %s/%s on %q: %s", e.verb, obj.Namespace, obj.Name, obj.Spec.NodeName, summarizePod(obj))
	case *v1.Node:
		return e.verb + " node " + summarizeNode(obj)
	case object:
		return fmt.Sprintf("%s %T %s/%s", e.verb, obj, obj.GetNamespace(), obj.GetName())
	}
	d := e.decision
	switch {
	case d.Pod == nil:
		return "=> " + e.verb
	case d.Node != "":
		return fmt.Sprintf("=> %s/%s goes to %s (%s)", d.Pod.Namespace, d.Pod.Name, d.Node, d.Path)
	}
	return fmt.Sprintf("=> %s/%s waits (%s), nominated %q, victims %v: %s: %s",
		d.Pod.Namespace, d.Pod.Name, d.Path, d.Nominated, names(d.Victims), d.Reason, d.Message)
}

// A history keeps the latest events.
type history []event

func (h *history) add(e event) {
	if *h = append(*h, e); len(*h) > *historyLength {
		*h = (*h)[1:]
	}
}

// describe prints what is needed to understand a failure: how it came about,
// the cluster, and the pod in question.
func (c *cluster) describe(err error) string {
	var b strings.Builder
	b.WriteString("\nlatest events:\n")
	for _, e := range c.history {
		fmt.Fprintf(&b, "  %v\n", e)
	}
	b.WriteString("\ncluster:\n")
	for _, node := range c.nodes {
		fmt.Fprintf(&b, "  %s\n", summarizeNode(node))
		for _, p := range c.pods {
			if p.node == node.Name {
				fmt.Fprintf(&b, "    %v: %s\n", p, summarizePod(p.Pod))
			} else if p.nominated == node.Name {
				fmt.Fprintf(&b, "    nominee %v: %s\n", p, summarizePod(p.Pod))
			}
		}
	}
	if m, ok := errors.AsType[*mismatch](err); ok {
		text, _ := yaml.Marshal(m.pod.Pod) // a pod always has a YAML form
		fmt.Fprintf(&b, "\npod:\n%s", text)
	}
	return b.String()
}

func summarizePod(pod *v1.Pod) string {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	text := fmt.Sprintf("%s, %s, priority %d, %s, {%v}",
		pod.Spec.SchedulerName, pod.Status.Phase, *pod.Spec.Priority, formatResources(requests), labels.Set(pod.Labels))
	if pod.DeletionTimestamp != nil {
		text += ", terminating"
	}
	if len(pod.Spec.SchedulingGates) > 0 {
		text += ", gated"
	}
	if pod.Status.NominatedNodeName != "" {
		text += ", nominated to " + pod.Status.NominatedNodeName
	}
	return text
}

func summarizeNode(node *v1.Node) string {
	text := fmt.Sprintf("%s: %s, {%v}, %d images", node.Name, formatResources(node.Status.Allocatable), labels.Set(node.Labels), len(node.Status.Images))
	for _, taint := range node.Spec.Taints {
		text += ", " + taint.ToString()
	}
	if node.Spec.Unschedulable {
		text += ", cordoned"
	}
	return text
}

func formatResources(list v1.ResourceList) string {
	parts := make([]string, 0, len(list))
	for name, quantity := range list {
		parts = append(parts, fmt.Sprintf("%s=%s", name, &quantity))
	}
	slices.Sort(parts)
	return "[" + strings.Join(parts, " ") + "]"
}

func names(pods []*v1.Pod) []string {
	var list []string
	for _, pod := range pods {
		list = append(list, pod.Name)
	}
	slices.Sort(list)
	return list
}
