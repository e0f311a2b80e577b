package gang

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Workload is a Job, Deployment, StatefulSet or bare ReplicaSet. If it is
// annotated, it owns a PodGroup that all its pods belong to.
type Workload struct {
	Kind, Name string
	UID        types.UID
}

// WorkloadOf returns the workload behind a pod's direct owner, which for a
// Deployment's ReplicaSet is the Deployment. annotated says whether the owner
// itself asks for a gang.
func WorkloadOf(owner metav1.Object) (w Workload, annotated bool) {
	kind, template := describe(owner)
	if template == nil {
		return Workload{}, false
	}
	w = Workload{kind, owner.GetName(), owner.GetUID()}
	if ref := metav1.GetControllerOfNoCopy(owner); kind == "ReplicaSet" && ref != nil && ref.APIVersion == "apps/v1" && ref.Kind == "Deployment" {
		w = Workload{ref.Kind, ref.Name, ref.UID}
	}
	return w, asks(owner.GetAnnotations()) || asks(template.Annotations)
}

// Annotated reports whether the pod itself carries stencil.sh/min-member.
func Annotated(pod *v1.Pod) bool {
	_, ok := pod.Annotations[v1alpha1.MinMemberAnnotation]
	return ok
}

func asks(annotations map[string]string) bool {
	_, ours := annotations[v1alpha1.MinMemberAnnotation]
	_, volcanos := annotations[volcano.VolcanoGroupMinMemberAnnotationKey]
	return ours || volcanos
}

// Key returns the workload's PodGroup, such as job-train-3f9a1c2e. The suffix
// comes from the UID, so a namesake never inherits the group.
func (w Workload) Key(namespace string) Key {
	sum := sha256.Sum256([]byte(w.UID))
	suffix := fmt.Sprintf("-%x", sum[:4])
	name := strings.ToLower(w.Kind) + "-" + w.Name
	name = name[:min(len(name), validation.LabelValueMaxLength-len(suffix))]
	return Key{Stencil, namespace, strings.TrimRight(name, ".-") + suffix}
}

// NewObject returns an empty object of the workload's kind, or nil if that is no workload's.
func (w Workload) NewObject() client.Object {
	switch w.Kind {
	case "Job":
		return &batchv1.Job{}
	case "Deployment":
		return &appsv1.Deployment{}
	case "StatefulSet":
		return &appsv1.StatefulSet{}
	case "ReplicaSet":
		return &appsv1.ReplicaSet{}
	}
	return nil
}

// Template returns a workload's pod template, or nil for any other object.
func Template(workload metav1.Object) *v1.PodTemplateSpec {
	_, template := describe(workload)
	return template
}

func describe(workload metav1.Object) (kind string, template *v1.PodTemplateSpec) {
	switch w := workload.(type) {
	case *batchv1.Job:
		return "Job", &w.Spec.Template
	case *appsv1.Deployment:
		return "Deployment", &w.Spec.Template
	case *appsv1.StatefulSet:
		return "StatefulSet", &w.Spec.Template
	case *appsv1.ReplicaSet:
		return "ReplicaSet", &w.Spec.Template
	}
	return "", nil
}

// Minimum returns the largest minimum that a workload or its template asks
// for, and 1 if they ask for none.
func Minimum(workload metav1.Object) (int32, error) {
	places := []map[string]string{workload.GetAnnotations()}
	if template := Template(workload); template != nil {
		places = append(places, template.Annotations)
	}
	minimum := int64(1)
	for _, annotations := range places {
		if text, ok := annotations[v1alpha1.MinMemberAnnotation]; ok {
			n, err := strconv.ParseInt(text, 10, 32)
			if err != nil || n < 1 {
				return 0, fmt.Errorf("annotation %s is %.40q but must be a positive integer", v1alpha1.MinMemberAnnotation, text)
			}
			minimum = max(minimum, n)
		} else if n, err := strconv.ParseInt(annotations[volcano.VolcanoGroupMinMemberAnnotationKey], 10, 32); err == nil {
			// Volcano reads a bad value as 1, and workloads written for it may rely on that.
			minimum = max(minimum, n)
		}
	}
	return int32(minimum), nil
}
