package live

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/scheduler/internal/arbiter"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fault"
)

// Another scheduler may have seen a pod come or go a moment before we do. So a Binding
// is judged again every reviewPause: an unknown pod for longer than a refused one.
const (
	reviewPause  = 20 * time.Millisecond
	refusedTries = 5
	unknownTries = 20
)

// Review answers for another scheduler's Binding, and allows it when ctx ends. It reports false on a standby.
func (l *Loop) Review(ctx context.Context, binding *v1.Binding, dryRun bool) (refusal string, leading bool) {
	if !l.leading.Load() {
		return "", false
	}
	for try := 1; ; try++ {
		req := arbiter.Request{Pod: l.uidOf(binding), Node: binding.Target.Name, DryRun: dryRun, Tentative: try < refusedTries}
		verdicts := make(chan arbiter.Verdict, 1)
		l.inbox.put(func(loopCtx context.Context) {
			// An answer that comes too late for the API server refuses nothing, and must not count as a review.
			if ctx.Err() == nil {
				verdicts <- l.review(loopCtx, req)
			}
		})
		select {
		case v := <-verdicts:
			unsure := v.Unknown && try < unknownTries || v.Refusal != "" && req.Tentative
			if !unsure || dryRun {
				return v.Refusal, true
			}
		case <-ctx.Done():
		}
		if l.Lease.Sleep(ctx, reviewPause) != nil {
			return "", true
		}
	}
}

// uidOf is for a Binding that names its pod only.
func (l *Loop) uidOf(binding *v1.Binding) types.UID {
	if binding.UID == "" {
		if pod, err := l.pods.Pods(binding.Namespace).Get(binding.Name); err == nil {
			return pod.UID
		}
	}
	return binding.UID
}

func (l *Loop) review(ctx context.Context, req arbiter.Request) (v arbiter.Verdict) {
	if l.term == nil {
		return v
	}
	if fault.Catch(ctx, func() { v = l.cycle.Review(ctx, req) }) != nil {
		return arbiter.Verdict{}
	}
	l.cycle.State.SetGivesWay(false)
	for _, uid := range v.Overdue {
		l.term.binds.GiveWay(uid)
	}
	return v
}

// InDoubt reports whether this process leads, and does not know that reviews reach it.
func (l *Loop) InDoubt() bool { return l.leading.Load() && !l.arbitrating.Load() }

// Withdrawn takes the news that no more reviews will come.
func (l *Loop) Withdrawn() {
	l.inbox.put(func(context.Context) { l.cycle.State.SetGivesWay(true) })
}

// noteArbitration shows other goroutines, and the log, whether the core gives way.
func (l *Loop) noteArbitration(ctx context.Context) {
	arbitrating := !l.cycle.State.GivesWay
	switch {
	case l.arbitrating.Swap(arbitrating) == arbitrating:
	case arbitrating:
		klog.FromContext(ctx).Info("Reviewing other schedulers' Bindings")
	default:
		klog.FromContext(ctx).Info("Other schedulers' Bindings are no longer reviewed; giving way to their pods")
	}
}
