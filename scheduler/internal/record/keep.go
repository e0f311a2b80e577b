package record

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

const (
	// settleTime saves the writes for a reservation that is soon used, and joins those for one that shrinks pod by pod.
	settleTime = 2 * time.Second
	writeGap   = 200 * time.Millisecond
	// untilLag is by how much an object's end may be off before that alone is worth a write.
	untilLag = 5 * time.Minute
	// startLag is the same for its start.
	startLag = 10 * time.Second
	// abandonedAfter is how long past its end another instance's object is left to that instance.
	abandonedAfter = time.Hour
	// unservedPause is the time between two looks for a CRD that is not installed. They cost no request.
	unservedPause = 2 * time.Second
)

// Keep writes the store's reservations until ctx ends, and deletes this instance's
// other objects. The store must already have all that are to be kept.
func (r *Records) Keep(ctx context.Context, store *verdict.Store) {
	if r == nil {
		return
	}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](settleTime, untilLag))
	defer context.AfterFunc(ctx, queue.ShutDown)()
	changed := func(name string) { queue.AddAfter(name, settleTime) }
	store.WatchReservations(ctx, changed)
	r.watch(changed)
	defer r.watch(nil)

	for name, ended := queue.Get(); !ended; name, ended = queue.Get() {
		again, err := r.sync(ctx, name, store.Reservation(name))
		switch {
		case ctx.Err() != nil:
		case err == nil:
			queue.Forget(name)
		case apierrors.IsConflict(err), apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err): // The watch is behind.
			queue.AddRateLimited(name)
		default:
			klog.FromContext(ctx).Error(err, "Could not record a reservation; will retry", "reservation", name)
			queue.AddRateLimited(name)
		}
		if again > 0 {
			queue.AddAfter(name, again)
		}
		queue.Done(name)
	}
}

// sync brings one object in line, and says when to look again though nothing changes, if ever.
func (r *Records) sync(ctx context.Context, name string, wanted *v1alpha1.Reservation) (again time.Duration, err error) {
	stored := r.get(name)
	switch {
	case wanted == nil && stored == nil:
		return 0, nil
	case wanted == nil:
		if left := stored.Spec.Until.Add(abandonedAfter).Sub(r.Lease.Clock.Now()); left > 0 && stored.Spec.SchedulerName != r.Scheduler {
			return left, nil
		}
		return 0, r.write(ctx, func(ctx context.Context) error {
			return r.Client.Delete(ctx, stored.DeepCopy(), client.Preconditions{ResourceVersion: &stored.ResourceVersion})
		})
	case !r.apis.Serves(kind.GroupKind()):
		r.warnUnserved.Do(func() {
			klog.FromContext(ctx).Error(nil, "The CRD of reservations is not installed; they hold, but neither commands nor the next leader see them")
		})
		return unservedPause, nil
	case stored == nil:
		return 0, r.write(ctx, func(ctx context.Context) error { return r.Client.Create(ctx, wanted.DeepCopy()) })
	case closeEnough(stored.Spec, wanted.Spec):
		return 0, nil
	default:
		next := stored.DeepCopy()
		wanted.Spec.DeepCopyInto(&next.Spec)
		return 0, r.write(ctx, func(ctx context.Context) error { return r.Client.Update(ctx, next) })
	}
}

func closeEnough(stored, wanted v1alpha1.ReservationSpec) bool {
	// A short reservation must not run out on record while it is still held.
	if lag := min(untilLag, stored.Until.Sub(stored.Since.Time)/4); wanted.Until.Sub(stored.Until.Time).Abs() <= lag {
		wanted.Until = stored.Until
	}
	if stored.Start != nil && wanted.Start != nil && wanted.Start.Sub(stored.Start.Time).Abs() <= startLag {
		wanted.Start = stored.Start
	}
	return equality.Semantic.DeepEqual(stored, wanted)
}

func (r *Records) write(ctx context.Context, send func(context.Context) error) error {
	defer func() { _ = r.Lease.Sleep(ctx, writeGap) }() // It is cut short only when the term ends.
	return r.Lease.Do(ctx, func(ctx context.Context, _ time.Duration) error {
		r.Metrics.Writes.Reservation.Inc()
		return send(ctx)
	})
}
