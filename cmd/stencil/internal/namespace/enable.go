package namespace

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
)

type enableOptions struct {
	targets
	scheduler string
	force     bool
}

func newEnableCommand(env *cli.Env) *cobra.Command {
	var o enableOptions
	cmd := &cobra.Command{
		Use:   "enable (NAME... | -l SELECTOR)",
		Short: "Route the new pods of namespaces to Stencil",
		Long: `Route the new pods of namespaces to Stencil. Running pods stay as they are.

First it audits each namespace, and changes nothing if a workload there would be
refused or would create pods without end. The exit code is then 3.

It warns if the policies are off or no Stencil is running. kube-system and
stencil-system are never routed.`,
		Example: `  # By name
  stencil namespace enable team-a team-b

  # By label, to the instance that runs with --scheduler-name batch
  stencil namespace enable -l tier=batch --scheduler-name batch`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if cmd.Flags().Changed("scheduler-name") {
				if err := cli.CheckSchedulerName(o.scheduler); err != nil {
					return err
				}
			}
			return o.run(cmd.Context(), env, names)
		},
	}
	o.addTo(cmd, env)
	cmd.Flags().BoolVar(&o.force, "force", false, "Enable whatever the audit finds")
	cmd.Flags().StringVar(&o.scheduler, "scheduler-name", "", "Route to the Stencil of this `name`; by default a namespace keeps the one it has, or gets \"stencil\"")
	return cmd
}

func (o *enableOptions) run(ctx context.Context, env *cli.Env, names []string) error {
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	found, err := o.find(ctx, conn, names)
	if err != nil {
		return err
	}
	if found, err = withoutExempt(env, found, names); err != nil {
		return err
	}
	if err := o.audit(ctx, env, conn, found); err != nil {
		return err
	}
	schedulers := sets.New[string]()
	for _, ns := range found {
		if ns, err = o.enable(ctx, env, conn, ns); err != nil {
			return err
		}
		schedulers.Insert(schedulerOf(ns))
	}
	env.Printf("New pods go to Stencil. Running pods stay as they are.")

	probe := found[len(found)-1].Name
	if o.dryRun {
		probe = ""
	}
	warnOfPolicies(ctx, env, conn, probe)
	warnOfSchedulers(ctx, env, conn, sets.List(schedulers))
	return nil
}

// withoutExempt skips the exempt namespaces that a selector found. One that
// was asked for by name is an error.
func withoutExempt(env *cli.Env, found []*v1.Namespace, names []string) ([]*v1.Namespace, error) {
	routable := slices.DeleteFunc(slices.Clone(found), func(ns *v1.Namespace) bool { return v1alpha1.Exempt(ns.Name) })
	for _, ns := range found {
		switch {
		case !v1alpha1.Exempt(ns.Name):
		case len(names) > 0 || len(routable) == 0:
			return nil, fmt.Errorf("%s is never routed, so that its pods can start without Stencil; nothing was changed", ns.Name)
		default:
			env.Warnf("skipping %s, which is never routed", ns.Name)
		}
	}
	return routable, nil
}

func (o *enableOptions) enable(ctx context.Context, env *cli.Env, conn *kube.Connection, ns *v1.Namespace) (_ *v1.Namespace, err error) {
	changes := map[string]*string{}
	if !labelled(ns) {
		changes[v1alpha1.SchedulingLabel] = new(v1alpha1.SchedulingEnabled)
	}
	switch o.scheduler {
	case "", schedulerOf(ns):
	case v1alpha1.DefaultSchedulerName:
		changes[v1alpha1.SchedulerLabel] = nil
	default:
		changes[v1alpha1.SchedulerLabel] = &o.scheduler
	}
	outcome := "already enabled"
	if len(changes) > 0 {
		outcome = "enabled"
		if ns, err = o.relabel(ctx, conn, ns.Name, changes); err != nil {
			return nil, err
		}
	}
	if name := schedulerOf(ns); name != v1alpha1.DefaultSchedulerName {
		outcome += " for scheduler " + name
	}
	o.report(env, ns, outcome)
	return ns, nil
}
