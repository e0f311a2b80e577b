package install

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubecorev1 "k8s.io/kubernetes/pkg/apis/core/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies"
)

// RehearseProbe runs each of the operator's mutations on the probe pod, with no
// cluster. Installed, one that fails there would replace rules that work, and
// might leave every pod unrouted.
func RehearseProbe(ctx context.Context, cfg configv1alpha1.Admission) error {
	for _, mutation := range cfg.Mutations {
		alone := cfg
		alone.Mutations, alone.Validations = []configv1alpha1.Mutation{mutation}, nil
		if err := stampsProbe(ctx, alone); err != nil {
			return fmt.Errorf("mutation %q fails on a plain pod, so nothing was changed: %w", mutation.Name, err)
		}
	}
	return nil
}

func stampsProbe(ctx context.Context, cfg configv1alpha1.Admission) error {
	catalogue, err := policies.New(cfg)
	if err != nil {
		return err
	}
	reviewer, err := catalogue.Reviewer()
	if err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "probe", Labels: map[string]string{corev1.LabelMetadataName: "probe", v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled},
	}}
	pod := probePod(map[string]string{v1alpha1.PolicyProbeLabel: "rehearsal"})
	pod.APIVersion, pod.Kind, pod.Namespace = "v1", "Pod", namespace.Name
	// The API server's own defaults, which a rule may rely on.
	kubecorev1.SetObjectDefaults_Pod(pod)
	pod.Spec.ServiceAccountName, pod.Spec.Priority = "default", new(int32(0))
	pod.Spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists}}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err != nil {
		return err
	}
	result := reviewer.Review(ctx, policies.Request{Object: &unstructured.Unstructured{Object: content}, Namespace: namespace})
	if result.MutationError == nil && result.Object.GetLabels()[v1alpha1.TemplateUIDLabel] != probeUID {
		return errors.New("it overwrites the stamp")
	}
	return result.MutationError
}
