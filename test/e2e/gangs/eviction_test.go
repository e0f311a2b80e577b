package gangs

import (
	"context"
	"errors"
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// protect has a policy refuse the deletion of a pod.
func (t *team) protect(pod *v1.Pod) {
	t.Helper()
	meta := metav1.ObjectMeta{Name: t.namespace}
	t.create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			ResourceNames: []string{pod.Name},
			RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Delete},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			},
		}}},
		Validations: []admissionv1.Validation{{Expression: "false", Message: "this pod is protected"}},
	}})
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	t.create(binding)
	harness.Eventually(t, "the policy is in force", func(ctx context.Context) error {
		if t.client.Delete(ctx, pod, client.DryRunAll) == nil {
			return errors.New("the pod can be deleted")
		}
		return nil
	})
}

func TestAVictimThatCannotBeDeletedLeavesItsGangWholeAndUnmarked(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint("of ", size), func(t *testing.T) {
			t.Parallel()
			team := newTeam(t)
			team.addNodes(1, size)
			class := team.addClass(100, v1.PreemptLowerPriority)
			team.addGroup("train", int32(size))
			team.addPods(size, team.member("train", 1))
			team.protect(team.awaitRunning("train", size)[0])

			urgent := team.template("urgent", size)
			urgent.Spec.PriorityClassName = class
			team.addPods(1, urgent)

			// The error stands only until the next attempt, which passes over the victim, so its event is what lasts.
			team.awaitWarning(team.sb.WaitForPods(t, team.namespace, "app=urgent", 1, harness.Waiting)[0], "FailedScheduling", "this pod is protected")
			team.awaitWaiting("urgent", 1, v1.PodReasonUnschedulable, "had pods that the API server has refused to delete")
			team.sb.WaitForPods(t, team.namespace, "app=train", size, func(pod *v1.Pod) bool {
				_, mark := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget)
				return pod.DeletionTimestamp == nil && mark == nil
			})

			team.addNodes(1, size)
			team.awaitRunning("urgent", 1)
			team.awaitRunning("train", size)
		})
	}
}
