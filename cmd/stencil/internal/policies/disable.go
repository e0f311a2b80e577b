package policies

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
)

type disableOptions struct {
	dryRun  bool
	timeout time.Duration
}

func newDisableCommand(env *cli.Env) *cobra.Command {
	var opts disableOptions
	cmd := &cobra.Command{
		Use:   "disable",
		Short: "Remove the rules",
		Long: `Remove all that "enable" installed, and return once the API server has stopped
applying it. New pods go to the default scheduler again. Existing pods and the
namespaces' labels stay as they are.`,
		Example: `  # See what would go, then remove it
  stencil policies disable --dry-run
  stencil policies disable`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return opts.run(cmd.Context(), env) },
	}
	cmd.Flags().BoolVar(&opts.dryRun, "dry-run", false, "Show what would be removed, and remove nothing")
	cmd.Flags().DurationVar(&opts.timeout, "timeout", defaultTimeout, "How long to wait for the rules to stop applying; 0 does not wait")
	return cmd
}

func (o *disableOptions) run(ctx context.Context, env *cli.Env) error {
	s, err := connect(ctx, env)
	if err != nil {
		return err
	}
	_, remove := install.Plan(s.installed, nil)
	if o.dryRun {
		return printPlan(env, remove)
	}
	if err := s.Take(ctx, remove); err != nil {
		return err
	}
	if o.timeout != 0 {
		if err := s.AwaitGone(ctx, s.installed, o.timeout); err != nil {
			return err
		}
	}
	env.Printf("Policies disabled (%s).", summary(remove))
	return nil
}
