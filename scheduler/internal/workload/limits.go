package workload

import (
	"math"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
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
	// countsEvictions is set if they use up its tries. It then fails when it loses more than spare pods, or one index more than perIndex in all.
	countsEvictions bool
	spare, perIndex int32
}

// setLimits reports whether a Job has got a deadline, or a shorter one.
func (r *Registry) setLimits(job *batchv1.Job) (shortened bool) {
	was, is := r.limits[job.UID], triesOf(job)
	if limit := job.Spec.ActiveDeadlineSeconds; limit != nil {
		is.active, is.started = max(seconds(*limit), 1), ptr.Deref(job.Status.StartTime, metav1.Time{}).Time
	}
	if r.limits[job.UID] = is; is == (jobLimits{}) {
		delete(r.limits, job.UID)
	}
	return is.active > 0 && (was.active == 0 || is.active < was.active)
}

func triesOf(job *batchv1.Job) jobLimits {
	for _, rule := range ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		disrupted := slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool { return c.Type == v1.DisruptionTarget })
		fails := rule.Action == batchv1.PodFailurePolicyActionFailJob || rule.Action == batchv1.PodFailurePolicyActionFailIndex
		// A program may answer a signal with any exit code.
		if fails && (disrupted || rule.OnExitCodes != nil) {
			return jobLimits{countsEvictions: true}
		}
		if disrupted && rule.Action == batchv1.PodFailurePolicyActionIgnore {
			return jobLimits{}
		}
		if disrupted {
			break
		}
	}
	return jobLimits{
		countsEvictions: job.Spec.BackoffLimit != nil,
		spare:           ptr.Deref(job.Spec.BackoffLimit, 0) - job.Status.Failed, perIndex: ptr.Deref(job.Spec.BackoffLimitPerIndex, math.MaxInt32),
	}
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

// Replaced reports whether a controller can be expected to make a pod again as it is, if that is evicted after so many of its others.
func (r *Registry) Replaced(pod *v1.Pod, others int) bool {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil || ref.Kind != "Job" {
		return ref != nil && hasReplicas(ref) && !r.outdated(pod, ref)
	}
	job := r.limits[ref.UID]
	failures, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation])
	return !job.countsEvictions || others < int(job.spare) && failures < int(job.perIndex)
}

// outdated reports whether a StatefulSet would make a pod from a newer template.
func (r *Registry) outdated(pod *v1.Pod, controller *metav1.OwnerReference) bool {
	revision := r.revisions[controller.UID]
	return revision != "" && revision != pod.Labels[appsv1.ControllerRevisionHashLabelKey]
}

// Siblings reports whether two pods have one controller.
func Siblings(a, b *v1.Pod) bool {
	x, y := metav1.GetControllerOfNoCopy(a), metav1.GetControllerOfNoCopy(b)
	return x != nil && y != nil && x.UID == y.UID && a.Namespace == b.Namespace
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
