package scheduler

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"maps"
	"math"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// playback is one run of a forecast. It plays the API server, the kubelets, and the controllers of evicted pods.
type playback struct {
	sim   *Simulation
	clock *virtualClock
	// endOf picks the time at which a pod ends in this run, or zero.
	endOf func(workload.End) time.Time
	ends  departures
	began time.Time
	// changed is when a pod last started, was evicted or ended.
	changed time.Time
	// minRuntime is the longest that protects a pod which has been placed.
	minRuntime       time.Duration
	budget           budget
	guessed, bounded bool
	watchlist
}

// departure is a pod's leaving its node.
type departure struct {
	at time.Time
	verdict.Blocker
	// placed is the pod while it is there. One that is evicted and made again keeps its UID.
	placed *state.Pod
}

// departures is a heap, with the soonest first.
type departures []departure

func (h departures) Len() int      { return len(h) }
func (h departures) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h departures) Less(i, j int) bool {
	return cmp.Or(h[i].at.Compare(h[j].at), workload.CompareAge(&h[i].placed.Pod, &h[j].placed.Pod)) < 0
}
func (h *departures) Push(d any) { *h = append(*h, d.(departure)) }
func (h *departures) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// play goes on until the pods have started, nothing more can change, or the work is used up.
func (p *playback) play(ctx context.Context, pods []*v1.Pod) error {
	p.began, p.changed = p.clock.now, p.clock.now
	p.sim.cycle.CatchUp(ctx, p.clock.now)
	p.watch(pods)
	for pod := range p.sim.state.Pods() {
		if pod.Placed != nil {
			p.expect(pod, "")
		}
	}
	// What is due at once is no forecast yet, and takes from no budget.
	_, err := p.decide(ctx, math.MaxInt)
	p.review()
	p.checkRivals()
	for err == nil && p.waiting > 0 && p.budget.left() > 0 && p.advance() {
		if err := p.endPods(); err != nil {
			return err
		}
		var steps int
		steps, err = p.decide(ctx, p.budget.left())
		for range p.sim.state.Reservations.Starving() { // Each may have looked for better nodes.
			steps += p.searchCost()
		}
		p.budget.spend(steps)
	}
	return err
}

// searchCost is what a search of all nodes for pods in the way counts for.
func (p *playback) searchCost() int { return len(p.sim.state.Cluster.Slots()) / nodesPerStep }

// expect notes when a placed pod is going to leave. by, if set, overrides what the core says of why.
func (p *playback) expect(pod *state.Pod, by verdict.Ending) {
	end := p.sim.state.EndOf(pod)
	p.bounded = p.bounded || !end.Latest.IsZero()
	if queue := p.sim.state.Quota.Queue(pod.Queue()); queue != nil {
		p.minRuntime = max(p.minRuntime, queue.MinRuntime)
	}
	if at := p.endOf(end); !at.IsZero() {
		b := p.blockerOf(pod.Object, end)
		b.By = cmp.Or(by, b.By)
		heap.Push(&p.ends, departure{at, b, pod})
	}
}

// advance moves the clock to the next end or timer, or past several if the budget is tight. It reports false if none is left that could matter.
func (p *playback) advance() bool {
	now, timer := p.clock.now, p.sim.Deadline()
	var end time.Time
	if len(p.ends) > 0 {
		end = p.ends[0].at
	} else if horizon := p.changed.Add(p.longestTimer()); timer.IsZero() || timer.After(horizon) || !now.Before(horizon) {
		return false
	}
	soonest := now.Add(p.budget.stride(now.Sub(p.began)))
	if p.changed.Before(now) { // A timer that did nothing must not put off an end.
		soonest = instant.Earliest(soonest, end)
	}
	p.clock.now = instant.Latest(instant.Earliest(end, timer), soonest)
	return true
}

// longestTimer returns for how long the passing of time can by itself start a pod.
func (p *playback) longestTimer() time.Duration {
	s := p.sim.state
	if p.minRuntime == 0 && s.Reservations.Empty() && !s.AnyDefragments() {
		return 0
	}
	return p.minRuntime + s.Config.StarvationWait.Duration + s.Config.ReservationTimeout.Duration
}

