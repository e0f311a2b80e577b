package why

import (
	"fmt"
	"strings"
	"testing"
)

func TestScatteredGPUs(t *testing.T) {
	gpuNode := func(name string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {allocatable: {cpu: 8, pods: 9, nvidia.com/gpu: 8}}}", name)
	}
	replica := func(name, node string, gpus int) string {
		return strings.Replace(pod(name, "stencil.sh/queue: q", fmt.Sprint("nvidia.com/gpu: ", gpus), "nodeName: "+node), "labels:", ownedBy("apps/v1", "ReplicaSet", name+"-set")+", labels:", 1)
	}
	for name, tc := range map[string]struct {
		queue    string
		onA, onB int
		want     string
	}{
		"the queue allows no move": {"", 1, 6, "1 move would make room\n  ns/small: from a to b\n  Stencil will not move ns/small: its queue does not have defragment.\n"},
		"it does":                  {"defragment: true", 1, 6, "room can be made for it on a, and is free once these have moved to other nodes: ns/small."},
		"the cause is named":       {"", 1, 6, "2. Fragmented: enough GPUs are free, but scattered: it needs 8, and 9 are free on 2 nodes."},
		"too few are free":         {"", 3, 6, "Insufficient nvidia.com/gpu.\n\nNodes"},
	} {
		t.Run(name, func(t *testing.T) {
			got := explain(t, gpuNode("a"), gpuNode("b"), own("Queue", "name: q", tc.queue), replica("small", "a", tc.onA), replica("large", "b", tc.onB),
				pod("p", "stencil.sh/queue: q", "nvidia.com/gpu: 8"))
			if !strings.Contains(got, tc.want) {
				t.Errorf("want %q in\n%s", tc.want, got)
			}
		})
	}
}
