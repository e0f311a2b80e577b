package v1alpha1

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
	// each lasting this long.
	CertificateLifetimeAnnotation = "stencil.sh/certificate-lifetime"
)

// AdmissionConfigAnnotation, on one of the installed policies, records the
// settings that they were made from, against which drift is judged.
const AdmissionConfigAnnotation = "stencil.sh/admission-config"
