package kubelet

import (
	"context"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/test/internal/deviceplugin"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

func TestAPodIsJudgedByWhatItsKubeletHasYetToReport(t *testing.T) {
	unregistered := fixture.Node("new")
	unregistered.Status = v1.NodeStatus{}
	unadvertised := fixture.Node("gpus", fixture.Shares(fixture.Card(1024)))
	unadvertised.Status = v1.NodeStatus{Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}}

	for needed, node := range map[v1.ResourceName]*v1.Node{v1.ResourcePods: unregistered, deviceplugin.Resource: unadvertised} {
		pod := fixture.Pod("team", "early", fixture.On(node.Name))
		k := &kubelets{
			client:   fake.NewClientset(node, pod),
			clock:    clock.RealClock{},
			podIndex: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{byNode: nodeOf}),
			verdicts: verdicts{byPod: map[types.UID]*Rejection{}},
			predicates: func(_ context.Context, node *v1.Node, _ *v1.Pod, _ []*v1.Pod) *Rejection {
				if _, has := node.Status.Allocatable[needed]; !has {
					return &Rejection{Reason: "OutOf" + string(needed)}
				}
				return nil
			},
		}
		if rejection, err := k.admit(t.Context(), node, pod); rejection != nil || err != nil {
			t.Errorf("on node %s: got the rejection %v and the error %v, want neither", node.Name, rejection, err)
		}
		if len(node.Status.Allocatable) > 0 {
			t.Errorf("the informer's node %s was changed", node.Name)
		}
	}
}
