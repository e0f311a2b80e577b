package online

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// Mechanism is what is installed in a cluster to admit pods.
type Mechanism int

// The mechanisms. Stencil's have all built-in rules, guards included.
const (
	NoAdmission Mechanism = iota
	TrivialPolicy
	TrivialWebhook
	StencilPolicy
	StencilWebhook
)

// Admission is what new pods meet.
type Admission struct {
	Mechanism Mechanism
	// Outside leaves the pods' namespace unlabelled, so the mechanism passes them by.
	Outside bool
	// Pack adds the whole pack to Stencil's rules, in a cluster that shares GPUs.
	Pack bool
}

// admitter is a sandbox with one mechanism in force.
type admitter struct {
	*lab
	Admission
	webhookPID int
	trivial    *trivialWebhook
}

func newAdmitter(ctx context.Context, admission Admission) (*admitter, error) {
	l, err := newLab(ctx, false)
	if err != nil {
		return nil, err
	}
	a := &admitter{lab: l, Admission: admission}
	if err := a.prepare(ctx); err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

func (a *admitter) close() {
	if a.trivial != nil {
		a.trivial.stop()
	}
	a.lab.close()
}

func (a *admitter) prepare(ctx context.Context) error {
	labels := enabledNamespaces.MatchLabels
	if a.Outside {
		labels = nil
	}
	if err := a.AddNamespace(ctx, synthetic.Namespace, labels); err != nil {
		return err
	}
	if err := a.install(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	err := until(ctx, func(ctx context.Context) (bool, error) {
		pod, err := a.Client.CoreV1().Pods(synthetic.Namespace).Create(ctx, ownedPod(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if apierrors.IsServiceUnavailable(err) {
			return false, nil // A new mutating policy waits for the schema of pods.
		}
		return err == nil && a.verify(pod) == nil, err
	})
	if err != nil {
		return fmt.Errorf("waiting for admission to work: %w", err)
	}
	return nil
}

func (a *admitter) install(ctx context.Context) (err error) {
	switch a.Mechanism {
	case TrivialPolicy:
		return a.installTrivialPolicy(ctx)
	case TrivialWebhook:
		if a.trivial, err = startTrivialWebhook(ctx); err != nil {
			return err
		}
		a.webhookPID = a.trivial.child.Process.Pid
		return a.installTrivialWebhook(ctx, a.trivial.server)
	case StencilPolicy:
		return a.enable(ctx, "--mode=policy")
	case StencilWebhook:
		return a.installStencilWebhook(ctx)
	default:
		return nil
	}
}

func (a *admitter) installStencilWebhook(ctx context.Context) error {
	address, err := a.ReserveAddress()
	if err != nil {
		return err
	}
	stencil, err := a.StartStencil(ctx, sandbox.StencilOptions{Args: []string{"--components=webhook"}})
	if err != nil {
		return err
	}
	a.webhookPID = stencil.PID()
	return a.enable(ctx, "--mode=webhook", "--webhook-url=https://"+address.String())
}

func (a *admitter) enable(ctx context.Context, flags ...string) error {
	if a.Pack {
		pack, err := a.wholePack()
		if err != nil {
			return err
		}
		flags = append(flags, pack)
	}
	command := a.StencilCommand(ctx, append([]string{"policies", "enable"}, flags...)...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return a.writeLiveRules(ctx, a.Pack)
}

// verify checks that the mechanism did its work on a pod. Mutation fails open,
// and one that was skipped would look cheap.
func (a Admission) verify(pod *v1.Pod) error {
	scheduler, stamp := v1.DefaultSchedulerName, ""
	switch m := a.Mechanism; {
	case a.Outside:
	case m == TrivialPolicy || m == TrivialWebhook:
		scheduler = trivialScheduler
	case m == StencilPolicy || m == StencilWebhook:
		scheduler, stamp = v1alpha1.DefaultSchedulerName, string(pod.OwnerReferences[0].UID)
	}
	if got := pod.Labels[v1alpha1.TemplateUIDLabel]; pod.Spec.SchedulerName != scheduler || got != stamp {
		return fmt.Errorf("pod %s has scheduler %q and stamp %q instead of %q and %q", pod.Name, pod.Spec.SchedulerName, got, scheduler, stamp)
	}
	if a.Pack && (pod.Spec.Affinity == nil || len(pod.Spec.NodeSelector) == 0) {
		return fmt.Errorf("pod %s lacks what the pack adds", pod.Name)
	}
	return nil
}
