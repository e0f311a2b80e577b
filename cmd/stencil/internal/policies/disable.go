package policies

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
	"github.com/stencil-scheduler/stencil/policies"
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
namespaces' labels stay as they are.

Rules of your own are first written out as a config file, also with --dry-run.
From that file "enable" can bring them back.`,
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
	if err := printOwnRules(env, s.recorded); err != nil {
		return err
	}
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

func printOwnRules(env *cli.Env, recorded policies.Config) error {
	if len(recorded.Rules()) == 0 {
		return nil
	}
	env.Printf("# Your own rules. To have them back, save this down to the line with ... and give it to 'policies enable --config'.")
	recorded.Mode, recorded.LiveRules = "", nil // They are only defaults.
	err := cli.YAML.Encode(env.Out, configv1alpha1.Configuration{
		TypeMeta: metav1.TypeMeta{APIVersion: configv1alpha1.APIVersion, Kind: configv1alpha1.Kind}, Admission: recorded.Admission,
	})
	env.Printf("...")
	return err
}
