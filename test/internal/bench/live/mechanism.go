package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/bench/workload"
)

// Mechanism is the admission that is installed in a cluster.
type Mechanism int

// The mechanisms. Stencil's have the whole catalogue, guards included.
const (
	NoAdmission Mechanism = iota
	TrivialPolicy
	TrivialWebhook
	StencilPolicy
	StencilWebhook
)

// policyReload is a little more than the period at which the API server loads
// policies. No request shows that a guard is gone, so that has to be waited out.
const policyReload = 1100 * time.Millisecond

// install makes the mechanism the only one, and returns once it is in force.
func (a *Admission) install(ctx context.Context, mechanism Mechanism) error {
	if a.installed == mechanism {
		return nil
	}
	a.installed = -1
	api, all, everything := a.lab.Client.AdmissionregistrationV1(), metav1.DeleteOptions{}, metav1.ListOptions{}
	err := errors.Join(
		api.MutatingAdmissionPolicyBindings().DeleteCollection(ctx, all, everything),
		api.MutatingAdmissionPolicies().DeleteCollection(ctx, all, everything),
		api.ValidatingAdmissionPolicyBindings().DeleteCollection(ctx, all, everything),
		api.ValidatingAdmissionPolicies().DeleteCollection(ctx, all, everything),
		api.MutatingWebhookConfigurations().DeleteCollection(ctx, all, everything),
	)
	if err != nil {
		return err
	}
	removed := time.Now()

	switch mechanism {
	case TrivialPolicy:
		err = a.lab.installTrivialPolicy(ctx)
	case TrivialWebhook:
		err = a.lab.installTrivialWebhook(ctx, a.trivial.server)
	case StencilPolicy:
		err = a.enable(ctx, "--mode=policy")
	case StencilWebhook:
		err = a.enable(ctx, "--mode=webhook", "--webhook-url="+a.webhookURL)
	case NoAdmission:
	}
	if err != nil {
		return err
	}
	if err := sleep(ctx, time.Until(removed.Add(policyReload))); err != nil {
		return err
	}
	err = until(ctx, func(ctx context.Context) (bool, error) {
		pod, err := a.lab.Client.CoreV1().Pods(workload.Namespace).Create(ctx, ownedPod(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && mechanism.verify(pod) == nil, err
	})
	if err == nil {
		a.installed = mechanism
	}
	return err
}

func (a *Admission) enable(ctx context.Context, flags ...string) error {
	command := a.lab.StencilCommand(ctx, append([]string{"policies", "enable"}, flags...)...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return nil
}

// verify checks that the mechanism did its work on a pod. Mutation fails open,
// and one that was skipped would look cheap.
func (m Mechanism) verify(pod *v1.Pod) error {
	scheduler, stamp := v1.DefaultSchedulerName, ""
	switch {
	case pod.Namespace != workload.Namespace:
	case m == TrivialPolicy || m == TrivialWebhook:
		scheduler = trivialScheduler
	case m == StencilPolicy || m == StencilWebhook:
		scheduler, stamp = v1alpha1.DefaultSchedulerName, string(pod.OwnerReferences[0].UID)
	}
	if got := pod.Labels[v1alpha1.TemplateUIDLabel]; pod.Spec.SchedulerName != scheduler || got != stamp {
		return fmt.Errorf("pod %s has scheduler %q and stamp %q instead of %q and %q", pod.Name, pod.Spec.SchedulerName, got, scheduler, stamp)
	}
	return nil
}
