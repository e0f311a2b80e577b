package check

import (
	"context"
	"iter"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/internal/apiserver"
	"github.com/stencil-scheduler/stencil/policies"
)

// placeholderHash stands for what only a cluster can work out.
const placeholderHash = "REVISION"

// EndlessMessage describes a workload whose pod is Disowned.
const EndlessMessage = "admission gives its pods labels that its selector does not match, so it would create pods without end"

// Descendant is what admission makes of an object that a controller creates.
type Descendant struct {
	policies.Result
	// Disowned is set for a pod that its controller's selector no longer matches.
	Disowned bool
}

// Descendants reviews what the controllers would create for an object, down to a pod.
func Descendants(ctx context.Context, reviewer *policies.Reviewer, request policies.Request, admitted policies.Result) iter.Seq[Descendant] {
	return func(yield func(Descendant) bool) {
		for parent := admitted.Object; ; {
			if request.Object = child(parent); request.Object == nil {
				return
			}
			d := Descendant{Result: reviewer.Review(ctx, request)}
			selects := func(o client.Object) bool { return selectorOf(parent).Matches(labels.Set(o.GetLabels())) }
			d.Disowned = d.Patch != nil && selects(request.Object) && !selects(d.Object)
			if !yield(d) {
				return
			}
			parent = d.Object
		}
	}
}

// KindOf returns the kind that an object says it is.
func KindOf(object runtime.Object) string { return object.GetObjectKind().GroupVersionKind().Kind }

func selectorOf(owner client.Object) labels.Selector {
	var written *metav1.LabelSelector
	switch o := owner.(type) {
	case *appsv1.ReplicaSet:
		written = o.Spec.Selector
	case *appsv1.StatefulSet:
		written = o.Spec.Selector
	case *appsv1.DaemonSet:
		written = o.Spec.Selector
	case *batchv1.Job:
		written = o.Spec.Selector
	case *corev1.ReplicationController:
		written = &metav1.LabelSelector{MatchLabels: o.Spec.Selector}
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// child returns what the object's controller would create first, or nil.
func child(parent client.Object) client.Object {
	template := snapshot.TemplateOf(parent).DeepCopy()
	if template == nil {
		return nil
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	name := ""
	switch p := parent.(type) {
	case *appsv1.Deployment:
		template.Labels = labels.Merge(template.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: placeholderHash})
		return adopt(p, p.Name+"-"+placeholderHash, snapshot.ReplicaSets.GroupVersionKind, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Labels: template.Labels, Annotations: p.Annotations},
			Spec:       appsv1.ReplicaSetSpec{Replicas: p.Spec.Replicas, Selector: p.Spec.Selector, Template: *template},
		})
	case *batchv1.CronJob:
		job := p.Spec.JobTemplate.DeepCopy()
		return adopt(p, p.Name+"-0", snapshot.Jobs.GroupVersionKind, &batchv1.Job{ObjectMeta: job.ObjectMeta, Spec: job.Spec})
	case *appsv1.StatefulSet:
		name = p.Name + "-0"
		pod.Labels = labels.Merge(pod.Labels, labels.Set{
			appsv1.ControllerRevisionHashLabelKey: p.Name + "-" + placeholderHash, appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: "0",
		})
	case *appsv1.DaemonSet:
		pod.Labels = labels.Merge(pod.Labels, labels.Set{appsv1.ControllerRevisionHashLabelKey: placeholderHash})
	}
	pod.GenerateName = parent.GetName() + "-"
	return adopt(parent, name, snapshot.Pods.GroupVersionKind, pod)
}

func adopt(parent client.Object, name string, kind schema.GroupVersionKind, child client.Object) client.Object {
	child.GetObjectKind().SetGroupVersionKind(kind)
	child.SetNamespace(parent.GetNamespace())
	child.SetName(name)
	child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GetObjectKind().GroupVersionKind())})
	apiserver.Default(child)
	return child
}
