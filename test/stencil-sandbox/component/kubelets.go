package component

import (
	"context"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/test/internal/kubelet"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func kubeletsCommand() *cobra.Command {
	var kubeconfig string
	cmd := &cobra.Command{
		Use: sandbox.KubeletsName,
		RunE: func(*cobra.Command, []string) error {
			config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
			if err != nil {
				return err
			}
			client, err := kubernetes.NewForConfig(sandbox.Unthrottled(config))
			if err != nil {
				return err
			}
			return kubelet.Run(context.Background(), client, clock.RealClock{}, predicates)
		},
	}
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "path of the kubeconfig")
	return cmd
}

// predicates asks the real kubelet's admission handler. No room is made for a
// critical pod, since that would hide the double booking.
func predicates(ctx context.Context, node *v1.Node, pod *v1.Pod, others []*v1.Pod) *kubelet.Rejection {
	result := lifecycle.NewPredicateAdmitHandler(
		func(context.Context, bool) (*v1.Node, error) { return node.DeepCopy(), nil }, // The handler writes to its labels.
		lifecycle.NewAdmissionFailureHandlerStub(),
		func(*framework.NodeInfo, *lifecycle.PodAdmitAttributes) error { return nil },
	).Admit(ctx, &lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: others, Operation: lifecycle.AddOperation})
	if result.Admit {
		return nil
	}
	return &kubelet.Rejection{Reason: result.Reason, Message: result.Message}
}
