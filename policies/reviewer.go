package policies

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/apiserver"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// Reviewer does to an object what the API server would do with a catalogue
// installed. It is safe for concurrent use.
type Reviewer struct {
	enabled     labels.Selector
	schedulable matchconditions.Matcher
	mutator     *Mutator
	guards      []*guard
	exceptions  []*Exception
	kinds       []kinds.Kind
}

// Exception is one of a rule's.
type Exception struct {
	Rule string `json:"rule"`
	configv1alpha1.Exception

	// spared finds what the rule would have acted on.
	spared *guard
}

// Over reports whether the exception's last day has passed.
func (e *Exception) Over(now time.Time) bool {
	end, err := render.End(e.Exception)
	return err == nil && now.Truncate(time.Second).After(end)
}

// NeedsRequest reports whether the exception is for a user or for updates, so that no object shows its use.
func (e *Exception) NeedsRequest() bool {
	return len(e.Users) > 0 || !slices.Contains(e.spared.Operations, registrationv1.Create)
}

// Request is the creation or update of an object. Objects need their kind and
// their API defaults, as [kinds.Kind.Decode] gives them, and are never changed.
type Request struct {
	Object client.Object
	// OldObject makes the request an update.
	OldObject client.Object
	// Namespace is the object's. It is nil for a cluster-scoped one.
	Namespace *corev1.Namespace
	Time      time.Time
	// Plugins, if set, know the cluster's classes and LimitRanges.
	Plugins *apiserver.Plugins
	// Mutated says that a pod has been through mutation already.
	Mutated bool

	// User, if set, names who makes the request. That user has every right, unless Unprivileged.
	User         string
	Unprivileged bool
}

// Result is what admission makes of a request.
type Result struct {
	// Object is the object as it would be stored.
	Object client.Object
	// Patch is the JSON patch that the mutations applied, if any.
	Patch []byte
	// MutationError says why a pod that was due a patch goes in without one.
	MutationError error
	// PluginRefusal says why the API server's own plugins would refuse a pod, if Request.Plugins know all.
	PluginRefusal string
	// Findings are the checks that failed.
	Findings []Finding
	// Exceptions are those but for which a rule would have acted.
	Exceptions []*Exception

	// The costs are in CEL's units.
	mutationCost, guardCost int64
}

// Finding is a failed check.
type Finding struct {
	Rule    string                     `json:"rule"`
	Action  configv1alpha1.GuardAction `json:"action"`
	Message string                     `json:"message"`

	// check is its index in the rule, or -1 if the rule could not be evaluated.
	check int
}

// Refused reports whether a rule would turn the request down.
func (r Result) Refused() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Action == configv1alpha1.ActionDeny })
}

// Reviewer compiles the catalogue.
func (c *Catalogue) Reviewer(facts Facts) (_ *Reviewer, err error) {
	r := &Reviewer{kinds: kinds.Workloads()}
	if r.enabled, err = metav1.LabelSelectorAsSelector(render.EnabledNamespaces()); err != nil {
		return nil, err
	}
	if r.mutator, err = compileProgram(c.program); err != nil {
		return nil, fmt.Errorf("compiling the mutations: %w", err)
	}
	condition := r.mutator.compiler.CompileCondition([]plugincel.ExpressionAccessor{&matchconditions.MatchCondition{Expression: render.Schedulable}},
		plugincel.OptionalVariableDeclarations{}, environment.NewExpressions)
	r.schedulable = matchconditions.NewMatcher(condition, new(registrationv1.Ignore), "policy", "mutate", "schedulable")

	guards := slices.Clone(c.guards)
	for _, rule := range c.live {
		if g, on := facts.guard(rule, c.cfg.Aliases); on && fits(g) == nil {
			guards = append(guards, g)
		}
	}
	for _, g := range guards {
		if err := cmp.Or(r.addGuard(g), r.addExceptions(g)); err != nil {
			return nil, fmt.Errorf("compiling rule %q: %w", g.Name, err)
		}
	}
	for _, m := range c.mutations {
		if err := r.addExceptions(render.AsGuard(m, c.cfg.Aliases)); err != nil {
			return nil, fmt.Errorf("compiling rule %q: %w", m.Name, err)
		}
	}
	return r, nil
}

func (r *Reviewer) addGuard(rule render.Guard) error {
	g, err := compileGuard(rule)
	r.guards = append(r.guards, g)
	for _, kind := range rule.Judges {
		if _, known := r.Kind(kind.GroupKind()); !known {
			r.kinds = append(r.kinds, kind)
		}
	}
	return err
}

func (r *Reviewer) addExceptions(rule render.Guard) error {
	for _, e := range rule.Exceptions {
		spared, err := compileGuard(rule.Spared(e))
		if err != nil {
			return err
		}
		r.exceptions = append(r.exceptions, &Exception{Rule: rule.Name, Exception: e, spared: spared})
	}
	return nil
}

// Kinds returns the workloads, and every other kind that a rule judges.
func (r *Reviewer) Kinds() []kinds.Kind { return r.kinds }

