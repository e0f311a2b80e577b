package play

import (
	"context"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/bench/perfsuite"
)

// name stands in for the API server's random suffix, so that one run's placement fits another's.
func name(object metav1.Object, step, index int) {
	if object.GetName() == "" {
		object.SetName(fmt.Sprintf("%s%d-%05d", object.GetGenerateName(), step, index))
	}
}

func isPod(object *unstructured.Unstructured) bool { return object.GetKind() == "Pod" }

func (p *player) apiOf(object *unstructured.Unstructured, namespace string) (dynamic.ResourceInterface, error) {
	kind := object.GroupVersionKind()
	mapping, err := p.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	if mapping.Scope == meta.RESTScopeRoot {
		namespace = ""
	}
	return p.dynamic.Resource(mapping.Resource).Namespace(namespace), nil
}

func (p *player) create(ctx context.Context, object *unstructured.Unstructured, namespace string) error {
	api, err := p.apiOf(object, namespace)
	if err != nil {
		return err
	}
	created, err := api.Create(ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil || !isPod(object) {
		return err
	}
	schedulerName, _, _ := unstructured.NestedString(created.Object, "spec", "schedulerName") // Every stored pod has one.
	return p.admitted(created, schedulerName)
}

func (p *player) delete(ctx context.Context, object *unstructured.Unstructured, namespace string) error {
	if isPod(object) {
		return p.deletePod(ctx, cache.NewObjectName(namespace, object.GetName()), &metav1.DeleteOptions{})
	}
	api, err := p.apiOf(object, namespace)
	if err != nil {
		return err
	}
	return api.Delete(ctx, object.GetName(), metav1.DeleteOptions{})
}

func (p *player) createAny(ctx context.Context, step perfsuite.Objects) error {
	return p.inBulk(ctx, step.Count, func(ctx context.Context, i int) error {
		object, err := step.Template.Render(i, step.Count)
		if err != nil {
			return err
		}
		name(object, p.stepIndex, i)
		return p.create(ctx, object, step.Namespace)
	})
}

func (p *player) updateAny(ctx context.Context, step *perfsuite.UpdateAny) error {
	return p.paced(ctx, step.Count, intervalOf(step.PerSecond), func(ctx context.Context, i int) error {
		object, err := step.Template.Render(i, step.Count)
		if err != nil {
			return err
		}
		if isPod(object) {
			if err := p.keepFixedFields(object, step.Namespace); err != nil {
				return err
			}
		}
		api, err := p.apiOf(object, step.Namespace)
		if err != nil {
			return err
		}
		opts := metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict}
		if _, err := api.Update(ctx, object, opts, step.Subresources...); err != nil {
			return err
		}
		_, err = api.UpdateStatus(ctx, object, opts)
		return err
	})
}

// keepFixedFields adds to a pod's replacement what Stencil has set, and no update may change.
func (p *player) keepFixedFields(pod *unstructured.Unstructured, namespace string) error {
	if queue := p.pods.chargedQueue(cache.NewObjectName(namespace, pod.GetName())); queue != "" {
		pod.SetAnnotations(labels.Merge(pod.GetAnnotations(), labels.Set{v1alpha1.ChargedQueueAnnotation: queue}))
	}
	return unstructured.SetNestedField(pod.Object, p.SchedulerName, "spec", "schedulerName")
}

func (p *player) churn(ctx context.Context, step *perfsuite.Churn) error {
	rounds, stepIndex := math.MaxInt, p.stepIndex
	if step.Mode == perfsuite.Create && step.Number > 0 {
		rounds = step.Number
	}
	round := func(ctx context.Context, round int) error {
		change := p.create
		if step.Mode == perfsuite.Recreate && round/step.Number%2 == 1 {
			change, round = p.delete, round-step.Number
		}
		for i, template := range step.Templates {
			object, err := template.Render(0, 1)
			if err != nil {
				return err
			}
			name(object, stepIndex, round*len(step.Templates)+i)
			if err := change(ctx, object, step.Namespace); err != nil {
				return fmt.Errorf("churn: %w", err)
			}
		}
		return nil
	}
	p.background.Go(func() error {
		return p.paced(ctx, rounds, time.Duration(step.IntervalMilliseconds)*time.Millisecond, round)
	})
	return nil
}
