package live

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/core"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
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
		if err := e.loop.evictor.Evict(ctx, &d); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not preempt", "for", klog.KObj(d.Pod))
			e.loop.inbox.put(func(context.Context) { e.loop.core.EvictionFailed(d, err) })
		}
	})
}

// LookUpOwner does nothing more for an owner that exists: its watch will bring it.
func (e *errands) LookUpOwner(ctx context.Context, c *class.Class) {
	client, namespace, owner := e.loop.Client, c.Pod.Namespace, class.OwnerOf(c.Pod)
	e.running.Go(func() {
		var err error
		switch owner.Kind {
		case "ReplicaSet":
			_, err = client.AppsV1().ReplicaSets(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		case "StatefulSet":
			_, err = client.AppsV1().StatefulSets(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		default:
			_, err = client.CoreV1().ReplicationControllers(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		}
		if apierrors.IsNotFound(err) {
			e.loop.inbox.put(func(context.Context) { e.loop.core.OwnerAbsent(c) })
		}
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
