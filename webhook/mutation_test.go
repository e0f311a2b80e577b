package webhook

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/webhook/internal/certs"
)

func TestAReviewWaitsBrieflyForACacheThatIsBehind(t *testing.T) {
	for lag, wantFound := range map[time.Duration]bool{cacheLag / 2: true, 2 * cacheLag: false} {
		synctest.Test(t, func(t *testing.T) {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team-a"}}
			cache := fake.NewClientBuilder().WithObjects(namespace).Build()
			caughtUp := time.AfterFunc(lag, func() {
				namespace.Labels = map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled, v1alpha1.SchedulerLabel: "agents"}
				if err := cache.Update(t.Context(), namespace); err != nil {
					t.Error(err)
				}
			})
			defer caughtUp.Stop()
			got, err := (&patcher{namespaces: cache}).namespace(t.Context(), "team-a")
			if found := err == nil && got.Labels[v1alpha1.SchedulerLabel] == "agents"; found != wantFound || found != (err == nil) {
				t.Errorf("with a lag of %s: got %v, %v", lag, got, err)
			}
		})
	}
}

func TestALoopbackURLIsServedOnLoopbackOnly(t *testing.T) {
	for host, want := range map[string]string{
		"127.0.0.1": "127.0.0.1:8000", "::1": "[::1]:8000", "localhost": "localhost:8000",
		"stencil.example.com": ":9443", "stencil-webhook.stencil-system.svc": ":9443",
	} {
		if got := listenAddress(certs.Endpoint{Host: host, Port: "8000"}); got != want {
			t.Errorf("for %s: got %s, want %s", host, got, want)
		}
	}
}
