package root

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
)

func newCompletionCommand(env *cli.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a script that completes commands in your shell",
		Long: `Print a script that completes commands, flags, contexts and namespaces.

For the kubectl plugin, put a link to this program on your PATH under the name
kubectl_complete-stencil instead. kubectl's own completion then calls it.`,
		Example: `  # In this bash; put the line in ~/.bashrc to keep it
  source <(stencil completion bash)

  # In fish
  stencil completion fish | source`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(cmd.ValidArgs, args[0]) {
				return cli.Usagef("name one shell: %s", strings.Join(cmd.ValidArgs, ", "))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(env.Out, true)
			case "zsh":
				return root.GenZshCompletion(env.Out)
			case "fish":
				return root.GenFishCompletion(env.Out, true)
			default:
				return root.GenPowerShellCompletionWithDesc(env.Out)
			}
		},
	}
}
