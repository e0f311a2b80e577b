package workload

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/operator"
)

// owners are the controllers that may make their pods a gang or have them spread.
//
// Watches are not ordered, so a pod may overtake its owner. Placed at once, it
// would go unspread, or alone though it is a member of a gang. So it waits
// until the owner is seen, or a live read shows that there is none.
type owners struct {
	known   gang.Directory
	missing map[missingKey]*missingOwner
	// limits are those of the Jobs that have any.
	limits map[types.UID]jobLimits
	// revisions are the latest of the StatefulSets.
	revisions           map[types.UID]string
	ofJobs              map[types.UID]jobSuccesses
	successes           map[ownerID]*successes
	lookUp, anyToLookUp bool
}

// missingKey has no UID for an operator's object that a pod gives only by name.
type missingKey struct {
	namespace string
	gang.Workload
}

type missingOwner struct {
	missingKey
	pods          sets.Set[*Pod]
	asked, absent bool
}

func newOwners(lookUp bool) owners {
	return owners{
		missing: map[missingKey]*missingOwner{}, limits: map[types.UID]jobLimits{}, revisions: map[types.UID]string{},
		ofJobs: map[types.UID]jobSuccesses{}, successes: map[ownerID]*successes{}, lookUp: lookUp,
	}
}

// SetOwner takes an event on a workload, in which either object may be nil. It
// reports whether pods that know it have to be resolved again.
func (r *Registry) SetOwner(before, after metav1.Object) bool {
	if before != nil && (after == nil || before.GetUID() != after.GetUID()) {
		r.known.Delete(before.GetUID())
		delete(r.limits, before.GetUID())
		delete(r.revisions, before.GetUID())
		r.setSuccesses(before.GetUID(), nil)
	}
	if after == nil {
		return false
	}
	if set, ok := after.(*appsv1.StatefulSet); ok {
		r.revisions[set.UID] = set.Status.UpdateRevision
	}
	job, _ := after.(*batchv1.Job)
	r.setSuccesses(after.GetUID(), job)
	shortened := job != nil && r.setLimits(job)
	o := operator.Describe(after)
	if old := r.known.Set(o); old != nil {
		return shortened || !sameTerms(old, o)
	}
	for _, uid := range []types.UID{o.UID, ""} {
		if m := r.missing[keyOf(o.Namespace, gang.Workload{APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name, UID: uid})]; m != nil {
			r.resolveAll(m.pods)
		}
	}
	// No pod waits for its Deployment, or for a namesake of a workload that is known.
	return o.Kind == "Deployment" && gang.SaidBy(o) != gang.Says{} || before != nil && o.Custom()
}

func keyOf(namespace string, w gang.Workload) missingKey {
	if w.UID != "" {
		w = gang.Workload{UID: w.UID}
	}
	return missingKey{namespace, w}
}

func sameTerms(a, b *operator.Object) bool {
	return gang.SaidBy(a) == gang.SaidBy(b) && gang.ControllerOf(a) == gang.ControllerOf(b) && a.SameGangs(b)
}

// membershipOf takes a namespace that has not been seen to be enabled, so that no member goes alone meanwhile.
func (r *Registry) membershipOf(pod *v1.Pod) gang.Membership {
	namespace, seen := r.namespaces[pod.Namespace]
	return gang.MembershipOf(pod, &r.known, !seen || namespace.routes)
}

// await notes the workload that a pod lacks, which may be none.
func (r *Registry) await(p *Pod, w gang.Workload) {
	if w.Kind == "" {
		r.dropMissing(p)
		return
	}
	key := keyOf(p.Object.Namespace, w)
	m := r.missing[key]
	if m == nil {
		m = &missingOwner{missingKey: missingKey{key.namespace, w}, pods: sets.New[*Pod](), absent: !r.lookUp}
		r.missing[key] = m
	}
	if p.missing != m {
		r.dropMissing(p)
		p.missing = m
		m.pods.Insert(p)
	}
	r.anyToLookUp = r.anyToLookUp || !m.absent
}

func (r *Registry) dropMissing(p *Pod) {
	if m := p.missing; m != nil {
		p.missing = nil
		m.pods.Delete(p)
		if len(m.pods) == 0 {
			delete(r.missing, keyOf(m.namespace, m.Workload))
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
			lookUp(m.namespace, metav1.OwnerReference{APIVersion: m.APIVersion, Kind: m.Kind, Name: m.Name, UID: m.UID})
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
func (r *Registry) OwnerLookedUp(namespace string, ref metav1.OwnerReference, absent bool) {
	if m := r.missing[keyOf(namespace, gang.Workload{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name, UID: ref.UID})]; m != nil {
		m.asked, m.absent = false, absent
		r.resolveAll(m.pods)
	}
}

// Describe names the workload of a pod: its own, or else its gang or the pod itself.
func (r *Registry) Describe(p *Pod) string {
	kind, name := "Pod", p.Object.Name
	ref, top := metav1.GetControllerOfNoCopy(p.Object), r.membershipOf(p.Object).Top
	switch {
	case top.Kind != "":
		kind, name = top.Kind, top.Name
	case p.Gang != nil:
		kind, name = "PodGroup", p.Gang.Key.Name
	case ref != nil:
		kind, name = ref.Kind, ref.Name
	}
	// The API server checks little of an owner reference.
	return fmt.Sprintf("%.63s %s/%.253s", kind, p.Object.Namespace, name)
}
