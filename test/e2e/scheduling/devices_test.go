package scheduling

import (
	"context"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// allocatedClaim returns the claim of a bound pod, which must be reserved for it.
func (p *pool) allocatedClaim(pod *v1.Pod, name string) *resourcev1.ResourceClaim {
	p.t.Helper()
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: name}}
	p.must(p.read(p.t.Context(), claim))
	for _, consumer := range claim.Status.ReservedFor {
		if consumer.UID == pod.UID && claim.Status.Allocation != nil {
			return claim
		}
	}
	p.t.Fatalf("%s is bound, but its claim has the status %v", pod.Name, &claim.Status)
	return nil
}

func TestEachDeviceGoesToOnePodAndIsPassedOn(t *testing.T) {
	p := newPool(t)
	p.addNode("best", roomy)
	node := p.addNode("devices")
	template := &resourcev1.ResourceClaimTemplate{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: "one-device"},
		Spec:       resourcev1.ResourceClaimTemplateSpec{Spec: fixture.DeviceClaim("", "", p.namespace, 1).Spec},
	}
	p.create(fixture.DeviceClass(p.namespace, fixture.DeviceDriver), fixture.Devices(node, 2), template)
	claims := func(pod *v1.Pod) {
		pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "device", ResourceClaimTemplateName: &template.Name}}
	}
	deviceOf := func(pod *v1.Pod) string {
		p.awaitNode(pod, node)
		claim := p.allocatedClaim(pod, *pod.Status.ResourceClaimStatuses[0].ResourceClaimName)
		return claim.Status.Allocation.Devices.Results[0].Device
	}

	first, second := p.addPod("first", claims), p.addPod("second", claims)
	freed := deviceOf(first)
	if deviceOf(second) == freed {
		t.Fatalf("both pods have %s", freed)
	}
	third := p.addPod("third", claims)
	p.awaitWaiting(third, v1.PodReasonUnschedulable)

	p.delete(first)
	if got := deviceOf(third); got != freed {
		t.Errorf("the third pod has %s, want the freed %s", got, freed)
	}
}

func TestAPodGetsItsFirstChoiceOfDeviceWhileThatIsFree(t *testing.T) {
	p := newPool(t)
	slow, fast := p.addNode("slow", roomy), p.addNode("fast")
	p.create(fixture.DeviceClass(p.namespace, fixture.DeviceDriver),
		fixture.Devices(slow, 2, fixture.Model("slow")), fixture.Devices(fast, 1, fixture.Model("fast")))
	// Slices reach the scheduler in order, so once it has used this one it knows of the others.
	last := p.addNode("last")
	p.create(fixture.Devices(last, 1, fixture.Model("last")))
	start := func(name string, models ...string) *v1.Pod {
		p.create(fixture.PreferredDeviceClaim(p.namespace, name, p.namespace, models...))
		return p.addPod(name, fixture.Uses(name))
	}
	p.awaitNode(start("probe", "last"), last)

	p.awaitNode(start("first", "fast", "slow"), fast)
	p.awaitNode(start("second", "fast", "slow"), slow)
}

func TestPodsThatShareAClaimFollowItsDevice(t *testing.T) {
	p := newPool(t)
	p.addNode("best", roomy)
	node := p.addNode("devices")
	p.create(fixture.DeviceClass(p.namespace, fixture.DeviceDriver), fixture.DeviceClaim(p.namespace, "shared", p.namespace, 1))
	pods := []*v1.Pod{p.addPod("first", fixture.Uses("shared")), p.addPod("second", fixture.Uses("shared"))}
	for _, pod := range pods {
		p.awaitWaiting(pod, v1.PodReasonUnschedulable)
	}

	p.create(fixture.Devices(node, 1))
	for _, pod := range pods {
		p.awaitNode(pod, node)
		p.allocatedClaim(pod, "shared")
	}
}

func TestADeviceClassCanBackAnExtendedResource(t *testing.T) {
	const accelerator = "example.com/accelerator"
	p := newPool(t)
	p.addNode("best", roomy)
	node := p.addNode("devices")
	p.create(fixture.Devices(node, 1))
	pod := p.addPod("train", fixture.Requests(accelerator, "1"))
	wantContains(t, p.awaitWaiting(pod, v1.PodReasonUnschedulable), "Insufficient "+accelerator)

	class := fixture.DeviceClass(p.namespace, fixture.DeviceDriver)
	class.Spec.ExtendedResourceName = ptr.To(accelerator)
	p.create(class)
	t.Cleanup(func() { _ = p.api.Delete(context.Background(), class) }) // or a repeated run would find it
	p.awaitNode(pod, node)
	if pod.Status.ExtendedResourceClaimStatus == nil {
		t.Fatal("the pod's status names no claim")
	}
	p.allocatedClaim(pod, pod.Status.ExtendedResourceClaimStatus.ResourceClaimName)
}
