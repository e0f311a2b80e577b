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

// conditionTypes are those that the controller keeps.
var conditionTypes = []string{
	v1alpha1.QueueGuaranteeFeasible, v1alpha1.QueueHeld, v1alpha1.QueueOverCapability, v1alpha1.QueueOpenToAll, v1alpha1.QueueUnknownResources,
}

// conditionsOf returns the conditions that a queue should have, without their times. Volcano's has none.
func conditionsOf(obj client.Object, standing verdict.Queue) (all []metav1.Condition) {
	if _, ok := obj.(*v1alpha1.Queue); !ok {
		return nil
	}
	add := func(kind string, status metav1.ConditionStatus, reason, message string) {
		all = append(all, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: fmt.Sprintf("%.*s", maxMessage, message)})
	}
	switch {
	case standing.GuaranteeProblem != nil:
		add(v1alpha1.QueueGuaranteeFeasible, metav1.ConditionFalse, standing.GuaranteeProblem.Reason, standing.GuaranteeProblem.Message)
	case standing.Guaranteed:
		add(v1alpha1.QueueGuaranteeFeasible, metav1.ConditionTrue, v1alpha1.ReasonGuaranteeFits, "the cluster is large enough for the guarantee")
	}
	if held := standing.Held; held != nil {
		add(v1alpha1.QueueHeld, metav1.ConditionTrue, held.Reason, held.Message)
	}
	if standing.Excess != "" {
		add(v1alpha1.QueueOverCapability, metav1.ConditionTrue, v1alpha1.ReasonCapabilityExceeded, standing.Excess)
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
