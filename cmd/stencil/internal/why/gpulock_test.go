package why

import (
	"fmt"
	"strings"
	"testing"
)

func TestAStalledLockKeepsOnlyGPUPodsWaiting(t *testing.T) {
	const (
		stalled, fresh = "2027-01-04T11:59:49Z", "2027-01-04T11:59:51Z"
		slice          = "nvidia.com/gpu: 1, nvidia.com/gpumem: 1000"
		cause          = "GPULockStalled: the GPU lock has been held for over 10s on a."
	)
	for name, tc := range map[string]struct {
		lockedAt, requests, want string
	}{
		"a GPU pod waits":                     {stalled, slice, cause},
		"a lock that may yet pass is no bar":  {fresh, slice, "fits now"},
		"a pod without GPUs does not need it": {stalled, "cpu: 1", "fits now"},
		"it is not blamed for a lack of CPU":  {stalled, slice + ", cpu: 5", "1 cpu short"},
	} {
		t.Run(name, func(t *testing.T) {
			locked := fmt.Sprintf(`{apiVersion: v1, kind: Node, status: {allocatable: {cpu: 4, pods: 9, nvidia.com/gpu: 10}}, metadata: {name: a,
				annotations: {hami.io/node-nvidia-register: "GPU-0,10,16000,100,T4,0,true:", hami.io/mutex.lock: "%s,ns,holder"}}}`, tc.lockedAt)
			got := explain(t, locked, pod("p", "", tc.requests))
			if !strings.Contains(got, tc.want) || strings.Contains(got, "GPULockStalled") != (tc.want == cause) {
				t.Errorf("want %q, and the lock blamed only there, in\n%s", tc.want, got)
			}
		})
	}
}
