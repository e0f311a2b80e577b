// Package kinds lists the kinds of object that a rule can judge.
package kinds

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind describes one kind of object.
type Kind struct {
	Type     reflect.Type
	Resource schema.GroupVersionResource
	// PodTemplate selects, from an object, what has a pod's metadata and spec.
	// It is empty for a pod itself.
	PodTemplate string
	// ClusterScoped kinds are judged everywhere, and have no pod template.
	ClusterScoped bool
}

var (
	core  = corev1.SchemeGroupVersion.WithResource
	apps  = appsv1.SchemeGroupVersion.WithResource
	batch = batchv1.SchemeGroupVersion.WithResource
)

// Pod is the one kind that is mutated.
var Pod = Kind{Type: reflect.TypeFor[corev1.Pod](), Resource: core("pods")}

var all = []Kind{
	Pod,
	{Type: reflect.TypeFor[appsv1.Deployment](), Resource: apps("deployments"), PodTemplate: ".spec.template"},
	{Type: reflect.TypeFor[appsv1.ReplicaSet](), Resource: apps("replicasets"), PodTemplate: ".spec.template"},
	{Type: reflect.TypeFor[appsv1.StatefulSet](), Resource: apps("statefulsets"), PodTemplate: ".spec.template"},
	{Type: reflect.TypeFor[appsv1.DaemonSet](), Resource: apps("daemonsets"), PodTemplate: ".spec.template"},
	{Type: reflect.TypeFor[corev1.ReplicationController](), Resource: core("replicationcontrollers"), PodTemplate: ".spec.template"},
	{Type: reflect.TypeFor[batchv1.Job](), Resource: batch("jobs"), PodTemplate: ".spec.template"},
	{Type: reflect.TypeFor[batchv1.CronJob](), Resource: batch("cronjobs"), PodTemplate: ".spec.jobTemplate.spec.template"},
	{Type: reflect.TypeFor[corev1.Node](), Resource: core("nodes"), ClusterScoped: true},
}

// Name is the kind as manifests spell it.
func (k Kind) Name() string { return k.Type.Name() }

// GroupVersionKind is the kind with its API version.
func (k Kind) GroupVersionKind() schema.GroupVersionKind {
	return k.Resource.GroupVersion().WithKind(k.Name())
}

// Named finds a kind by its name.
func Named(name string) (Kind, bool) {
	i := slices.IndexFunc(all, func(k Kind) bool { return k.Name() == name })
	if i < 0 {
		return Kind{}, false
	}
	return all[i], true
}

// Names lists every kind.
func Names() []string {
	names := make([]string, len(all))
	for i, k := range all {
		names[i] = k.Name()
	}
	return names
}
