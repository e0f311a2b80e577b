package simulate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/apiserver"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/operator"
)

// createOperated does what an operator would for its object. All of the pods come at once,
// also those that the operator makes only when others run, so that the end result counts them.
func (p *plan) createOperated(ctx context.Context, c change, o *operator.Object) error {
	if above := gang.ControllerOf(o); c.dumped && above.Followed() && p.owners.Find(o.Namespace, above) != nil {
		return nil // It is dealt with as a part of the workload above it.
	}
	kept := p.owned[podowner.Named(o)]
	if old, ok := c.old.(*operator.Object); len(kept) > 0 && (c.dumped || ok && sameOperated(old, o)) {
		p.asked = true
		for _, pod := range kept {
			p.work.Insert(pod.UID)
		}
		return nil
	}
	child, err := o.Child(func(kind *operator.Kind, name string) *operator.Object {
		like := &operator.Object{TypeMeta: metav1.TypeMeta{APIVersion: kind.APIVersion, Kind: kind.Name}, ObjectMeta: metav1.ObjectMeta{Name: name}}
		if !kind.ClusterScoped {
			like.Namespace = o.Namespace
		}
		found, _ := p.stored(like).(*operator.Object)
		return found
	})
	if errors.Is(err, operator.ErrNoRuntime) {
		p.leaveOut(o.GroupVersionKind().GroupKind().String(), c.Source, err.Error())
		return nil
	}
	if err == nil && child != nil {
		err = child.Fault()
	}
	if err = cmp.Or(o.Fault(), err, p.runtimeFault(c, o)); err != nil {
		p.heed(c, judgement{refusal: err.Error()})
		return nil //nolint:nilerr // The report shows it as the workload's refusal.
	}
	if c.old != nil {
		p.clearAway(o, kept)
	}
	if child != nil {
		child.UID = types.UID(digest("child of", string(o.UID)))
		p.put(child)
		p.owners.Add(child)
		if err := p.makeOperatedPods(ctx, c, child); err != nil {
			return err
		}
	}
	return p.makeOperatedPods(ctx, c, o)
}

// runtimeFault stands in for the guard on an operator's object, of which only the fields that are read are left.
func (p *plan) runtimeFault(c change, o *operator.Object) error {
	namespace := find[*v1.Namespace](p.store, "", o.Namespace)
	if c.dumped || namespace == nil || !v1alpha1.Routes(namespace) || p.Config.Admission.Guards != configv1alpha1.ActionDeny {
		return nil
	}
	places := []map[string]string{o.Annotations}
	all, _ := o.Pods() // makeOperatedPods reports the error.
	for _, pods := range all {
		places = append(places, pods.Model.Annotations)
	}
	for _, annotations := range places {
		if text, given := annotations[v1alpha1.ExpectedRuntimeAnnotation]; given {
			if _, err := gang.ParseRuntime(text); err != nil {
				return fmt.Errorf("annotation %s %w", v1alpha1.ExpectedRuntimeAnnotation, err)
			}
		}
	}
	return nil
}

// sameOperated compares what a snapshot keeps, since one of the two may come from one.
func sameOperated(a, b *operator.Object) bool {
	x, errX := json.Marshal(a.Spec)
	y, errY := json.Marshal(b.Spec)
	return errX == nil && errY == nil && bytes.Equal(x, y) && maps.Equal(snapshot.Strip(a).GetAnnotations(), snapshot.Strip(b).GetAnnotations())
}

// clearAway removes the pods and groups of an object's earlier version.
func (p *plan) clearAway(o *operator.Object, pods []*v1.Pod) {
	owners := sets.New(o.UID)
	for _, pod := range pods {
		owners.Insert(gang.MembershipOf(pod, p.owners, true).Owner.UID)
		p.remove(pod)
	}
	for _, group := range snapshot.All[*v1alpha1.PodGroup](p.objects) {
		if owner := gang.ControllerOf(group); owner.UID != "" && owners.Has(owner.UID) {
			p.remove(group)
		}
	}
}

