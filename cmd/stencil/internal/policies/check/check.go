// Package check applies the admission rules to manifests, with no cluster.
package check

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/manifest"
	"github.com/stencil-scheduler/stencil/policies"
)

var (
	core  = corev1.SchemeGroupVersion.WithKind
	apps  = appsv1.SchemeGroupVersion.WithKind
	batch = batchv1.SchemeGroupVersion.WithKind
)

// Kinds are those to read: what rules can judge, and namespaces.
var Kinds = []schema.GroupVersionKind{
	core("Namespace"), core("Node"), core("Pod"), core("ReplicationController"),
	apps("Deployment"), apps("ReplicaSet"), apps("StatefulSet"), apps("DaemonSet"),
	batch("Job"), batch("CronJob"),
}

// Report is the outcome for a set of manifests.
type Report struct {
	Objects []Verdict `json:"objects"`
	// Skipped counts the objects of other kinds.
	Skipped map[string]int `json:"skipped,omitempty"`
}

// Verdict is the outcome for one object.
type Verdict struct {
	Source    string `json:"source"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Exempt says that the rules do not apply in the object's namespace.
	Exempt bool `json:"exempt,omitempty"`
	// Refused says that the object, or what its controller creates, is refused.
	Refused bool `json:"refused"`
	Outcome
	// Created has the outcome for what the controllers would create, down to a pod.
	Created []Created `json:"created,omitempty"`
}

// Created is the outcome for an object that a controller would create.
type Created struct {
	Kind string `json:"kind"`
	Outcome
}

// Outcome is what admission does to one request.
type Outcome struct {
	Patch         []Operation        `json:"patch,omitempty"`
	MutationError string             `json:"mutationError,omitempty"`
	Findings      []policies.Finding `json:"findings,omitempty"`
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	From  string          `json:"from,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Run judges each object as if it were being created. A namespace that is not
// among the manifests is taken to be enabled.
func Run(ctx context.Context, reviewer *policies.Reviewer, set *manifest.Set, defaultNamespace string) (*Report, error) {
	given := map[string]*corev1.Namespace{}
	for _, object := range set.Objects {
		if namespace, ok := object.Object.(*corev1.Namespace); ok {
			given[namespace.Name] = namespace
		}
	}
	report := &Report{Objects: []Verdict{}, Skipped: maps.Clone(set.Skipped)}
	for _, object := range set.Objects {
		var namespace *corev1.Namespace
		switch object.Object.(type) {
		case *corev1.Namespace:
			continue
		case *corev1.Node:
		default:
			object.SetNamespace(cmp.Or(object.GetNamespace(), defaultNamespace))
			namespace = cmp.Or(given[object.GetNamespace()], enabled(object.GetNamespace()))
		}
		verdict, err := judge(ctx, reviewer, object, namespace)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, fmt.Errorf("%s: %w", object.Source, err)
		}
		report.Objects = append(report.Objects, verdict)
	}
	return report, nil
}

func enabled(name string) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled},
	}}
	manifest.Default(namespace)
	return namespace
}

func judge(ctx context.Context, reviewer *policies.Reviewer, object manifest.Object, namespace *corev1.Namespace) (Verdict, error) {
	v := Verdict{
		Source:    object.Source,
		Kind:      kindOf(object.Object),
		Namespace: object.GetNamespace(),
		Name:      cmp.Or(object.GetName(), object.GetGenerateName()),
		Exempt:    namespace != nil && !reviewer.Applies(namespace),
	}
	var err error
	v.Outcome, v.Refused, err = review(ctx, reviewer, object.Object, namespace)
	for next := child(object.Object); next != nil && !v.Refused && !v.Exempt && err == nil; next = child(next) {
		created := Created{Kind: kindOf(next)}
		created.Outcome, v.Refused, err = review(ctx, reviewer, next, namespace)
		v.Created = append(v.Created, created)
	}
	return v, err
}

func review(ctx context.Context, reviewer *policies.Reviewer, object runtime.Object, namespace *corev1.Namespace) (outcome Outcome, refused bool, err error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return outcome, false, err
	}
	result := reviewer.Review(ctx, policies.Request{Object: &unstructured.Unstructured{Object: content}, Namespace: namespace})
	outcome.Findings = result.Findings
	if result.MutationError != nil {
		outcome.MutationError = result.MutationError.Error()
	}
	if result.Patch != nil {
		err = json.Unmarshal(result.Patch, &outcome.Patch)
	}
	return outcome, result.Refused(), err
}

func kindOf(object runtime.Object) string { return object.GetObjectKind().GroupVersionKind().Kind }
