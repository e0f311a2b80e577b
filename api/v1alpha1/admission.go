package v1alpha1

import "strings"

// AdmissionLabel, set to "true", marks the objects that "stencil policies"
// installs, and removes once it no longer needs them.
const AdmissionLabel = "stencil.sh/admission"

// Labels on the pod that "stencil policies" creates in SystemNamespace, as a dry
// run, to see what is in force. Each asks one mechanism to answer; the value is
// the revision of the rules that it must be running.
const (
	PolicyProbeLabel  = "probe.stencil.sh/policy"
	WebhookProbeLabel = "probe.stencil.sh/webhook"
	GuardsProbeLabel  = "probe.stencil.sh/guards"
)

// WebhookName names the MutatingWebhookConfiguration, and in SystemNamespace
// the Service in front of the webhook and the Secret with its certificate.
const WebhookName = "stencil-webhook"

// Annotations on the MutatingWebhookConfiguration, which tell the webhook what to do.
const (
	// MutationAnnotation holds the CEL to evaluate for each pod.
	MutationAnnotation = "stencil.sh/mutation"
	// CertificateLifetimeAnnotation has the webhook issue its own certificates,
	// each lasting this long. The arbiter's configuration takes it too.
	CertificateLifetimeAnnotation = "stencil.sh/certificate-lifetime"
)

// ArbiterName names an instance's ValidatingWebhookConfiguration for Bindings, and
// in SystemNamespace its Service and the Secret with its certificate.
func ArbiterName(schedulerName string) string {
	if schedulerName != DefaultSchedulerName && !strings.HasPrefix(schedulerName, "stencil-") {
		schedulerName = "stencil-" + schedulerName
	}
	return schedulerName + "-arbiter"
}

// ArbiterLeaderAnnotation, on that configuration, is the host:port to which
// standbys forward reviews. Each leader writes its own.
const ArbiterLeaderAnnotation = "stencil.sh/arbiter-leader"

// AdmissionConfigAnnotation, on one of the installed policies, records the
// settings and the operator's rules that they were made from.
const AdmissionConfigAnnotation = "stencil.sh/admission-config"

// LiveRuleAnnotation marks the binding of a rule whose policy "stencil run"
// writes from what it sees of the cluster. It holds that rule's exceptions.
const LiveRuleAnnotation = "stencil.sh/live-rule"

// AdmissionLive is the value of AdmissionLabel on such a policy.
const AdmissionLive = "live"
