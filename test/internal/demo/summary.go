package demo

import (
	"context"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const summary = `
Pods        %d placed on %d nodes, before those with GPUs
Time        %.1f s from kubectl apply to the last bind, creating the pods included
Templates   %d
Reuse       %.1f%% of decisions came from a template's kept ranking
API writes  %.2f for each pod, events included

That cluster is gone now. To keep one running and play with it:

  %[7]s up --dir /tmp/stencil
  export KUBECONFIG=/tmp/stencil/kubeconfig    # in a second terminal
  %[7]s kubectl get nodes
`

func (d demo) summarize(ctx context.Context, pods int, took time.Duration) (string, error) {
	stamped, err := d.cluster.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.TemplateUIDLabel})
	if err != nil {
		return "", err
	}
	templates, used := sets.New[string](), sets.New[string]()
	for _, pod := range stamped.Items {
		templates.Insert(pod.Labels[v1alpha1.TemplateUIDLabel])
		used.Insert(pod.Spec.NodeName)
	}
	metrics, err := d.cluster.Process(sandbox.StencilName).Metrics(ctx)
	if err != nil {
		return "", err
	}
	const decisions = "stencil_decisions_total"
	reuse := 100 * metrics.Sum(decisions, "path", "reuse") / metrics.Sum(decisions)
	writes := metrics.Sum("stencil_api_writes_total") / float64(pods)
	return fmt.Sprintf(summary, pods, used.Len(), took.Seconds(), templates.Len(), reuse, writes, os.Args[0]), nil
}
