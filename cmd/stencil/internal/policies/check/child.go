package check

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/manifest"
)

// These stand for what only a cluster can assign.
const (
	placeholderUID  = "OWNER-UID"
	placeholderHash = "REVISION"
)

// child returns what the object's controller would create first, or nil.
func child(parent client.Object) client.Object {
	switch p := parent.(type) {
	case *appsv1.Deployment:
		set := &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Labels: p.Spec.Template.Labels, Annotations: p.Annotations},
			Spec:       appsv1.ReplicaSetSpec{Replicas: p.Spec.Replicas, Selector: p.Spec.Selector, Template: p.Spec.Template},
		}
		return adopt(p, set.DeepCopy(), apps("ReplicaSet"))
	case *batchv1.CronJob:
		template := p.Spec.JobTemplate.DeepCopy()
		return adopt(p, &batchv1.Job{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, batch("Job"))
	case *appsv1.StatefulSet:
		pod := podOf(p, &p.Spec.Template)
		pod.SetLabels(labels.Merge(pod.GetLabels(), labels.Set{appsv1.ControllerRevisionHashLabelKey: p.Name + "-" + placeholderHash}))
		return pod
	case *appsv1.ReplicaSet:
		return podOf(p, &p.Spec.Template)
	case *appsv1.DaemonSet:
		return podOf(p, &p.Spec.Template)
	case *batchv1.Job:
		return podOf(p, &p.Spec.Template)
	case *corev1.ReplicationController:
		if p.Spec.Template != nil {
			return podOf(p, p.Spec.Template)
		}
	}
	return nil
}

func podOf(parent client.Object, template *corev1.PodTemplateSpec) client.Object {
	template = template.DeepCopy()
	return adopt(parent, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, core("Pod"))
}

func adopt(parent, child client.Object, kind schema.GroupVersionKind) client.Object {
	owner := metav1.NewControllerRef(parent, parent.GetObjectKind().GroupVersionKind())
	owner.UID = placeholderUID
	child.GetObjectKind().SetGroupVersionKind(kind)
	child.SetNamespace(parent.GetNamespace())
	child.SetName(parent.GetName() + "-0")
	child.SetOwnerReferences([]metav1.OwnerReference{*owner})
	manifest.Default(child)
	return child
}
