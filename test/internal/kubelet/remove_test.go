package kubelet

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

func TestARemovalIsSentAgainOnlyIfItFailedHalfway(t *testing.T) {
	for failed, wantCalls := range map[bool]int{false: 0, true: 1} {
		pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: "web", DeletionTimestamp: new(metav1.Unix(1, 0)), DeletionGracePeriodSeconds: new(int64(0)),
		}}
		client := fake.NewClientset(pod)
		k := &kubelets{client: client, podQueue: newQueue(clock.RealClock{})}
		t.Cleanup(k.podQueue.ShutDown)
		if failed {
			k.podQueue.AddRateLimited(cache.MetaObjectToName(pod))
		}
		if err := k.remove(t.Context(), pod); err != nil || len(client.Actions()) != wantCalls {
			t.Errorf("failed before = %t: got %v after the calls %v, want %d calls", failed, err, client.Actions(), wantCalls)
		}
	}
}
