package policies

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/policies"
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

Your own rules and the settings stay as they are installed, unless you give
others. It names each rule that it adds or changes, and removes one only with
--prune.

Pods are mutated by a policy inside the API server where the cluster has those,
and else by the webhook of "stencil run". What is no longer needed is removed
after its successor works, so the mode can be switched under load.`,
		Example: `  # Install the rules in the best form that the cluster supports
  stencil policies enable

  # Add a rule of the pack
  stencil policies enable --use requests-required

  # See what it would take to have exactly the rules in a folder
  stencil policies enable -f rules --prune --dry-run

  # Use the webhook of a Stencil on the API server's own machine
  stencil policies enable --mode webhook --webhook-url https://127.0.0.1:9443`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return opts.run(cmd.Context(), env) },
	}
	opts.addInstallFlags(cmd)
	cmd.Flags().BoolVar(&opts.prune, "prune", false, "Remove the rules of your own that are not given, and reset the settings that --config lacks")
	cmd.Flags().BoolVar(&opts.dryRun, "dry-run", false, "Show what would change, and change nothing")
	cmd.Flags().DurationVar(&opts.timeout, "timeout", defaultTimeout, "How long to wait for the rules to work; with 0, nothing is awaited or removed")
	return cmd
}

func (o *enableOptions) run(ctx context.Context, env *cli.Env) error {
	if o.prune && o.timeout == 0 {
		return cli.Usagef("--prune cannot go with --timeout=0, which removes nothing")
	}
	given, err := o.read(env)
	if err != nil {
		return err
	}
	s, err := connect(ctx, env)
	if err != nil {
		return err
	}
	cfg, wanted, err := s.wanted(ctx, &o.settings, given)
	if err != nil {
		return err
	}
	apply, remove := install.Plan(s.installed, wanted)
	if err := checkExamples(ctx, env, given, s.kinds); err != nil {
		return err
	}
	if err := cmp.Or(install.RehearseProbe(ctx, cfg), s.Serves(wanted), o.checkLosses(s, slices.Concat(apply, remove))); err != nil {
		return err
	}
	if o.namesRules() || cfg.Guards != s.recorded.Guards {
		install.KeepFromHelm(apply)
	}
	if !o.dryRun {
		if err := o.apply(ctx, s, cfg, apply); err != nil {
			return err
		}
	}
	for _, line := range given.Changes(s.recorded, cfg) {
		env.Printf("%s", line)
	}
	if o.dryRun {
		return printPlan(env, slices.Concat(apply, remove))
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

// checkLosses refuses to do away with rules that the record does not have, and that therefore cannot be kept.
func (o *enableOptions) checkLosses(s *session, steps []install.Step) error {
	var lost []string
	for _, step := range steps {
		if o.prune || step.Live == nil || !step.Changes() {
			continue
		}
		rule, isGuard := policies.GuardOf(step.Live.GetName())
		switch {
		case isGuard && step.Action == install.Delete && !slices.Contains(lost, "rule "+rule):
			lost = append(lost, "rule "+rule)
		case !s.hasRecord && len(install.Modes([]install.Object{step.Live})) > 0:
			lost = append(lost, "mutations of your own")
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was changed: the record of the rules is missing or lacks some, so this run could lose %s. Give all of your rules again, with --prune", term.List(lost, 10))
}

// apply writes all of the objects or, if the API server objects to any, none.
func (o *enableOptions) apply(ctx context.Context, s *session, cfg policies.Config, steps []install.Step) error {
	if o.timeout != 0 {
		if err := s.reachesWebhook(ctx, cfg); err != nil {
			return err
		}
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

// reachesWebhook fails at once where the wait for the webhook could only run out.
func (s *session) reachesWebhook(ctx context.Context, cfg policies.Config) error {
	if cfg.Mode != configv1alpha1.ModeWebhook || cfg.Webhook.URL != "" {
		return nil
	}
	if _, exists, err := s.WebhookService(ctx); exists || err != nil {
		return err
	}
	why := "webhook mode"
	if s.BestMode() == configv1alpha1.ModeWebhook {
		why = "this cluster has no mutating policies, which came with Kubernetes 1.36, so it needs webhook mode. That"
	}
	return fmt.Errorf(`%s has the API server call Stencil, but there is no Service %s/%s: install Stencil in the cluster, `+
		`or give --webhook-url https://HOST:9443 with a host at which the API server reaches "stencil run"`, why, v1alpha1.SystemNamespace, v1alpha1.WebhookName)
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
	if len(remove) > 0 || slices.ContainsFunc(apply, install.Step.Changes) && !apply[len(apply)-1].Changes() {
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
