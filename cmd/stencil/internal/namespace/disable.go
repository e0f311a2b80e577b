package namespace

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

type disableOptions struct {
	targets

	wait    bool
	timeout time.Duration
}

func newDisableCommand(env *cli.Env) *cobra.Command {
	var o disableOptions
	cmd := &cobra.Command{
		Use:   "disable (NAME... | -l SELECTOR)",
		Short: "Give the new pods of namespaces back to the default scheduler",
		Long: `Give the new pods of namespaces back to the default scheduler. Running pods stay
as they are.

A pod's scheduler cannot be changed, so the command names the pods that still
wait for Stencil. With --wait it returns once Stencil has placed them all, or
with exit code 3 when the time is up. Waiting fails no Job; deleting pods can.`,
		Example: `  # One namespace
  stencil namespace disable team-a

  # All that are enabled, before you remove Stencil
  stencil namespace disable -l stencil.sh/scheduling --wait`,
		RunE: func(cmd *cobra.Command, names []string) error {
			switch {
			case o.wait && o.dryRun:
				return cli.Usagef("--wait cannot go with --dry-run, which lets new pods keep coming")
			case cmd.Flags().Changed("timeout") && !o.wait:
				return cli.Usagef("--timeout needs --wait")
			case o.timeout <= 0:
				return cli.Usagef("--timeout must be positive, not %s", o.timeout)
			}
			return o.run(cmd.Context(), env, names)
		},
	}
	o.addTo(cmd, env)
	cmd.Flags().BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "Succeed even if a name or the selector finds no namespace")
	cmd.Flags().BoolVar(&o.wait, "wait", false, "Return only once no pod of the namespaces waits for Stencil")
	cmd.Flags().DurationVar(&o.timeout, "timeout", time.Hour, "How long --wait waits")
	return cmd
}

func (o *disableOptions) run(ctx context.Context, env *cli.Env, names []string) error {
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	found, err := o.find(ctx, conn, names)
	if err != nil || len(found) == 0 {
		return err
	}
	for _, ns := range found {
		outcome := "already disabled"
		if _, ok := ns.Labels[v1alpha1.SchedulingLabel]; ok {
			outcome = "disabled"
			if _, err := o.relabel(ctx, conn, ns.Name, map[string]*string{v1alpha1.SchedulingLabel: nil}); err != nil {
				return err
			}
		}
		o.report(env, ns, outcome)
	}
	// The pods are listed once no more can join them.
	if installer, err := install.New(conn); err == nil && !o.dryRun {
		awaitRouting(ctx, installer, found[len(found)-1].Name, false)
	}
	return o.seeToWaitingPods(ctx, env, conn, found)
}

func (o *disableOptions) seeToWaitingPods(ctx context.Context, env *cli.Env, conn *kube.Connection, found []*v1.Namespace) error {
	waiting := backlog{}
	for _, ns := range found {
		if err := waiting.refresh(ctx, conn, ns); err != nil && o.wait {
			return err
		} else if err != nil {
			env.Warnf("%v", err)
		}
	}
	if o.wait && len(waiting) > 0 {
		if err := waiting.await(ctx, env, conn, o.timeout); err != nil {
			return err
		}
	}
	if len(waiting) > 0 {
		waiting.print(env)
	}
	switch {
	case !o.wait:
	case len(waiting) > 0:
		return cli.Nof("Stencil has yet to place %s after %s; '%s why -A' says why", term.Count(waiting.size(), "pod"), o.timeout, env.Program)
	default:
		env.Printf("No pod of these namespaces waits for Stencil.")
	}
	return nil
}
