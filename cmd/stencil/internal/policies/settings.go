package policies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/ruleset"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

const ruleFilesUsage = "A `file` or folder of rules and CRDs, or - for standard input"

// settings are the files and flags that give rules, and say how to enforce them.
type settings struct {
	flags *pflag.FlagSet

	file       string
	paths, use []string
	prune      bool

	mode         configv1alpha1.AdmissionMode
	guards       configv1alpha1.GuardAction
	certificates configv1alpha1.CertificateSource
	webhookURL   string
}

// addRuleFlags adds the flags that shape the rules. filesFlag is "filename" unless the command has another use for that.
func (s *settings) addRuleFlags(cmd *cobra.Command, filesFlag string) {
	s.flags = cmd.Flags()
	s.flags.StringVar(&s.file, "config", "", "Config `file`, which may hold rules of your own")
	s.flags.StringArrayVarP(&s.paths, filesFlag, map[string]string{"filename": "f"}[filesFlag], nil, ruleFilesUsage)
	s.flags.StringSliceVar(&s.use, "use", nil, "Turn on the rules of the pack that have these `names`")
	cli.CompleteFiles(cmd, "config", filesFlag)
	cli.CompleteFlag(cmd, "use", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return policies.Usable(), cobra.ShellCompDirectiveNoFileComp
	})
	addChoice(cmd, &s.guards, "guards", "What a broken rule does", configv1alpha1.ActionDeny, configv1alpha1.ActionWarn, configv1alpha1.ActionAudit)
}

// addInstallFlags adds those, and the flags that say how the rules are enforced.
func (s *settings) addInstallFlags(cmd *cobra.Command) {
	s.addRuleFlags(cmd, "filename")
	addChoice(cmd, &s.mode, "mode", "What mutates pods", configv1alpha1.ModeAuto, configv1alpha1.ModePolicy, configv1alpha1.ModeWebhook)
	addChoice(cmd, &s.certificates, "certificates", "Who issues the webhook's certificate", configv1alpha1.CertificatesBuiltIn, configv1alpha1.CertificatesCertManager)
	cmd.Flags().StringVar(&s.webhookURL, "webhook-url", "", "The https://host:port of a Stencil outside the cluster")
}

// namesRules reports whether the user has said which rules there should be.
func (s *settings) namesRules() bool { return s.file != "" || len(s.paths)+len(s.use) > 0 }

// read returns what the files say, with the flags laid over it.
func (s *settings) read(env *cli.Env) (*ruleset.Set, error) {
	given := &ruleset.Set{Named: s.use}
	// An unset shell variable must not pass for "no rules".
	if s.flags.Changed("config") && s.file == "" {
		return nil, cli.Usagef("--config names no file")
	}
	for _, name := range s.use {
		if !slices.Contains(policies.Usable(), name) {
			return nil, cli.Usagef("--use must be among %s, not %q", strings.Join(policies.Usable(), ", "), name)
		}
	}
	if s.file != "" {
		if err := given.ReadConfig(s.file); err != nil {
			return nil, err
		}
	}
	cfg := &given.Settings
	cfg.Mode = cmp.Or(s.mode, cfg.Mode)
	cfg.Guards = cmp.Or(s.guards, cfg.Guards)
	cfg.Webhook.Certificates = cmp.Or(s.certificates, cfg.Webhook.Certificates)
	cfg.Webhook.URL = cmp.Or(s.webhookURL, cfg.Webhook.URL)
	return given, given.ReadFiles(s.paths, env.In)
}

// clusterIfAsked is for the commands that need no cluster. It connects only for a kind that nothing else defines.
func clusterIfAsked(ctx context.Context, env *cli.Env) kinds.Finder {
	connect := sync.OnceValues(func() (kinds.Finder, error) {
		conn, err := env.Cluster.Connect(ctx)
		if err != nil {
			return nil, err
		}
		return kinds.InCluster(conn.Client.Discovery()), nil
	})
	return func(name string) ([]kinds.Kind, error) {
		find, err := connect()
		if err != nil {
			return nil, err
		}
		return find(name)
	}
}

// checkExamples refuses examples that are not well formed. One that fails is only
// a warning, since it may do so because an exception has come to its end.
func checkExamples(ctx context.Context, env *cli.Env, given *ruleset.Set, cluster kinds.Finder) error {
	var faults []error
	for _, rule := range given.Rules {
		if len(rule.Examples) == 0 {
			continue
		}
		trial, err := given.Try(ctx, rule, time.Now(), cluster)
		if faults = append(faults, err); failures(trial) > 0 {
			env.Warnf("rule %s fails %s: see '%s policies test'", trial.Rule, term.Count(failures(trial), "example"), env.Program)
		}
	}
	return errors.Join(faults...)
}

// choice is a flag that takes one of a few words. The first is what applies if
// neither the flag nor the config file says otherwise.
type choice[T ~string] struct {
	value *T
	words []string
}

func addChoice[T ~string](cmd *cobra.Command, value *T, name, usage string, words ...T) {
	c := choice[T]{value: value}
	for _, word := range words {
		c.words = append(c.words, string(word))
	}
	cmd.Flags().Var(c, name, fmt.Sprintf("%s: %s (default), %s", usage, words[0], strings.Join(c.words[1:], ", ")))
	cli.CompleteFlag(cmd, name, cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return "word" }

func (c choice[T]) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("must be one of %s", strings.Join(c.words, ", "))
	}
	*c.value = T(word)
	return nil
}
