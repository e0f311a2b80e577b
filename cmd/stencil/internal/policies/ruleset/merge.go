package ruleset

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies"
)

type rules = []configv1alpha1.RuleFile

// Over returns what is installed, with each rule and setting replaced that the
// set has. With prune, the installed rules that it does not have are left out, and
// the settings that its config file does not have, except how the webhook is reached.
func (s *Set) Over(installed policies.Config, prune bool) policies.Config {
	cfg, given := installed, s.Settings
	if prune && s.hasConfig {
		cfg.Guards, cfg.Aliases, cfg.Webhook = "", nil, configv1alpha1.Webhook{URL: cfg.Webhook.URL}
	}
	cfg.Mode, cfg.Guards = cmp.Or(given.Mode, cfg.Mode), cmp.Or(given.Guards, cfg.Guards)
	cfg.Webhook.URL = cmp.Or(given.Webhook.URL, cfg.Webhook.URL)
	cfg.Webhook.Certificates = cmp.Or(given.Webhook.Certificates, cfg.Webhook.Certificates)
	cfg.Webhook.CertificateLifetime = cmp.Or(given.Webhook.CertificateLifetime, cfg.Webhook.CertificateLifetime)
	cfg.Aliases = slices.Compact(slices.Sorted(slices.Values(slices.Concat(cfg.Aliases, given.Aliases))))

	// The order of mutations matters. Those that are given take the places of their
	// namesakes, in the order in which they are given.
	var merged rules
	left := s.Rules
	for _, rule := range installed.Rules() {
		switch name := rule.RuleName(); {
		case find(s.Rules, name) >= 0:
			merged, left = append(merged, left[0]), left[1:]
		case !prune || slices.Contains(s.Named, name):
			merged = append(merged, rule)
		}
	}
	merged = append(merged, left...)
	for _, name := range s.Named {
		if i := find(merged, name); i < 0 || merged[i].Use == nil { // An own rule of that name is then reported.
			merged = append(merged, configv1alpha1.RuleFile{Use: &configv1alpha1.Use{Name: name}})
		}
	}
	cfg.SetRules(merged)
	return cfg
}

func find(among rules, name string) int {
	return slices.IndexFunc(among, func(rule configv1alpha1.RuleFile) bool { return rule.RuleName() == name })
}

// Changes says in a line each which rules and settings differ, and which installed rules stay though they were not given.
func (s *Set) Changes(before, after policies.Config) (lines []string) {
	old, current := before.Rules(), after.Rules()
	for _, rule := range current {
		name := rule.RuleName()
		switch i := find(old, name); {
		case i < 0:
			lines = append(lines, "rule "+name+" added")
		case !bytes.Equal(encoded(old[i]), encoded(rule)):
			lines = append(lines, "rule "+name+" changed")
		case find(s.Rules, name) < 0 && !slices.Contains(s.Named, name):
			lines = append(lines, "rule "+name+" kept")
		}
	}
	for _, rule := range old {
		if find(current, rule.RuleName()) < 0 {
			lines = append(lines, "rule "+rule.RuleName()+" removed")
		}
	}
	before.SetDefaults()
	was, is := settingsOf(before), settingsOf(after)
	for i := range is {
		if was[i] != is[i] {
			lines = append(lines, fmt.Sprintf("setting %s changed from %s to %s", is[i][0], cmp.Or(was[i][1], "none"), cmp.Or(is[i][1], "none")))
		}
	}
	return lines
}

func settingsOf(cfg policies.Config) [][2]string {
	return [][2]string{
		{"guards", string(cfg.Guards)},
		{"aliases", strings.Join(cfg.Aliases, ",")},
		{"webhook.url", cfg.Webhook.URL},
		{"webhook.certificates", string(cfg.Webhook.Certificates)},
		{"webhook.certificateLifetime", cfg.Webhook.CertificateLifetime.Duration.String()},
	}
}

func encoded(rule configv1alpha1.RuleFile) []byte {
	text, _ := json.Marshal(rule) // It was decoded from JSON.
	return text
}
