package bind

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
)

const (
	firstRetry  = 100 * time.Millisecond
	maxRetry    = 2 * time.Second
	readTimeout = 10 * time.Second
	// landingTime is how long after an unresolved try its write may still be stored:
	// more than the request's timeout in the API server plus the write's in etcd.
	landingTime = time.Minute
)

func bindingOf(d decision.Bind) *v1.Binding {
	return &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Pod.Namespace, Name: d.Pod.Name, UID: d.Pod.UID, Annotations: d.Annotations()},
		Target:     v1.ObjectReference{Kind: "Node", Name: d.Node},
	}
}

// post binds a pod, and returns only once it is known whether that worked. The
// pod's room is given back on an error, and a Binding that landed after that
// would overfill the node. If ctx ends while one may, the error is a DoubtError.
func (p *Pool) post(ctx context.Context, j job, binding *v1.Binding) error {
	var (
		// doubtful is set once a try has failed in a way that may have stored it.
		doubtful     bool
		mayLandUntil time.Time
	)
	for pause := firstRetry; ; pause = min(2*pause, maxRetry) {
		sent, err := p.send(ctx, binding)
		if err == nil {
			return nil
		}
		failure := failureOf(err)
		if failure == refused && !doubtful {
			return err
		}
		if sent && failure != throttled {
			if failure == unresolved {
				mayLandUntil = p.Lease.Clock.Now().Add(landingTime)
			}
			switch p.outcomeOf(ctx, binding, mayLandUntil) {
			case landed:
				return nil
			case void:
				return err
			case unknown:
			}
			if !doubtful && ctx.Err() == nil {
				klog.FromContext(ctx).Info("A Binding may have been stored; keeping its room until that is known", "pod", klog.KObj(binding), "err", err)
			}
			doubtful = true
		}
		retryAfter, _ := apierrors.SuggestsClientDelay(err)
		if p.Lease.Sleep(ctx, max(pause, time.Duration(retryAfter)*time.Second)) == nil {
			continue
		}
		if doubtful {
			return &DoubtError{error: err, pool: p, job: j, binding: binding, mayLandUntil: mayLandUntil}
		}
		return err
	}
}

// send makes one try. It sends nothing if ctx ends while it waits for the Lease.
func (p *Pool) send(ctx context.Context, binding *v1.Binding) (sent bool, err error) {
	err = p.Lease.Do(ctx, func(ctx context.Context, timeout time.Duration) error {
		sent = true
		p.Metrics.Writes.Binding.Inc()
		// No retries in client-go: they would hide a try that may have landed, and the
		// request's timeout would cut a long Retry-After short.
		return p.Client.CoreV1().RESTClient().Post().UseProtobufAsDefault().MaxRetries(0).
			Namespace(binding.Namespace).Resource("pods").Name(binding.Name).SubResource("binding").
			Param("fieldManager", v1alpha1.FieldManager).Timeout(timeout).Body(binding).Do(ctx).Error()
	})
	if err != nil {
		return sent, fmt.Errorf("binding to node %s: %w", binding.Target.Name, err)
	}
	return sent, nil
}

// outcome is what a read of its pod tells of a Binding.
type outcome int

const (
	// unknown: the read failed, or a try may yet land.
	unknown outcome = iota
	landed
	// void: no try has landed, and none can any more.
	void
)

func (p *Pool) outcomeOf(ctx context.Context, binding *v1.Binding, mayLandUntil time.Time) outcome {
	// The time is taken first, since a try could land between the read and a later look at the clock.
	expired := p.Lease.Clock.Now().After(mayLandUntil)
	switch pod, err := p.read(ctx, binding); {
	case err != nil:
		return unknown
	case pod != nil && pod.Spec.NodeName == binding.Target.Name:
		return landed
	case expired || !bindable(pod) || binding.ResourceVersion != "" && binding.ResourceVersion != pod.ResourceVersion:
		return void
	}
	return unknown
}

func bindable(pod *v1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil
}

// read returns a Binding's pod, or nil if that is gone.
func (p *Pool) read(ctx context.Context, binding *v1.Binding) (*v1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	live, err := p.Client.CoreV1().Pods(binding.Namespace).Get(ctx, binding.Name, metav1.GetOptions{})
	if err == nil && live.UID == binding.UID {
		return live, nil
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return nil, err
}
