package admission_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// installed lists the admission objects and Stencil's Secrets but those of the install, each with what changes when it is written.
func installed(t *testing.T, sb *harness.Sandbox) string {
	t.Helper()
	return sb.Kubectl(t, "get", "-n", v1alpha1.SystemNamespace,
		"mutatingadmissionpolicies,mutatingadmissionpolicybindings,mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings,secrets",
		"-l", "app.kubernetes.io/instance!=stencil", "-o", `jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.uid} {.metadata.generation}{"\n"}{end}`).Must(t)
}

func TestPodsAreStampedEachTimeThePoliciesAreOn(t *testing.T) {
	sb := harness.Shared(t)
	namespace := enabledNamespace(t, sb, nil)
	stop := steadily(t, "no pod is refused", func(ctx context.Context) error {
		_, err := sb.Client.CoreV1().Pods(namespace).Create(ctx, ownedPod(), dryRun)
		return err
	})
	for range 2 {
		disable(t, sb)
		pod := must(sb.Client.CoreV1().Pods(namespace).Create(t.Context(), ownedPod(), dryRun))(t)
		if pod.Spec.SchedulerName != corev1.DefaultSchedulerName || len(pod.Labels) > 0 {
			t.Errorf("right after disable, a pod has scheduler %q and labels %v", pod.Spec.SchedulerName, pod.Labels)
		}
		if left := installed(t, sb); left != "" {
			t.Errorf("disable left:\n%s", left)
		}
		wantResult(t, sb.Stencil(t, "policies", "status"), 3, "not installed")

		enable(t, sb)
		if err := stamps(t.Context(), sb, namespace); err != nil {
			t.Errorf("right after enable, %v", err)
		}
	}
	stop()
}

func TestEnableChangesNothingNeedlessly(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb)
	before := installed(t, sb)
	broken := writeFile(t, "config.yaml", `
admission:
  guards: warn
  validations:
  - name: few-replicas
    kinds: [Deployment]
    checks: [{expression: object.spec.replicass < 5, message: too many}]`)

	wantResult(t, sb.Stencil(t, "policies", "enable"), 0, "policy mode (nothing changed)")
	wantResult(t, sb.Stencil(t, "policies", "enable", "--dry-run", "--guards=warn"), 0,
		"update validatingadmissionpolicybinding/stencil-guard-min-member - - Deny + - Warn")
	wantResult(t, sb.Stencil(t, "policies", "enable", "--dry-run", "--mode=webhook"), 0,
		"create mutatingwebhookconfiguration/stencil-webhook", "delete mutatingadmissionpolicy/stencil-pods")
	wantResult(t, sb.Stencil(t, "policies", "disable", "--dry-run"), 0, "delete validatingadmissionpolicy/stencil-guard-min-member")
	wantResult(t, sb.Stencil(t, "policies", "enable", "--config", broken), 1, `rule "few-replicas"`, "config.yaml: line 7, column 38", "replicass")
	if after := installed(t, sb); after != before {
		t.Errorf("the objects were\n%s\nand are now\n%s", before, after)
	}
}

