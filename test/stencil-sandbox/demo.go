package main

import (
	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/test/internal/demo"
)

func demoCommand() *cobra.Command {
	var keep string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch Stencil place the example workloads",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return inDir(cmd, keep, func(dir string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout(), dir) })
		},
	}
	addDirFlag(cmd, &keep)
	return cmd
}
