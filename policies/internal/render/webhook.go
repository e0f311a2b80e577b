package render

import (
	"net"
	"net/url"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	certmanagermeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

const (
	// timeoutSeconds is the longest that a webhook which is down delays a pod.
	timeoutSeconds = 2

	// aksOptOut keeps AKS from adding its own terms to the namespaceSelector, which would count as drift.
	aksOptOut = "admissions.enforcer/disabled"

	caName         = v1alpha1.WebhookName + "-ca"
	selfSignedName = v1alpha1.WebhookName + "-self-signed"
	// caLifetimes is how many serving certificates' lifetimes the CA lasts.
	caLifetimes = 10
)

// Webhook returns the webhook's configuration, which carries the program, after
// the cert-manager objects that it needs, if any.
func Webhook(program Program, revision string, cfg configv1alpha1.Webhook) ([]runtime.Object, error) {
	source, err := ReadableJSON(program)
	if err != nil {
		return nil, err
	}
	configuration := &registrationv1.MutatingWebhookConfiguration{
		TypeMeta:   registrationType("MutatingWebhookConfiguration"),
		ObjectMeta: objectMeta(v1alpha1.WebhookName),
		Webhooks: []registrationv1.MutatingWebhook{
			hook("pods.stencil.sh", enabled(), cfg.URL),
			hook("probe.stencil.sh", probes(v1alpha1.WebhookProbeLabel, revision), cfg.URL),
		},
	}
	configuration.Annotations = map[string]string{v1alpha1.MutationAnnotation: source, aksOptOut: "true"}
	if cfg.Certificates == configv1alpha1.CertificatesBuiltIn {
		configuration.Annotations[v1alpha1.CertificateLifetimeAnnotation] = cfg.CertificateLifetime.Duration.String()
		return []runtime.Object{configuration}, nil
	}
	configuration.Annotations[certmanagerv1.WantInjectAnnotation] = v1alpha1.SystemNamespace + "/" + v1alpha1.WebhookName
	objects, err := certManager(cfg)
	return append(objects, configuration), err
}

func hook(name string, match *registrationv1.MatchResources, address string) registrationv1.MutatingWebhook {
	client := registrationv1.WebhookClientConfig{URL: &address}
	if address == "" {
		client = registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{
			Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.WebhookName, Port: new(int32(443)),
		}}
	}
	return registrationv1.MutatingWebhook{
		Name:                    name,
		ClientConfig:            client,
		Rules:                   []registrationv1.RuleWithOperations{resourceRule(kinds.Pod, registrationv1.Create)},
		NamespaceSelector:       match.NamespaceSelector,
		ObjectSelector:          match.ObjectSelector,
		MatchPolicy:             match.MatchPolicy,
		MatchConditions:         schedulable(),
		FailurePolicy:           new(registrationv1.Ignore),
		TimeoutSeconds:          new(int32(timeoutSeconds)),
		SideEffects:             new(registrationv1.SideEffectClassNone),
		ReinvocationPolicy:      new(registrationv1.NeverReinvocationPolicy),
		AdmissionReviewVersions: []string{"v1"},
	}
}

// certManager returns a self-signed CA and a serving certificate under it.
func certManager(cfg configv1alpha1.Webhook) ([]runtime.Object, error) {
	// The CA keeps its key when renewed, so the old and the new CA certificate
	// both vouch for every serving certificate.
	ca := certificate(caName, selfSignedName, certmanagerv1.RotationPolicyNever)
	ca.Spec.IsCA = true
	ca.Spec.CommonName = caName
	ca.Spec.Duration = &metav1.Duration{Duration: caLifetimes * cfg.CertificateLifetime.Duration}

	serving := certificate(v1alpha1.WebhookName, caName, certmanagerv1.RotationPolicyAlways)
	serving.Spec.Duration = cfg.CertificateLifetime
	serving.Spec.Usages = []certmanagerv1.KeyUsage{certmanagerv1.UsageDigitalSignature, certmanagerv1.UsageServerAuth}
	address, err := url.Parse(cfg.URL)
	switch {
	case err != nil:
		return nil, err
	case cfg.URL == "":
		serving.Spec.DNSNames = []string{v1alpha1.WebhookName + "." + v1alpha1.SystemNamespace + ".svc"}
	case net.ParseIP(address.Hostname()) != nil:
		serving.Spec.IPAddresses = []string{address.Hostname()}
	default:
		serving.Spec.DNSNames = []string{address.Hostname()}
	}
	return []runtime.Object{
		issuer(selfSignedName, certmanagerv1.IssuerConfig{SelfSigned: &certmanagerv1.SelfSignedIssuer{}}),
		ca,
		issuer(caName, certmanagerv1.IssuerConfig{CA: &certmanagerv1.CAIssuer{SecretName: caName}}),
		serving,
	}, nil
}

func issuer(name string, config certmanagerv1.IssuerConfig) *certmanagerv1.Issuer {
	return &certmanagerv1.Issuer{
		TypeMeta:   metav1.TypeMeta{APIVersion: certmanagerv1.SchemeGroupVersion.String(), Kind: certmanagerv1.IssuerKind},
		ObjectMeta: namespacedMeta(name),
		Spec:       certmanagerv1.IssuerSpec{IssuerConfig: config},
	}
}

func certificate(name, issuer string, rotation certmanagerv1.PrivateKeyRotationPolicy) *certmanagerv1.Certificate {
	return &certmanagerv1.Certificate{
		TypeMeta:   metav1.TypeMeta{APIVersion: certmanagerv1.SchemeGroupVersion.String(), Kind: certmanagerv1.CertificateKind},
		ObjectMeta: namespacedMeta(name),
		Spec: certmanagerv1.CertificateSpec{
			SecretName:     name,
			SecretTemplate: &certmanagerv1.CertificateSecretTemplate{Labels: objectMeta(name).Labels},
			IssuerRef:      certmanagermeta.IssuerReference{Name: issuer, Kind: certmanagerv1.IssuerKind, Group: certmanagerv1.SchemeGroupVersion.Group},
			PrivateKey:     &certmanagerv1.CertificatePrivateKey{Algorithm: certmanagerv1.ECDSAKeyAlgorithm, RotationPolicy: rotation},
		},
	}
}

func namespacedMeta(name string) metav1.ObjectMeta {
	meta := objectMeta(name)
	meta.Namespace = v1alpha1.SystemNamespace
	return meta
}
