package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// trial is one scheduler's turn at all the pods that wait for it. Nobody is evicted in it.
type trial struct {
	model.Scheduler

	// sim is nil until the trial has run, and untouched has made no decision.
	sim, untouched *scheduler.Simulation
	objects        []client.Object
	queues         queuetree.Queues
	outcomes       map[types.UID]outcome
	// placements counts the pods that got a node.
	placements int
	// stalled has the nodes whose GPU lock does not pass on.
	stalled map[string]bool
	// holdings are those at the end of the trial, worked out when first needed.
	holdings func() verdict.Holdings
}

// outcome is the last decision on a pod.
type outcome struct {
	scheduler.Decision
	// turn counts the placements before it.
	turn int
}

func (t *trial) run(ctx context.Context, objects []client.Object) (err error) {
	if t.sim != nil {
		return nil
	}
	if t.sim, err = t.Load(ctx, objects); err != nil {
		return err
	}
	t.objects, t.queues, t.outcomes = objects, t.Queues(objects), map[types.UID]outcome{}
	t.holdings = sync.OnceValue(t.sim.Holdings)
	t.stalled = t.AvoidStalledLocks(t.sim, objects)
	for d, more := t.sim.Next(); more && ctx.Err() == nil; d, more = t.sim.Next() {
		if t.outcomes[d.Pod.UID] = (outcome{d, t.placements}); d.Node != "" {
			t.placements++
		}
	}
	return ctx.Err()
}

// scores are those of the cluster as it is, without the placements of the trial.
func (t *trial) scores(ctx context.Context, objects []client.Object, pod *v1.Pod) (_ []verdict.Score, err error) {
	if t.untouched == nil {
		if t.untouched, err = t.Load(ctx, objects); err != nil {
			return nil, err
		}
	}
	return t.untouched.Scores(pod)
}

var advice = map[string]string{
	v1alpha1.ReasonPodGroupNotFound:      "Create the PodGroup. For an annotated workload Stencil does, or says why not in an event on the workload.",
	v1alpha1.ReasonPodGroupInvalid:       "Correct the field or annotation that is named.",
	v1alpha1.ReasonGangIncomplete:        "Create the missing members, or lower the gang's minimum.",
	v1alpha1.ReasonQueueNotFound:         "Create the Queue, or name another.",
	v1alpha1.ReasonResourceQuotaExceeded: "Wait for the namespace's pods to end, lower the group's minResources, or raise the ResourceQuota.",
	v1alpha1.ReasonGPUQuotaExceeded:      "Wait for the namespace's pods to end, ask for less, or raise its ResourceQuota.",
	v1alpha1.ReasonQueueFull:             "Wait for pods that count toward that limit to end, ask for less, or have it raised.",
	v1alpha1.ReasonReserved:              "Wait for the reservation to be used or to end, or add nodes. \"stencil get reservations\" lists them.",
}

// causes returns those that come before any node: the gang, the queue, the pod's place in it.
func (t *trial) causes(pod *v1.Pod) (causes []cause) {
	d, resolved := t.outcomes[pod.UID], t.sim.Resolve(pod)
	if d.Reason != "" && d.Reason != v1.PodReasonUnschedulable {
		causes = t.incomplete(d, resolved.Gang)
		if d.Reason != v1alpha1.ReasonGangIncomplete {
			causes = append(causes, cause{d.Reason, d.Message, cmp.Or(advice[d.Reason], t.queueAdvice(d, resolved.Queue))})
		}
	}
	if _, note, noted := strings.Cut(d.Message, verdict.NoEviction); noted {
		causes = append(causes, cause{Reason: reasonNoEviction, Message: note})
	}
	if position := t.position(pod, resolved); position != "" {
		causes = append(causes, cause{Reason: reasonPosition, Message: position})
	}
	if d.Nominated != "" && d.Reason != v1alpha1.ReasonClaimsPending {
		causes = append(causes, t.preemption(d, resolved.Gang))
	}
	return causes
}

// incomplete says that a gang lacks members, and why if it can. It does so also for a gang that its queue bars, which the scheduler tells first.
func (t *trial) incomplete(d outcome, key gang.Key) []cause {
	members, minimum := t.size(key)
	c := cause{v1alpha1.ReasonGangIncomplete, d.Message, advice[v1alpha1.ReasonGangIncomplete]}
	if d.Reason != v1alpha1.ReasonGangIncomplete {
		// An attempt that has come as far as the nodes has counted successes whose pods are gone.
		if members >= minimum || slices.Contains([]string{v1.PodReasonUnschedulable, v1alpha1.ReasonReserved, v1alpha1.ReasonQueueFull}, d.Reason) {
			return nil
		}
		c.Message = fmt.Sprintf("the gang has %d of the %d pods that it needs", members, minimum)
	}
	if quota, ok := t.quotaCause(d.Pod, key, members, minimum); ok {
		c.Advice = ""
		return []cause{c, quota}
	}
	return []cause{c}
}

