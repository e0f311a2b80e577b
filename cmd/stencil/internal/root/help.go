package root

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
)

// helpWidth is the width that flags' descriptions are wrapped to.
const helpWidth = 80

// exampleProgram matches the program's name where an example calls it.
var exampleProgram = regexp.MustCompile(`(?m)(^\s*|\| )stencil `)

func setUpHelp(root *cobra.Command, program string) {
	cobra.EnableCommandSorting = false
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		_, err := fmt.Fprint(cmd.OutOrStderr(), usage(cmd))
		return err
	})
	root.SetHelpCommand(newHelpCommand())
	root.InitDefaultHelpCmd()
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	walk(root, func(cmd *cobra.Command) {
		cmd.Example = exampleProgram.ReplaceAllString(cmd.Example, "${1}"+program+" ")
		if !cmd.Runnable() {
			// Left alone, cobra answers a misspelt subcommand with help and success.
			cmd.Args = cobra.ArbitraryArgs
			cmd.RunE = helpOrSuggest
		}
	})
}

func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Show a command's help",
		Example: "  stencil help namespace enable",
		Hidden:  true,
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil {
				return err
			}
			return helpOrSuggest(topic, rest)
		},
	}
}

func helpOrSuggest(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return cli.Usagef("unknown command %q: did you mean %q?", args[0], near[0])
	}
	return cli.Usagef("unknown command %q", args[0])
}

func usage(cmd *cobra.Command) string {
	synopsis := cmd.UseLine()
	var children strings.Builder
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			synopsis = cmd.CommandPath() + " COMMAND [flags]"
			fmt.Fprintf(&children, "  %-12s%s\n", child.Name(), child.Short)
		}
	}
	var b strings.Builder
	for _, section := range [][2]string{
		{"Usage", "  " + synopsis},
		{"Commands", children.String()},
		{"Examples", cmd.Example},
		{"Flags", cmd.LocalFlags().FlagUsagesWrapped(helpWidth)},
		{"Global flags", cmd.InheritedFlags().FlagUsagesWrapped(helpWidth)},
	} {
		if body := strings.TrimRight(section[1], "\n"); body != "" {
			fmt.Fprintf(&b, "%s:\n%s\n\n", section[0], body)
		}
	}
	fmt.Fprintf(&b, "'%s options' lists all flags that choose the cluster and the user.\n", cmd.Root().DisplayName())
	return b.String()
}
