package gangs

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const (
	// takesAnnotation is how long a pod truly runs. Only the world reads it.
	takesAnnotation = "example.com/takes"
	defaultGrace    = 30 * time.Second
	recallGrace     = 30 * time.Second
	// shortestGrace is what a pod gets that is still there when it had to be gone.
	shortestGrace = time.Second
	recalled      = string(verdict.ByBackfill)
)

// timed is a world in which victims take their whole grace periods, and are replaced.
func timed(w *world) { w.graceful, w.recreating = true, true }

var preemptible = fixture.Label(v1alpha1.PreemptibleLabel, "true")

func takes(d time.Duration) fixture.PodOption { return annotated(takesAnnotation, d.String()) }

func estimate(d time.Duration) fixture.PodOption {
	return annotated(v1alpha1.ExpectedRuntimeAnnotation, d.String())
}

func deadline(d time.Duration) fixture.PodOption {
	return func(pod *v1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(d.Seconds())) }
}

func grace(d time.Duration) fixture.PodOption {
	return func(pod *v1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(d.Seconds())) }
}

func graceOf(pod *v1.Pod) time.Duration {
	return time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, v1.DefaultTerminationGracePeriodSeconds)) * time.Second
}

// job creates a Job that starts now, or changes it, and returns what makes a pod one of its own.
func (w *world) job(name string, change func(*batchv1.Job)) fixture.PodOption {
	job := &batchv1.Job{ObjectMeta: named(name), Status: batchv1.JobStatus{StartTime: new(metav1.NewTime(w.clock.now))}}
	if old := w.jobNamed(name); old != nil {
		job = old.DeepCopy()
	}
	change(job)
	w.note("job %s: deadline %ds", name, ptr.Deref(job.Spec.ActiveDeadlineSeconds, 0))
	w.apply(job)
	return ownedBy("batch/v1", "Job", job)
}

func (w *world) jobNamed(name string) *batchv1.Job {
	job, _ := w.objects[keyOf(&batchv1.Job{ObjectMeta: named(name)})].(*batchv1.Job)
	return job
}

func activeFor(d time.Duration) func(*batchv1.Job) {
	return func(job *batchv1.Job) { job.Spec.ActiveDeadlineSeconds = new(int64(d.Seconds())) }
}

// jobDeadline returns when a pod's Job gives up, or zero.
func (w *world) jobDeadline(pod *v1.Pod) time.Time {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil && ref.Kind == "Job" {
		if job := w.jobNamed(ref.Name); job.Spec.ActiveDeadlineSeconds != nil {
			return job.Status.StartTime.Add(time.Duration(*job.Spec.ActiveDeadlineSeconds) * time.Second)
		}
	}
	return time.Time{}
}

// killedAt returns when the kubelet will have stopped a pod for its own deadline, or zero.
func killedAt(pod *v1.Pod, start time.Time) time.Time {
	if pod.Spec.ActiveDeadlineSeconds == nil {
		return time.Time{}
	}
	return start.Add(time.Duration(*pod.Spec.ActiveDeadlineSeconds)*time.Second + graceOf(pod))
}

// elapse lets time pass from one event to the next. Pods end as they truly would, and each takes all of its grace period.
func (w *world) elapse(d time.Duration) {
	w.t.Helper()
	for end := w.clock.now.Add(d); ; {
		next := w.endPods()
		w.settle()
		if next = instant.Earliest(next, w.endPods()); w.step() {
			continue
		}
		if w.rested != nil {
			w.rested()
		}
		if !w.clock.now.Before(end) {
			return
		}
		w.clock.now = instant.Latest(instant.Earliest(end, next, w.sim.Deadline()), w.clock.now.Add(time.Millisecond))
		w.note("at %s", w.clock.now.Sub(epoch))
	}
}

// endPods does what is due, and returns when more will be, or zero.
func (w *world) endPods() (next time.Time) {
	for _, pod := range w.where(func(pod *v1.Pod) bool { return terminating(pod) || !podutil.IsPodTerminal(pod) }) {
		if at, happen := w.nextFor(pod); at.IsZero() || at.After(w.clock.now) {
			next = instant.Earliest(next, at)
		} else {
			happen()
			next = w.clock.now
		}
	}
	return next
}

// nextFor returns the next thing that a kubelet or a Job's controller will do to a pod, and when. The time may be zero.
func (w *world) nextFor(pod *v1.Pod) (at time.Time, happen func()) {
	if terminating(pod) {
		return pod.DeletionTimestamp.Time, func() { w.remove(pod) }
	}
	consider := func(t time.Time, f func()) {
		if !t.IsZero() && (at.IsZero() || t.Before(at)) {
			at, happen = t, f
		}
	}
	if pod.Status.StartTime == nil {
		return w.jobDeadline(pod), func() { w.remove(pod) }
	}
	if d, err := time.ParseDuration(pod.Annotations[takesAnnotation]); err == nil {
		consider(pod.Status.StartTime.Add(d), func() { w.finish(v1.PodSucceeded, pod) })
	}
	consider(killedAt(pod, pod.Status.StartTime.Time), func() { w.finish(v1.PodFailed, pod) })
	consider(w.jobDeadline(pod), func() { w.terminate(pod, graceOf(pod)) })
	return at, happen
}

// terminate is a deletion that is not the scheduler's.
func (w *world) terminate(pod *v1.Pod, grace time.Duration) {
	w.note("%s is deleted, with %s of grace", pod.Name, grace)
	w.update(pod.Name, func(pod *v1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(w.clock.now.Add(grace))) })
}

// until lets time elapse up to so long after the world began.
func (w *world) until(d time.Duration) {
	w.t.Helper()
	w.elapse(epoch.Add(d).Sub(w.clock.now))
}

// wantStart checks how long after the world began the only reservation is planned to start. 0 stands for no plan.
func (w *world) wantStart(want time.Duration) {
	w.t.Helper()
	var got time.Duration
	if start := w.onlyReservation().Start; start != nil {
		got = start.Sub(epoch)
	}
	if got != want {
		w.fatalf("the start is planned at %s, want %s", got, want)
	}
}

func (w *world) onlyReservation() v1alpha1.ReservationSpec {
	w.t.Helper()
	w.settle()
	all := w.sim.Reservations()
	if len(all) != 1 {
		w.fatalf("there are %d reservations, want 1", len(all))
	}
	return all[0].Spec
}

// untilOf returns the time by which a pod's Binding has it gone, or zero.
func untilOf(pod *v1.Pod) time.Time {
	until, _ := time.Parse(time.RFC3339, pod.Annotations[v1alpha1.BackfillUntilAnnotation])
	return until
}
