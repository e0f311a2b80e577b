// Package groupstatus writes the scheduler's verdict on a gang into the status
// of its PodGroup: Stencil's, Kubernetes' own and, if asked, Volcano's.
//
// Only a start is written at once. Any other change has to last a while first,
// so the states that a gang passes through on its way cost no write.
package groupstatus

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/controllers/internal/loop"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

const (
	// shortHold is how long a new phase, or one of the first reasons to wait,
	// has to last before it is written.
	shortHold = 2 * time.Second
	// longHold applies to the reasons after the first promptReasons. With the
	// start and the end, those make four writes.
	longHold      = 30 * time.Second
	promptReasons = 2

	workers = 4
)

// allUnadmitted is the request to judge those groups again. The work queue folds a burst of them into one.
var allUnadmitted = gang.Key{}

// Options configure the controller.
type Options struct {
	Gangs    *gang.Source
	Statuses *verdict.Store
	// APIs are those whose groups' status to keep.
	APIs []gang.API
}

// objects is what the reconciler needs of a gang.Source.
type objects interface {
	GroupObject(gang.Key) client.Object
	Queues() queuetree.Queues
}

type reconciler struct {
	client   client.Client
	objects  objects
	statuses *verdict.Store
	clock    clock.PassiveClock

	histories loop.Memory[gang.Key, history]
	// unadmitted has the time of creation of each of Volcano's groups that waits to be admitted.
	unadmitted loop.Memory[gang.Key, time.Time]
	admitted   admissions
	// enqueue is that of the term.
	enqueue func(gang.Key)
}

// history is what this process has seen of one group.
type history struct {
	uid types.UID
	// last is the latest verdict. It tells a group whose members are gone from another scheduler's.
	last verdict.Gang
	// staleSince is since when the status has been out of date.
	staleSince time.Time
	// reasons counts the writes since the gang last started or ended.
	reasons int
	// patched is the version last written to. The cache shows it for a moment yet.
	patched string
}

// Add has mgr run the controller while it leads.
func Add(ctx context.Context, mgr manager.Manager, opts Options) error {
	r := &reconciler{client: mgr.GetClient(), objects: opts.Gangs, statuses: opts.Statuses, clock: clock.RealClock{}}
	relabelled, err := loop.Kind(ctx, mgr.GetCache(), &v1.Namespace{}, func(_ context.Context, before, after client.Object, enqueue func(gang.Key)) {
		if after != nil && (before == nil || !maps.Equal(before.GetLabels(), after.GetLabels())) {
			enqueue(allUnadmitted)
		}
	})
	if err != nil {
		return err
	}
	changed := loop.Func(func(ctx context.Context, enqueue func(gang.Key)) { r.subscribe(ctx, opts, enqueue) })
	return loop.Add(mgr, "podgroup-status", workers, r, relabelled, changed)
}

func (r *reconciler) subscribe(ctx context.Context, opts Options, enqueue func(gang.Key)) {
	r.enqueue = enqueue
	groupChanged := func(key gang.Key) {
		if slices.Contains(opts.APIs, key.API) {
			enqueue(key)
		}
	}
	opts.Statuses.WatchGangs(ctx, groupChanged)
	opts.Statuses.WatchQueues(ctx, func(string) { enqueue(allUnadmitted) })
	opts.Gangs.Watch(ctx, func(obj client.Object) {
		group, ok := gang.GroupOf(obj)
		if !ok {
			enqueue(allUnadmitted)
			return
		}
		// A new leader has to know of all that are admitted before it admits any.
		if pg, ok := obj.(*volcano.PodGroup); ok && pg.Status.Phase == volcano.PodGroupInqueue && slices.Contains(opts.APIs, gang.Volcano) && r.awaitsStart(pg, group.Key) {
			r.admitted.note(group)
		}
		groupChanged(group.Key)
	})
}

// retryAdmission takes the oldest first.
func (r *reconciler) retryAdmission() {
	created := map[gang.Key]time.Time{}
	r.unadmitted.Each(func(key gang.Key, at time.Time) { created[key] = at })
	for _, key := range slices.SortedFunc(maps.Keys(created), func(a, b gang.Key) int { return created[a].Compare(created[b]) }) {
		r.enqueue(key)
	}
}

func (r *reconciler) Reset() {
	r.histories.Clear()
	r.unadmitted.Clear()
	r.admitted.clear()
}

func (r *reconciler) Reconcile(ctx context.Context, key gang.Key) (reconcile.Result, error) {
	if key == allUnadmitted {
		r.retryAdmission()
		return reconcile.Result{}, nil
	}
	obj := r.objects.GroupObject(key)
	result, err := r.reconcile(ctx, key, obj)
	if r.awaitsStart(obj, key) {
		return result, err
	}
	switch wait, ended := r.admitted.retire(key, r.clock.Now()); {
	case ended:
		r.enqueue(allUnadmitted)
	case wait > 0 && err == nil:
		result.RequeueAfter = min(wait, cmp.Or(result.RequeueAfter, wait))
	}
	return result, err
}

func (r *reconciler) reconcile(ctx context.Context, key gang.Key, obj client.Object) (reconcile.Result, error) {
	if obj == nil {
		r.histories.Forget(key)
		r.unadmitted.Forget(key)
		return reconcile.Result{}, nil
	}
	h := r.histories.Get(key)
	if h.uid != obj.GetUID() {
		h = history{uid: obj.GetUID()}
	}
	defer func() { r.histories.Set(key, h) }()
	if h.patched == obj.GetResourceVersion() {
		return reconcile.Result{}, nil
	}

	seen := r.observe(key, &h)
	u, err := r.plan(ctx, obj, seen)
	if u == nil {
		h.staleSince = time.Time{}
		return reconcile.Result{}, err
	}
	if h.staleSince.IsZero() {
		h.staleSince = seen.now
	}
	if wait := h.staleSince.Add(h.hold(u.change)).Sub(seen.now); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if err := r.write(ctx, key.API, obj, u.to); err != nil {
		return reconcile.Result{}, loop.IgnoreStale(err)
	}
	h.wrote(u.change, obj.GetResourceVersion())
	return reconcile.Result{}, nil
}

func (r *reconciler) observe(key gang.Key, h *history) observation {
	current, ok := r.statuses.Gang(key)
	if ok {
		h.last = current
	}
	// Operators delete finished pods, sometimes before the outcome is written.
	if ok || ended(h.last.Phase) {
		return observation{Gang: h.last, judged: true, now: r.clock.Now()}
	}
	return observation{emptied: h.last.Phase != "", now: r.clock.Now()}
}

func (r *reconciler) write(ctx context.Context, api gang.API, from, to client.Object) error {
	target, patch, err := loop.UntypedDiff(from, to)
	if err != nil {
		return err
	}
	if api == gang.Volcano { // Its status is no subresource.
		return r.client.Patch(ctx, target, patch)
	}
	return r.client.Status().Patch(ctx, target, patch)
}

func (h *history) hold(c change) time.Duration {
	switch {
	case c == started || c == admitted:
		return 0
	case c == newReason && h.reasons >= promptReasons:
		return longHold
	}
	return shortHold
}

func (h *history) wrote(c change, version string) {
	h.patched, h.staleSince = version, time.Time{}
	if c == newReason || c == admitted {
		h.reasons++
	} else {
		h.reasons = 0
	}
}
