package version

import (
	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
)

// NewCommand returns "stencil version".
func NewCommand(env *cli.Env) *cobra.Command {
	var format cli.Format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version of this program",
		Long: `Print the version of this program, and of the Kubernetes release whose
scheduler plugins are built into it. It needs no cluster.`,
		Example: `  # For a bug report
  stencil version

  # For a script
  stencil version -o json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if format.Structured() {
				return format.Encode(env.Out, Get())
			}
			printText(env, Get())
			return nil
		},
	}
	cli.AddOutputFlag(cmd, &format, cli.JSON, cli.YAML)
	return cmd
}

func printText(env *cli.Env, info Info) {
	env.Printf("stencil %s", info.Version)
	if info.Modified {
		info.Commit += " (modified)"
	}
	for _, line := range [][2]string{
		{"commit:", info.Commit},
		{"kubernetes:", info.Kubernetes},
		{"go:", info.Go + " " + info.Platform},
	} {
		if line[1] != "" {
			env.Printf("  %-11s %s", line[0], line[1])
		}
	}
}
