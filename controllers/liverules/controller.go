// Package liverules writes the policies of the rules that depend on the cluster:
// on its queues, and on whether any node shares its GPUs.
//
// "stencil policies enable" installs only their bindings, which say where a rule
// applies and whether it refuses or warns. So the policy belongs to this
// controller alone, and neither Helm nor a GitOps tool sees it change.
package liverules

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/policies"
)

// interval is the least time between two writes of a policy. The API server loads them once a second.
const interval = time.Second

// reconciler's requests are the names of policies.
type reconciler struct {
	client    client.Client
	installed client.Reader
	gangs     *gang.Source
	clock     clock.PassiveClock
	written   loop.Memory[string, time.Time]

	mu sync.Mutex
	// sharing names the nodes that share their GPUs.
	sharing sets.Set[string]
}

// Add has mgr run the controller while it leads.
func Add(ctx context.Context, mgr manager.Manager, gangs *gang.Source) error {
	ours, err := labels.Parse(v1alpha1.AdmissionLabel)
	if err != nil {
		return err
	}
	installed, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultLabelSelector: ours, DefaultTransform: cache.TransformStripManagedFields(), SyncPeriod: new(time.Duration(0)),
	})
	if err != nil {
		return err
	}
	r := &reconciler{client: mgr.GetClient(), installed: installed, gangs: gangs, clock: clock.RealClock{}}
	r.Reset()
	bindings, bindingsErr := loop.Kind(ctx, installed, &registrationv1.ValidatingAdmissionPolicyBinding{}, installedChanged)
	written, writtenErr := loop.Kind(ctx, installed, &registrationv1.ValidatingAdmissionPolicy{}, installedChanged)
	nodes, nodesErr := loop.Kind(ctx, mgr.GetCache(), &v1.Node{}, r.nodeChanged)
	if err := errors.Join(bindingsErr, writtenErr, nodesErr, mgr.Add(installed)); err != nil {
		return err
	}
	return loop.Add(mgr, "live-rules", 1, r, bindings, written, nodes, loop.Func(r.watchQueues))
}

func installedChanged(_ context.Context, before, after client.Object, enqueue func(string)) {
	if after == nil {
		after = before
	}
	if slices.Contains(policies.LiveNames(), after.GetName()) {
		enqueue(after.GetName())
	}
}

func enqueueAll(enqueue func(string)) {
	for _, name := range policies.LiveNames() {
		enqueue(name)
	}
}

func (r *reconciler) nodeChanged(_ context.Context, before, after client.Object, enqueue func(string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	shared := len(r.sharing) > 0
	if before != nil {
		r.sharing.Delete(before.GetName())
	}
	if node, ok := after.(*v1.Node); ok && hami.SharesCards(node) {
		r.sharing.Insert(node.Name)
	}
	if shared != (len(r.sharing) > 0) {
		enqueueAll(enqueue)
	}
}

func (r *reconciler) watchQueues(ctx context.Context, enqueue func(string)) {
	r.gangs.Watch(ctx, func(obj client.Object) {
		if _, ok := gang.QueueOf(obj); ok {
			enqueueAll(enqueue)
		}
	})
}

func (r *reconciler) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sharing = sets.New[string]()
}

func (r *reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	if wait := r.written.Get(name).Add(interval).Sub(r.clock.Now()); wait > 0 || !r.gangs.HasSynced() {
		return reconcile.Result{RequeueAfter: max(wait, interval/10)}, nil
	}
	want, fault := r.desired(ctx, name)
	if fault != nil && !errors.Is(fault, reconcile.TerminalError(nil)) {
		return reconcile.Result{}, fault
	}
	have := &registrationv1.ValidatingAdmissionPolicy{}
	err := r.installed.Get(ctx, client.ObjectKey{Name: name}, have)
	switch exists := err == nil; {
	case client.IgnoreNotFound(err) != nil:
		return reconcile.Result{}, err
	case want == nil && !exists, want != nil && sameAs(want, have):
		return reconcile.Result{}, fault
	case want == nil:
		err = r.client.Delete(ctx, have)
	default:
		err = r.write(ctx, want, have)
	}
	r.written.Set(name, r.clock.Now())
	return reconcile.Result{}, errors.Join(fault, loop.IgnoreStale(err))
}

// desired is nil, with a terminal error, for a policy that cannot be made. One that stayed would go stale.
func (r *reconciler) desired(ctx context.Context, name string) (*registrationv1.ValidatingAdmissionPolicy, error) {
	binding := &registrationv1.ValidatingAdmissionPolicyBinding{}
	if err := r.installed.Get(ctx, client.ObjectKey{Name: name}, binding); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	policy, err := policies.LivePolicy(binding, r.facts())
	if err != nil {
		return nil, reconcile.TerminalError(err)
	}
	if policy != nil { // With this it goes with the rules, also once no Stencil runs.
		policy.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: policy.APIVersion, Kind: "ValidatingAdmissionPolicyBinding", Name: binding.Name, UID: binding.UID,
		}}
	}
	return policy, nil
}

func (r *reconciler) facts() policies.Facts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return policies.Facts{SharesGPUs: len(r.sharing) > 0, Queues: r.gangs.Queues()}
}

func sameAs(want, have *registrationv1.ValidatingAdmissionPolicy) bool {
	return equality.Semantic.DeepEqual(want.Spec, have.Spec) && equality.Semantic.DeepEqual(want.OwnerReferences, have.OwnerReferences)
}

// write creates by applying, the one way to which RBAC can tie a name. A later
// write replaces, since applying would keep what someone else has added.
func (r *reconciler) write(ctx context.Context, want, have *registrationv1.ValidatingAdmissionPolicy) error {
	if have.Name != "" {
		have.Spec, have.OwnerReferences = want.Spec, want.OwnerReferences
		return r.client.Update(ctx, have)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(want)
	if err != nil {
		return err
	}
	return r.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{Object: content}),
		client.FieldOwner(v1alpha1.FieldManager), client.ForceOwnership)
}
