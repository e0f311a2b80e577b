// Package check applies the admission rules to manifests, with no cluster.
package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/manifest"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/internal/apiserver"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/operator"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// Verdicts are the words for what an action does to a request.
var Verdicts = map[configv1alpha1.GuardAction]string{
	configv1alpha1.ActionDeny: "refused", configv1alpha1.ActionWarn: "warning", configv1alpha1.ActionAudit: "audited",
}

// Kinds are those to decode as the manifests are read. Any other is decoded once a rule is known to judge it.
func Kinds() []schema.GroupVersionKind {
	all := []schema.GroupVersionKind{snapshot.Namespaces.GroupVersionKind, snapshot.Nodes.GroupVersionKind}
	for _, kind := range snapshot.ForPlugins {
		all = append(all, kind.GroupVersionKind)
	}
	for _, kind := range kinds.Workloads() {
		all = append(all, kind.GroupVersionKind())
	}
	return all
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
	// Endless says that its controller would not recognise its own pods.
	Endless bool `json:"endless,omitempty"`
	// Fault says why the pods of an operator's workload would wait for ever. It counts as a refusal.
	Fault string `json:"fault,omitempty"`
	Outcome
	// Created has the outcome for what the controllers would create, down to a pod.
	Created []Created `json:"created,omitempty"`
}

// Created is the outcome for an object that a controller would create.
type Created struct {
	Kind string `json:"kind"`
	// Role is set for the pods of an operator's workload.
	Role string `json:"role,omitempty"`
	Outcome
}

// Outcome is what admission does to one request.
type Outcome struct {
	Patch         []Operation           `json:"patch,omitempty"`
	MutationError string                `json:"mutationError,omitempty"`
	Findings      []policies.Finding    `json:"findings,omitempty"`
	Exceptions    []*policies.Exception `json:"exceptions,omitempty"`
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	From  string          `json:"from,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

// cluster is what the manifests tell of the cluster that they are for.
type cluster struct {
	defaultNamespace string
	namespaces       map[string]*corev1.Namespace
	plugins          apiserver.Plugins
	// operated has the operators' objects, among which a TrainJob finds its runtime.
	operated []*operator.Object
	facts    policies.Facts
}

// Run judges each object as if it were being created. A namespace that is not
// among the manifests is taken to be enabled.
func Run(ctx context.Context, catalogue *policies.Catalogue, set *manifest.Set, defaultNamespace string, now time.Time) (*Report, error) {
	c := cluster{defaultNamespace: defaultNamespace, namespaces: map[string]*corev1.Namespace{}}
	for _, object := range set.Objects {
		if err := c.learn(object); err != nil {
			return nil, fmt.Errorf("%s: %w", object.Source, err)
		}
	}
	reviewer, err := catalogue.Reviewer(c.facts)
	if err != nil {
		return nil, err
	}
	report := &Report{Objects: []Verdict{}, Skipped: maps.Clone(set.Skipped)}
	for _, object := range set.Objects {
		given := object.GetObjectKind().GroupVersionKind()
		kind, judged := reviewer.Kind(given.GroupKind())
		custom := operator.FindKind(given)
		if custom != nil {
			v, err := c.judgeOperated(ctx, reviewer, object, custom, now)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, fmt.Errorf("%s: %w", object.Source, err)
			}
			if v != nil {
				report.Objects = append(report.Objects, *v)
				continue
			}
		}
		if !judged {
			report.Skipped[given.Kind]++
			continue
		}
		request, err := c.request(object, kind, now)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, fmt.Errorf("%s: %w", object.Source, err)
		}
		// Namespaces are mostly given for their labels, so one is shown only if a rule has something to say of it.
		switch v := judge(ctx, reviewer, request); {
		case len(v.Findings) == 0 && custom != nil: // Its pods are not known, and they are what matters most.
			report.Skipped[given.Kind]++
		case len(v.Findings) > 0 || given != snapshot.Namespaces.GroupVersionKind:
			v.Source = object.Source
			report.Objects = append(report.Objects, v)
		}
	}
	return report, nil
}

func (c *cluster) learn(object manifest.Object) error {
	switch o := object.Object.(type) {
	case *corev1.Namespace:
		c.namespaces[o.Name] = o
	case *corev1.LimitRange:
		o.Namespace = cmp.Or(o.Namespace, c.defaultNamespace)
	}
	if err := c.learnOperated(object); err != nil {
		return err
	}
	c.plugins.Learn(object.Object)
	c.facts.Learn(object.Object)
	kind, isQueue := snapshot.Among(snapshot.Queues, object.Object)
	if !isQueue {
		return nil
	}
	queue, err := manifest.New(kind.GroupVersionKind)
	if err == nil {
		err = gang.Decode(object.JSON, queue)
		c.facts.Learn(queue)
	}
	return err
}

func (c *cluster) request(object manifest.Object, kind kinds.Kind, now time.Time) (request policies.Request, err error) {
	request = policies.Request{Object: object.Object, Plugins: &c.plugins, Time: now}
	if version := object.GetObjectKind().GroupVersionKind().Version; version != kind.Version {
		return request, fmt.Errorf("the rules see a %s at %s, and only a cluster can convert one of %s", kind.Kind, kind.Version, version)
	}
	if object.JSON != nil {
		if request.Object, err = kind.Decode(object.JSON); err != nil {
			return request, err
		}
	}
	if request.Object.GetName()+request.Object.GetGenerateName() == "" {
		return request, errors.New("metadata.name is missing")
	}
	if name := cmp.Or(request.Object.GetNamespace(), c.defaultNamespace); !kind.ClusterScoped {
		request.Namespace = cmp.Or(c.namespaces[name], policies.EnabledNamespace(name, nil))
	}
	return request, nil
}

func judge(ctx context.Context, reviewer *policies.Reviewer, request policies.Request) Verdict {
	result := reviewer.Review(ctx, request)
	v := Verdict{
		Kind:      KindOf(result.Object),
		Namespace: result.Object.GetNamespace(),
		Name:      cmp.Or(request.Object.GetName(), request.Object.GetGenerateName()),
		Exempt:    request.Namespace != nil && !v1alpha1.Routes(request.Namespace),
		Refused:   result.Refused(),
		Outcome:   outcomeOf(result),
	}
	if v.Refused || v.Exempt {
		return v
	}
	for child := range Descendants(ctx, reviewer, request, result) {
		v.Created = append(v.Created, Created{Kind: KindOf(child.Object), Outcome: outcomeOf(child.Result)})
		if v.Refused = child.Refused(); v.Refused {
			break
		}
		v.Endless = child.Disowned
	}
	return v
}

func outcomeOf(result policies.Result) Outcome {
	outcome := Outcome{Findings: result.Findings, Exceptions: result.Exceptions}
	if result.MutationError != nil {
		outcome.MutationError = result.MutationError.Error()
	}
	_ = json.Unmarshal(result.Patch, &outcome.Patch) // It is empty, or has just been applied.
	return outcome
}
