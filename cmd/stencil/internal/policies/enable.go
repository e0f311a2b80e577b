package policies

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
)

const (
	defaultTimeout = time.Minute
	// reload is waited out where a probe cannot tell, as for the API servers that
	// it does not reach. They load policies once a second.
	reload = 2 * time.Second
)

type enableOptions struct {
	settings
	dryRun  bool
	timeout time.Duration
}

func newEnableCommand(env *cli.Env) *cobra.Command {
	var opts enableOptions
	cmd := &cobra.Command{
		Use:   "enable",
		Short: "Install or update the rules",
		Long: `Install or update the rules, and return once a dry-run pod comes back stamped.

Pods are mutated by a policy inside the API server where the cluster has those,
and else by the webhook of "stencil run". What is no longer needed is removed
after its successor works, so the mode can be switched under load.`,
		Example: `  # Install the rules in the best form that the cluster supports
  stencil policies enable

  # See what adding your own rules would change
  stencil policies enable --config stencil.yaml --dry-run

  # Use the webhook of a Stencil on the API server's own machine
  stencil policies enable --mode webhook --webhook-url https://127.0.0.1:9443`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return opts.run(cmd.Context(), env) },
	}
	opts.addInstallFlags(cmd)
	cmd.Flags().BoolVar(&opts.dryRun, "dry-run", false, "Show what would change, and change nothing")
	cmd.Flags().DurationVar(&opts.timeout, "timeout", defaultTimeout, "How long to wait for the rules to work; with 0, nothing is awaited or removed")
	return cmd
}

func (o *enableOptions) run(ctx context.Context, env *cli.Env) error {
	cfg, err := o.load()
	if err != nil {
		return err
	}
	s, err := connect(ctx, env)
	if err != nil {
		return err
	}
	if cfg, err = s.complete(ctx, cfg); err != nil {
		return err
	}
	wanted, err := objectsFor(cfg)
	if err != nil {
		return err
	}
	if err := install.RehearseProbe(ctx, cfg); err != nil {
		return err
	}
	if err := s.Serves(wanted); err != nil {
		return err
	}
	apply, remove := install.Plan(s.installed, wanted)
	if o.dryRun {
		return printPlan(env, slices.Concat(apply, remove))
	}

	if err := o.apply(ctx, s, apply); err != nil {
		return err
	}
	if o.timeout == 0 {
		env.Printf("Policies written for %s mode (%s); not waiting for them to work.", cfg.Mode, summary(apply))
		return nil
	}
	if err := o.await(ctx, s, wanted, apply, remove); err != nil {
		return err
	}
	env.Printf("Policies enabled in %s mode (%s).", cfg.Mode, summary(slices.Concat(apply, remove)))
	return nil
}

// apply writes all of the objects or, if the API server objects to any, none.
func (o *enableOptions) apply(ctx context.Context, s *session, steps []install.Step) error {
	if o.timeout != 0 {
		if err := s.conn.Require(ctx, kube.Right{Verb: "create", Resource: "pods", Namespace: v1alpha1.SystemNamespace}); err != nil {
			return err
		}
	}
	if err := s.EnsureNamespace(ctx); err != nil {
		return err
	}
	if err := s.Rehearse(ctx, steps); err != nil {
		return err
	}
	return s.Take(ctx, steps)
}

// await returns once the wanted objects are in force, and the old ones are not.
func (o *enableOptions) await(ctx context.Context, s *session, wanted []install.Object, apply, remove []install.Step) error {
	if err := s.AwaitInForce(ctx, wanted, o.timeout); err != nil {
		return fmt.Errorf("the rules are installed, and nothing was removed, but %w", err)
	}
	var retired []install.Object
	for _, step := range remove {
		retired = append(retired, step.Live)
	}
	if len(install.Modes(retired)) > 0 {
		if err := pause(ctx); err != nil {
			return err
		}
		if err := s.Take(ctx, remove); err != nil {
			return err
		}
		return s.AwaitGone(ctx, retired, o.timeout)
	}
	if err := s.Take(ctx, remove); err != nil {
		return err
	}
	// The last object is the probe of the revision. It vouches for no removal,
	// nor for a repair, which leaves the revision as it was.
	changes := func(step install.Step) bool { return step.Action != install.Keep }
	if len(remove) > 0 || slices.ContainsFunc(apply, changes) && !changes(apply[len(apply)-1]) {
		return pause(ctx)
	}
	return nil
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(reload):
		return nil
	}
}
