package live

import (
	"context"
	"runtime"
	"slices"
	"time"
)

// offloads are the searches that are too slow for the loop. Only the loop uses it.
//
// They get half of the cores at most, and a namespace runs one at a time, so one
// tenant's hard claims hold up neither the loop nor other tenants' claims for long.
type offloads struct {
	waiting []offload
	// running has the namespaces whose search runs.
	running []string
}

type offload struct {
	namespace string
	run       func()
	done      func(took time.Duration)
}

func (a *asyncCalls) Offload(ctx context.Context, namespace string, task func(context.Context), done func(time.Duration)) {
	a.offloads.waiting = append(a.offloads.waiting, offload{namespace, func() { task(ctx) }, done})
	a.startOffloads()
}

func (a *asyncCalls) startOffloads() {
	clock := a.loop.Lease.Clock
	for {
		o, ok := a.offloads.start(max(1, runtime.GOMAXPROCS(0)/2))
		if !ok {
			return
		}
		a.running.Go(func() {
			began := clock.Now()
			o.run()
			took := clock.Since(began)
			a.loop.inbox.put(func(context.Context) {
				a.offloads.finish(o.namespace)
				o.done(took)
				a.startOffloads()
			})
		})
	}
}

func (o *offloads) start(limit int) (offload, bool) {
	i := slices.IndexFunc(o.waiting, func(w offload) bool { return !slices.Contains(o.running, w.namespace) })
	if i < 0 || len(o.running) >= limit {
		return offload{}, false
	}
	next := o.waiting[i]
	o.waiting, o.running = slices.Delete(o.waiting, i, i+1), append(o.running, next.namespace)
	return next, true
}

// finish sends the namespace's other searches to the back.
func (o *offloads) finish(namespace string) {
	o.running = slices.DeleteFunc(o.running, func(running string) bool { return running == namespace })
	var others, own []offload
	for _, w := range o.waiting {
		if w.namespace == namespace {
			own = append(own, w)
		} else {
			others = append(others, w)
		}
	}
	o.waiting = slices.Concat(others, own)
}
