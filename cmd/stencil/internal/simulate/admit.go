package simulate

import (
	"context"
	"fmt"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/internal/apiserver"
	"github.com/stencil-scheduler/stencil/policies"
)

// admission is the API server's: its own plugins that bear on placement, and Stencil's rules.
type admission struct {
	*store
	reviewer *policies.Reviewer
	plugins  apiserver.Plugins
	// now says which exceptions have ended.
	now            time.Time
	defaultStorage *storagev1.StorageClass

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

func compile(config configv1alpha1.Configuration, facts policies.Facts) (*policies.Reviewer, error) {
	catalogue, err := policies.Offline(config)
	if err != nil {
		return nil, err
	}
	return catalogue.Reviewer(facts)
}

// builtInRules is the usual reviewer. Compiling takes longer than a small simulation does.
var builtInRules = sync.OnceValues(func() (*policies.Reviewer, error) { return compile(configv1alpha1.Configuration{}, policies.Facts{}) })

func newAdmission(s *store, config configv1alpha1.Configuration, now time.Time) (_ *admission, err error) {
	a, rules := &admission{store: s, now: now}, config.Admission
	if len(rules.Mutations)+len(rules.Validations) == 0 {
		a.alike = map[string]admitted{}
	}
	for _, obj := range s.objects {
		a.plugins.Learn(obj)
	}
	for _, class := range snapshot.All[*storagev1.StorageClass](s.objects) {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			a.defaultStorage = class
		}
	}
	// The queues are left out, since the simulation itself tells of a pod that may not use its queue.
	var facts policies.Facts
	for _, node := range snapshot.All[*v1.Node](s.objects) {
		facts.Learn(node)
	}
	if len(rules.Rules())+len(config.Scheduler.Aliases) == 0 && rules.Guards == configv1alpha1.ActionDeny && !facts.SharesGPUs {
		a.reviewer, err = builtInRules()
	} else {
		a.reviewer, err = compile(config, facts)
	}
	return a, err
}

// barePod is pod, for pods that may come in their thousands. The rules cost far more than placing does.
func (a *admission) barePod(ctx context.Context, pod *v1.Pod) (judgement, error) {
	if a.alike == nil {
		return a.pod(ctx, pod), nil
	}
	nameless := *pod
	nameless.Name, nameless.UID = "", ""
	content, err := nameless.Marshal()
	if err != nil {
		return judgement{}, err
	}
	known, ok := a.alike[string(content)]
	if !ok {
		known.judgement = a.pod(ctx, pod)
		known.pod = pod.DeepCopy()
		a.alike[string(content)] = known
	}
	pod.Labels, pod.Annotations, pod.Spec = known.pod.Labels, known.pod.Annotations, known.pod.Spec
	return known.judgement, nil
}

// pod changes a new pod as admission would.
func (a *admission) pod(ctx context.Context, pod *v1.Pod) judgement {
	result, v := a.review(ctx, pod)
	stored := result.Object.(*v1.Pod)
	pod.Labels, pod.Annotations, pod.Spec = stored.Labels, stored.Annotations, stored.Spec
	mergeLabelKeys(pod, pod.Labels)
	return v
}

// review applies Stencil's rules, and leaves the object as it is.
func (a *admission) review(ctx context.Context, obj client.Object) (result policies.Result, v judgement) {
	result = a.reviewer.Review(ctx, policies.Request{
		Object: obj, Namespace: find[*v1.Namespace](a.store, "", obj.GetNamespace()), Plugins: &a.plugins, Time: a.now,
	})
	if result.PluginRefusal != "" {
		return result, judgement{refusal: result.PluginRefusal}
	}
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
	return result, v
}
