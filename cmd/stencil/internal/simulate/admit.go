package simulate

import (
	"context"
	"fmt"
	"sync"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/manifest"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/policies"
)

// admission is the API server's: its own plugins that bear on placement, and Stencil's rules.
type admission struct {
	*store
	reviewer *policies.Reviewer

	defaultPriority *schedulingv1.PriorityClass
	defaultStorage  *storagev1.StorageClass
	limitRanges     map[string][]*v1.LimitRange // by namespace

	// alike remembers bare pods by all but their identity. It is nil if the user's own rules could read that.
	alike map[string]admitted
}

// judgement is what admission says of an object.
type judgement struct {
	refusal  string
	warnings []string
}

type admitted struct {
	judgement
	pod *v1.Pod
}

func compile(config configv1alpha1.Admission) (*policies.Reviewer, error) {
	catalogue, err := policies.New(config)
	if err != nil {
		return nil, err
	}
	return catalogue.Reviewer()
}

// builtInRules is the usual reviewer. Compiling takes longer than a small simulation does.
var builtInRules = sync.OnceValues(func() (*policies.Reviewer, error) {
	var config configv1alpha1.Admission
	config.SetDefaults()
	return compile(config)
})

func newAdmission(s *store, config configv1alpha1.Admission) (_ *admission, err error) {
	a := &admission{store: s, limitRanges: map[string][]*v1.LimitRange{}}
	if len(config.Mutations)+len(config.Validations) == 0 {
		a.alike = map[string]admitted{}
	}
	for _, class := range snapshot.All[*schedulingv1.PriorityClass](s.objects) {
		if class.GlobalDefault && (a.defaultPriority == nil || class.Value < a.defaultPriority.Value) {
			a.defaultPriority = class
		}
	}
	for _, class := range snapshot.All[*storagev1.StorageClass](s.objects) {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			a.defaultStorage = class
		}
	}
	for _, limits := range snapshot.All[*v1.LimitRange](s.objects) {
		a.limitRanges[limits.Namespace] = append(a.limitRanges[limits.Namespace], limits)
	}
	if a.alike != nil && config.Guards == configv1alpha1.ActionDeny {
		a.reviewer, err = builtInRules()
	} else {
		a.reviewer, err = compile(config)
	}
	return a, err
}

// barePod is pod, for pods that may come in their thousands. The rules cost far more than placing does.
func (a *admission) barePod(ctx context.Context, pod *v1.Pod) (judgement, error) {
	if a.alike == nil {
		return a.pod(ctx, pod)
	}
	nameless := *pod
	nameless.Name, nameless.UID = "", ""
	content, err := nameless.Marshal()
	if err != nil {
		return judgement{}, err
	}
	known, ok := a.alike[string(content)]
	if !ok {
		if known.judgement, err = a.pod(ctx, pod); err != nil {
			return judgement{}, err
		}
		known.pod = pod.DeepCopy()
		a.alike[string(content)] = known
	}
	pod.Labels, pod.Annotations, pod.Spec = known.pod.Labels, known.pod.Annotations, known.pod.Spec
	return known.judgement, nil
}

// pod changes a new pod as admission would.
func (a *admission) pod(ctx context.Context, pod *v1.Pod) (judgement, error) {
	manifest.Default(pod)
	a.addDefaultResources(pod)
	addDefaultTolerations(pod)
	for _, plugin := range []func(*v1.Pod) string{a.setPriority, a.setRuntimeClass} {
		if refusal := plugin(pod); refusal != "" {
			return judgement{refusal: refusal}, nil
		}
	}
	result, v, err := a.review(ctx, pod)
	if err == nil && result.Patch != nil {
		*pod = v1.Pod{}
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(result.Object.Object, pod)
		manifest.Default(pod)
	}
	mergeLabelKeys(pod, pod.Labels)
	return v, err
}

// review applies Stencil's rules, and leaves the object as it is.
func (a *admission) review(ctx context.Context, obj client.Object) (result policies.Result, v judgement, err error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return result, v, err
	}
	result = a.reviewer.Review(ctx, policies.Request{
		Object: &unstructured.Unstructured{Object: content}, Namespace: find[*v1.Namespace](a.store, "", obj.GetNamespace()),
	})
	if result.MutationError != nil {
		v.warnings = append(v.warnings, "neither routed nor stamped, because a mutation fails: "+result.MutationError.Error())
	}
	for _, finding := range result.Findings {
		switch text := fmt.Sprintf("rule %s: %s", finding.Rule, finding.Message); {
		case finding.Action != configv1alpha1.ActionDeny:
			v.warnings = append(v.warnings, text)
		case v.refusal == "":
			v.refusal = text
		}
	}
	return result, v, nil
}
