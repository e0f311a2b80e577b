package inspect

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preemption"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// InTheWay returns the running pods that have to end for a waiting pod's unit to fit.
func (in Inspector) InTheWay(ctx context.Context, uid types.UID) (pods []*v1.Pod) {
	u, now := in.unitOf(uid), in.State.Clock.Now()
	if u == nil {
		return nil
	}
	s := in.Search(ctx, u, time.Time{}, now, placement.Unhurried{})
	defer s.End()
	for _, p := range preemption.InTheWay(s, now) {
		pods = append(pods, p.Object)
	}
	return pods
}

// Fragmentation reports whether a waiting pod's unit lacks only GPUs that are free but scattered.
func (in Inspector) Fragmentation(ctx context.Context, uid types.UID) (f verdict.Fragmentation, scattered bool) {
	u, now := in.unitOf(uid), in.State.Clock.Now()
	if u == nil {
		return f, false
	}
	s := in.Search(ctx, u, time.Time{}, now, placement.Unhurried{})
	defer s.End()
	if s.Find(placement.Approach{}) != nil || s.Obstacles.Blame != placement.Nodes || s.Outsized().RuledOut() {
		return f, false
	}
	scatter, scattered := s.Scattered()
	if !scattered {
		return f, false
	}
	f.Free, f.Needed, f.Nodes = *scatter.Free.Quantity(), *scatter.Needed.Quantity(), scatter.Nodes
	plan := preemption.Defragment(s, now, false)
	if plan == nil {
		if plan = preemption.Defragment(s, now, true); plan == nil {
			return f, true
		}
	}
	for i, hindrance := range preemption.NewHindrances(s, now).Of(plan.Moves) {
		m := plan.Moves[i]
		f.Moves = append(f.Moves, verdict.Move{Pod: m.Pod.Object, From: m.Pod.Node.Name, To: m.To.Name, Hindrance: hindrance})
	}
	slices.Reverse(f.Moves) // A move that makes room for another was found after it.
	wait := preemption.ExpectedWait(s, now.Sub(u.Members[0].Object.CreationTimestamp.Time), now)
	f.WaitingIsBetter = !preemption.BeatsWaiting(s, plan.Moves, wait, now)
	return f, true
}

// Stay returns that of a waiting pod's unit, if it started now.
func (in Inspector) Stay(uid types.UID) (stay workload.Stay) {
	if u := in.unitOf(uid); u != nil {
		stay = in.State.Workloads.StayOf(in.State.Clock.Now(), u.Members...)
	}
	return stay
}