// decide carries out the core's decisions until it has none left at this time, or has taken a limit of steps.
func (p *playback) decide(ctx context.Context, limit int) (steps int, err error) {
	for worked := true; worked && steps < limit && err == nil; steps++ {
		var d Decision
		switch d, worked = p.sim.Step(); {
		case d.Node != "":
			err = p.bind(d)
		case d.Pod != nil:
			p.noteWait(d)
			for _, victim := range d.Victims {
				err = errors.Join(err, p.evict(victim.UID, d.MaxGrace))
			}
		}
		err = cmp.Or(err, ctx.Err())
	}
	p.nameWhatLeft()
	p.checkRoom()
	return steps, err
}

func (p *playback) bind(d Decision) error {
	p.noteBind(d)
	pod := *d.Pod
	pod.Annotations, pod.Spec.NodeName = labels.Merge(pod.Annotations, d.Annotations), d.Node
	pod.Status.Phase, pod.Status.StartTime, pod.Status.NominatedNodeName = v1.PodRunning, p.stamp(), ""
	err := p.sim.Apply(&pod)
	p.changed = p.clock.now
	p.expect(p.sim.state.Pod(pod.UID), "")
	return err
}

// evict has a pod take all of its grace period.
func (p *playback) evict(uid types.UID, maxGrace time.Duration) error {
	victim := p.sim.state.Pod(uid)
	if victim == nil || victim.Placed == nil {
		return nil
	}
	pod, grace := *victim.Object, workload.GraceOf(victim.Object)
	gone := p.clock.now.Add(min(grace, cmp.Or(maxGrace, grace)))
	var by verdict.Ending
	if pod.DeletionTimestamp == nil {
		by = verdict.EndsByEviction
	} else {
		gone = instant.Earliest(gone, pod.DeletionTimestamp.Time)
	}
	pod.DeletionTimestamp = &metav1.Time{Time: gone}
	err := p.sim.Apply(&pod)
	p.changed = p.clock.now
	p.expect(victim, by)
	return err
}

func (p *playback) endPods() (err error) {
	for err == nil && len(p.ends) > 0 && !p.ends[0].at.After(p.clock.now) {
		d := heap.Pop(&p.ends).(departure)
		if d.placed.Placed == nil { // It was evicted before this end.
			continue
		}
		p.changed, p.guessed = p.clock.now, p.guessed || !d.Expected.Equal(d.Latest)
		p.noteDeparture(d)
		err = p.remove(d)
	}
	return err
}

func (p *playback) remove(d departure) error {
	pod := *d.placed.Object
	if pod.DeletionTimestamp == nil {
		// A gang holds room for a member that vanishes, and not for one that succeeds. A run of no length teaches nothing of the next.
		pod.Status = v1.PodStatus{Phase: v1.PodSucceeded, StartTime: p.stamp(), ResourceClaimStatuses: pod.Status.ResourceClaimStatuses}
		return errors.Join(p.sim.Apply(&pod), p.sim.releaseDevices(&pod))
	}
	if err := p.sim.Delete(&pod); err != nil || d.By != verdict.EndsByEviction || !p.sim.state.Workloads.Replaced(&pod, 0) {
		return err
	}
	return p.sim.Apply(Replacement(&pod, p.clock.now))
}

func (p *playback) stamp() *metav1.Time { return &metav1.Time{Time: p.clock.now} }

// Replacement returns a placed pod as its controller would make it again. It keeps the UID, which its claims name.
func Replacement(pod *v1.Pod, created time.Time) *v1.Pod {
	again := *pod
	again.CreationTimestamp, again.DeletionTimestamp, again.Spec.NodeName = metav1.NewTime(created), nil, ""
	again.Status = v1.PodStatus{Phase: v1.PodPending, ResourceClaimStatuses: pod.Status.ResourceClaimStatuses}
	again.Annotations = maps.Clone(pod.Annotations)
	for _, key := range []string{
		hami.AllocatedAnnotation, hami.ToAllocateAnnotation, hami.NodeAnnotation, v1alpha1.BackfillUntilAnnotation, v1alpha1.BackfillForAnnotation,
	} {
		delete(again.Annotations, key)
	}
	return &again
}
