package simulate

import (
	"cmp"
	"context"
	"maps"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// The reasons to wait beyond those of the scheduler.
const (
	reasonOtherScheduler = "OtherScheduler"
	reasonPreempted      = "Preempted"
)

// maxRebirths ends a run in which pods would evict each other for ever.
const maxRebirths = 10

// run is the scheduler at work on a plan, with the API server and the
// controllers answering at once. It leaves the plan as it is.
type run struct {
	plan *plan
	sim  *scheduler.Simulation

	nodes []*v1.Node
	// settled are the pods that were bound from the start, and still are.
	settled map[types.UID]*v1.Pod
	// outcomes are those of all other pods.
	outcomes []*outcome
	// byUID leaves out the placed ones until a first pod is evicted, which saves memory.
	byUID       map[types.UID]*outcome
	feeds       []*feed
	feedByOwner map[types.UID]*feed
	preemptions []eviction
	// adopted counts the pods that are placed though they name the default scheduler.
	adopted   int
	lastCause *cause
	lastMerge merge
	spare     []v1.Pod
	holdings  verdict.Holdings
	gpus      []verdict.GPU
	queues    map[string]verdict.Queue
}

// outcome is how one pod stands.
type outcome struct {
	// pod names its node once it has one.
	pod *v1.Pod
	*cause
	// isWork is set if the exit code depends on the pod.
	isWork   bool
	rebirths uint8
}

// cause is why a pod waits.
type cause struct{ reason, message string }

// none is the cause of a pod that is placed, or not yet tried.
var none = &cause{}

type eviction struct {
	victim, by *v1.Pod
	rule       verdict.Rule
}

// run places the plan's pods, on its nodes and some more.
func (p *plan) run(ctx context.Context, more []*v1.Node, newProgress func(pods int) term.Progress) (_ *run, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &run{plan: p, settled: map[types.UID]*v1.Pod{}, byUID: map[types.UID]*outcome{}, feedByOwner: map[types.UID]*feed{}}
	objects, newNodes := p.list(), p.newNodes.Clone()
	for _, node := range more {
		objects = append(objects, node)
		newNodes.Insert(node.Name)
	}
	objects = r.sortOut(objects)
	progress := newProgress(r.waiting())
	defer progress.End()
	if r.sim, err = p.Load(ctx, objects); err != nil {
		return nil, err
	}
	if err := r.placeDaemons(newNodes); err != nil {
		return nil, err
	}
	for decisions := 0; ; decisions++ {
		if decisions%1024 == 0 {
			if progress.Set(decisions); ctx.Err() != nil {
				return nil, ctx.Err()
			}
		}
		d, ok := r.sim.Next()
		if !ok {
			break
		}
		if err := r.act(d); err != nil {
			return nil, err
		}
	}
	r.gpus, _ = r.sim.GPUs() // A pod whose cards are not known shows in its node's figures.
	r.holdings, r.queues, r.sim = r.sim.Holdings(), r.sim.Queues(), nil
	r.byUID = nil
	return r, nil
}

// sortOut notes the nodes and pods, and returns the objects as the scheduler is to see them.
func (r *run) sortOut(objects []client.Object) []client.Object {
	kept := make([]client.Object, 0, len(objects))
	for _, obj := range objects {
		switch o := obj.(type) {
		case *v1.Node:
			r.nodes = append(r.nodes, o)
		case *replicas:
			kept = r.startFeed(kept, o)
			continue
		case *v1.Pod:
			switch {
			case preemption.PodTerminatingByPreemption(o):
				continue // The pod that it makes room for waits until it is gone.
			case model.Waits(o):
				obj = r.await(r.track(o, !r.plan.asked || r.plan.work.Has(o.UID)))
			case o.Spec.NodeName != "":
				r.settled[o.UID] = o
			}
		}
		kept = append(kept, obj)
	}
	return kept
}

func (r *run) track(pod *v1.Pod, isWork bool) *outcome {
	o := &outcome{pod: pod, cause: none, isWork: isWork}
	r.outcomes, r.byUID[pod.UID] = append(r.outcomes, o), o
	return o
}

// await returns a pod that is about to be shown to the scheduler. If that will pass it over, it notes why.
func (r *run) await(o *outcome) *v1.Pod {
	if o.pod.Spec.SchedulerName == v1.DefaultSchedulerName && !r.plan.Answers(o.pod) { // It places by the same rules.
		adopted := *o.pod
		adopted.Spec.SchedulerName, o.pod = r.plan.Name, &adopted
		r.adopted++
	}
	switch {
	case !r.plan.Answers(o.pod):
		o.cause = r.because(reasonOtherScheduler, "not simulated, since the pod is for scheduler "+o.pod.Spec.SchedulerName)
	case len(o.pod.Spec.SchedulingGates) > 0:
		o.cause = r.because(v1.PodReasonSchedulingGated, "held by the scheduling gate "+o.pod.Spec.SchedulingGates[0].Name)
	}
	return o.pod
}

// because lets pods in a row share their cause.
func (r *run) because(reason, message string) *cause {
	if c := (cause{reason, message}); r.lastCause == nil || *r.lastCause != c {
		r.lastCause = new(c)
	}
	return r.lastCause
}

func (r *run) act(d scheduler.Decision) error {
	if d.Node != "" {
		return r.bind(r.byUID[d.Pod.UID], d.Node, d.Annotations)
	}
	if o := r.byUID[d.Pod.UID]; o != nil {
		o.cause = r.because(d.Reason, model.Brief(d.Message))
	}
	for i, victim := range d.Victims {
		if err := r.evict(victim, d.Pod, d.Rules[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) bind(o *outcome, node string, annotations map[string]string) error {
	bound := r.newPod()
	*bound = *o.pod
	if bound.Spec.NodeName, bound.Status.NominatedNodeName = node, ""; len(annotations) > 0 {
		bound.Annotations = r.lastMerge.of(bound.Annotations, annotations)
	}
	o.pod, o.cause = bound, none
	if len(r.preemptions) == 0 {
		delete(r.byUID, bound.UID)
	}
	return cmp.Or(r.sim.Apply(bound), r.feedAfter(bound))
}

// newPod allocates pods in blocks, since one by itself is rounded up by a tenth.
func (r *run) newPod() (pod *v1.Pod) {
	if len(r.spare) == 0 {
		r.spare = make([]v1.Pod, 1024)
	}
	pod, r.spare = &r.spare[0], r.spare[1:]
	return pod
}

// merge is a pod's annotations with those of its Binding. Replicas share the result.
type merge struct{ own, added, both map[string]string }

func (m *merge) of(own, added map[string]string) map[string]string {
	if !maps.Equal(own, m.own) || !maps.Equal(added, m.added) {
		*m = merge{own, added, labels.Merge(own, added)}
	}
	return m.both
}

// evict deletes a victim, and has its controller make it again.
func (r *run) evict(victim, by *v1.Pod, rule verdict.Rule) error {
	if len(r.preemptions) == 0 {
		for _, o := range r.outcomes {
			r.byUID[o.pod.UID] = o
		}
	}
	r.preemptions = append(r.preemptions, eviction{victim, by, rule})
	delete(r.settled, victim.UID)
	if err := r.sim.Delete(victim); err != nil {
		return err
	}
	o := r.byUID[victim.UID]
	comesBack := metav1.GetControllerOfNoCopy(victim) != nil && !staysWithNode(victim) && model.Active(victim)
	if o == nil && !comesBack {
		return nil
	} else if o == nil {
		o = r.track(victim, false)
	}
	o.pod, o.cause = scheduler.Replacement(victim, recreated.Time), r.because(reasonPreempted, "placed, and then preempted by "+by.Name)
	if o.rebirths++; !comesBack || o.rebirths > maxRebirths {
		return nil
	}
	return r.sim.Apply(r.await(o))
}

// waiting counts all pods that have no node.
func (r *run) waiting() int { return r.count(func(*outcome) bool { return true }) }

// unplaced counts those of the work. A DaemonSet's are left out, since each new node brings its own.
func (r *run) unplaced() int {
	return r.count(func(o *outcome) bool { return o.isWork && !staysWithNode(o.pod) })
}

// othersWaiting counts those of the background in the same way.
func (r *run) othersWaiting() int {
	return r.count(func(o *outcome) bool { return !o.isWork && !staysWithNode(o.pod) })
}

func (r *run) count(counts func(*outcome) bool) (pods int) {
	for _, o := range r.outcomes {
		if o.pod.Spec.NodeName == "" && counts(o) {
			pods++
		}
	}
	for _, f := range r.feeds {
		if counts(f.last) {
			pods += len(f.left)
		}
	}
	return pods
}
