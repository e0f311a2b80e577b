package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Action is what an object needs.
type Action string

// The actions.
const (
	Keep   Action = "keep"
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Step is the action for one object.
type Step struct {
	Action Action
	// Live is nil for Create, and Wanted for Delete.
	Live, Wanted Object
}

// Name names the step's object as kubectl takes it.
func (s Step) Name() string {
	if s.Wanted != nil {
		return nameOf(s.Wanted)
	}
	return nameOf(s.Live)
}

// Result is the object as an Update leaves it.
func (s Step) Result() Object { return merge(s.Live, s.Wanted) }

func nameOf(o Object) string { return strings.ToLower(o.GetKind()) + "/" + o.GetName() }

// Plan returns the steps from the installed objects to the wanted ones: those
// for the wanted objects, in their order, and those that remove the rest.
func Plan(installed, wanted []Object) (apply, remove []Step) {
	live := map[string]Object{}
	for _, o := range installed {
		live[nameOf(o)] = o
	}
	for _, o := range wanted {
		step := Step{Action: Create, Live: live[nameOf(o)], Wanted: o}
		if step.Live != nil {
			step.Action = Update
			if equality.Semantic.DeepEqual(step.Live, merge(step.Live, o)) {
				step.Action = Keep
			}
		}
		apply = append(apply, step)
		delete(live, nameOf(o))
		if kind := o.GetKind(); kind == webhookKind || kind == certificateKind {
			delete(live, "secret/"+o.GetName()) // Issued for it.
		}
	}
	// The probes go last, so that their silence means that the rest is gone.
	var probes []Step
	for _, o := range installed {
		switch step := (Step{Action: Delete, Live: o}); {
		case live[nameOf(o)] == nil:
		case o.GetKind() != webhookKind && len(probeLabels([]Object{o})) > 0:
			probes = append(probes, step)
		default:
			remove = append(remove, step)
		}
	}
	return apply, append(remove, probes...)
}

// KeepFromHelm has Helm leave in place the objects that it installed, when its
// chart stops rendering them. The chart also takes this as the sign that they are no longer its own.
func KeepFromHelm(steps []Step) {
	const release, policy = "meta.helm.sh/release-name", "helm.sh/resource-policy"
	for i, step := range steps {
		if step.Live != nil && step.Live.GetAnnotations()[release] != "" && step.Live.GetAnnotations()[policy] == "" {
			steps[i].Action = Update
			step.Wanted.SetAnnotations(labels.Merge(step.Wanted.GetAnnotations(), labels.Set{policy: "keep"}))
		}
	}
}

// Changes reports whether the step does anything.
func (s Step) Changes() bool { return s.Action != Keep }

// ownAnnotations are removed from an object that no longer wants them.
var ownAnnotations = []string{v1alpha1.CertificateLifetimeAnnotation, "cert-manager.io/inject-ca-from"}

// merge returns live with the content of wanted. What belongs to others stays:
// their labels and annotations, the status, and the webhook's CA bundle.
func merge(live, wanted Object) Object {
	merged := live.DeepCopy()
	for field, content := range wanted.DeepCopy().Object {
		if field != "metadata" {
			merged.Object[field] = content
		}
	}
	merged.SetLabels(labels.Merge(live.GetLabels(), wanted.GetLabels()))
	annotations := live.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return slices.Contains(ownAnnotations, key) })
	if annotations = labels.Merge(annotations, wanted.GetAnnotations()); len(annotations) > 0 {
		merged.SetAnnotations(annotations)
	}
	for _, liveHook := range hooks(live) {
		bundle, found, _ := unstructured.NestedString(liveHook, "clientConfig", "caBundle")
		for _, hook := range hooks(merged) {
			if found && hook["name"] == liveHook["name"] {
				_ = unstructured.SetNestedField(hook, bundle, "clientConfig", "caBundle") // Every hook has a clientConfig.
			}
		}
	}
	return merged
}

// hooks returns the entries of a webhook configuration, not copies.
func hooks(o Object) []map[string]any {
	entries, _ := o.Object["webhooks"].([]any)
	var all []map[string]any
	for _, entry := range entries {
		if hook, ok := entry.(map[string]any); ok {
			all = append(all, hook)
		}
	}
	return all
}

// Rehearse has the API server check the steps without taking them.
func (in *Installer) Rehearse(ctx context.Context, steps []Step) error {
	return in.run(ctx, steps, []string{metav1.DryRunAll})
}

// Take takes the steps in order.
func (in *Installer) Take(ctx context.Context, steps []Step) error {
	return in.run(ctx, steps, nil)
}

// Serves returns an error that names the first of the objects' kinds that the cluster lacks.
func (in *Installer) Serves(objects []Object) error {
	for _, o := range objects {
		if _, err := in.clientFor(o.GetKind()); err != nil {
			return err
		}
	}
	return nil
}

func (in *Installer) run(ctx context.Context, steps []Step, dryRun []string) error {
	for _, step := range steps {
		var err error
		switch step.Action {
		case Keep:
		case Create, Update:
			err = retry.RetryOnConflict(retry.DefaultBackoff, func() error { return in.write(ctx, step, dryRun) })
		case Delete:
			err = in.delete(ctx, step.Live, dryRun)
		}
		if err != nil {
			return fmt.Errorf("cannot %s %s: %w", step.Action, step.Name(), err)
		}
	}
	return nil
}

// write replaces the object's content. Server-side apply would leave in place a
// selector or a condition that someone else has added.
func (in *Installer) write(ctx context.Context, step Step, dryRun []string) error {
	wanted := step.Wanted
	client, err := in.clientFor(wanted.GetKind())
	if err != nil {
		return err
	}
	live, err := client.Get(ctx, wanted.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(ctx, wanted, metav1.CreateOptions{DryRun: dryRun})
	} else if err == nil {
		if recordIn(live) != recordIn(step.Live) && recordIn(live) != recordIn(wanted) {
			return errOvertaken
		}
		_, err = client.Update(ctx, merge(live, wanted), metav1.UpdateOptions{DryRun: dryRun})
	}
	if apierrors.IsAlreadyExists(err) {
		return errOvertaken
	}
	return err
}

// errOvertaken says that the steps were planned from a record that has been replaced since.
var errOvertaken = errors.New("another run is changing the rules, so run this one again")

func recordIn(o Object) string {
	if o == nil {
		return ""
	}
	return o.GetAnnotations()[v1alpha1.AdmissionConfigAnnotation]
}

func (in *Installer) delete(ctx context.Context, live Object, dryRun []string) error {
	client, err := in.clientFor(live.GetKind())
	if err != nil {
		return err
	}
	if err := client.Delete(ctx, live.GetName(), metav1.DeleteOptions{DryRun: dryRun}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
