package bind

import (
	"context"
	"errors"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodelock"
)

// versionTries bounds the Bindings of a pod whose resource version keeps changing,
// since the other pods for its node wait behind it.
const versionTries = 3

// postInTurn binds a pod with shared GPUs under its node's lock. It takes a
// worker only to write, so a node that is stuck holds up no other. ctx ends the
// waiting, but not an attempt that has begun: that would leave a lock behind.
func (p *Pool) postInTurn(ctx context.Context, j job, ticket *nodelock.Ticket) error {
	defer ticket.Leave()
	needed, err := false, nodelock.ErrNotTaken
	for errors.Is(err, nodelock.ErrNotTaken) {
		err = ticket.Wait(ctx)
		if err != nil {
			break
		}
		p.onWorker(func(writing context.Context) {
			err = context.Cause(ctx) // The wait for a worker may have been long.
			if err == nil {
				needed, err = p.lockAndPost(writing, j, ticket)
			}
		})
	}
	if !needed && ticket.MayHold() {
		p.onWorker(func(writing context.Context) {
			if err := ticket.Release(writing); err != nil {
				klog.FromContext(ctx).Info("Left a GPU lock to the lock controller", "pod", klog.KObj(j.Pod), "err", err)
			}
		})
	}
	return err
}

// lockAndPost takes the lock and sends the Binding. needed says that the lock must
// stay on the node, because the pod is bound there or may yet be.
func (p *Pool) lockAndPost(ctx context.Context, j job, ticket *nodelock.Ticket) (needed bool, err error) {
	pod := j.Pod
	if cached, err := p.Pods.Pods(pod.Namespace).Get(pod.Name); err == nil && cached.UID == pod.UID {
		pod = cached // It may have changed while it stood in line.
	}
	for try := 1; ; try++ {
		if err := ticket.Take(ctx, pod); err != nil {
			return false, err
		}
		// With this precondition, the lock controller can change the pod to make sure
		// that the Binding never lands, and only then clear the lock.
		binding := bindingOf(j.Bind)
		binding.ResourceVersion = pod.ResourceVersion
		hami.Annotate(binding, j.Cards, p.Lease.Clock.Now())
		maps.Copy(binding.Annotations, j.Annotations())
		err := p.post(ctx, j, binding)
		if err == nil || inDoubt(err) {
			return true, err
		}
		if !apierrors.IsConflict(err) {
			return false, err
		}
		live, readErr := p.read(ctx, binding)
		switch {
		case readErr != nil:
			return true, err
		case live != nil && live.Spec.NodeName == j.Node:
			return true, nil
		case !bindable(live) || try == versionTries:
			return false, err
		}
		pod = live
	}
}
