package operator

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Describe returns the Object for a workload of Kubernetes' own, whose one
// template makes a gang without roles. An Object is returned as it is.
func Describe(workload metav1.Object) *Object {
	if o, ok := workload.(*Object); ok {
		return o
	}
	o := &Object{ObjectMeta: metav1.ObjectMeta{
		Namespace: workload.GetNamespace(), Name: workload.GetName(), GenerateName: workload.GetGenerateName(), UID: workload.GetUID(),
		Labels: workload.GetLabels(), Annotations: workload.GetAnnotations(), OwnerReferences: workload.GetOwnerReferences(),
	}}
	var template *v1.PodTemplateSpec
	if o.TypeMeta, template = templateOf(workload); template == nil {
		return o
	}
	own, ownErr := readWithVolcanos(o.Annotations)
	pods, podsErr := readWithVolcanos(template.Annotations)
	o.wishes, o.badWish = own.over(pods), cmp.Or(ownErr, podsErr)
	o.size = int(sizeOf(workload))
	o.refuseTopologyWithoutGang(o.wishes.hasTopology())
	_, isJob := workload.(*batchv1.Job)
	if !isJob && o.wishes.gang == on { // Only a Job has a size that it must start with.
		o.wishes.gang = ""
	}
	if isJob && (o.wishes.gang == on || o.wishes.hasTopology()) {
		o.stages = []stage{{minimum: o.size}}
	}
	return o
}

func sizeOf(workload metav1.Object) int32 {
	switch w := workload.(type) {
	case *batchv1.Job:
		size := ptr.Deref(w.Spec.Parallelism, 1)
		return min(size, ptr.Deref(w.Spec.Completions, size))
	case *appsv1.Deployment:
		return ptr.Deref(w.Spec.Replicas, 1)
	case *appsv1.StatefulSet:
		return ptr.Deref(w.Spec.Replicas, 1)
	case *appsv1.ReplicaSet:
		return ptr.Deref(w.Spec.Replicas, 1)
	}
	return 0
}

// Template returns the pod template of a Job, Deployment, StatefulSet or ReplicaSet, or else nil.
func Template(workload metav1.Object) *v1.PodTemplateSpec {
	_, template := templateOf(workload)
	return template
}

func templateOf(workload metav1.Object) (metav1.TypeMeta, *v1.PodTemplateSpec) {
	switch w := workload.(type) {
	case *batchv1.Job:
		return metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, &w.Spec.Template
	case *appsv1.Deployment:
		return metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, &w.Spec.Template
	case *appsv1.StatefulSet:
		return metav1.TypeMeta{APIVersion: "apps/v1", Kind: "StatefulSet"}, &w.Spec.Template
	case *appsv1.ReplicaSet:
		return metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"}, &w.Spec.Template
	}
	return metav1.TypeMeta{}, nil
}

func readWithVolcanos(from map[string]string) (wishes, error) {
	w, err := readWishes(from)
	if text, ok := from[volcano.VolcanoGroupMinMemberAnnotationKey]; ok && w.minimum == 0 {
		// Volcano reads a bad value as 1, and workloads written for it may rely on that.
		w.minimum = max(1, number(text))
	}
	return w, err
}

// Annotated reports whether a pod itself carries stencil.sh/min-member or a topology annotation.
func Annotated(pod *v1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.MinMemberAnnotation) ||
		metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.TopologyRequiredAnnotation) || metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.TopologyPreferredAnnotation)
}

// AsToldBy returns the Object for a controller of which only an Annotated pod tells.
func AsToldBy(pod *v1.Pod, ref *metav1.OwnerReference) *Object {
	o := &Object{
		TypeMeta:   metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: ref.Name, UID: ref.UID},
	}
	o.wishes, o.badWish = readWishes(pod.Annotations)
	o.refuseTopologyWithoutGang(o.wishes.hasTopology())
	// A Workflow makes each step only when those before it have ended.
	if ref.Kind == "Workflow" && o.GroupVersionKind().Group == "argoproj.io" {
		o.wishes.gang = off
	}
	return o
}
