// Package workloadgroup makes the PodGroup of each Job, Deployment or
// StatefulSet that asks for a gang with an annotation. It touches no pod: the
// scheduler derives the group's name from a pod's owner, and has the pod wait
// until the group exists.
package workloadgroup

import (
	"context"
	"errors"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

const (
	workers = 4
	// patience is how long to wait for what no watch is sure to tell: that the
	// CRD has been installed, or that a new group went before the cache saw it.
	patience = 5 * time.Second
)

var errNoCRD = errors.New("the CRD podgroups.stencil.sh is not installed")

// Options configure the controller.
type Options struct {
	Gangs  *gang.Source
	Events events.EventRecorder
	// SchedulerNames are the names that this Stencil answers to.
	SchedulerNames []string
}

type request struct {
	Namespace string
	gang.Workload
}

type reconciler struct {
	Options
	client client.Client
	clock  clock.PassiveClock

	// created is when a group was created that the cache does not show yet.
	created loop.Memory[request, time.Time]
	// warned is the last problem that was put in an event.
	warned loop.Memory[request, string]
}

// Add has mgr run the controller while it leads.
func Add(ctx context.Context, mgr manager.Manager, opts Options) error {
	r := &reconciler{Options: opts, client: mgr.GetClient(), clock: clock.RealClock{}}
	sources, err := r.sources(ctx, mgr.GetCache())
	if err != nil {
		return err
	}
	return loop.Add(mgr, "workload-groups", workers, r, sources...)
}

func (r *reconciler) Reset() {
	r.created.Clear()
	r.warned.Clear()
}

func (r *reconciler) Reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	workload := req.NewObject()
	err := r.client.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: req.Name}, workload)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if apierrors.IsNotFound(err) || workload.GetUID() != req.UID || workload.GetDeletionTimestamp() != nil {
		// The garbage collector takes the group.
		r.created.Forget(req)
		r.warned.Forget(req)
		return reconcile.Result{}, nil
	}
	if !r.Gangs.HasSynced() {
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	}
	have, _ := r.Gangs.GroupObject(req.Key(req.Namespace)).(*v1alpha1.PodGroup)
	if have != nil {
		r.created.Forget(req)
	} else if wait := r.created.Get(req).Add(patience).Sub(r.clock.Now()); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}

	err = r.sync(ctx, req, workload, have)
	if err == nil {
		r.warned.Forget(req)
		return reconcile.Result{}, nil
	}
	if r.warned.Get(req) != err.Error() {
		r.warned.Set(req, err.Error())
		r.Events.Eventf(workload, nil, v1.EventTypeWarning, "FailedPodGroup", "SyncPodGroup", "Cannot keep this gang's PodGroup: %.800s",
			strings.TrimPrefix(err.Error(), "terminal error: "))
	}
	if errors.Is(err, errNoCRD) {
		return reconcile.Result{RequeueAfter: patience}, nil
	}
	return reconcile.Result{}, err
}

// sync makes the group, which may be nil, what the workload asks for.
func (r *reconciler) sync(ctx context.Context, req request, workload client.Object, have *v1alpha1.PodGroup) error {
	want, err := r.desired(ctx, req, workload, have != nil)
	switch {
	case err != nil, want == nil && have == nil:
		return err
	case want == nil:
		return loop.IgnoreStale(r.delete(ctx, have))
	case have == nil:
		return r.create(ctx, req, want)
	case have.Spec.Queue != want.Spec.Queue:
		return r.replace(ctx, req, have, want)
	case have.Spec.MinMember != want.Spec.MinMember:
		to := have.DeepCopy()
		to.Spec.MinMember = want.Spec.MinMember
		target, patch, err := loop.UntypedDiff(have, to)
		if err != nil {
			return err
		}
		return loop.IgnoreStale(r.client.Patch(ctx, target, patch))
	}
	return nil
}

func (r *reconciler) create(ctx context.Context, req request, group *v1alpha1.PodGroup) error {
	if !r.Gangs.Serves(gang.Stencil) {
		return errNoCRD
	}
	err := r.client.Create(ctx, group)
	if err == nil {
		r.created.Set(req, r.clock.Now())
	}
	if apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause) {
		return nil
	}
	return client.IgnoreAlreadyExists(err)
}

func (r *reconciler) delete(ctx context.Context, group *v1alpha1.PodGroup) error {
	return r.client.Delete(ctx, group.DeepCopy(), client.Preconditions{UID: &group.UID})
}

// replace is the only way to another queue. What was added to the spec by hand
// carries over, and so does the record that the gang has started.
func (r *reconciler) replace(ctx context.Context, req request, old, group *v1alpha1.PodGroup) error {
	spec := old.Spec.DeepCopy()
	spec.Queue, spec.MinMember = group.Spec.Queue, group.Spec.MinMember
	group.Spec = *spec
	if err := r.delete(ctx, old); err != nil {
		return loop.IgnoreStale(err)
	}
	if err := r.create(ctx, req, group); err != nil || group.UID == "" || old.Status.Phase != v1alpha1.PodGroupRunning {
		return err
	}
	group.Status = *old.Status.DeepCopy()
	return loop.IgnoreStale(r.client.Status().Update(ctx, group))
}