// size leaves out of the minimum the pods that come only once the gang has started.
func (t *trial) size(key gang.Key) (members, minimum int) {
	for _, obj := range t.objects {
		if obj.GetNamespace() != key.Namespace {
			continue
		}
		if group, ok := gang.GroupOf(obj); ok && group.Key == key {
			minimum = group.MinMember - group.Deferred()
		}
		if pod, ok := obj.(*v1.Pod); ok && pod.DeletionTimestamp == nil && pod.Status.Phase != v1.PodFailed {
			if resolved := t.sim.Resolve(pod); resolved.Gang == key && !resolved.OfEarlierRun {
				members++
			}
		}
	}
	return members, minimum
}

// position is empty for a pod that nobody is ahead of.
func (t *trial) position(pod *v1.Pod, resolved verdict.Resolution) string {
	d := t.outcomes[pod.UID]
	switch {
	case d.Node != "" && d.turn > 0:
		return fmt.Sprintf("the scheduler has %s to place before it", term.Count(d.turn, "pod"))
	case d.Reason != v1.PodReasonUnschedulable && d.Reason != v1alpha1.ReasonQueueFull:
		return ""
	}
	ahead, placed := 0, 0
	for _, other := range t.outcomes {
		f := t.sim.Resolve(other.Pod)
		older := other.Pod.CreationTimestamp.Before(&pod.CreationTimestamp)
		switch {
		case other.Node != "" && other.turn < d.turn:
			placed++
		case other.Node != "", f.Queue != resolved.Queue, f.Gang == resolved.Gang && f.Gang != gang.Key{}:
		case f.Priority > resolved.Priority || f.Priority == resolved.Priority && older:
			ahead++
		}
	}
	var parts []string
	if placed > 0 {
		parts = append(parts, fmt.Sprintf("the scheduler has %s to place before it, whose room counts as taken here", term.Count(placed, "pod")))
	}
	if ahead > 0 {
		parts = append(parts, fmt.Sprintf("in queue %s it is behind %s, by priority and age", resolved.Queue, term.Count(ahead, "other waiting pod")))
	}
	return strings.Join(parts, "; ")
}

func (t *trial) preemption(d outcome, own gang.Key) cause {
	victims, moves := d.Victims, slices.Contains(d.Rules, verdict.ByDefragment)
	if own != (gang.Key{}) {
		victims = nil
		for _, other := range t.outcomes {
			if len(other.Victims) > 0 && t.sim.Resolve(other.Pod).Gang == own {
				victims, moves = append(victims, other.Victims...), moves || slices.Contains(other.Rules, verdict.ByDefragment)
			}
		}
	}
	if len(victims) == 0 {
		victims = slices.DeleteFunc(snapshot.All[*v1.Pod](t.objects), func(p *v1.Pod) bool { return p.Spec.NodeName != d.Nominated || p.DeletionTimestamp == nil })
	}
	message := "room is kept for it on " + d.Nominated
	if d.Pod.Status.NominatedNodeName == "" {
		message = "room can be made for it on " + d.Nominated
	}
	var names []string
	for _, victim := range victims {
		names = append(names, victim.Namespace+"/"+victim.Name)
	}
	gone := "are gone"
	if moves {
		gone = "have moved to other nodes"
	}
	if slices.Sort(names); len(names) > 0 {
		message += ", and is free once these " + gone + ": " + term.List(names, 5)
	}
	return cause{Reason: reasonPreempting, Message: message}
}

func (t *trial) shardCause(fit verdict.Fit) (cause, bool) {
	var wouldFit []string
	for _, n := range fit.Nodes {
		if len(n.Reasons) == 0 {
			return cause{}, false
		}
		if n.Outside && len(obstaclesOn(fit.Pod, n)) == 1 {
			wouldFit = append(wouldFit, n.Object.Name)
		}
	}
	return cause{
		reasonShard, fmt.Sprintf("it would fit on %s, outside the nodes that scheduler %s may use", term.List(wouldFit, 3), t.Name),
		"Let the scheduler's NodeShard take more nodes, or send the pod to the scheduler that owns these.",
	}, len(wouldFit) > 0
}

// roomCause sums up what the report on the nodes spells out.
func roomCause(d outcome, fit verdict.Fit) (cause, bool) {
	c := cause{Reason: v1.PodReasonUnschedulable}
	switch {
	case fit.Refusal != "" && fit.Refusal != d.Message: // An error has been told already.
		c.Message = fit.Refusal
	case d.Reason != v1.PodReasonUnschedulable:
		return c, false
	default:
		c.Message = model.Brief(d.Message)
	}
	return c, true
}
