package oracle

import (
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const revisionLabel = appsv1.DefaultDeploymentUniqueLabelKey

var (
	namespaces  = []string{"east", "west", "north"}
	apps        = []string{"web", "db", "cache", "train"}
	tiers       = []string{"front", "back"}
	indexLabels = []string{appsv1.PodIndexLabel, batchv1.JobCompletionIndexAnnotation}
)

// A template is a workload: a pod to copy, and its owner if it has one.
type template struct {
	pod    *v1.Pod
	owner  object
	claims func(*world, *v1.Pod) // gives a new pod its claims; may be nil
}

func (w *world) newTemplate() *template {
	name := w.newName("t")
	pod := fixture.Pod(pick(w.dice, namespaces[0], namespaces[0], pick(w.dice, namespaces...)), name,
		fixture.Label("app", pick(w.dice, apps...)),
		fixture.Label("tier", pick(w.dice, tiers...)),
		fixture.Label(revisionLabel, name),
		fixture.Priority(pick(w.dice, w.priorities...)))
	pod.Spec.Containers[0] = w.container("main")
	for _, add := range some(w.dice, 35, w.podTraits...) {
		add(w, pod)
	}
	if w.chance(10) {
		pod.Spec.PreemptionPolicy = ptr.To(v1.PreemptNever)
	}

	t := &template{pod: pod}
	if len(w.claimKinds) > 0 && w.chance(30) {
		t.claims = pick(w.dice, w.claimKinds...)
	}
	if w.chance(90) {
		t.owner = w.addOwner(pod)
		if w.chance(80) {
			pod.Labels[v1alpha1.TemplateUIDLabel] = string(t.owner.GetUID())
		}
	}
	return t
}

func (w *world) addOwner(pod *v1.Pod) object {
	selector := fixture.Selector("app", pod.Labels["app"])
	if w.chance(70) {
		selector.MatchLabels[revisionLabel] = pod.Name
	}
	kind := pick(w.dice, "ReplicaSet", "ReplicaSet", "ReplicaSet", "StatefulSet", "StatefulSet", "Job", "Job", "ReplicationController")
	owner, reference := newOwner(kind, metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, selector)
	w.apply(owner)
	pod.OwnerReferences = reference()
	return owner
}

// newOwner returns a workload, and a way to refer to it once it has a UID.
func newOwner(kind string, meta metav1.ObjectMeta, selector *metav1.LabelSelector) (object, func() []metav1.OwnerReference) {
	var owner object
	version := appsv1.SchemeGroupVersion
	switch kind {
	case "ReplicaSet":
		owner = &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: selector}}
	case "StatefulSet":
		owner = &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector}}
	case "Job":
		owner, version = &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Selector: selector}}, batchv1.SchemeGroupVersion
	case "ReplicationController":
		owner = &v1.ReplicationController{ObjectMeta: meta, Spec: v1.ReplicationControllerSpec{Selector: selector.MatchLabels}}
		version = v1.SchemeGroupVersion
	}
	return owner, func() []metav1.OwnerReference {
		return []metav1.OwnerReference{*metav1.NewControllerRef(owner, version.WithKind(kind))}
	}
}

// replica returns a new pod with all that its controller and admission make
// differ from its siblings.
func (w *world) replica(t *template) *v1.Pod {
	pod := t.pod.DeepCopy()
	switch t.owner.(type) {
	case *appsv1.StatefulSet:
		indexStatefulPod(pod, w.freeIndex(t))
	case *batchv1.Job:
		indexJobPod(pod, w.IntN(8))
		pod.Name = w.newName(pod.Name + "-")
	default:
		pod.Name = w.newName(pod.Name + "-")
	}
	mountToken(pod, w.newName(""))
	mergeLabelKeys(pod)
	return pod
}

// freeIndex returns the lowest ordinal not in use, so that names come back.
func (w *world) freeIndex(t *template) int {
	i := 0
	for w.podNames.Has(t.pod.Name + "-" + strconv.Itoa(i)) {
		i++
	}
	return i
}

func indexStatefulPod(pod *v1.Pod, i int) {
	index := strconv.Itoa(i)
	pod.Spec.Subdomain = pod.Name
	pod.Name += "-" + index
	pod.Spec.Hostname = pod.Name
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, index)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetPodNameLabel, pod.Name)
}

