// Package root puts the commands together into the stencil program.
package root

import (
	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/events"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/get"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/namespace"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/run"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/simulate"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/version"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/why"
)

// commands are the program's commands, in the order that the help lists them.
var commands = []func(*cli.Env) *cobra.Command{
	run.NewCommand,
	policies.NewCommand,
	namespace.NewCommand,
	events.NewCommand,
	why.NewCommand,
	get.NewCommand,
	simulate.NewCommand,
	version.NewCommand,
}

// New returns the root command.
func New(env *cli.Env) *cobra.Command {
	root := &cobra.Command{
		Use:   "stencil",
		Short: "Schedule Kubernetes pods from their templates",
		Long: `Stencil stamps each pod with its template at admission, and places the pods of
one template from one shared ranking of the nodes.

Exit codes:
  0    the command did its job
  1    it could not: the error names the cause
  2    the command line is wrong
  3    a check ran to its end, and its answer is no
  130  it was interrupted before its end`,
		Example: `  # Route a namespace's new pods to Stencil, and watch them being placed
  stencil policies enable
  stencil namespace enable team-a
  stencil events -n team-a`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: env.Program},
		Version:       version.Get().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(env.In)
	root.SetOut(env.Out)
	root.SetErr(env.ErrOut)
	root.SetVersionTemplate("stencil {{.Version}}\n")
	root.Flags().Bool("version", false, "Print the version")
	root.PersistentFlags().BoolP("help", "h", false, "Show this help")
	addConnectionFlags(root, env)

	for _, newCommand := range commands {
		root.AddCommand(newCommand(env))
	}
	root.AddCommand(newOptionsCommand(env), newCompletionCommand(env))
	setUpHelp(root, env.Program)
	return root
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}
