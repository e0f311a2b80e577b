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

// post binds a pod, and returns only once it is known whether that worked or
// ctx has ended. The pod's room is given back on an error, and a Binding that
// landed after that would overfill the node.
func (p *Pool) post(ctx context.Context, pod *v1.Pod, node string) error {
	inDoubt := false
	for pause := firstRetry; ; pause = min(2*pause, maxRetry) {
		err := p.Lease.Do(ctx, func(ctx context.Context, timeout time.Duration) error {
			p.Metrics.Writes.Binding.Inc()
			return p.Client.CoreV1().RESTClient().Post().UseProtobufAsDefault().
				Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("binding").Timeout(timeout).
				Body(&v1.Binding{
					ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
					Target:     v1.ObjectReference{Kind: "Node", Name: node},
				}).Do(ctx).Error()
		})
		if err == nil {
			return nil
		}
		err = fmt.Errorf("binding to node %s: %w", node, err)
		if answered(err) {
			if !inDoubt && !apierrors.IsInternalError(err) {
				return err
			}
			// A server error may follow the write, and a conflict may be with our own earlier try.
			if bound, readErr := p.isBound(ctx, pod, node); bound {
				return nil
			} else if readErr == nil {
				return err
			}
		}
		inDoubt = true
		if p.Lease.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

// answered reports whether the API server has finished with a request.
func answered(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && !apierrors.IsTimeout(err) && !apierrors.IsServerTimeout(err) &&
		!apierrors.IsTooManyRequests(err) && !apierrors.IsServiceUnavailable(err)
}

func (p *Pool) isBound(ctx context.Context, pod *v1.Pod, node string) (bool, error) {
	var live *v1.Pod
	err := p.Lease.Do(ctx, func(ctx context.Context, _ time.Duration) (err error) {
		live, err = p.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && live.UID == pod.UID && live.Spec.NodeName == node, err
}
