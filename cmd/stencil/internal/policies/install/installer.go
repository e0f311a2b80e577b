// Package install brings a cluster's admission objects to a wanted state, and
// finds out by dry runs whether the API server is acting on them.
package install

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
)

// Object is an installed object, or one to install.
type Object = *unstructured.Unstructured

const (
	mutatingPolicyKind = "MutatingAdmissionPolicy"
	webhookKind        = "MutatingWebhookConfiguration"
	certificateKind    = "Certificate"
	secretKind         = "Secret"
)

type servable struct {
	kind string
	schema.GroupVersionResource
	namespace string
}

var (
	registration = registrationv1.SchemeGroupVersion.WithResource
	certManager  = schema.GroupVersion{Group: "cert-manager.io", Version: "v1"}.WithResource
)

// resources are all that may be installed, each before what it depends on,
// which is the order of removal.
var resources = []servable{
	{"MutatingAdmissionPolicyBinding", registration("mutatingadmissionpolicybindings"), ""},
	{mutatingPolicyKind, registration("mutatingadmissionpolicies"), ""},
	{webhookKind, registration("mutatingwebhookconfigurations"), ""},
	{"ValidatingAdmissionPolicyBinding", registration("validatingadmissionpolicybindings"), ""},
	{"ValidatingAdmissionPolicy", registration("validatingadmissionpolicies"), ""},
	{certificateKind, certManager("certificates"), v1alpha1.SystemNamespace},
	{"Issuer", certManager("issuers"), v1alpha1.SystemNamespace},
	{secretKind, corev1.SchemeGroupVersion.WithResource("secrets"), v1alpha1.SystemNamespace},
}

// Installer works on one cluster.
type Installer struct {
	client  kubernetes.Interface
	dynamic dynamic.Interface
	served  []servable
}

// New finds out which of the kinds the cluster serves.
func New(conn *kube.Connection) (*Installer, error) {
	client, err := dynamic.NewForConfig(conn.Config)
	if err != nil {
		return nil, err
	}
	in := &Installer{client: conn.Client, dynamic: client}
	discovered := map[schema.GroupVersion][]metav1.APIResource{}
	for _, r := range resources {
		version := r.GroupVersion()
		if _, asked := discovered[version]; !asked {
			list, err := conn.Client.Discovery().ServerResourcesForGroupVersion(version.String())
			if apierrors.IsNotFound(err) {
				list, err = &metav1.APIResourceList{}, nil
			}
			if err != nil {
				return nil, fmt.Errorf("asking the cluster about %s: %w", version, err)
			}
			discovered[version] = list.APIResources
		}
		if slices.ContainsFunc(discovered[version], func(a metav1.APIResource) bool { return a.Name == r.Resource }) {
			in.served = append(in.served, r)
		}
	}
	return in, nil
}

// BestMode is policy mode where the cluster supports it, and else webhook mode.
func (in *Installer) BestMode() configv1alpha1.AdmissionMode {
	if _, err := in.clientFor(mutatingPolicyKind); err != nil {
		return configv1alpha1.ModeWebhook
	}
	return configv1alpha1.ModePolicy
}

// Modes returns the modes whose mutation is among the objects. There are two
// in the middle of a switch.
func Modes(objects []Object) []configv1alpha1.AdmissionMode {
	var modes []configv1alpha1.AdmissionMode
	if hasKind(objects, mutatingPolicyKind) {
		modes = append(modes, configv1alpha1.ModePolicy)
	}
	if hasKind(objects, webhookKind) {
		modes = append(modes, configv1alpha1.ModeWebhook)
	}
	return modes
}

func hasKind(objects []Object, kind string) bool {
	return slices.ContainsFunc(objects, func(o Object) bool { return o.GetKind() == kind })
}

func (in *Installer) clientFor(kind string) (dynamic.ResourceInterface, error) {
	for _, r := range in.served {
		if r.kind == kind {
			return in.dynamic.Resource(r.GroupVersionResource).Namespace(r.namespace), nil
		}
	}
	switch kind {
	case mutatingPolicyKind:
		return nil, fmt.Errorf("the cluster does not serve %s v1, which came with Kubernetes 1.36: use webhook mode", kind)
	case certificateKind, "Issuer":
		return nil, fmt.Errorf("the cluster does not serve cert-manager's %s: install cert-manager, or use built-in certificates", kind)
	}
	return nil, fmt.Errorf("the cluster does not serve %s: Stencil needs Kubernetes 1.34 or later", kind)
}

// Installed returns what this or any other version has installed.
func (in *Installer) Installed(ctx context.Context) ([]Object, error) {
	var objects []Object
	for _, r := range in.served {
		list, err := in.dynamic.Resource(r.GroupVersionResource).Namespace(r.namespace).
			List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.AdmissionLabel + "=true"})
		if r.namespace != "" && apierrors.IsForbidden(err) && !hasKind(objects, webhookKind) {
			continue // Policy mode should need no right to read Secrets.
		}
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	return objects, nil
}

// EnsureNamespace creates Stencil's namespace, where the probe pod goes, if it
// is missing.
func (in *Installer) EnsureNamespace(ctx context.Context) error {
	namespaces := in.client.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, v1alpha1.SystemNamespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.SystemNamespace}}, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// WebhookService reports whether the webhook has a Service, and returns where that
// points if it is outside the cluster, as an ExternalName Service does.
func (in *Installer) WebhookService(ctx context.Context) (externalURL string, exists bool, err error) {
	service, err := in.client.CoreV1().Services(v1alpha1.SystemNamespace).Get(ctx, v1alpha1.WebhookName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", false, nil
	case err != nil || service.Spec.Type != corev1.ServiceTypeExternalName || len(service.Spec.Ports) == 0:
		return "", true, err
	}
	return "https://" + net.JoinHostPort(service.Spec.ExternalName, strconv.Itoa(int(service.Spec.Ports[0].Port))), true, nil
}