func (p *plan) makeOperatedPods(ctx context.Context, c change, o *operator.Object) error {
	all, err := o.Pods()
	if err != nil {
		p.heed(c, judgement{refusal: err.Error()})
		return nil //nolint:nilerr // The report shows it as the workload's refusal.
	}
	if group := o.VolcanoGroup(); group != nil {
		p.put(group)
	}
	p.workloads++
	for _, pods := range all {
		if p.asked = true; pods.Count == 0 {
			continue
		}
		if pods.Waits {
			p.warnf("%s: the pods of %s are placed beside those whose end they wait for", podowner.Named(c.Object.Object), pods.Role)
		}
		if admitted, err := p.admitModel(ctx, c, field.NewPath(pods.Field, "spec"), pods.Model, pods.Count); !admitted {
			return err
		}
		if err := p.putPods(&pods); err != nil {
			return err
		}
	}
	return nil
}

// putPods also makes the Jobs in between, which may be gangs of their own and name a queue.
func (p *plan) putPods(pods *operator.Pods) error {
	var job *batchv1.Job
	var owners []metav1.OwnerReference
	for i := range pods.Count {
		if next := pods.Job(i); next != nil && (job == nil || next.Name != job.Name) {
			job, owners = next, p.putJob(next)
		}
		pod := pods.Pod(i)
		if owners != nil {
			pod.OwnerReferences = owners
		}
		if err := p.putApart(pod); err != nil {
			return err
		}
	}
	return nil
}

// putJob returns the owners of the Job's pods, or nil if a user's own Job has its name.
func (p *plan) putJob(job *batchv1.Job) []metav1.OwnerReference {
	if taken := p.stored(job); taken != nil && !gang.ControllerOf(taken).Followed() {
		return nil
	}
	job.UID = types.UID(digest("job of", string(job.OwnerReferences[0].UID), job.Name))
	p.put(job)
	p.owners.Add(job)
	_ = p.addGroup(job) // A bad annotation is the Fault of the workload above.
	return []metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())}
}

// admitModel completes and admits the pod that a number of others are copies of.
func (p *plan) admitModel(ctx context.Context, c change, path *field.Path, pod *v1.Pod, count int) (admitted bool, err error) {
	if count > maxObjectsApart {
		return false, fmt.Errorf("%s: has more than the limit of %s pods", path.Root(), term.Number(maxObjectsApart))
	}
	apiserver.Default(pod)
	if err := cmp.Or[error](validatePod(path, &pod.Spec).ToAggregate(), p.countPods(count)); err != nil {
		return false, err
	}
	pod.CreationTimestamp, pod.Status.Phase = metav1.NewTime(created.Add(time.Duration(p.workloads)*time.Second)), v1.PodPending
	v := p.admission.pod(ctx, pod)
	p.heed(c, v)
	return v.refusal == "", nil
}

// putApart gives a pod another name if its own is taken, as by a workload of another kind.
func (p *plan) putApart(pod *v1.Pod) error {
	for name, n := pod.Name, 2; p.stored(pod) != nil; n++ {
		pod.Name = "copy" + strconv.Itoa(n) + "-" + name
	}
	pod.UID = types.UID(digest("pod", pod.Namespace, pod.Name))
	return p.putPod(pod, nil, 0)
}

// addRosterGroups does what Stencil's controller does for the groups that follow from their pods.
func (p *plan) addRosterGroups() {
	byNamespace := map[string][]*v1.Pod{}
	for _, obj := range p.objects {
		if pod := podOf(obj); pod != nil {
			if _, claimed := operator.ClaimOn(pod); claimed || operator.Annotated(pod) {
				byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byNamespace)) {
		namespace := find[*v1.Namespace](p.store, "", name)
		rosters, _ := gang.Rosters(byNamespace[name], p.owners, namespace == nil || v1alpha1.Routes(namespace))
		for _, roster := range rosters {
			// The pods of a group with a fault say so themselves.
			if group, err := roster.Group(roster.Running); err == nil && len(roster.Waiting) > 0 && p.stored(group) == nil {
				p.put(group)
			}
		}
	}
}

// podOf returns a pod, or the one that stands for some replicas, or nil.
func podOf(obj client.Object) *v1.Pod {
	if alike, ok := obj.(*replicas); ok {
		return alike.Pod
	}
	pod, _ := obj.(*v1.Pod)
	return pod
}
