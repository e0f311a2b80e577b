package handover

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/internal/revision"
	"github.com/stencil-scheduler/stencil/internal/shard"
)

const (
	checkPeriod = 20 * time.Millisecond
	// firstPatience is how long a watch gets to deliver the listed objects before they are listed again.
	firstPatience = time.Second
	maxPatience   = time.Minute
)

type listed = metav1.PartialObjectMetadata

// readAfresh keeps a node out of use until the core knows of every pod that is
// on it now. The watch of pods may be behind the watch of nodes.
func (k *Keeper) readAfresh(ctx context.Context, name string) {
	k.stopReading(name)
	ctx, k.arriving[name] = context.WithCancel(ctx)
	holdingRoom := client.MatchingFieldsSelector{Selector: fields.AndSelectors(
		fields.OneTermEqualSelector("spec.nodeName", name),
		fields.OneTermNotEqualSelector("status.phase", string(v1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(v1.PodFailed)),
	)}
	k.running.Go(func() {
		k.catchUp(ctx,
			func() ([]listed, error) { return k.list(ctx, v1.SchemeGroupVersion.WithKind("Pod"), holdingRoom) },
			func(pod listed) bool { return k.Core.KnowsBound(&v1.Pod{ObjectMeta: pod.ObjectMeta}) },
			func() {
				k.stopReading(name)
				k.Core.ReviewNodes(name)
			})
	})
}

func (k *Keeper) stopReading(name string) {
	if stop := k.arriving[name]; stop != nil {
		stop()
		delete(k.arriving, name)
	}
}

// TakeOver is to be called at the start of each term. The controller does not wait
// for a scheduler that has no leader, so the new one must first see what it has missed.
func (k *Keeper) TakeOver(ctx context.Context) {
	k.current, k.ready = false, false
	for _, node := range k.nodes {
		k.noteIfLeaving(node) // The end of the last term may have cut its answer short.
	}
	k.running.Go(func() {
		k.catchUp(ctx,
			func() ([]listed, error) { return k.nodesIfSharded(ctx) },
			func(node listed) bool {
				known := k.nodes[node.Name]
				return known != nil && revision.Reached(known.ResourceVersion, node.ResourceVersion)
			},
			func() { k.current = true })
	})
}

// Ready reports whether a new leader may begin to decide. That also takes the nodes
// that are arriving, or it would refuse pods, and preempt for them, in a shard that
// only seems too small.
func (k *Keeper) Ready() bool {
	k.ready = k.ready || k.current && len(k.arriving) == 0
	return k.ready
}

func (k *Keeper) nodesIfSharded(ctx context.Context) ([]listed, error) {
	shards, err := k.list(ctx, shard.Kind, client.Limit(1))
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil, nil
	} else if len(shards) == 0 {
		return nil, err
	}
	return k.list(ctx, v1.SchemeGroupVersion.WithKind("Node"))
}

func (k *Keeper) list(ctx context.Context, kind schema.GroupVersionKind, opts ...client.ListOption) ([]listed, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := k.request(ctx, func(ctx context.Context) error { return k.API.List(ctx, &list, opts...) })
	return list.Items, err
}

// catchUp lists objects, and calls done once the loop has seen them all. seen and
// done run on the loop, and not after ctx has ended. It lists again if that takes
// long, since a listed object may have been deleted before the loop saw it.
func (k *Keeper) catchUp(ctx context.Context, list func() ([]listed, error), seen func(listed) bool, done func()) {
	clock := k.Lease.Clock
	for patience := firstPatience; ctx.Err() == nil; patience = min(2*patience, maxPatience) {
		missing, err := list()
		if err != nil {
			if k.Lease.Sleep(ctx, retryPause) == nil {
				klog.FromContext(ctx).Error(err, "Could not read the cluster afresh; will retry")
			}
			continue
		}
		for began := clock.Now(); clock.Since(began) < patience; {
			complete, err := ask(ctx, k.OnLoop, func() bool {
				missing = slices.DeleteFunc(missing, seen)
				if len(missing) == 0 {
					done()
				}
				return len(missing) == 0
			})
			if complete || err != nil || k.Lease.Sleep(ctx, checkPeriod) != nil {
				return
			}
		}
	}
}

// ask runs question on the loop, unless ctx ends first, and waits for the answer.
func ask[T any](ctx context.Context, onLoop func(func()), question func() T) (answer T, err error) {
	answered := make(chan T, 1)
	onLoop(func() {
		if ctx.Err() == nil {
			answered <- question()
		}
	})
	select {
	case answer = <-answered:
		return answer, nil
	case <-ctx.Done():
		return answer, context.Cause(ctx)
	}
}