// Kind finds one of those.
func (r *Reviewer) Kind(kind schema.GroupKind) (kinds.Kind, bool) {
	i := slices.IndexFunc(r.kinds, func(k kinds.Kind) bool { return k.GroupKind() == kind })
	if i < 0 {
		return kinds.Kind{}, false
	}
	return r.kinds[i], true
}

// Exceptions returns those of all rules.
func (r *Reviewer) Exceptions() []*Exception { return r.exceptions }

func labelsOf(namespace metav1.Object) labels.Set {
	return labels.Merge(namespace.GetLabels(), labels.Set{corev1.LabelMetadataName: namespace.GetName()})
}

// review is a request on its way through admission. Its Object is a copy, which changes on the way.
type review struct {
	Request
	kind kinds.Kind
	// namespaceLabels are nil for an object that no namespace selector leaves out.
	namespaceLabels labels.Set
}

// Review mutates and then judges the request's object. One of another kind than Kinds passes unchanged.
func (r *Reviewer) Review(ctx context.Context, request Request) Result {
	kind, known := r.Kind(request.Object.GetObjectKind().GroupVersionKind().GroupKind())
	if !known {
		return Result{Object: request.Object}
	}
	v := &review{Request: request, kind: kind}
	v.Object = request.Object.DeepCopyObject().(client.Object)
	switch _, isNamespace := v.Object.(*corev1.Namespace); {
	case isNamespace:
		v.namespaceLabels = labelsOf(v.Object)
	case v.Namespace != nil:
		v.namespaceLabels = labelsOf(v.Namespace)
		v.Object.SetNamespace(v.Namespace.Name)
	case !kind.ClusterScoped:
		v.namespaceLabels = labels.Set{}
	}

	var result Result
	if pod, ok := v.Object.(*corev1.Pod); ok && v.OldObject == nil && !v.Mutated {
		result = r.mutate(ctx, v, pod)
	}
	if v.OldObject == nil {
		apiserver.PrepareForCreate(v.Object, v.Time)
	} else {
		apiserver.PrepareForUpdate(v.Object, v.OldObject, v.Time)
	}
	result.Object = v.Object

	attributes := v.attributes()
	for _, e := range r.exceptions {
		if len(e.spared.judge(ctx, v, attributes)) > 0 {
			result.Exceptions = append(result.Exceptions, e)
		}
	}
	ctx = context.WithValue(ctx, costKey{}, &result.guardCost)
	for _, g := range r.guards {
		result.Findings = append(result.Findings, g.judge(ctx, v, attributes)...)
	}
	return result
}

// mutate runs the API server's plugins, the mutations, and then the plugins again, as the API server does.
func (r *Reviewer) mutate(ctx context.Context, v *review, pod *corev1.Pod) (result Result) {
	plugins := cmp.Or(v.Plugins, &apiserver.Plugins{})
	pod.UID, pod.CreationTimestamp = "", metav1.Time{}
	result.PluginRefusal = plugins.Admit(pod)
	attributes := v.attributes()
	if !r.enabled.Matches(v.namespaceLabels) || !r.schedulable.Match(ctx, attributes, nil, nil).Matches {
		return result
	}
	request := plugincel.CreateAdmissionRequest(attributes, metav1.GroupVersionResource(attributes.GetResource()), metav1.GroupVersionKind(attributes.VersionedKind))
	var encoded []byte
	encoded, result.mutationCost, result.MutationError = r.mutator.evaluate(ctx, request, attributes, v.Namespace)
	if encoded == nil {
		return result
	}
	pod, result.MutationError = applyPatch(pod, encoded)
	if pod != nil {
		v.Object, result.Patch, result.PluginRefusal = pod, encoded, cmp.Or(result.PluginRefusal, plugins.Admit(pod))
	}
	return result
}

func (v *review) operation() admission.Operation {
	if v.OldObject != nil {
		return admission.Update
	}
	return admission.Create
}

func (v *review) authorizer() authorizer.AuthorizerFunc {
	return func(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
		if v.Unprivileged {
			return authorizer.DecisionNoOpinion, "", nil
		}
		return authorizer.DecisionAllow, "", nil
	}
}

func (v *review) attributes() *admission.VersionedAttributes {
	old, namespace := runtime.Object(v.OldObject), v.Object.GetNamespace()
	if _, ok := v.Object.(*corev1.Namespace); ok {
		namespace = v.Object.GetName()
	}
	who := &user.DefaultInfo{Name: cmp.Or(v.User, "stencil:reviewer"), Groups: []string{user.AllAuthenticated}}
	return &admission.VersionedAttributes{
		Attributes: admission.NewAttributesRecord(v.Object, old, v.kind.GroupVersionKind(), namespace, v.Object.GetName(),
			v.kind.GroupVersionResource(), "", v.operation(), nil, true, who),
		VersionedKind:      v.kind.GroupVersionKind(),
		VersionedObject:    admission.NewLazyObject(v.Object),
		VersionedOldObject: admission.NewLazyObject(old),
	}
}
