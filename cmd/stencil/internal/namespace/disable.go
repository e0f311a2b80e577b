package namespace

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// maxPodsNamed bounds the waiting pods that are named for one namespace.
const maxPodsNamed = 20

func newDisableCommand(env *cli.Env) *cobra.Command {
	var t targets
	cmd := &cobra.Command{
		Use:   "disable (NAME... | -l SELECTOR)",
		Short: "Give the new pods of namespaces back to the default scheduler",
		Long: `Give the new pods of namespaces back to the default scheduler. Running pods stay
as they are.

A pod's scheduler cannot be changed, so the command names the pods that still
wait for Stencil. Delete one, and its replacement goes to the default scheduler.`,
		Example: `  # One namespace
  stencil namespace disable team-a

  # All that are enabled
  stencil namespace disable -l stencil.sh/scheduling`,
		RunE: func(cmd *cobra.Command, names []string) error { return disable(cmd.Context(), env, &t, names) },
	}
	t.addTo(cmd, env)
	cmd.Flags().BoolVar(&t.ignoreNotFound, "ignore-not-found", false, "Succeed even if a name or the selector finds no namespace")
	return cmd
}

func disable(ctx context.Context, env *cli.Env, t *targets, names []string) error {
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	found, err := t.find(ctx, conn, names)
	if err != nil || len(found) == 0 {
		return err
	}
	for _, ns := range found {
		outcome := "already disabled"
		if _, ok := ns.Labels[v1alpha1.SchedulingLabel]; ok {
			outcome = "disabled"
			if _, err := t.relabel(ctx, conn, ns.Name, map[string]*string{v1alpha1.SchedulingLabel: nil}); err != nil {
				return err
			}
		}
		t.report(env, ns, outcome)
	}
	// The pods are listed once no more can join them.
	if installer, err := install.New(conn); err == nil && !t.dryRun {
		awaitRouting(ctx, installer, found[len(found)-1].Name, false)
	}
	reportWaiting(ctx, env, conn, found)
	return nil
}

func reportWaiting(ctx context.Context, env *cli.Env, conn *kube.Connection, found []*v1.Namespace) {
	anyWait := false
	for _, ns := range found {
		pods, err := waitingPods(ctx, conn, ns)
		if err != nil {
			env.Warnf("cannot tell whether pods in %s still wait for Stencil: %v", ns.Name, err)
		}
		if len(pods) == 0 {
			continue
		}
		anyWait = true
		env.Printf("Still waiting for Stencil in %s:", ns.Name)
		for _, pod := range pods[:min(len(pods), maxPodsNamed)] {
			env.Printf("  %s", pod)
		}
		if len(pods) > maxPodsNamed {
			env.Printf("  and %s more", term.Number(len(pods)-maxPodsNamed))
		}
	}
	if anyWait {
		env.Printf("A pod's scheduler cannot be changed: keep Stencil running, or recreate them.")
	}
}

// waitingPods names the namespace's pods that no one but a Stencil will place.
func waitingPods(ctx context.Context, conn *kube.Connection, ns *v1.Namespace) ([]string, error) {
	pods, err := conn.Client.CoreV1().Pods(ns.Name).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=,status.phase=Pending"})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, pod := range pods.Items {
		stamped := pod.Labels[v1alpha1.TemplateUIDLabel] != "" && pod.Spec.SchedulerName != v1.DefaultSchedulerName
		ours := stamped || slices.Contains([]string{v1alpha1.DefaultSchedulerName, schedulerOf(ns)}, pod.Spec.SchedulerName)
		if ours && pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	return names, nil
}
