package run

import (
	"context"

	"github.com/go-logr/logr"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/config"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/version"
)

func run(ctx context.Context, env *cli.Env, o options) error {
	chosen, err := choose(components, o.components)
	if err != nil {
		return err
	}
	file, err := config.Load(o.configFile, o.schedulerName)
	if err != nil {
		return err
	}
	if chosen, err = wantedBy(file.Configuration, chosen); err != nil {
		return err
	}
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	if err := checkRights(ctx, conn, chosen, o, file.Configuration); err != nil {
		return err
	}

	log := setUpLogging(env.ErrOut, o.logFormat, o.verbosity)
	ctx = logr.NewContext(ctx, log)
	p := process{options: o, config: file.Configuration, metrics: registry()}
	if anyLeads(chosen) {
		if p.elector, err = newElector(ctx, conn, o, p.config.Scheduler.Aliases, chosen); err != nil {
			return err
		}
	}
	mgr, err := newManager(ctx, conn.Config, o)
	if err != nil {
		return err
	}
	if err := addComponents(ctx, mgr, p, chosen); err != nil {
		return err
	}

	log.Info("Starting", "version", version.Get().Version, "schedulerName", o.schedulerName,
		"components", namesOf(chosen), "cluster", conn.Config.Host, "kubernetes", conn.Version.GitVersion)
	for _, note := range file.NoEffect {
		log.Info("A config field has no effect", "file", o.configFile, "field", note.Field, "reason", note.Reason)
	}
	if err := serve(ctx, mgr); err != nil {
		return err
	}
	log.Info("Stopped")
	return nil
}
