package queuestatus

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// maxMessage keeps a message well within what a condition may hold.
const maxMessage = 4096

// conditionsOf returns the conditions that a queue should have, without their times. Volcano's has none.
func conditionsOf(obj client.Object, standing verdict.Queue) (all []metav1.Condition) {
	queue, ok := obj.(*v1alpha1.Queue)
	if !ok {
		return nil
	}
	add := func(kind string, status metav1.ConditionStatus, reason, message string) {
		all = append(all, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: fmt.Sprintf("%.*s", maxMessage, message)})
	}
	switch {
	case len(queue.Spec.Guarantee) == 0:
	case standing.GuaranteeProblem == "":
		add(v1alpha1.QueueGuaranteeFeasible, metav1.ConditionTrue, v1alpha1.ReasonGuaranteeFits, "the cluster is large enough for the guarantee")
	default:
		add(v1alpha1.QueueGuaranteeFeasible, metav1.ConditionFalse, v1alpha1.ReasonClusterTooSmall, standing.GuaranteeProblem)
	}
	if standing.OpenGuarantee != "" {
		add(v1alpha1.QueueOpenToAll, metav1.ConditionTrue, v1alpha1.ReasonNoNamespaceSelector, standing.OpenGuarantee)
	}
	var unoffered []string
	for _, u := range standing.Unoffered {
		unoffered = append(unoffered, u.Message)
	}
	if len(unoffered) > 0 {
		add(v1alpha1.QueueUnknownResources, metav1.ConditionTrue, v1alpha1.ReasonNotOffered, strings.Join(unoffered, "; "))
	}
	return all
}
