package policies

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/config"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
	"github.com/stencil-scheduler/stencil/policies"
)

// settings are the config file and the flags that override it.
type settings struct {
	file         string
	mode         configv1alpha1.AdmissionMode
	guards       configv1alpha1.GuardAction
	certificates configv1alpha1.CertificateSource
	webhookURL   string
}

// addRuleFlags adds the flags that shape the rules.
func (s *settings) addRuleFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.file, "config", "", "Config `file`, which may hold rules of your own")
	addChoice(cmd, &s.guards, "guards", "What a broken rule does", configv1alpha1.ActionDeny, configv1alpha1.ActionWarn, configv1alpha1.ActionAudit)
}

// addInstallFlags adds those, and the flags that say how the rules are enforced.
func (s *settings) addInstallFlags(cmd *cobra.Command) {
	s.addRuleFlags(cmd)
	addChoice(cmd, &s.mode, "mode", "What mutates pods", configv1alpha1.ModeAuto, configv1alpha1.ModePolicy, configv1alpha1.ModeWebhook)
	addChoice(cmd, &s.certificates, "certificates", "Who issues the webhook's certificate", configv1alpha1.CertificatesBuiltIn, configv1alpha1.CertificatesCertManager)
	cmd.Flags().StringVar(&s.webhookURL, "webhook-url", "", "The https://host:port of a Stencil outside the cluster")
}

// load returns valid settings, with their defaults.
func (s *settings) load() (configv1alpha1.Admission, error) {
	file, err := config.Load(s.file, v1alpha1.DefaultSchedulerName)
	if err != nil {
		return configv1alpha1.Admission{}, err
	}
	return s.override(file.Admission)
}

func (s *settings) override(cfg configv1alpha1.Admission) (configv1alpha1.Admission, error) {
	cfg.Mode = cmp.Or(s.mode, cfg.Mode)
	cfg.Guards = cmp.Or(s.guards, cfg.Guards)
	cfg.Webhook.Certificates = cmp.Or(s.certificates, cfg.Webhook.Certificates)
	cfg.Webhook.URL = cmp.Or(s.webhookURL, cfg.Webhook.URL)
	cfg.SetDefaults()
	_, err := policies.New(cfg)
	return cfg, err
}

// objectsFor returns what to install. The mode must not be auto.
func objectsFor(cfg configv1alpha1.Admission) ([]install.Object, error) {
	catalogue, err := policies.New(cfg)
	if err != nil {
		return nil, err
	}
	return catalogue.Objects(cfg.Mode)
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
