package policies

import (
	"context"
	"maps"
	"slices"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/ruleset"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// session is a cluster and what is installed in it.
type session struct {
	*install.Installer
	conn      *kube.Connection
	kinds     kinds.Finder
	installed []install.Object
	// recorded is what that was made from. It is empty if hasRecord is false.
	recorded  policies.Config
	hasRecord bool
}

func connect(ctx context.Context, env *cli.Env) (*session, error) {
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, kinds: kinds.InCluster(conn.Client.Discovery())}
	if s.Installer, err = install.New(conn); err != nil {
		return nil, err
	}
	if s.installed, err = s.Installed(ctx); err != nil {
		return nil, err
	}
	if recorded, err := policies.Recorded(s.installed); err != nil {
		env.Warnf("the record of the rules is damaged: %v", err)
	} else if recorded != nil {
		s.recorded, s.hasRecord = *recorded, true
	}
	return s, nil
}

// wanted lays what is given over what is installed, and returns the objects for that.
func (s *session) wanted(ctx context.Context, o *settings, given *ruleset.Set) (_ policies.Config, _ []install.Object, err error) {
	base := s.recorded
	if modes := install.Modes(s.installed); len(modes) == 1 {
		base.Mode = modes[0]
	}
	if o.flags.Changed("webhook-url") {
		base.Webhook.URL = ""
	}
	// The instances know their aliases best. Not every user may read their Leases.
	schedulers, _ := election.ListSchedulers(ctx, s.conn.Client.CoordinationV1())
	announced := schedulers.Aliases()
	if len(announced) > 0 {
		base.Aliases = nil
	}
	cfg := given.Over(base, o.prune)
	cfg.Aliases = slices.Compact(slices.Sorted(slices.Values(slices.Concat(append(slices.Collect(maps.Values(announced)), cfg.Aliases)...))))
	if cfg.SetDefaults(); cfg.Mode == configv1alpha1.ModeAuto {
		cfg.Mode = s.BestMode()
	}
	if cfg.Mode == configv1alpha1.ModeWebhook && cfg.Webhook.URL == "" {
		if cfg.Webhook.URL, _, err = s.WebhookService(ctx); err != nil {
			return cfg, nil, err
		}
	}
	cfg, catalogue, err := given.Catalogue(cfg, s.kinds)
	if err != nil {
		return cfg, nil, err
	}
	objects, err := catalogue.Objects(cfg.Mode)
	return cfg, objects, err
}
