package shards_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/kubelet"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// newContest runs the instances a and b, and gives the one node to a, whose process it returns.
func newContest(t *testing.T, options ...fixture.NodeOption) (*site, *sandbox.Process) {
	s := newSite(t, fixture.Node("contested", append(options, inPool("a"))...))
	a := s.run("a")
	s.run("b")
	s.poolShard("a", "a")
	s.poolShard("b", "b")
	s.awaitOwners(owners{"contested": "a"})
	return s, a
}

// moveWaitsFor asks for the node to go to b, and checks that it does only after release.
func (s *site) moveWaitsFor(release func()) {
	s.t.Helper()
	s.moveToPool("contested", "b")
	s.awaitOwners(owners{"contested": "a?"})
	harness.Consistently(s.t, "the move waits", 2*time.Second, s.owned(owners{"contested": "a?"}))
	release()
	s.awaitOwners(owners{"contested": "b"})
}

func TestAMoveWaitsForAPodBehindTheGPULock(t *testing.T) {
	s, a := newContest(t, fixture.Shares(fixture.Card(10_000)))
	stall := func(stalled bool) {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "%v"}}}`, kubelet.StallAnnotation, stalled)
		s.must(s.api.Patch(t.Context(), fixture.Node("contested"), client.RawPatch(types.MergePatchType, patch)))
	}
	gpuPod := func(name, scheduler, memory string) {
		s.pod(name, scheduler, fixture.Requests(hami.ResourceCount, "1"), fixture.Requests(hami.ResourceMemory, memory))
	}
	stall(true)
	gpuPod("holder", "a", "1000")
	s.WaitForPods(t, s.namespace, "name=holder", 1, on("contested"))
	gpuPod("slow", "a", "6000")
	harness.Eventually(t, "a pod waits for the lock", func(ctx context.Context) error {
		metrics, err := a.Metrics(ctx)
		if err != nil {
			return err
		}
		return want(metrics.Sum("stencil_gpu_lock_waiting_pods"), 1)
	})
	gpuPod("rival", "b", "6000")
	gpuPod("modest", "b", "3000")

	s.moveWaitsFor(func() { stall(false) })
	s.WaitForPods(t, s.namespace, "name in (holder, slow, modest)", 3, harness.Running)
	s.WaitForPods(t, s.namespace, "name=rival", 1, harness.Waiting)
}

// startSlowClaim has a hold 3 CPUs of the node for the pod "slow", whose claim nobody provisions.
func (s *site) startSlowClaim() *v1.PersistentVolumeClaim {
	s.t.Helper()
	claim := fixture.Claim(s.namespace, "data", s.namespace)
	s.must(s.api.Create(s.t.Context(), fixture.StorageClass(s.namespace, fixture.DiskDriver)))
	s.must(s.api.Create(s.t.Context(), claim))
	s.pod("slow", "a", fixture.CPU("3"), fixture.Mounts(claim.Name))
	s.WaitForPods(s.t, s.namespace, "name=slow", 1, func(pod *v1.Pod) bool { return pod.Status.NominatedNodeName == "contested" })
	return claim
}

func TestAMoveWaitsForAPodWhoseVolumeIsProvisioned(t *testing.T) {
	s, _ := newContest(t)
	claim := s.startSlowClaim()
	s.pod("rival", "b", fixture.CPU("3"))
	s.pod("modest", "b", fixture.CPU("1"))

	s.moveWaitsFor(func() {
		volume := fixture.Volume(s.namespace, s.namespace, "1Gi", v1.LabelHostname, "contested")
		volume.Spec.ClaimRef = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
		s.must(s.api.Create(t.Context(), volume))
	})
	s.WaitForPods(t, s.namespace, "name in (slow, modest)", 2, on("contested"))
	s.WaitForPods(t, s.namespace, "name=rival", 1, harness.Waiting)
}

func TestAKilledInstanceLeavesNoRoomPromised(t *testing.T) {
	s, a := newContest(t)
	s.startSlowClaim()
	s.pod("rival", "b", fixture.CPU("3"))

	a.Kill()
	s.moveToPool("contested", "b")
	s.WaitForPods(t, s.namespace, "name=rival", 1, on("contested"))
}