func indexJobPod(pod *v1.Pod, i int) {
	index := strconv.Itoa(i)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, index)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, index)
	pod.Name += "-" + index
	pod.Spec.Hostname = pod.Name
}

// mountToken adds the service account volume, whose name is random.
func mountToken(pod *v1.Pod, suffix string) {
	name := fmt.Sprintf("kube-api-access-%05s", suffix)
	pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: name, VolumeSource: v1.VolumeSource{
		Projected: &v1.ProjectedVolumeSource{Sources: []v1.VolumeProjection{
			{ServiceAccountToken: &v1.ServiceAccountTokenProjection{Path: "token"}},
		}},
	}})
	for i := range pod.Spec.Containers {
		pod.Spec.Containers[i].VolumeMounts = []v1.VolumeMount{
			{Name: name, ReadOnly: true, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"},
		}
	}
}

// mergeLabelKeys turns the label keys of affinity terms into requirements, as
// the API server does. Those of spread constraints are left to the scheduler,
// as on a cluster that does not merge them.
func mergeLabelKeys(pod *v1.Pod) {
	merge := func(term *v1.PodAffinityTerm) {
		for _, key := range slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys) {
			operator := metav1.LabelSelectorOpIn
			if slices.Contains(term.MismatchLabelKeys, key) {
				operator = metav1.LabelSelectorOpNotIn
			}
			if value, ok := pod.Labels[key]; ok {
				term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions,
					metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	mergeAll := func(required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) {
		for i := range required {
			merge(&required[i])
		}
		for i := range preferred {
			merge(&preferred[i].PodAffinityTerm)
		}
	}
	affinity := ptr.Deref(pod.Spec.Affinity, v1.Affinity{})
	if a := affinity.PodAffinity; a != nil {
		mergeAll(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		mergeAll(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

// submit creates a pod of the template. Now and then it is not what its stamp
// and owner suggest, or not ready to be placed.
func (w *world) submit(t *template) {
	pod := w.replica(t)
	switch n := w.IntN(200); {
	case n < 3:
		pod.Labels[v1alpha1.TemplateUIDLabel] = pick(w.dice, w.templates...).pod.Labels[v1alpha1.TemplateUIDLabel]
	case n < 6:
		pick(w.dice, w.addTolerations, w.addNodeConstraints, w.addHostPort, w.relabel, w.resize)(pod)
	case n < 10:
		fixture.Gated("example.com/quota")(pod)
		w.later(func() { w.release(pod) })
	case n < 12:
		pod.Status.NominatedNodeName = w.randomNodeName()
	case n < 13 && t.claims == nil:
		fixture.Unscorable(pod)
	}
	if t.claims != nil {
		t.claims(w, pod)
		return
	}
	w.create(pod)
}

// release lifts the gates and, like a queueing system, may narrow the pod's choice.
func (w *world) release(pod *v1.Pod) {
	update(w.cluster, pod, func(pod *v1.Pod) {
		pod.Spec.SchedulingGates = nil
		if w.chance(50) {
			fixture.Selects(v1.LabelTopologyZone, pick(w.dice, w.zones...))(pod)
		}
	})
}

// addForeignPod adds another scheduler's pod, bound or nominated, whether or
// not it fits.
func (w *world) addForeignPod() {
	t := pick(w.dice, w.templates...)
	if w.chance(40) {
		t = w.newTemplate()
	}
	pod := w.replica(t)
	pod.Spec.SchedulerName = v1.DefaultSchedulerName
	if w.chance(60) {
		pod.Spec.NodeName = w.randomNodeName()
		w.create(pod)
		return
	}
	pod.Status.NominatedNodeName = w.randomNodeName()
	w.create(pod)
	w.later(func() {
		update(w.cluster, pod, func(pod *v1.Pod) {
			if w.chance(50) {
				pod.Spec.NodeName = pod.Status.NominatedNodeName
				w.start(pod)
			} else {
				pod.Status.NominatedNodeName = pick(w.dice, "", w.randomNodeName())
			}
		})
	})
}
