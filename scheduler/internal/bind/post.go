package bind

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 2 * time.Second
)

func bindingOf(pod *v1.Pod, node string) *v1.Binding {
	return &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     v1.ObjectReference{Kind: "Node", Name: node},
	}
}

// post binds a pod, and returns only once it is known whether that worked or
// ctx has ended. The pod's room is given back on an error, and a Binding that
// landed after that would overfill the node. inDoubt says that one of the
// failed requests got no answer.
func (p *Pool) post(ctx context.Context, binding *v1.Binding) (inDoubt bool, _ error) {
	node := binding.Target.Name
	for pause := firstRetry; ; pause = min(2*pause, maxRetry) {
		err := p.Lease.Do(ctx, func(ctx context.Context, timeout time.Duration) error {
			p.Metrics.Writes.Binding.Inc()
			// client-go's own retries would hide a try that may have landed, and the Lease would cut their pauses short.
			return p.Client.CoreV1().RESTClient().Post().UseProtobufAsDefault().MaxRetries(0).
				Namespace(binding.Namespace).Resource("pods").Name(binding.Name).SubResource("binding").Timeout(timeout).
				Body(binding).Do(ctx).Error()
		})
		if err == nil {
			return false, nil
		}
		err = fmt.Errorf("binding to node %s: %w", node, err)
		if answered(err) {
			if !inDoubt && !apierrors.IsInternalError(err) {
				return false, err
			}
			// A server error may follow the write, and a conflict may be with our own earlier try.
			if live, readErr := p.read(ctx, binding); live != nil && live.Spec.NodeName == node {
				return false, nil
			} else if readErr == nil {
				return inDoubt, err
			}
		}
		inDoubt = inDoubt || !apierrors.IsTooManyRequests(err)
		retryAfter, _ := apierrors.SuggestsClientDelay(err)
		if p.Lease.Sleep(ctx, max(pause, time.Duration(retryAfter)*time.Second)) != nil {
			return inDoubt, err
		}
	}
}

// answered reports whether the API server has finished with a request.
func answered(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && !apierrors.IsTimeout(err) && !apierrors.IsServerTimeout(err) &&
		!apierrors.IsTooManyRequests(err) && !apierrors.IsServiceUnavailable(err)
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
