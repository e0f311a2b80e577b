package oracle

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type budget = policyv1.PodDisruptionBudget

// churn makes one change to the cluster.
func (w *world) churn() {
	pick(w.dice,
		w.changeNode, w.changeNode, w.changeNode, w.changeNode,
		func() { w.addNode(w.randomNodeName()) },
		w.removeNode,
		w.changeService,
		w.changeBudget,
		func() { w.labelNamespace(pick(w.dice, namespaces...)) },
		w.changeStorage,
		w.changeWorkload,
		w.addForeignPod,
		w.anyPod((*podRecord).bound, w.remove),
		w.anyPod((*podRecord).bound, w.finish),
		w.anyPod((*podRecord).bound, w.resizeInPlace),
		w.anyPod((*podRecord).bound, func(p *podRecord) { update(w.cluster, p.Pod, w.relabel) }),
		w.anyPod(func(p *podRecord) bool { return !p.unconfirmed() }, w.deleteGracefully),
		w.anyPod((*podRecord).pending, w.editPending),
		w.anyPod((*podRecord).unconfirmed, w.disturbBinding),
		func() { w.clock.Step(pick(w.dice, time.Second, 15*time.Second, 15*time.Second, 6*time.Minute)) },
	)()
}

// anyPod returns a change to one pod of some kind, if there is such a pod.
func (w *world) anyPod(kind func(*podRecord) bool, change func(*podRecord)) func() {
	return func() {
		if pods := w.podsWhere(kind); len(pods) > 0 {
			change(pick(w.dice, pods...))
		}
	}
}

func (w *world) changeWorkload() {
	if w.chance(50) {
		w.templates[w.IntN(len(w.templates))] = w.newTemplate()
	} else if owner := pick(w.dice, w.templates...).owner; owner != nil && w.chance(30) {
		// Its pods go without default spreading until it is back.
		w.delete(owner)
		w.later(func() { w.apply(owner.DeepCopyObject().(object)) })
	}
}

func (w *world) labelNamespace(name string) {
	w.put(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{v1.LabelMetadataName: name, "team": pick(w.dice, "red", "blue", "green")},
	}})
}

// changeService also selects by labels that differ among a template's pods.
func (w *world) changeService() {
	pod := pick(w.dice, w.templates...).pod
	service := &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: fmt.Sprint("service-", w.IntN(3))}}
	service.Spec.Selector = pick(w.dice,
		map[string]string{"app": pod.Labels["app"]},
		map[string]string{"tier": pod.Labels["tier"]},
		map[string]string{"app": pod.Labels["app"], "tier": pod.Labels["tier"]},
		map[string]string{appsv1.StatefulSetPodNameLabel: fmt.Sprint(pod.Name, "-", w.IntN(4))},
		map[string]string{pick(w.dice, indexLabels...): fmt.Sprint(w.IntN(3))},
		pick(w.dice, map[string]string{}, nil),
	)
	pick(w.dice, w.put, w.toggle)(service)
}

func (w *world) changeBudget() {
	pod := pick(w.dice, w.templates...).pod
	pick(w.dice, w.put, w.put, w.toggle)(&budget{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: fmt.Sprint("budget-", w.IntN(3))},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: w.selector(pod)},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: pick[int32](w.dice, 0, 0, 1, 2)},
	})
}

func (w *world) changeStorage() {
	if len(w.claimKinds) > 0 {
		node := w.randomNodeName()
		pick(w.dice, w.addLocalVolume, w.publishCapacity, w.toggleExtendedClass, func() { w.publishAttachLimit(node) }, func() { w.publishDevices(node) })()
	}
}

func (w *world) relabel(pod *v1.Pod) {
	switch w.IntN(3) {
	case 0:
		pod.Labels["app"] = pick(w.dice, apps...)
	case 1:
		pod.Labels["canary"] = "true"
	default:
		delete(pod.Labels, "tier")
	}
}

func (w *world) resize(pod *v1.Pod) {
	if pod.Spec.Resources != nil {
		return
	}
	for name, quantity := range w.requests() {
		if requests := pod.Spec.Containers[0].Resources.Requests; !requests.Name(name, "").IsZero() {
			requests[name] = quantity
		}
	}
}

// resizeInPlace changes the spec now. The status follows later, or says that it cannot.
func (w *world) resizeInPlace(p *podRecord) {
	report := func(pod *v1.Pod) {
		container := pod.Spec.Containers[0].DeepCopy()
		pod.Status.ContainerStatuses = []v1.ContainerStatus{
			{Name: container.Name, Resources: &container.Resources, AllocatedResources: container.Resources.Requests},
		}
	}
	update(w.cluster, p.Pod, func(pod *v1.Pod) {
		report(pod)
		w.resize(pod)
	})
	w.later(func() {
		update(w.cluster, p.Pod, pick(w.dice, report, report, func(pod *v1.Pod) {
			pod.Status.Conditions = append(pod.Status.Conditions, v1.PodCondition{
				Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: pick(w.dice, v1.PodReasonInfeasible, v1.PodReasonDeferred),
			})
		}))
	})
}

func (w *world) finish(p *podRecord) {
	update(w.cluster, p.Pod, func(pod *v1.Pod) { pod.Status.Phase = pick(w.dice, v1.PodSucceeded, v1.PodFailed) })
	w.later(func() { w.remove(p) })
}

func (w *world) deleteGracefully(p *podRecord) {
	w.terminate(p.Pod)
	w.later(func() { w.remove(p) })
}

// editPending makes one of the changes that the API server allows before binding.
func (w *world) editPending(p *podRecord) {
	update(w.cluster, p.Pod, pick(w.dice, w.addTolerations, w.relabel, w.resize, w.annotate, func(pod *v1.Pod) {
		pod.Spec.Containers[0].Image = w.container("").Image
	}))
}

func (w *world) annotate(pod *v1.Pod) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "example.com/seen", w.newName(""))
}

// disturbBinding gets between a placement and its confirmation: the pod is
// deleted, is written to, or turns out to have been bound by someone else.
func (w *world) disturbBinding(p *podRecord) {
	switch n := w.IntN(3); {
	case n == 0:
		w.remove(p)
	case n == 1 || w.upstream.hasClaims(p.Pod):
		update(w.cluster, p.Pod, w.annotate)
	default:
		update(w.cluster, p.Pod, func(pod *v1.Pod) {
			pod.Spec.NodeName = w.randomNodeName()
			w.start(pod)
		})
	}
}
