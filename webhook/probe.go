package webhook

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
)

const (
	// doubtInterval is how often the prober asks, in memory, whether it is needed.
	doubtInterval = 100 * time.Millisecond
	// The pause between two probes doubles from the first to the second.
	minProbePause = 25 * time.Millisecond
	maxProbePause = 10 * time.Second
	probeTimeout  = 5 * time.Second
)

// prober makes the API server send a review when no other scheduler has anything to bind.
type prober struct {
	pods   coreclient.PodExpansion
	clock  clock.Clock
	log    logr.Logger
	needed func() bool
	// retry ends the backoff.
	retry signal
}

func (p *prober) run(ctx context.Context) {
	for backoff := minProbePause; ctx.Err() == nil; {
		pause := doubtInterval
		if p.needed() {
			p.probe(ctx)
			pause, backoff = backoff, min(2*backoff, maxProbePause)
		} else {
			backoff = minProbePause
		}
		if sleep(ctx, p.clock, pause, p.retry) {
			backoff = minProbePause
		}
	}
}

// probe binds a pod that does not exist, as a dry run. Admission comes before the
// API server looks for the pod. Without Stencil's field manager it passes for another scheduler's.
func (p *prober) probe(ctx context.Context) {
	const name = "stencil-arbiter-probe"
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: name}, Target: corev1.ObjectReference{Kind: "Node", Name: name}}
	if err := p.pods.Bind(ctx, binding, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); !apierrors.IsNotFound(err) {
		p.log.V(1).Info("A probe of the arbiter has failed", "err", err)
	}
}
