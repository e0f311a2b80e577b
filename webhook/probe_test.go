package webhook

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
)

type countedBinds struct {
	coreclient.PodExpansion
	atomic.Int32
}

func (c *countedBinds) Bind(context.Context, *corev1.Binding, metav1.CreateOptions) error {
	c.Add(1)
	return nil
}

func TestProbesBackOffAndEndWithTheDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var binds countedBinds
		var inDoubt atomic.Bool
		p := &prober{pods: &binds, clock: clock.RealClock{}, needed: inDoubt.Load, retry: newSignal()}
		go p.run(t.Context())
		want := func(when string, during time.Duration, least, most int32) {
			t.Helper()
			time.Sleep(during)
			synctest.Wait()
			if n := binds.Swap(0); n < least || n > most {
				t.Errorf("%s: %d probes in %s", when, n, during)
			}
		}
		want("at rest", time.Hour, 0, 0)
		inDoubt.Store(true)
		want("at first", 300*time.Millisecond, 3, 5)
		want("then", time.Minute, 8, 12)
		want("for good", time.Minute, 6, 6)
		p.retry.raise()
		want("after a change", 100*time.Millisecond, 3, 3)
		inDoubt.Store(false)
		want("once reached", time.Hour, 0, 0)
	})
}
