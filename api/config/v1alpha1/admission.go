package v1alpha1

import (
	"cmp"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Admission configures what "stencil policies" installs and checks. The
// webhook serves whatever is installed, so "stencil run" reads only
// Webhook.Address.
type Admission struct {
	// Mode says what mutates pods. Default: auto.
	Mode AdmissionMode `json:"mode,omitempty"`

	// Guards is the most that any validation does to a request that breaks it.
	// Default: deny.
	Guards GuardAction `json:"guards,omitempty"`

	// Validations are guards to run besides the built-in ones.
	Validations []Validation `json:"validations,omitempty"`

	// Mutations are changes to make to Stencil's pods besides the built-in ones.
	Mutations []Mutation `json:"mutations,omitempty"`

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

// Validation is a guard on objects in the namespaces that Stencil schedules.
//
// An update passes a check that the old object failed with the same message,
// so objects older than the rule can still be edited and deleted. A rule that
// reads oldObject decides that for itself.
type Validation struct {
	// Name is a DNS label, unique among all rules.
	Name string `json:"name"`

	// Description says what the rule is for.
	Description string `json:"description,omitempty"`

	// Kinds are the kinds to judge, out of Pod, Deployment, ReplicaSet,
	// StatefulSet, DaemonSet, ReplicationController, Job, CronJob and Node.
	Kinds []string `json:"kinds"`

	// Operations are CREATE, UPDATE or both. Default: both.
	Operations []admissionregistrationv1.OperationType `json:"operations,omitempty"`

	// IncludeStatus also judges updates of the status subresource, through which
	// a node's labels can be changed too. Default: false.
	IncludeStatus bool `json:"includeStatus,omitempty"`

	// Action is taken when a check fails, unless Admission.Guards is milder.
	// Default: deny.
	Action GuardAction `json:"action,omitempty"`

	// When is CEL that is true for the objects to judge. The API server runs nothing
	// else of the rule for the others, which matters in a rule on pods. It cannot read
	// namespaceObject, nor any variable but podTemplate. Default: all.
	When string `json:"when,omitempty"`

	// Variables name values for later variables and for the checks.
	// variables.podTemplate is predefined: a workload's pod template, or the pod.
	Variables []Variable `json:"variables,omitempty"`

	// Checks must all hold.
	Checks []Check `json:"checks"`
}

// Check is one condition of a Validation.
type Check struct {
	// Expression is CEL that is true for a good object.
	Expression string `json:"expression"`

	// Message is one line of plain text that says what is wrong and how to fix it.
	Message string `json:"message,omitempty"`

	// MessageExpression is CEL that gives the message. If it fails, Message is used.
	MessageExpression string `json:"messageExpression,omitempty"`
}

// Mutation changes Stencil's pods as they are created. All mutations read the
// pod as it arrived, and their changes are joined into one patch.
type Mutation struct {
	// Name is a DNS label, unique among all rules.
	Name string `json:"name"`

	// Description says what the rule is for.
	Description string `json:"description,omitempty"`

	// Variables name values for later variables and for the fields below.
	Variables []Variable `json:"variables,omitempty"`

	// When is CEL that is true for the pods to change. Default: all.
	When string `json:"when,omitempty"`

	// Labels maps keys to CEL that gives their values. Where a value is empty
	// or no valid label value, the pod ends up without that label.
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations maps keys to CEL that gives their values.
	Annotations map[string]string `json:"annotations,omitempty"`

	// Patch is CEL that gives a list of JSONPatch, for any other change.
	Patch string `json:"patch,omitempty"`
}

// Variable is a named CEL expression, read as variables.<name> within its rule.
type Variable struct {
	// Name is how other expressions read it: variables.NAME.
	Name string `json:"name"`
	// Expression is evaluated once, when it is first read.
	Expression string `json:"expression"`
}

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
	a.Webhook.Certificates = cmp.Or(a.Webhook.Certificates, CertificatesBuiltIn)
	setDefault(&a.Webhook.CertificateLifetime, metav1.Duration{Duration: 90 * 24 * time.Hour})
}
