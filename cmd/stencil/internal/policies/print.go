package policies

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
	"github.com/stencil-scheduler/stencil/policies"
)

func newPrintCommand(env *cli.Env) *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "print",
		Short: "Write the rules as YAML",
		Long: `Write what "enable" would install, as YAML for a GitOps repository. It needs no
cluster, so the mode is policy unless you choose another.`,
		Example: `  # For Kubernetes 1.36 and later
  stencil policies print > policies.yaml

  # With your own rules
  stencil policies print -f rules > policies.yaml

  # For 1.34 and 1.35, with a certificate from cert-manager
  stencil policies print --mode webhook --certificates cert-manager`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return printObjects(cmd.Context(), env, &s) },
	}
	s.addInstallFlags(cmd)
	return cmd
}

func printObjects(ctx context.Context, env *cli.Env, s *settings) error {
	given, err := s.read(env)
	if err != nil {
		return err
	}
	cluster := clusterIfAsked(ctx, env)
	cfg, catalogue, err := given.Catalogue(given.Over(policies.Config{}, false), cluster)
	if err != nil {
		return err
	}
	if err := cmp.Or(checkExamples(ctx, env, given, cluster), install.RehearseProbe(ctx, cfg)); err != nil {
		return err
	}
	if cfg.Mode == configv1alpha1.ModeAuto {
		cfg.Mode = configv1alpha1.ModePolicy
	}
	objects, err := catalogue.Objects(cfg.Mode)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if _, err := fmt.Fprintln(env.Out, "---"); err != nil {
			return err
		}
		if err := cli.YAML.Encode(env.Out, object); err != nil {
			return err
		}
	}
	return nil
}
