package scheduling

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

func TestGPUsOfADevicePluginAndOfDRAStayWholeForALargePod(t *testing.T) {
	for _, dra := range []bool{false, true} {
		t.Run(fmt.Sprint("DRA ", dra), func(t *testing.T) {
			// Lone, since GPUs anywhere in the cluster put other tests' preferences before their scores.
			p := newLonePool(t)
			class := fixture.DeviceClass(p.name("gpu"), fixture.DeviceDriver)
			p.create(class)
			defer p.delete(class)
			gpus := func(pod string, count int64) fixture.PodOption {
				if !dra {
					return fixture.Requests(fixture.GPU, fmt.Sprint(count))
				}
				p.create(fixture.DeviceClaim(p.namespace, pod, class.Name, count))
				return fixture.Uses(pod)
			}
			start := func(name string, options ...fixture.PodOption) string {
				pod := p.addPod(name, append(options, fixture.CPU("500m"))...)
				p.await(pod, "the pod is bound", func() bool { return pod.Spec.NodeName != "" })
				return pod.Spec.NodeName
			}
			for _, name := range []string{"a", "b"} {
				var node string
				if dra {
					node = p.addNode(name, roomy)
					p.create(fixture.Devices(node, 4))
				} else {
					node = p.addNode(name, roomy, fixture.Has(fixture.GPU, "4"))
				}
				defer p.delete(fixture.Node(node))
			}

			first := start("small-0", gpus("small-0", 1))
			for _, name := range []string{"small-1", "small-2"} {
				if node := start(name, gpus(name, 1)); node != first {
					t.Fatalf("%s is on %s, though %s has a GPU free", name, node, first)
				}
			}
			// kube-scheduler would take the idle node with GPUs.
			small := p.addNode("cpus", fixture.Has(v1.ResourceCPU, "1"))
			if node := start("web"); node != first && node != small {
				t.Fatalf("a pod without GPUs is on %s, whose GPUs it strands", node)
			}
			start("large", gpus("large", 4))
		})
	}
}
