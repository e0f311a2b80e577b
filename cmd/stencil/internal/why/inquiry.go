package why

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

const (
	// maxFates bounds the explanations of one workload.
	maxFates = 5
	// maxGuessed bounds the trials of schedulers that are not running, since each loads the whole cluster.
	maxGuessed = 3
	// listed is how many nodes an explanation lists, and listedWide how many with -o wide.
	listed, listedWide = 3, 10
)

// inquiry is what is known of the cluster.
type inquiry struct {
	program string
	// scheduler is a name that is taken to be Stencil's.
	scheduler string
	wide      bool

	objects      []client.Object
	readAt       time.Time
	running      []string
	knowsRunning bool
	aliases      map[string][]string // by instance
	configOf     func(scheduler string) (model.Scheduler, error)
	policiesOff  func() bool

	// unreadable is set if objects has only pods and namespaces, and incomplete once an answer suffers from that.
	unreadable error
	incomplete bool

	trials map[string]*trial // by scheduler
	// bypasses and namespaces are made from objects when they are first needed.
	bypasses   *gang.Bypasses
	namespaces map[string]*v1.Namespace
}

// fate is what pods have in common that one explanation serves.
type fate struct {
	template, scheduler, reason, message string
	gated, fits                          bool
}

func (q *inquiry) answers(ctx context.Context, subjects []subject) ([]answer, error) {
	answers := make([]answer, len(subjects))
	for i, s := range subjects {
		var err error
		if answers[i], err = q.answer(ctx, s); err != nil {
			return nil, err
		}
	}
	return answers, q.addStarts(ctx, answers)
}

func (q *inquiry) answer(ctx context.Context, s subject) (answer, error) {
	a := answer{Ref: s.Ref, Explanations: []explanation{}}
	var waiting []*v1.Pod
	for _, pod := range s.pods {
		if model.Waits(pod) {
			waiting = append(waiting, pod)
		} else if model.Active(pod) {
			a.Placed++
		}
	}
	a.Bypassed, a.Backfill = q.bypassed(s.pods), q.backfillOf(s.pods)
	a.Waiting, a.Pods = len(waiting), a.Placed+len(waiting)
	if s.object != nil {
		a.Note = missingPods(s.object, a.Pods)
	}
	if s.Kind == "Pod" && len(s.pods) == 1 && len(waiting) == 0 {
		e, err := q.explainSettled(ctx, s.pods[0])
		a.Explanations = append(a.Explanations, e)
		return a, err
	}

	slices.SortStableFunc(waiting, func(x, y *v1.Pod) int { return x.CreationTimestamp.Compare(y.CreationTimestamp.Time) })
	explained := map[fate]int{}
	for _, pod := range waiting {
		t, err := q.trialFor(ctx, pod)
		if err != nil {
			return a, err
		}
		f := fateOf(pod, t)
		if i, ok := explained[f]; ok {
			a.Explanations[i].Alike++
		} else if len(explained) < maxFates {
			explained[f] = len(a.Explanations)
			a.Explanations = append(a.Explanations, q.explainWaiting(pod, t))
		}
	}
	return a, ctx.Err()
}

func fateOf(pod *v1.Pod, t *trial) fate {
	f := fate{template: pod.Labels[v1alpha1.TemplateUIDLabel], scheduler: pod.Spec.SchedulerName, gated: len(pod.Spec.SchedulingGates) > 0}
	if t != nil && t.sim != nil {
		d := t.outcomes[pod.UID]
		f.reason, f.message, f.fits = d.Reason, d.Message, d.Node != ""
	}
	return f
}

// instanceOf returns the name of the pod's scheduler, if there is a sign that it is a Stencil.
func (q *inquiry) instanceOf(pod *v1.Pod) string {
	name := pod.Spec.SchedulerName
	for instance, aliases := range q.aliases {
		if slices.Contains(aliases, name) {
			return instance
		}
	}
	// A pod's author can forge the stamp, and so make up any number of schedulers, with any names.
	stamped := pod.Labels[v1alpha1.TemplateUIDLabel] != "" && name != v1.DefaultSchedulerName &&
		cli.CheckSchedulerName(name) == nil && (q.trials[name] != nil || len(q.trials) < len(q.running)+maxGuessed)
	if slices.Contains(q.running, name) || stamped || name == q.namespace(pod).GetLabels()[v1alpha1.SchedulerLabel] {
		return name
	}
	return q.scheduler
}

// trialFor returns the finished trial of the Stencil that the pod names, or nil if it names none.
func (q *inquiry) trialFor(ctx context.Context, pod *v1.Pod) (*trial, error) {
	t, err := q.nearestTrial(pod)
	switch {
	case err != nil || !t.Answers(pod):
		return nil, err
	case q.unreadable != nil:
		return t, nil //nolint:nilerr // The answer goes as far as the rights do, and says so.
	default:
		return t, t.run(ctx, q.objects)
	}
}

