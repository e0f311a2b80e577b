package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

const (
	probeInterval = 100 * time.Millisecond
	probeUID      = "00000000-0000-0000-0000-000000000000"
)

// silences says, for each probe, what it means to get no answer.
var silences = map[string]string{
	v1alpha1.PolicyProbeLabel:  "the mutating policy does not stamp the probe pod",
	v1alpha1.WebhookProbeLabel: `the webhook does not stamp the probe pod: is "stencil run" running where the API server can reach it?`,
	v1alpha1.GuardsProbeLabel:  "the validating policies are not in force",
}

// probeLabels returns the labels of the probes to which the objects answer.
func probeLabels(objects []Object) map[string]string {
	found := map[string]string{}
	for _, o := range objects {
		selected, _, _ := unstructured.NestedStringMap(o.Object, "spec", "matchResources", "objectSelector", "matchLabels")
		maps.Copy(found, selected)
		for _, hook := range hooks(o) {
			selected, _, _ = unstructured.NestedStringMap(hook, "objectSelector", "matchLabels")
			maps.Copy(found, selected)
		}
	}
	maps.DeleteFunc(found, func(label, _ string) bool { return silences[label] == "" })
	return found
}

// InForce returns nil if the API server acts on the objects, and else why not.
func (in *Installer) InForce(ctx context.Context, objects []Object) error {
	probes := probeLabels(objects)
	if probes[v1alpha1.PolicyProbeLabel]+probes[v1alpha1.WebhookProbeLabel] == "" {
		return errors.New("nothing is installed that would stamp the probe pod")
	}
	for _, label := range slices.Sorted(maps.Keys(probes)) {
		answered, err := in.ask(ctx, label, probes[label])
		if err != nil {
			return err
		}
		if !answered {
			return errors.New(silences[label])
		}
	}
	return nil
}

// AwaitInForce waits until InForce is satisfied.
func (in *Installer) AwaitInForce(ctx context.Context, objects []Object, timeout time.Duration) error {
	return await(ctx, timeout, func(ctx context.Context) error { return in.InForce(ctx, objects) })
}

// AwaitGone waits until the API server has stopped acting on deleted objects.
func (in *Installer) AwaitGone(ctx context.Context, objects []Object, timeout time.Duration) error {
	return await(ctx, timeout, func(ctx context.Context) error {
		for label, revision := range probeLabels(objects) {
			// A cluster that refuses the probe, as when its namespace has gone, cannot be asked.
			if answered, _ := in.ask(ctx, label, revision); answered {
				return errors.New("the API server still applies the deleted rules")
			}
		}
		return nil
	})
}

func await(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	var last error
	deadline := time.Now().Add(timeout)
	// The checks do not share the deadline, so the last error is the real cause.
	err := wait.PollUntilContextCancel(ctx, probeInterval, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)
		return last == nil || time.Now().After(deadline), nil
	})
	if err == nil && last != nil {
		return fmt.Errorf("after %s, %w", timeout, last)
	}
	return err
}

func (in *Installer) ask(ctx context.Context, label, revision string) (answered bool, err error) {
	pod, warnings, err := in.dryRun(ctx, v1alpha1.SystemNamespace, map[string]string{label: revision})
	if err != nil {
		return false, err
	}
	if label == v1alpha1.GuardsProbeLabel {
		return slices.ContainsFunc(warnings, func(w utilnet.WarningHeader) bool { return strings.Contains(w.Text, label) }), nil
	}
	return stamped(pod), nil
}

// Stamps reports whether a new pod in the namespace would be stamped.
func (in *Installer) Stamps(ctx context.Context, namespace string) (bool, error) {
	pod, _, err := in.dryRun(ctx, namespace, nil)
	return err == nil && stamped(pod), err
}

func stamped(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.TemplateUIDLabel] == probeUID }

func (in *Installer) dryRun(ctx context.Context, namespace string, labels map[string]string) (*corev1.Pod, []utilnet.WarningHeader, error) {
	result := in.client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").
		Param("dryRun", metav1.DryRunAll).WarningHandler(rest.NoWarnings{}).Body(probePod(labels)).Do(ctx)
	pod := &corev1.Pod{}
	if err := result.Into(pod); err != nil {
		return nil, nil, fmt.Errorf("the probe pod is refused in namespace %s: %w", namespace, err)
	}
	return pod, result.Warnings(), nil
}

// probePod is acceptable under the restricted Pod Security level and under quotas.
func probePod(labels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName:    "stencil-probe-",
			Labels:          labels,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "stencil-probe", UID: probeUID, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot:   new(true),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name:  "probe",
				Image: "never-pulled",
				Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
					corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("16Mi"),
				}},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}
