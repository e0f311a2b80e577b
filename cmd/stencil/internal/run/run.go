package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-logr/logr"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/config"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/version"
)

// electionLost is the text of controller-runtime's error, which has no type.
const electionLost = "leader election lost"

func run(ctx context.Context, env *cli.Env, o options) error {
	chosen, err := choose(components, o.components)
	if err != nil {
		return err
	}
	file, err := config.Load(o.configFile, o.schedulerName)
	if err != nil {
		return err
	}
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	if err := checkRights(ctx, conn, chosen, o); err != nil {
		return err
	}

	log := setUpLogging(env.ErrOut, o.logFormat, o.verbosity)
	running, fail := context.WithCancelCause(logr.NewContext(ctx, log))
	defer fail(nil)
	var lock *election.Lock
	p := process{options: o, config: file.Configuration, metrics: registry()}
	if anyLeads(chosen) {
		if lock, err = newLock(running, conn, o, chosen, fail); err != nil {
			return err
		}
		p.deadline = lock.Deadline
	}
	mgr, err := newManager(running, conn.Config, o, lock)
	if err != nil {
		return err
	}
	if err := addComponents(running, mgr, p, chosen, lock); err != nil {
		return err
	}

	log.Info("Starting", "version", version.Get().Version, "schedulerName", o.schedulerName,
		"components", namesOf(chosen), "cluster", conn.Config.Host, "kubernetes", conn.Version.GitVersion)
	for _, note := range file.NoEffect {
		log.Info("A config field has no effect", "file", o.configFile, "field", note.Field, "reason", note.Reason)
	}
	err = serve(running, mgr, lock)
	if err != nil && err.Error() == electionLost {
		fail(fmt.Errorf("lost the Lease %s: it could not be renewed for %s", lock.Describe(), election.RenewDeadline))
	}
	if ctx.Err() == nil {
		return cmp.Or(context.Cause(running), err)
	}
	log.Info("Stopped")
	return err
}
