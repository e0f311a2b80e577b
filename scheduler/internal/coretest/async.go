package coretest

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Async notes the calls that the core does not wait for, and answers none by itself.
type Async struct {
	// Calls has a line for each read or release.
	Calls []string
	// Offloads each run one task, and then tell the core.
	Offloads []func(context.Context)
	// InSearch, if set, is called in the midst of a search, each time that a pod without claims has got a node or found none.
	InSearch func(*v1.Pod)
}

// LookUpOwner implements cycle.Async.
func (a *Async) LookUpOwner(_ context.Context, _ string, owner metav1.OwnerReference) {
	a.Calls = append(a.Calls, "look up "+owner.Name)
}

// ConfirmGroup implements cycle.Async.
func (a *Async) ConfirmGroup(_ context.Context, key gang.Key, _ *gang.Workload) {
	a.Calls = append(a.Calls, "confirm "+key.Name)
}

// ReleaseDevices implements cycle.Async.
func (a *Async) ReleaseDevices(context.Context, *upstream.Claims) {
	a.Calls = append(a.Calls, "release")
}

// Offload implements cycle.Async.
func (a *Async) Offload(_ context.Context, _ string, task func(context.Context), done func(time.Duration)) {
	a.Offloads = append(a.Offloads, func(ctx context.Context) {
		task(ctx)
		done(0)
	})
}

// RunOffloads runs the tasks that wait, and reports whether there were any.
func (a *Async) RunOffloads(ctx context.Context) bool {
	offloads := a.Offloads
	a.Offloads = nil
	for _, run := range offloads {
		run(ctx)
	}
	return len(offloads) > 0
}

// Audit implements cycle.Async.
func (a *Async) Audit(_ context.Context, _ string, ask func() upstream.Question) {
	if a.InSearch != nil {
		a.InSearch(ask().Pod)
	}
}

// OutOfTime returns a context that logs nothing and has ended. Under it, each search
// for devices seems too slow for the loop. Nothing else in the core looks at a context's end.
func OutOfTime() context.Context {
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	cancel()
	return ctx
}
