package root

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
)

// everydayFlags are the connection flags that every help shows. The others
// would bury the command's own.
var everydayFlags = map[string]string{
	"kubeconfig": "Path of the kubeconfig file",
	"context":    "Context of the kubeconfig to use",
	"namespace":  "Namespace, for commands that work in one",
}

func addConnectionFlags(root *cobra.Command, env *cli.Env) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	env.Cluster.AddTo(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		if usage, ok := everydayFlags[flag.Name]; ok {
			flag.Usage = usage
		} else {
			flag.Hidden = true
		}
	})
	root.PersistentFlags().AddFlagSet(flags)

	cli.CompleteFlag(root, "kubeconfig", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
	cli.CompleteFlag(root, "namespace", env.CompleteNamespaces)
	cli.CompleteFlag(root, "context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return env.Cluster.Contexts(), cobra.ShellCompDirectiveNoFileComp
	})
}

func newOptionsCommand(env *cli.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "options",
		Short:   "List the flags that choose the cluster and the user",
		Long:    "List the flags that choose the cluster and the user. They are kubectl's, and\nevery command takes them.",
		Example: "  stencil options",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			kube.NewFlags().AddTo(flags)
			_, err := fmt.Fprint(env.Out, flags.FlagUsagesWrapped(helpWidth))
			return err
		},
	}
}
