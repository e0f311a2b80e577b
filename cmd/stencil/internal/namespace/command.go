// Package namespace is "stencil namespace": it sets, removes and lists the
// label that routes a namespace's new pods to Stencil.
package namespace

import (
	"cmp"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
)

// NewCommand returns "stencil namespace".
func NewCommand(env *cli.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "namespace",
		Aliases: []string{"namespaces", "ns"},
		Short:   "Choose the namespaces whose pods Stencil places",
		Long: `Choose the namespaces whose new pods are routed to Stencil. These commands set
and read the label ` + v1alpha1.SchedulingLabel + "=" + v1alpha1.SchedulingEnabled + ".",
		Example: `  # Move one team to Stencil, and back
  stencil namespace enable team-a
  stencil namespace disable team-a`,
	}
	cmd.AddCommand(newEnableCommand(env), newDisableCommand(env), newListCommand(env))
	return cmd
}

func labelled(ns *v1.Namespace) bool {
	return ns.Labels[v1alpha1.SchedulingLabel] == v1alpha1.SchedulingEnabled
}

func schedulerOf(ns *v1.Namespace) string {
	return cmp.Or(ns.Labels[v1alpha1.SchedulerLabel], v1alpha1.DefaultSchedulerName)
}
