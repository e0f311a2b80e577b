package workload

import (
	"math"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/internal/instant"
)

// jobLimits are what makes a Job give up.
type jobLimits struct {
	// active is its activeDeadlineSeconds, or 0. It counts from started, once the status has that.
	active  time.Duration
	started time.Time
	// lastTry is set if the loss of one more pod would fail the Job.
	lastTry bool
}

// setLimits reports whether a Job has got a deadline, or a shorter one.
func (r *Registry) setLimits(job *batchv1.Job) (shortened bool) {
	was, is := r.limits[job.UID], jobLimits{lastTry: isLastTry(job)}
	if limit := job.Spec.ActiveDeadlineSeconds; limit != nil {
		is.active, is.started = max(seconds(*limit), 1), ptr.Deref(job.Status.StartTime, metav1.Time{}).Time
	}
	if r.limits[job.UID] = is; is == (jobLimits{}) {
		delete(r.limits, job.UID)
	}
	return is.active > 0 && (was.active == 0 || is.active < was.active)
}

func isLastTry(job *batchv1.Job) bool {
	for _, rule := range ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		if slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool { return c.Type == v1.DisruptionTarget }) &&
			rule.Action != batchv1.PodFailurePolicyActionCount {
			return rule.Action != batchv1.PodFailurePolicyActionIgnore
		}
	}
	return job.Status.Failed >= ptr.Deref(job.Spec.BackoffLimit, math.MaxInt32) || ptr.Deref(job.Spec.BackoffLimitPerIndex, 1) == 0
}

func (r *Registry) limitsOf(pod *v1.Pod) (limits jobLimits) {
	if len(r.limits) == 0 {
		return limits
	}
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		limits = r.limits[ref.UID]
	}
	return limits
}

// Replaced reports whether a controller can be expected to make a pod again if it is evicted.
func (r *Registry) Replaced(pod *v1.Pod) bool {
	ref := metav1.GetControllerOfNoCopy(pod)
	return ref != nil && (ref.Kind == "Job" && !r.limits[ref.UID].lastTry || hasReplicas(ref))
}

func hasReplicas(controller *metav1.OwnerReference) bool {
	return controller.Kind == "ReplicaSet" || controller.Kind == "StatefulSet" || controller.Kind == "ReplicationController"
}

// Deadline returns the time by which a pod that starts at a time is sure to be told to end, or zero.
func (r *Registry) Deadline(pod *v1.Pod, start time.Time) (deadline time.Time) {
	if job := r.limitsOf(pod); job.active > 0 {
		// A Job's controller writes its start after it has made the first pods.
		deadline = instant.Earliest(job.started, start).Add(job.active)
	}
	if limit := pod.Spec.ActiveDeadlineSeconds; limit != nil {
		return instant.Earliest(deadline, start.Add(seconds(*limit)))
	}
	return deadline
}

// GraceOf returns how long a pod may take to end, once it is told to.
func GraceOf(pod *v1.Pod) time.Duration {
	return seconds(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, v1.DefaultTerminationGracePeriodSeconds))
}

// seconds stops at some 68 years, past which a Duration could overflow.
func seconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), math.MaxInt32)) * time.Second
}
