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
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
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
	made      loop.Memory[string, rendering]

	// sharesGPUs is true of the cluster, unless recount is set.
	sharesGPUs bool
	recount    atomic.Bool
}

// rendering is a policy, or nil for none, and what it was made from. Making one takes
// long with many queues, whose statuses change far more often than anything that it reads.
type rendering struct {
	bindingVersion string
	facts          policies.Facts
	policy         *registrationv1.ValidatingAdmissionPolicy
	// next is the earliest time for another, or for another write.
	next time.Time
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
	shares := func(node client.Object) bool { return node != nil && hami.SharesCards(node) }
	if shares(before) != shares(after) {
		r.recount.Store(true)
		enqueueAll(enqueue)
	}
}

func (r *reconciler) watchQueues(ctx context.Context, enqueue func(string)) {
	r.gangs.Watch(ctx, func(obj client.Object) {
		if _, ok := queuetree.QueueOf(obj); ok {
			enqueueAll(enqueue)
		}
	})
}

func (r *reconciler) Reset() {
	r.recount.Store(true)
	r.made.Clear()
}

func (r *reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	made := r.made.Get(name)
	if wait := made.next.Sub(r.clock.Now()); wait > 0 || !r.gangs.HasSynced() {
		return reconcile.Result{RequeueAfter: max(wait, interval/10)}, nil
	}
	binding, have := &registrationv1.ValidatingAdmissionPolicyBinding{}, &registrationv1.ValidatingAdmissionPolicy{}
	for _, obj := range []client.Object{binding, have} {
		if err := r.installed.Get(ctx, client.ObjectKey{Name: name}, obj); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	facts, err := r.facts(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	if binding.ResourceVersion != made.bindingVersion || facts.SharesGPUs != made.facts.SharesGPUs || !maps.Equal(facts.Queues, made.facts.Queues) {
		made = rendering{binding.ResourceVersion, facts, desired(ctx, binding, facts), r.clock.Now().Add(interval)}
		r.made.Set(name, made)
	}
	if made.policy == nil && have.Name == "" || made.policy != nil && sameAs(made.policy, have) {
		return reconcile.Result{}, nil
	}
	made.next = r.clock.Now().Add(interval)
	r.made.Set(name, made)
	return reconcile.Result{}, loop.IgnoreStale(r.write(ctx, made.policy.DeepCopy(), have))
}

// desired is also nil for a policy that cannot be made, since one that stayed would go stale.
func desired(ctx context.Context, binding *registrationv1.ValidatingAdmissionPolicyBinding, facts policies.Facts) *registrationv1.ValidatingAdmissionPolicy {
	if binding.Name == "" {
		return nil
	}
	policy, err := policies.LivePolicy(binding, facts)
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot make the policy of a live rule")
	}
	if policy != nil { // With this it goes with the rules, also once no Stencil runs.
		policy.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: policy.APIVersion, Kind: "ValidatingAdmissionPolicyBinding", Name: binding.Name, UID: binding.UID,
		}}
	}
	return policy
}

// facts asks the cache for the nodes, since at a term's start their events may not have come yet.
func (r *reconciler) facts(ctx context.Context) (policies.Facts, error) {
	if r.recount.Swap(false) {
		var nodes v1.NodeList
		if err := r.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
			r.recount.Store(true)
			return policies.Facts{}, err
		}
		r.sharesGPUs = slices.ContainsFunc(nodes.Items, func(node v1.Node) bool { return hami.SharesCards(&node) })
	}
	return policies.Facts{SharesGPUs: r.sharesGPUs, Queues: r.gangs.Queues()}, nil
}

func sameAs(want, have *registrationv1.ValidatingAdmissionPolicy) bool {
	return equality.Semantic.DeepEqual(want.Spec, have.Spec) && equality.Semantic.DeepEqual(want.OwnerReferences, have.OwnerReferences)
}

// write creates by applying, the one way to which RBAC can tie a name. A later
// write replaces, since applying would keep what someone else has added.
func (r *reconciler) write(ctx context.Context, want, have *registrationv1.ValidatingAdmissionPolicy) error {
	if want == nil {
		return r.client.Delete(ctx, have)
	}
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
