package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/webhook/internal/certs"
	"github.com/stencil-scheduler/stencil/webhook/internal/https"
	"github.com/stencil-scheduler/stencil/webhook/internal/review"
)

// cacheLag is how long a review waits for the cache to show its namespace. It is
// half of the API server's patience.
const cacheLag = time.Second

// patcher runs the installed mutation. It reads from memory only.
type patcher struct {
	// address is Options.Address.
	address    string
	namespaces client.Reader
	mutator    atomic.Pointer[policies.Mutator]
	// source is what mutator was compiled from. Only load uses it.
	source string
}

// AddMutation has every replica serve the mutation while it is installed. It
// reads namespaces from mgr's cache.
func (s *Server) AddMutation(mgr manager.Manager) error {
	p := &patcher{address: s.opts.Address, namespaces: mgr.GetCache()}
	return s.add(mgr, "webhook", &supervisor{
		name: v1alpha1.WebhookName, resource: "mutatingwebhookconfigurations", example: &registrationv1.MutatingWebhookConfiguration{},
		hook: p, wake: newSignal(), issuer: certs.Issuer{Adopt: adopt},
	}, review.NewPodHandler(p.patch, mgr.GetLogger().WithName("webhook")))
}

// adopt has the configuration own the Secret, so however it is removed, the key goes with it.
func adopt(secret *corev1.Secret, owner client.Object) {
	secret.Labels = labels.Merge(secret.Labels, labels.Set{v1alpha1.AdmissionLabel: "true"})
	secret.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: registrationv1.SchemeGroupVersion.String(), Kind: "MutatingWebhookConfiguration", Name: owner.GetName(), UID: owner.GetUID(),
	}}
}

func (p *patcher) serve(ctx context.Context, configuration client.Object, endpoint certs.Endpoint, site *https.Site) (bool, error) {
	err := p.load(ctx, configuration.(*registrationv1.MutatingWebhookConfiguration))
	if p.mutator.Load() == nil {
		return false, err
	}
	return true, cmp.Or(err, site.Listen(ctx, endpoint.Host, cmp.Or(p.address, listenAddress(endpoint))))
}

func (*patcher) withdraw() {}

// load compiles the configuration's mutation. After an error the last good one stays.
func (p *patcher) load(ctx context.Context, configuration *registrationv1.MutatingWebhookConfiguration) error {
	source := configuration.Annotations[v1alpha1.MutationAnnotation]
	if p.mutator.Load() != nil && source == p.source {
		return nil
	}
	// The first read fills the cache, which no review should have to wait for.
	if err := p.namespaces.List(ctx, &corev1.NamespaceList{}, client.Limit(1)); err != nil {
		return fmt.Errorf("reading namespaces: %w", err)
	}
	mutator, err := policies.NewMutator(configuration)
	if err != nil {
		return fmt.Errorf("compiling the installed mutation: %w", err)
	}
	p.mutator.Store(mutator)
	p.source = source
	return nil
}

func (p *patcher) patch(ctx context.Context, request *admissionv1.AdmissionRequest) ([]byte, error) {
	mutator := p.mutator.Load()
	if mutator == nil {
		return nil, errors.New("no mutation is installed")
	}
	namespace, err := p.namespace(ctx, request.Namespace)
	if err != nil {
		return nil, err
	}
	return mutator.Patch(ctx, request, namespace)
}

// namespace returns the cache's own object. The API server calls only for an
// enabled namespace or a probe, so if the cache shows neither, it is behind.
func (p *patcher) namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	current := func(ctx context.Context) (bool, error) {
		err := p.namespaces.Get(ctx, client.ObjectKey{Name: name}, namespace, client.UnsafeDisableDeepCopy)
		enabled := namespace.Labels[v1alpha1.SchedulingLabel] == v1alpha1.SchedulingEnabled
		return err == nil && (enabled || name == v1alpha1.SystemNamespace), nil
	}
	if ok, _ := current(ctx); !ok && wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, cacheLag, false, current) != nil {
		return nil, fmt.Errorf("namespace %q is not known to be enabled", name)
	}
	return namespace, nil
}
