package why

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// queueAdvice names the Queue that has to change, which may be one above the pod's. It is empty for other reasons.
func (t *trial) queueAdvice(d outcome, queue string) string {
	lineage := t.queues.Lineage(queue)
	switch {
	case d.Reason == v1alpha1.ReasonQueueHeld && lineage.Fault == nil:
		return "Name one of the queues below it."
	case d.Reason == v1alpha1.ReasonQueueHeld:
		return "Correct that Queue, or name a queue that is not below it."
	case d.Reason == v1alpha1.ReasonQueueClosed:
		return fmt.Sprintf("Open %s, or name another.", those(lineage, func(s *v1alpha1.QueueSpec) bool { return s.Closed }))
	case d.Reason == v1alpha1.ReasonQueueForbidden:
		return t.accessAdvice(d.Pod, lineage)
	default:
		return ""
	}
}

func (t *trial) accessAdvice(pod *v1.Pod, lineage queuetree.Lineage) string {
	var namespace labels.Set
	for _, ns := range snapshot.All[*v1.Namespace](t.objects) {
		if ns.Name == pod.Namespace {
			namespace = ns.Labels
		}
	}
	if queues := those(lineage, func(s *v1alpha1.QueueSpec) bool {
		return s.NamespaceSelector != nil && !queuetree.Selector(s.NamespaceSelector).Matches(namespace)
	}); queues != "" {
		return fmt.Sprintf("Ask for the namespaceSelector of %s to select the namespace, or name another.", queues)
	}
	class := pod.Spec.PriorityClassName
	if queues := those(lineage, func(s *v1alpha1.QueueSpec) bool {
		return class != "" && s.PriorityClasses != nil && !slices.Contains(s.PriorityClasses, class)
	}); queues != "" {
		return fmt.Sprintf("Ask for the priorityClasses of %s to list %s, or use another class or queue.", queues, class)
	}
	// The class is that of another member of the pod's gang.
	return "Ask for the Queue and those above it to list the priority class, or name another."
}

// those names the queues of a lineage whose spec passes a test: "Queue vision and Queue research above it".
func those(lineage queuetree.Lineage, passes func(*v1alpha1.QueueSpec) bool) string {
	var names []string
	for i, q := range lineage.Queues {
		switch {
		case !passes(&q.Spec):
		case i == 0:
			names = append(names, "Queue "+q.Name)
		default:
			names = append(names, "Queue "+q.Name+" above it")
		}
	}
	return strings.Join(names, " and ")
}

// keptOff is for a node that the queue's affinity rules out, or that is in a full pool.
func keptOff(n verdict.Node) obstacle {
	return obstacle{text: strings.TrimPrefix(inWords(n.Pool).text, "were ")}
}