// nearestTrial is that of the Stencil that the pod names, or else that of the usual one.
func (q *inquiry) nearestTrial(pod *v1.Pod) (*trial, error) {
	t, err := q.trialOf(q.scheduler)
	if err == nil && !t.Answers(pod) {
		t, err = q.trialOf(q.instanceOf(pod))
	}
	return t, err
}

func (q *inquiry) trialOf(scheduler string) (*trial, error) {
	if q.trials[scheduler] == nil {
		s, err := q.configOf(scheduler)
		if err != nil {
			return nil, err
		}
		q.trials[scheduler] = &trial{Scheduler: s}
	}
	return q.trials[scheduler], nil
}

func (q *inquiry) explainWaiting(pod *v1.Pod, t *trial) explanation {
	e := explanation{Pod: pod.Name, Alike: 1, State: waits}
	switch {
	case t == nil:
		e.Causes = append(e.Causes, q.notRouted(pod))
	case q.knowsRunning && !slices.Contains(q.running, t.Name):
		e.Causes = append(e.Causes, cause{reasonNotRunning, fmt.Sprintf("no Stencil named %q is running", t.Name), "Start it, or look at its pods in " + v1alpha1.SystemNamespace + "."})
	}
	gates, gated := gatesOf(pod)
	if gated {
		e.Causes = append(e.Causes, gates)
	}
	if t == nil || t.sim == nil {
		if status, ok := statusOf(pod); ok && !gated {
			e.Causes = append(e.Causes, status)
		}
		q.incomplete = q.incomplete || t != nil && !gated
		return e
	}

	d := t.outcomes[pod.UID]
	e.Causes, e.pod, e.trial = append(e.Causes, t.causes(pod)...), pod, t
	if d.Node != "" {
		e.State, e.Node = fits, d.Node
		if status, ok := statusOf(pod); ok && len(e.Causes) == 0 {
			e.Causes = append(e.Causes, status) // It may tell of a bind that fails, or of slow volumes.
		}
		return e
	}
	if d.Nominated != "" {
		e.Node = d.Nominated
		if status, ok := statusOf(pod); ok && pod.Status.NominatedNodeName == "" {
			e.Causes = append(e.Causes, status) // It may tell of a victim that could not be deleted.
		}
		return e
	}
	q.explainNodes(&e, pod, t)
	return e
}

// explainNodes adds what the nodes say of a pod that none would take.
func (q *inquiry) explainNodes(e *explanation, pod *v1.Pod, t *trial) {
	d := t.outcomes[pod.UID]
	fit, isGang := t.sim.GangFit(pod)
	if !isGang {
		fit = t.sim.Fit(pod)
	}
	if shard, ok := t.shardCause(fit); ok {
		e.Causes = append(e.Causes, shard)
	}
	if lock, ok := t.lockCause(fit); ok {
		e.Causes = append(e.Causes, lock)
	}
	if room, ok := roomCause(d, fit); ok {
		e.Causes = append(e.Causes, room)
	}
	if d.Reason == v1.PodReasonUnschedulable {
		t.explainFragmentation(e, pod)
	}
	if len(fit.Nodes) > 0 {
		candidates := t.candidates(fit)
		e.Nodes = reportOnNodes(fit, candidates, t.sim.Fit, q.listed())
		if d.Reason == v1alpha1.ReasonReserved {
			e.Nodes.Change = "None is needed: it fits once the room is no longer reserved."
			t.explainReserved(e, candidates, q.listed())
		}
		// What the gang lacks is a domain, so that a node could take one member says nothing.
		if e.Nodes.Fitting > 0 && d.Reason == v1.PodReasonUnschedulable && t.sim.Resolve(pod).Gang != (gang.Key{}) {
			e.Nodes = nil
		}
	}
}

// explainSettled is for a pod that does not wait.
func (q *inquiry) explainSettled(ctx context.Context, pod *v1.Pod) (explanation, error) {
	e := explanation{Pod: pod.Name, Alike: 1, State: placed, Node: pod.Spec.NodeName}
	if !model.Active(pod) {
		e.State = ended
		return e, nil
	}
	t, err := q.nearestTrial(pod)
	if err != nil {
		return e, err
	}
	if !t.Answers(pod) {
		e.Causes = append(e.Causes, q.notRouted(pod))
	}
	if q.unreadable != nil {
		q.incomplete = true
		return e, nil //nolint:nilerr // The answer goes as far as the rights do, and says so.
	}
	scores, err := t.scores(ctx, q.objects, pod)
	if err != nil {
		return e, fmt.Errorf("scoring the nodes for %s: %w", pod.Name, err)
	}
	if i := slices.IndexFunc(scores, func(s verdict.Score) bool { return s.Node == e.Node }); i > 0 {
		scores = slices.Concat(scores[i:i+1], scores[:i], scores[i+1:])
	}
	e.Scores = scores[:min(len(scores), 1+q.listed())]
	return e, nil
}

func (q *inquiry) listed() int {
	if q.wide {
		return listedWide
	}
	return listed
}
