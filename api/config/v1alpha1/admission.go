package v1alpha1

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Admission configures what "stencil policies" installs and checks. The
// webhook serves whatever is installed, so "stencil run" reads only
// Webhook.Address and LiveRules.
type Admission struct {
	// Mode says what mutates pods. Default: auto.
	Mode AdmissionMode `json:"mode,omitempty"`

	// Guards is the most that any validation does to a request that breaks it.
	// Default: deny.
	Guards GuardAction `json:"guards,omitempty"`

	// Use turns on rules of the pack, and adjusts built-in guards.
	Use []Use `json:"use,omitempty"`

	// Validations are guards to run besides the built-in ones.
	Validations []Validation `json:"validations,omitempty"`

	// Mutations are changes to make to Stencil's pods besides the built-in ones.
	Mutations []Mutation `json:"mutations,omitempty"`

	// LiveRules has "stencil run" write the policies of the guards usable-queue and
	// gpu-cards, which depend on the cluster. With false they are off. Default: true.
	LiveRules *bool `json:"liveRules,omitempty"`

	// Webhook applies in webhook mode.
	Webhook Webhook `json:"webhook,omitzero"`
}

// AdmissionMode says what mutates pods. Guards are ValidatingAdmissionPolicies
// in every mode.
type AdmissionMode string

const (
	// ModeAuto is ModePolicy where the cluster supports it, else ModeWebhook.
	ModeAuto AdmissionMode = "auto"
	// ModePolicy uses a MutatingAdmissionPolicy: Kubernetes 1.36 and later.
	ModePolicy AdmissionMode = "policy"
	// ModeWebhook has the API server call "stencil run".
	ModeWebhook AdmissionMode = "webhook"
)

// GuardAction is what happens to a request that breaks a validation.
type GuardAction string

const (
	// ActionDeny refuses the request.
	ActionDeny GuardAction = "deny"
	// ActionWarn admits it, with a warning to the client.
	ActionWarn GuardAction = "warn"
	// ActionAudit admits it, with a note in the API server's audit log.
	ActionAudit GuardAction = "audit"
)

// Webhook configures webhook mode.
type Webhook struct {
	// URL is where the API server reaches a "stencil run" outside the cluster,
	// as https://host:port. Default: through the Service that deploy/ ships.
	URL string `json:"url,omitempty"`

	// Address is the host:port to listen on, for webhook mode and for the arbiter.
	// Default: that of URL if its host is a loopback address, else ":9443".
	Address string `json:"address,omitempty"`

	// Certificates says who issues the serving certificate. Default: built-in.
	Certificates CertificateSource `json:"certificates,omitempty"`

	// CertificateLifetime is how long a serving certificate lasts. It is renewed
	// after two thirds of that. Default: 2160h, which is 90 days.
	CertificateLifetime *metav1.Duration `json:"certificateLifetime,omitempty"`
}

// CertificateSource says who issues the webhook's serving certificate.
type CertificateSource string

const (
	// CertificatesBuiltIn has "stencil run" issue and renew it.
	CertificatesBuiltIn CertificateSource = "built-in"
	// CertificatesCertManager leaves it to cert-manager.
	CertificatesCertManager CertificateSource = "cert-manager"
)

// SetDefaults fills in the fields that the file left out.
func (a *Admission) SetDefaults() {
	a.Mode = cmp.Or(a.Mode, ModeAuto)
	a.Guards = cmp.Or(a.Guards, ActionDeny)
	setDefault(&a.LiveRules, true)
	a.Webhook.Certificates = cmp.Or(a.Webhook.Certificates, CertificatesBuiltIn)
	setDefault(&a.Webhook.CertificateLifetime, metav1.Duration{Duration: 90 * 24 * time.Hour})
}
