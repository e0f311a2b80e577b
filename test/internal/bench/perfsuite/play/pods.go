package play

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/stencil-scheduler/stencil/test/internal/bench/perfsuite"
)

func (p *player) createPods(ctx context.Context, step *perfsuite.CreatePods) (err error) {
	// Made beforehand, so that parsing YAML takes no core from the timed part.
	pods := make([]*v1.Pod, step.Count)
	for i := range pods {
		if pods[i], err = renderPod(step, i, step.Count); err != nil {
			return err
		}
		name(pods[i], p.stepIndex, i)
	}
	if !step.CollectMetrics {
		return p.submit(ctx, step, pods)
	}
	if err := p.begin(ctx, perfsuite.Selection{Namespaces: []string{step.Namespace}}); err != nil {
		return err
	}
	if err := p.submit(ctx, step, pods); err != nil {
		return err
	}
	return p.end(ctx)
}

func renderPod(step *perfsuite.CreatePods, index, count int) (*v1.Pod, error) {
	pod, err := step.Template.Render(index, count)
	if err != nil {
		return nil, err
	}
	pod.Namespace = step.Namespace
	if step.Template.Given() {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, "signature", fmt.Sprintf("signature-label-%d", index/step.SignatureBatchSize))
	}
	return pod, nil
}

func (p *player) submit(ctx context.Context, step *perfsuite.CreatePods, pods []*v1.Pod) error {
	err := parallel(ctx, len(pods), workers, func(ctx context.Context, i int) error { return p.createPod(ctx, step, pods[i], i) })
	switch {
	case err != nil:
		return err
	case step.SkipWait:
		p.unawaited = append(p.unawaited, pods...)
		return nil
	case step.SteadyState:
		return p.keepReplacing(ctx, step)
	}
	return p.pods.await(ctx, pods, perfsuite.Scheduled)
}

func (p *player) createPod(ctx context.Context, step *perfsuite.CreatePods, pod *v1.Pod, index int) error {
	if step.Claim.Given() {
		if err := p.giveVolume(ctx, step, pod, index); err != nil {
			return err
		}
	}
	created, err := p.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return p.admitted(created, created.Spec.SchedulerName)
}

// admitted takes note of a new pod. Admission fails open, and a pod that it missed would wait for ever.
func (p *player) admitted(pod metav1.Object, schedulerName string) error {
	if schedulerName != p.SchedulerName {
		return fmt.Errorf("pod %s went to %s instead of %s", cache.MetaObjectToName(pod), schedulerName, p.SchedulerName)
	}
	if p.Bind != nil {
		p.Bind(cache.MetaObjectToName(pod))
	}
	return nil
}

// keepReplacing deletes each bound pod of the namespace and creates another, one at a time.
func (p *player) keepReplacing(ctx context.Context, step *perfsuite.CreatePods) error {
	model, err := renderPod(step, 0, 1)
	if err != nil {
		return err
	}
	// The requests outlive it, so that none lands during the final check.
	running, stop := context.WithTimeout(ctx, step.Duration.Duration)
	defer stop()
	for i := step.Count; ; i++ {
		bound, err := p.pods.nextBound(running, step.Namespace)
		if running.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return err
		}
		if err := p.deletePod(ctx, bound, metav1.NewDeleteOptions(0)); err != nil {
			return err
		}
		pod := model.DeepCopy()
		name(pod, p.stepIndex, i)
		if err := p.createPod(ctx, step, pod, i); err != nil {
			return err
		}
	}
}

func (p *player) deletePod(ctx context.Context, pod cache.ObjectName, opts *metav1.DeleteOptions) error {
	p.pods.expectDeletion(pod)
	return p.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *opts)
}

func (p *player) deletePods(ctx context.Context, step *perfsuite.DeletePods) error {
	list, err := p.Client.CoreV1().Pods(step.Namespace).List(ctx, metav1.ListOptions{LabelSelector: step.Selector.String()})
	if err != nil {
		return err
	}
	work := func() error {
		return p.paced(ctx, len(list.Items), intervalOf(step.PerSecond), func(ctx context.Context, i int) error {
			return p.deletePod(ctx, cache.MetaObjectToName(&list.Items[i]), &metav1.DeleteOptions{})
		})
	}
	if !step.SkipWait {
		return work()
	}
	p.background.Go(work)
	return nil
}

func (p *player) barrier(ctx context.Context, step *perfsuite.Barrier) error {
	if step.Stage == perfsuite.Attempted && p.Bind != nil {
		return nil
	}
	pods := slices.DeleteFunc(slices.Clone(p.unawaited), func(pod *v1.Pod) bool { return !step.Has(pod) })
	return p.pods.await(ctx, pods, step.Stage)
}