func TestStatusFindsDriftAndEnableMendsIt(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb, "--guards=warn")
	enabledNamespace(t, sb, nil)
	wantResult(t, sb.Stencil(t, "policies", "status"), 0, "Mode: policy", "Guards: warn", "Drift: none", "Probe: stamped")
	wantResult(t, sb.Stencil(t, "policies", "status", "--guards=deny"), 3, "stencil-guard-min-member differs")

	const policy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %s, labels: {%s}}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}
  validations: [{expression: "true"}]`
	sb.MustApply(t, "", fmt.Sprintf(policy, "stencil-of-an-older-version", v1alpha1.AdmissionLabel+`: "true"`))
	sb.MustApply(t, "", fmt.Sprintf(policy, "somebody-elses", ""))
	sb.Kubectl(t, "delete", "validatingadmissionpolicybinding", "stencil-guard-min-member").Must(t)
	sb.Kubectl(t, "patch", "mutatingadmissionpolicybinding", "stencil-pods", "--type=merge",
		"-p", `{"spec":{"matchResources":{"objectSelector":{"matchLabels":{"only":"these"}}}}}`).Must(t)

	wantResult(t, sb.Stencil(t, "policies", "status"), 3, "Drift: 3 objects", "stencil-of-an-older-version left over",
		"validatingadmissionpolicybinding/stencil-guard-min-member missing", "mutatingadmissionpolicybinding/stencil-pods differs")
	harness.Eventually(t, "the probe shows the narrowed binding", func(context.Context) error {
		if out := sb.Stencil(t, "policies", "status", "-o", "json").Stdout; !strings.Contains(out, `"stamped": false`) {
			return errors.New(out)
		}
		return nil
	})

	wantResult(t, sb.Stencil(t, "policies", "enable", "--guards=warn"), 0, "1 object created, 1 object updated, 1 object deleted")
	wantResult(t, sb.Stencil(t, "policies", "status"), 0, "Drift: none", "Probe: stamped")
	sb.Kubectl(t, "delete", "validatingadmissionpolicy", "somebody-elses").Must(t) // It was left alone.
}

func TestPrintedManifestsAreWhatEnableInstalls(t *testing.T) {
	sb := harness.Shared(t)
	disable(t, sb)
	sb.Kubectl(t, "apply", "-f", writeFile(t, "policies.yaml", sb.Stencil(t, "policies", "print").Must(t))).Must(t)
	wantResult(t, sb.Stencil(t, "policies", "enable"), 0, "nothing changed")
}

func TestSwitchingModesLeavesNoGap(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb)
	namespace := enabledNamespace(t, sb, nil)
	stop := steadily(t, "every pod is stamped", func(ctx context.Context) error { return stamps(ctx, sb, namespace) })

	// With no webhook running the switch cannot finish, and the policy stays.
	// The second may also run out on a step before, if the API server is busy.
	var unfinished harness.Result
	harness.Eventually(t, "the switch waits for the webhook", func(context.Context) error {
		unfinished = sb.Stencil(t, "policies", "enable", "--mode=webhook", "--timeout=1s")
		if strings.Contains(unfinished.Stderr, "not in force") {
			return errors.New(unfinished.Stderr)
		}
		return nil
	})
	wantResult(t, unfinished, 1, "nothing was removed", `is "stencil run" running`)
	wantResult(t, sb.Stencil(t, "policies", "status"), 3, "Mode: policy and webhook")

	runWebhook(t, sb, "")
	for _, step := range []struct{ mode, gone string }{{"webhook", "MutatingAdmissionPolicy"}, {"policy", v1alpha1.WebhookName}} {
		enable(t, sb, "--mode="+step.mode)
		wantResult(t, sb.Stencil(t, "policies", "status"), 0, "Mode: "+step.mode+" Guards")
		if objects := installed(t, sb); strings.Contains(objects, step.gone) {
			t.Errorf("%s mode has:\n%s", step.mode, objects)
		}
	}
	stop()
}

func wantNoTypeErrors(t *testing.T, sb *harness.Sandbox) {
	t.Helper()
	harness.Eventually(t, "every policy is checked and has no warning", func(ctx context.Context) error {
		list, err := sb.Client.AdmissionregistrationV1().ValidatingAdmissionPolicies().List(ctx, metav1.ListOptions{})
		if err != nil || len(list.Items) == 0 {
			return errors.Join(errors.New("found no policies"), err)
		}
		for _, policy := range list.Items {
			if status := policy.Status; status.ObservedGeneration != policy.Generation || status.TypeChecking == nil {
				return fmt.Errorf("%s is not checked yet", policy.Name)
			} else if warnings := status.TypeChecking.ExpressionWarnings; len(warnings) > 0 {
				t.Errorf("%s: %v", policy.Name, warnings)
			}
		}
		return nil
	})
}
