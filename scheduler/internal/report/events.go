package report

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

const (
	// burstSeconds of unused rate are saved up, so that each pod of a small rollout gets its event.
	burstSeconds = 5
	eventWriters = 4
	maxEvictions = 10_000
	// These two are the API's limits.
	maxNote       = 1024
	maxNamePrefix = 240
)

// kind is a kind of event. Those that kube-scheduler has too bear its names.
type kind struct {
	eventType, reason, action string
	// summary is the format of a summary's note, with the number of pods.
	summary string
}

var (
	scheduled = kind{v1.EventTypeNormal, "Scheduled", "Binding", "Assigned %d more pods to nodes"}
	failed    = kind{v1.EventTypeWarning, "FailedScheduling", "Scheduling", "Could not schedule %d more pods"}
	preempted = kind{v1.EventTypeNormal, "Preempted", "Preempting", ""}
	timedOut  = kind{v1.EventTypeWarning, decision.ReasonGangTimeout, "Evicting", ""}
)

// EventOptions configure Events.
type EventOptions struct {
	Client  kubernetes.Interface
	Clock   clock.Clock
	Metrics *metrics.Metrics
	// Controller and Instance say who reports.
	Controller, Instance string
	// PerSecond is the rate up to which each pod gets its own event.
	PerSecond int
}

// Events writes an event for each pod up to a rate, and sums up the rest on
// their owners. That never blocks.
type Events struct {
	EventOptions

	limiter *rate.Limiter
	queue   chan *eventsv1.Event
	// evictions has one writer, so that their events take little of the API server from the evictions themselves.
	evictions chan *eventsv1.Event
	summaries *summaries
}

// NewEvents returns Events that are written while Run runs.
func NewEvents(opts EventOptions) *Events {
	burst := burstSeconds * opts.PerSecond
	return &Events{
		EventOptions: opts,
		limiter:      rate.NewLimiter(rate.Limit(opts.PerSecond), burst),
		queue:        make(chan *eventsv1.Event, burst),
		evictions:    make(chan *eventsv1.Event, maxEvictions),
		summaries:    newSummaries(opts.Clock),
	}
}

// Run writes events until ctx ends.
func (e *Events) Run(ctx context.Context) {
	var writers sync.WaitGroup
	for _, queue := range append(slices.Repeat([]chan *eventsv1.Event{e.queue}, eventWriters), e.evictions) {
		writers.Go(func() {
			for ctx.Err() == nil {
				select {
				case event := <-queue:
					e.write(ctx, event)
				case <-ctx.Done():
				}
			}
		})
	}
	e.summaries.run(ctx, func(s *summary) { e.write(ctx, e.newEvent(s.kind, s.regarding, s.note())) })
	writers.Wait()
}

// Scheduled reports a binding.
func (e *Events) Scheduled(pod *v1.Pod, node string) {
	e.record(scheduled, pod, "Successfully assigned "+pod.Namespace+"/"+pod.Name+" to "+node)
}

// Failed reports why a pod waits.
func (e *Events) Failed(pod *v1.Pod, message string) { e.record(failed, pod, message) }

// Preempted reports an eviction. Each has an event of its own, whatever the rate, so this blocks if very many wait.
func (e *Events) Preempted(ctx context.Context, victim, by *v1.Pod, note string) {
	event := e.newEvent(preempted, reference(victim), note)
	event.Related = new(reference(by))
	e.recordEviction(ctx, event)
}

func (e *Events) recordEviction(ctx context.Context, event *eventsv1.Event) {
	select {
	case e.evictions <- event:
	case <-ctx.Done():
	}
}

// StartedOver is Preempted for a member of a half-bound gang.
func (e *Events) StartedOver(ctx context.Context, member *v1.Pod, note string) {
	e.recordEviction(ctx, e.newEvent(timedOut, reference(member), note))
}

// Recalled is Preempted for a pod in reserved room.
func (e *Events) Recalled(ctx context.Context, pod *v1.Pod, note string) {
	e.recordEviction(ctx, e.newEvent(preempted, reference(pod), note))
}

func (e *Events) record(k kind, pod *v1.Pod, note string) {
	if e.withinRate() {
		select {
		case e.queue <- e.newEvent(k, reference(pod), note):
			return
		default:
		}
	}
	e.summaries.add(k, pod, note)
}

// withinRate reports whether a pod gets an event of its own. A pod that does not still
// takes a token, down to a debt of one second's worth. So while a flood lasts all its
// pods are summed up, where otherwise a random few would get events.
func (e *Events) withinRate() bool {
	now := e.Clock.Now()
	tokens := e.limiter.TokensAt(now)
	if tokens > -float64(e.PerSecond) {
		e.limiter.ReserveN(now, 1)
	}
	return tokens >= 1
}

func (e *Events) newEvent(k kind, regarding v1.ObjectReference, note string) *eventsv1.Event {
	if len(note) > maxNote {
		note = strings.ToValidUTF8(note[:maxNote-4], "") + " ..."
	}
	// An owner of a custom kind may have a name that is not valid for an event.
	prefix := strings.TrimRight(regarding.Name[:min(len(regarding.Name), maxNamePrefix)], "-.")
	if len(validation.IsDNS1123Subdomain(prefix)) > 0 {
		prefix = "stencil"
	}
	return &eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: regarding.Namespace, GenerateName: prefix + "-"},
		EventTime:           metav1.NewMicroTime(e.Clock.Now()),
		ReportingController: e.Controller,
		ReportingInstance:   e.Instance,
		Type:                k.eventType,
		Reason:              k.reason,
		Action:              k.action,
		Regarding:           regarding,
		Note:                note,
	}
}

// write does not retry. Events are best effort, and the pod's status has the same facts.
func (e *Events) write(ctx context.Context, event *eventsv1.Event) {
	e.Metrics.Writes.Event.Inc()
	request, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := e.Client.EventsV1().Events(event.Namespace).Create(request, event, metav1.CreateOptions{})
	if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause) {
		klog.FromContext(ctx).Error(err, "Could not write an event", "reason", event.Reason, "regarding", klog.KRef(event.Namespace, event.Regarding.Name))
	}
}

// writeTimeout keeps one request that hangs from holding a writer for good.
const writeTimeout = 30 * time.Second

func reference(pod *v1.Pod) v1.ObjectReference {
	return v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}
