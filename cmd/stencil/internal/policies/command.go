// Package policies is "stencil policies": it installs, removes, prints and tries
// out the admission rules.
package policies

import (
	"context"

	"github.com/spf13/cobra"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
)

// NewCommand returns "stencil policies".
func NewCommand(env *cli.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policies",
		Short: "Manage the rules that route, stamp and guard pods",
		Long: `Manage the admission rules. In the namespaces that are enabled for Stencil, they
route new pods to it, stamp each with its template, and refuse workloads that
could never run.`,
		Example: `  # Install the rules, and see that they work
  stencil policies enable
  stencil policies status`,
	}
	cmd.AddCommand(newEnableCommand(env), newDisableCommand(env), newStatusCommand(env), newPrintCommand(env), newCheckCommand(env))
	return cmd
}

// session is a cluster and what is installed in it.
type session struct {
	*install.Installer
	conn      *kube.Connection
	installed []install.Object
}

func connect(ctx context.Context, env *cli.Env) (*session, error) {
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return nil, err
	}
	installer, err := install.New(conn)
	if err != nil {
		return nil, err
	}
	installed, err := installer.Installed(ctx)
	return &session{Installer: installer, conn: conn, installed: installed}, err
}

// complete fills in the settings that depend on the cluster.
func (s *session) complete(ctx context.Context, cfg configv1alpha1.Admission) (_ configv1alpha1.Admission, err error) {
	if cfg.Mode == configv1alpha1.ModeAuto {
		cfg.Mode = s.BestMode()
	}
	if cfg.Mode == configv1alpha1.ModeWebhook && cfg.Webhook.URL == "" {
		cfg.Webhook.URL, err = s.ExternalURL(ctx)
	}
	return cfg, err
}
