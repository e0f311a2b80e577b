package live

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/core"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

const (
	// ownerPatience is the time between two reads of an owner that the cache lacks.
	ownerPatience = 5 * time.Second
	readTimeout   = 30 * time.Second
)

// errands are the occasional jobs that the loop starts and does not wait for.
type errands struct {
	loop     *Loop
	running  sync.WaitGroup
	auditing atomic.Bool
}

var _ core.Errands = (*errands)(nil)

func (e *errands) evict(ctx context.Context, d core.Decision) {
	e.running.Go(func() {
		defer e.loop.inbox.wake() // Statuses may have yielded to it.
		if err := e.loop.evictor.Evict(ctx, &d); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not preempt", "for", klog.KObj(d.Pod))
			e.loop.inbox.put(func(context.Context) { e.loop.core.EvictionFailed(d, err) })
		}
	})
}

// LookUpOwner answers at once only if the owner is absent. Otherwise its watch should bring it first.
func (e *errands) LookUpOwner(ctx context.Context, namespace string, ref metav1.OwnerReference) {
	l := e.loop
	e.running.Go(func() {
		owner, err := e.readOwner(ctx, namespace, ref)
		absent := apierrors.IsNotFound(err) || err == nil && owner.GetUID() != ref.UID
		if absent || l.Lease.Sleep(ctx, ownerPatience) == nil {
			l.inbox.put(func(context.Context) { l.core.OwnerLookedUp(ref.UID, absent) })
		}
	})
}

func (e *errands) readOwner(ctx context.Context, namespace string, ref metav1.OwnerReference) (metav1.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	switch client := e.loop.Client; ref.Kind {
	case "ReplicaSet":
		return client.AppsV1().ReplicaSets(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	case "StatefulSet":
		return client.AppsV1().StatefulSets(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	case "Job":
		return client.BatchV1().Jobs(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	default:
		return client.CoreV1().ReplicationControllers(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	}
}

func (e *errands) ConfirmGroup(ctx context.Context, key gang.Key, workload *gang.Workload) {
	l := e.loop
	e.running.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		minimum, err := l.Gangs.LiveMinimum(ctx, key, workload)
		if err != nil {
			klog.FromContext(ctx).V(1).Info("Could not confirm a gang's minimum", "group", key.String(), "err", err)
		}
		l.inbox.put(func(context.Context) { l.core.GroupConfirmed(key, minimum, err) })
	})
}

func (e *errands) ReleaseDevices(ctx context.Context, claims *upstream.Claims) {
	e.running.Go(func() {
		if err := claims.Release(ctx); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not release the devices of a pod that fits nowhere")
		}
	})
}

// Audit checks one decision at a time, and lets the others pass meanwhile.
func (e *errands) Audit(ctx context.Context, node string, ask func() upstream.Question) {
	l := e.loop
	if n := l.Config.SelfCheckOneIn; n == 0 || l.Random.Int32N(n) != 0 || !e.auditing.CompareAndSwap(false, true) {
		return
	}
	question := ask()
	e.running.Go(func() {
		defer e.auditing.Store(false)
		log := klog.FromContext(ctx).WithValues("pod", klog.KObj(question.Pod))
		switch best, err := l.core.Plugins.FullPass(ctx, question); {
		case ctx.Err() != nil:
		case err != nil:
			l.Metrics.SelfChecks.Error.Inc()
			log.Error(err, "Could not check a decision")
		case slices.Contains(best, node) || node == "" && len(best) == 0:
			l.Metrics.SelfChecks.Match.Inc()
		default:
			l.Metrics.SelfChecks.Mismatch.Inc()
			log.Error(nil, "A full pass disagrees with a decision", "node", node, "fullPass", best[:min(len(best), 5)])
		}
	})
}
