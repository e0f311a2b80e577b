package workload

import (
	"cmp"
	"fmt"
	"math"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
)

// owners are the controllers that may make their pods a gang or have them spread.
//
// Watches are not ordered, so a pod may overtake its owner. Placed at once, it
// would go unspread, or alone though it is a member of a gang. So it waits
// until the owner is seen, or a live read shows that there is none.
type owners struct {
	known   map[types.UID]owner
	missing map[types.UID]*missingOwner
	// deadlines are those of the Jobs that have one.
	deadlines           map[types.UID]time.Time
	lookUp, anyToLookUp bool
}

type owner struct {
	workload gang.Workload
	// group is the workload's, which exists if the owner or its pods are annotated.
	group                    gang.Key
	annotated, unpreemptible bool
	// queue is the one that the owner names in its own metadata.
	queue string
	// top is the owner's own controller, or else the owner.
	top types.UID
}

type missingOwner struct {
	namespace     string
	ref           metav1.OwnerReference
	pods          sets.Set[*Pod]
	asked, absent bool
}

func newOwners(lookUp bool) owners {
	return owners{known: map[types.UID]owner{}, missing: map[types.UID]*missingOwner{}, deadlines: map[types.UID]time.Time{}, lookUp: lookUp}
}

// SetOwner takes an event on a controller, in which either object may be nil. It
// reports whether pods that know it have to be resolved again.
func (r *Registry) SetOwner(before, after metav1.Object) bool {
	if before != nil && (after == nil || before.GetUID() != after.GetUID()) {
		delete(r.known, before.GetUID())
		delete(r.deadlines, before.GetUID())
	}
	if after == nil {
		return false
	}
	uid := after.GetUID()
	delete(r.deadlines, uid)
	if job, ok := after.(*batchv1.Job); ok && job.Spec.ActiveDeadlineSeconds != nil && job.Status.StartTime != nil {
		r.deadlines[uid] = secondsAfter(job.Status.StartTime.Time, *job.Spec.ActiveDeadlineSeconds)
	}
	o := owner{top: uid, queue: gang.QueueOn(after)}
	o.workload, o.annotated = gang.WorkloadOf(after)
	o.unpreemptible, _ = gang.Unpreemptible(after)
	// Each Job of a CronJob is a run of its own.
	if ref := metav1.GetControllerOfNoCopy(after); ref != nil && ref.Kind != "CronJob" {
		o.top = ref.UID
	}
	old, known := r.known[uid]
	if known && old.workload == o.workload && old.annotated == o.annotated && old.top == o.top && old.unpreemptible == o.unpreemptible && old.queue == o.queue {
		return false
	}
	o.group = o.workload.Key(after.GetNamespace())
	r.known[uid] = o
	if m := r.missing[uid]; m != nil {
		r.resolveAll(m.pods)
	}
	// No pod waits for its Deployment.
	_, isDeployment := after.(*appsv1.Deployment)
	return known || isDeployment && (o.unpreemptible || o.queue != "")
}

// queueOfWorkload returns the queue that a pod's Deployment names, or else its direct owner.
func (r *Registry) queueOfWorkload(p *Pod, o owner) string {
	if o.workload.Kind != "Deployment" {
		return o.queue
	}
	deployment, _ := r.ownerIn(p.Object.Namespace, o.workload.UID)
	return cmp.Or(deployment.queue, o.queue)
}

// ownerOf returns what is known of a pod's owner, and notes one that should have been seen.
func (r *Registry) ownerOf(p *Pod) owner {
	ref := metav1.GetControllerOfNoCopy(p.Object)
	if ref == nil {
		r.dropMissing(p)
		return owner{}
	}
	o, known := r.ownerIn(p.Object.Namespace, ref.UID)
	followed := class.SpreadsByDefault(ref) || ref.Kind == "Job" && ref.APIVersion == "batch/v1"
	if known || !followed || p.missing != nil && p.missing.ref.UID != ref.UID {
		r.dropMissing(p)
	}
	if known {
		return o
	}
	if followed && p.missing == nil {
		if r.missing[ref.UID] == nil {
			r.missing[ref.UID] = &missingOwner{namespace: p.Object.Namespace, ref: *ref, pods: sets.New[*Pod](), absent: !r.lookUp}
		}
		p.missing = r.missing[ref.UID]
		p.missing.pods.Insert(p)
	}
	r.anyToLookUp = r.anyToLookUp || followed && !p.missing.absent
	return owner{top: ref.UID}
}

// ownerIn is empty for another namespace's owner: anyone can name its UID, and would join its gang.
func (r *Registry) ownerIn(namespace string, uid types.UID) (_ owner, known bool) {
	o, known := r.known[uid]
	if o.group.Namespace != namespace {
		return owner{}, known
	}
	return o, known
}

func (r *Registry) dropMissing(p *Pod) {
	if m := p.missing; m != nil {
		p.missing = nil
		m.pods.Delete(p)
		if len(m.pods) == 0 {
			delete(r.missing, m.ref.UID)
		}
	}
}

// LookUpOwners calls lookUp for each owner that a pod waits for, unless a read is under way.
func (r *Registry) LookUpOwners(lookUp func(namespace string, ref metav1.OwnerReference)) {
	if !r.anyToLookUp {
		return
	}
	r.anyToLookUp = false
	for _, m := range r.missing {
		if !m.asked && !m.absent && m.isAwaited() {
			m.asked = true
			lookUp(m.namespace, m.ref)
		}
	}
}

func (m *missingOwner) isAwaited() bool {
	for p := range m.pods {
		if p.State == Waiting {
			return true
		}
	}
	return false
}

// OwnerLookedUp takes the answer to a lookUp. Unless the owner is absent, it is asked for again.
func (r *Registry) OwnerLookedUp(uid types.UID, absent bool) {
	if m := r.missing[uid]; m != nil {
		m.asked, m.absent = false, absent
		r.resolveAll(m.pods)
	}
}

// Describe names the workload of a pod: its own, or else its gang or the pod itself.
func (r *Registry) Describe(p *Pod) string {
	kind, name := "Pod", p.Object.Name
	ref, o := metav1.GetControllerOfNoCopy(p.Object), owner{}
	if ref != nil {
		o, _ = r.ownerIn(p.Object.Namespace, ref.UID)
	}
	switch {
	case o.workload.UID != "":
		kind, name = o.workload.Kind, o.workload.Name
	case p.Gang != nil:
		kind, name = "PodGroup", p.Gang.Key.Name
	case ref != nil:
		kind, name = ref.Kind, ref.Name
	}
	// The API server checks little of an owner reference.
	return fmt.Sprintf("%.63s %s/%.253s", kind, p.Object.Namespace, name)
}

// Deadline returns the time by which a placed pod is sure to be told to end, or zero.
func (r *Registry) Deadline(pod *v1.Pod) (deadline time.Time) {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		deadline = r.deadlines[ref.UID]
	}
	if seconds, started := pod.Spec.ActiveDeadlineSeconds, pod.Status.StartTime; seconds != nil && started != nil {
		return instant.Earliest(deadline, secondsAfter(started.Time, *seconds))
	}
	return deadline
}

// secondsAfter stops at some 68 years, past which a Duration could overflow.
func secondsAfter(t time.Time, seconds int64) time.Time {
	return t.Add(time.Duration(min(seconds, math.MaxInt32)) * time.Second)
}
