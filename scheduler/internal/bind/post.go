package bind

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 2 * time.Second
	// landingTime outlasts the timeout of a request and then that of its write in etcd.
	landingTime = time.Minute
)

func bindingOf(pod *v1.Pod, node string) *v1.Binding {
	return &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     v1.ObjectReference{Kind: "Node", Name: node},
	}
}

// post binds a pod, and returns only once it is known whether that worked or
// ctx has ended. The pod's room is given back on an error, and a Binding that
// landed after that would overfill the node. inDoubt says that ctx ended first.
func (p *Pool) post(ctx context.Context, binding *v1.Binding) (inDoubt bool, _ error) {
	var mayLandUntil time.Time
	for pause := firstRetry; ; pause = min(2*pause, maxRetry) {
		err := p.send(ctx, binding)
		if err == nil {
			return false, nil
		}
		failure, now := failureOf(err), p.Lease.Clock.Now()
		if failure == refused && !inDoubt {
			return false, err
		}
		if failure == unresolved {
			mayLandUntil = now.Add(landingTime)
		}
		if failure != throttled {
			switch live, readErr := p.read(ctx, binding); {
			case readErr != nil:
			case live != nil && live.Spec.NodeName == binding.Target.Name:
				return false, nil
			case voids(live, binding) || now.After(mayLandUntil):
				return false, err
			}
			if !inDoubt && ctx.Err() == nil {
				klog.FromContext(ctx).Info("A Binding may have been stored; keeping its room until that is known", "pod", klog.KObj(binding), "err", err)
			}
			inDoubt = true
		}
		retryAfter, _ := apierrors.SuggestsClientDelay(err)
		if p.Lease.Sleep(ctx, max(pause, time.Duration(retryAfter)*time.Second)) != nil {
			return inDoubt, err
		}
	}
}

func (p *Pool) send(ctx context.Context, binding *v1.Binding) error {
	err := p.Lease.Do(ctx, func(ctx context.Context, timeout time.Duration) error {
		p.Metrics.Writes.Binding.Inc()
		// client-go's own retries would hide a try that may have landed, and the Lease would cut their pauses short.
		return p.Client.CoreV1().RESTClient().Post().UseProtobufAsDefault().MaxRetries(0).
			Namespace(binding.Namespace).Resource("pods").Name(binding.Name).SubResource("binding").Timeout(timeout).
			Body(binding).Do(ctx).Error()
	})
	if err != nil {
		return fmt.Errorf("binding to node %s: %w", binding.Target.Name, err)
	}
	return nil
}

// voids reports whether a pod is such that no try of the Binding can land any more.
func voids(pod *v1.Pod, binding *v1.Binding) bool {
	return !bindable(pod) || binding.ResourceVersion != "" && binding.ResourceVersion != pod.ResourceVersion
}

func bindable(pod *v1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil
}

// read returns a Binding's pod, or nil if that is gone.
func (p *Pool) read(ctx context.Context, binding *v1.Binding) (*v1.Pod, error) {
	var live *v1.Pod
	err := p.Lease.Do(ctx, func(ctx context.Context, _ time.Duration) (err error) {
		live, err = p.Client.CoreV1().Pods(binding.Namespace).Get(ctx, binding.Name, metav1.GetOptions{})
		return err
	})
	if err == nil && live.UID == binding.UID {
		return live, nil
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return nil, err
}
